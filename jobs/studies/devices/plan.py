"""Lays out each device's trials: over seeds, blocks of records, and its properties made ideal."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.devices.fitting import fit_to_device, forget_repeats, keep_predictor
from leadwise.jobs.studies.devices.scores import (
    FindingScores,
    MeasurementErrors,
    score_errors,
    score_findings,
)
from leadwise.jobs.studies.devices.trials import (
    Readout,
    Trial,
    join_readouts,
    learn_through,
    read_through,
)
from leadwise.orchestrator.blocks import in_blocks
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.devices.device import IMPERFECTIONS, Device, NamedDevice
from leadwise.tasks.devices.simulation import RecordedNoise, read_noise
from leadwise.tasks.diagnosis.findings.labels import Labels, codes_of, findings_of, label_records
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor
from leadwise.tasks.io.cohorts.cohort import Record
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS

_TWELVE_LEADS = Device(leads=LEADS)

Block = dict[str, RecordingSource]


@dataclass(frozen=True)
class DevicePlan:
    """Some devices on a cohort. No call that computes depends on a device's name."""

    core: Core
    devices: Sequence[NamedDevice]
    n_draws: int = 1

    @functools.cached_property
    def labels(self) -> Call[Labels]:
        """Those of the test records, in the order of every readout."""
        return self._labels(self.records(test=True), self.core.finding_names)

    @functools.cached_property
    def has_labels(self) -> bool:
        return any(findings_of(each) or codes_of(each) for each in self.records(test=False))

    @functools.cached_property
    def twelve_leads(self) -> Call[FindingScores]:
        return self.general_scores(NamedDevice(name="", device=_TWELVE_LEADS), _TWELVE_LEADS)

    def seeds(self, named: NamedDevice) -> tuple[int, ...]:
        """One for each draw. A device that leaves nothing to chance is recorded once."""
        return self.core.settings.seeds[: self.n_draws if named.device.is_random else 1]

    def records(self, *, test: bool) -> list[Record]:
        return [each for each in self.core.cohort.records if (each.split == "test") == test]

    def sources(self, *, test: bool) -> Block:
        ids = (each.record_id for each in self.records(test=test))
        return {record_id: self.core.cohort.sources[record_id] for record_id in ids}

    def noise(self, named: NamedDevice) -> Call[RecordedNoise] | None:
        return step(read_noise)(named.noise) if named.noise else None

    def predictor(self, named: NamedDevice) -> Call[FindingsPredictor]:
        """The predictor of `core`, adapted to the training and validation records as recorded."""
        return self._fitted[named.name]

    def draws(self, named: NamedDevice) -> list[Call[Readout]]:
        """The test records through a device with each seed, by its own predictor and by core's."""
        return self._draws[named.name]

    def scores(self, named: NamedDevice) -> Call[FindingScores]:
        return step(score_findings)(self.draws(named), self.labels, predictor=1)

    def errors(self, named: NamedDevice) -> Call[MeasurementErrors]:
        return step(score_errors)(self.draws(named), self._clean(named), self.labels)

    def general_scores(self, named: NamedDevice, device: Device) -> Call[FindingScores]:
        """Score a variant of a device with one seed, by the predictor that favours no variant."""
        return step(score_findings)([self._variant(named, device)], self.labels, predictor=0)

    def variant_errors(self, named: NamedDevice, device: Device) -> Call[MeasurementErrors]:
        return step(score_errors)([self._variant(named, device)], self._clean(named), self.labels)

    def real_recordings(self, named: NamedDevice, sources: Block) -> Call[Readout]:
        """Recordings that the device itself made, as they are, by its own predictor."""
        trial = self._trial(named, named.device.without(*IMPERFECTIONS))
        return _read(sources, trial, [self.predictor(named)])

    @functools.cached_property
    def _general(self) -> Call[FindingsPredictor]:
        """The shipped predictor is a value, which every block's call would otherwise carry."""
        predictor = self.core.findings
        return (
            predictor
            if isinstance(predictor, Call)
            else step(keep_predictor, is_copy=True)(predictor)
        )

    def _clean(self, named: NamedDevice) -> Call[Readout]:
        return self._variant(named, named.device.without(*IMPERFECTIONS))

    def _variant(self, named: NamedDevice, device: Device) -> Call[Readout]:
        if named.name and device == named.device:
            return self.draws(named)[0]
        return _read(self.sources(test=True), self._trial(named, device), [self._general])

    @functools.cached_property
    def _fitted(self) -> dict[str, Call[FindingsPredictor]]:
        names = self.core.finding_names + self.core.findings_training.plan.auxiliary
        labels = self._labels(self.records(test=False), names)
        blocks, fitted = in_blocks(self.sources(test=False)) or [{}], {}
        for named in self.devices:
            trial = self._trial(named, named.device)
            inputs = [step(learn_through)(block, trial) for block in blocks]
            fitted[named.name] = step(fit_to_device)(self._general, inputs, labels)
        return fitted

    @functools.cached_property
    def _draws(self) -> dict[str, list[Call[Readout]]]:
        sources = self.sources(test=True)
        draws = {}
        for named in self.devices:
            fitted = [self.predictor(named)] if self.has_labels else []
            draws[named.name] = [
                _read(sources, self._trial(named, named.device, seed), [self._general, *fitted])
                for seed in self.seeds(named)
            ]
        return draws

    def _trial(self, named: NamedDevice, device: Device, seed: int | None = None) -> Trial:
        seed = self.core.settings.seeds[0] if seed is None else seed
        return Trial(
            device=device,
            seed=seed if device.is_random else 0,
            noise=self.noise(named) if device.noise_recording else None,  # type: ignore[arg-type]
            model=self.core.measurement_model,  # type: ignore[arg-type]
        )

    def _labels(self, records: Sequence[Record], names: Sequence[str]) -> Call[Labels]:
        return step(forget_repeats)(label_records(records, names), self.core.sharded.records)


def _read(sources: Block, trial: Trial, predictors: Sequence[object]) -> Call[Readout]:
    blocks = [step(read_through)(block, trial, predictors) for block in in_blocks(sources) or [{}]]
    return step(join_readouts, is_copy=True)(blocks)
