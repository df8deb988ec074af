"""Draws each experiment's records by the role of their patients, and trains and scores on them.

Records are drawn in one seeded order, so a smaller sample lies within a larger one. Only those
drawn are read, no task holds more than one experiment's strips, and the store keeps none.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.core.shards import ShardedCohort, shard_cohort
from leadwise.jobs.studies.core.training import gpu_step
from leadwise.jobs.studies.recoverability.scoring import Scores, score_reconstructor
from leadwise.jobs.studies.recoverability.segments.published_delineation import (
    delineate_recording,
    gather_lead_ii_fiducials,
)
from leadwise.jobs.studies.recoverability.settings import (
    CompletionSettings,
    RecoverabilitySettings,
    ScoringSettings,
)
from leadwise.orchestrator.blocks import in_blocks
from leadwise.orchestrator.task import Call, Task, step
from leadwise.tasks.io.cohorts.cohort import Cohort, Record
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.leads.sets import Leads
from leadwise.tasks.reconstruction.bases import Moments, fit_moments
from leadwise.tasks.reconstruction.completer import Completer
from leadwise.tasks.reconstruction.delineation import (
    gather_twelve_lead_fiducials,
    time_waves,
)
from leadwise.tasks.reconstruction.strip_reading import StripSettings, gather_strips, read_strips
from leadwise.tasks.reconstruction.strips import LEAST_SCORED, StripFiducials, Strips
from leadwise.tasks.reconstruction.training import (
    AnyNetwork,
    Training,
    finish_network,
    train_network,
)
from leadwise.tasks.seeding import stream_seed
from leadwise.tasks.terms import Split

Role = Literal["fit", "tune", "calibrate", "test"]
ROLES: tuple[Role, ...] = ("fit", "tune", "calibrate", "test")
TRAINING: tuple[Role, ...] = ("fit", "tune")

_STAGE_EPOCHS = 10
_BLOCK_SIZE = 128  # Samples that start alike share their first blocks.
_SPARE_SHARE = 0.05  # Drawn beyond the ceiling, to stand in for records that prove unusable.


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Some strips and their fiducial points, apart so that a new delineation retrains nothing."""

    strips: Call[Strips]
    fiducials: Call[StripFiducials]
    candidates: tuple[Record, ...]  # The strips are among these.

    @property
    def delineated(self) -> tuple[Call[Strips], Call[StripFiducials]]:
        return self.strips, self.fiducials

    def moments(self, per_segment: int = 40) -> Call[dict[str, Moments]]:
        return step(fit_moments)(*self.delineated, per_segment=per_segment)

    def score(
        self,
        reconstructor: object,
        moments: object,
        leads: Leads,
        least_samples: int = LEAST_SCORED,
    ) -> Call[Scores]:
        """Score a reconstructor, or a call that makes one, against the bases of `moments`."""
        return step(score_reconstructor)(
            reconstructor, *self.delineated, moments, leads, least_samples
        )


class Sampler:
    """Draws samples from one cohort. A patient has one role: fit, tune, calibrate or test."""

    def __init__(
        self, cohort: Cohort, sharded: ShardedCohort, settings: StripSettings, core: Core
    ) -> None:
        self.cohort, self.settings = cohort, settings
        # The class that the protocol fits on and mostly tests on; None stands for all records.
        self.usual_label = cohort.reference_class if settings.classes == "reference" else None
        self._shards, self.core = sharded.shards, core
        self._records = sorted(
            cohort.records, key=lambda record: stream_seed(settings.seed, "draw", record.record_id)
        )
        self._roles = {record.patient_id: self._role(record) for record in cohort.records}
        self._calls: defaultdict[Task[Any], dict[str, object]] = defaultdict(dict)

    def draw(
        self,
        *roles: Role,
        at_most: int,
        label: str | None = None,
        where: Callable[[Record], bool] = lambda _: True,
    ) -> Sample:
        """Return up to `at_most` usable records of these roles, that have `label` if it is set."""
        eligible = (
            record
            for record in self._records
            if self._roles[record.patient_id] in roles
            and label in (None, *record.labels)
            and where(record)
        )
        records = tuple(islice(eligible, at_most + int(at_most * _SPARE_SHARE) + 1))
        ids, splits = [r.record_id for r in records], {r.split for r in records}
        sources, seconds = {each: self.cohort.sources[each] for each in ids}, self.settings.seconds
        reading = {"seconds": seconds, "filtered": self.settings.filtered}
        read = step(read_strips, is_copy=True)
        strips = step(gather_strips, is_copy=True)(
            {record.record_id: record.device for record in records},
            [read(block, **reading) for block in in_blocks(sources, _BLOCK_SIZE)],
            [shard.roster for shard in self._shards if shard.split in splits],
            at_most=min(at_most, len(records)),
            seconds=seconds,
            artefact_mv=self.settings.artefact_mv,
            patient_by_id={r.record_id: Patient().filled_from(r.details) for r in records},
        )
        if self.settings.marks == "lead_ii":
            found = self._map(step(delineate_recording), ids, sources, **reading)
            fiducials = step(gather_lead_ii_fiducials)(strips, ids, found, self.settings.pairing)
        else:
            timed = [waves for split, waves in self._timed_waves if split in splits]
            fiducials = step(gather_twelve_lead_fiducials)(strips, timed)
        return Sample(strips=strips, fiducials=fiducials, candidates=records)

    def cutting_artefacts(self) -> "Sampler":
        """Return the same sampler, with a limit on the samples in a basis if it had none."""
        other, limit_mv = copy(self), self.settings.artefact_mv or StripSettings.artefact_mv
        other.settings = replace(self.settings, artefact_mv=limit_mv)
        return other

    def _map(
        self, task: Task[Any], ids: list[str], items: Mapping[str, object], **shared: object
    ) -> list[object]:
        """Return a task's call for each record. Samples overlap, so each call is made once."""
        calls = self._calls[task]
        new = [record_id for record_id in ids if record_id not in calls]
        calls.update(zip(new, task.map([items[each] for each in new], **shared), strict=True))
        return [calls[record_id] for record_id in ids]

    @cached_property
    def _timed_waves(self) -> list[tuple[Split, object]]:
        delineator = self.core.part("pack_delineator")
        return [(each.split, step(time_waves)(delineator, each.tracings)) for each in self._shards]

    def _role(self, record: Record) -> Role:
        if record.split != "train":
            return "test" if record.split == "test" else "calibrate"
        draw = stream_seed(self.settings.seed, "tune", record.patient_id) / 2**63
        return "tune" if draw < self.settings.tuning_share else "fit"


def open_sampler(core: Core, settings: StripSettings, external: Cohort | None = None) -> Sampler:
    """Return the sampler of `core`'s cohort, or of an external one that is treated alike."""
    if external is None:
        return Sampler(core.cohort, core.sharded, settings, core)
    sharded = shard_cohort(external, core.settings.beats, core.part("pack_electrode_checks"))
    return Sampler(external, sharded, settings, core)


@dataclass(frozen=True)
class RecoverabilityInputs:
    """What every experiment is laid out from. Its counts of records are ceilings."""

    sampler: Sampler
    settings: RecoverabilitySettings
    externals: Mapping[str, Sampler] = field(default_factory=dict)  # By the cohort's name.

    @property
    def recovery(self) -> ScoringSettings:
        return self.settings.recovery

    def draw(
        self,
        count: int,
        *roles: Role,
        label: str | None = None,
        where: Callable[[Record], bool] = lambda _: True,
    ) -> Sample:
        at_most = min(count, self.recovery.max_records or count)
        return self.sampler.draw(*roles, at_most=at_most, label=label, where=where)

    def pure(self, count: int, *roles: Role, label: str | None) -> Sample:
        """Draw records that have `label` and no other; any records, if it is None."""
        return self.draw(count, *roles, where=lambda record: label in (None, record.label))

    def usual(self, count: int, *roles: Role) -> Sample:
        """Draw from the classes that the protocol fits on."""
        return self.draw(count, *roles, label=self.sampler.usual_label)


def trained(network: AnyNetwork, fit: Sample, epochs: int) -> Call[AnyNetwork]:
    """Train in stages, which a longer run of the same network shares."""
    training: object = Training(network=network)
    stage_cpu_s = min(epochs, _STAGE_EPOCHS) * len(fit.candidates) * network.cpu_s_per_record
    for until_epoch in (*range(_STAGE_EPOCHS, epochs, _STAGE_EPOCHS), epochs):
        training = gpu_step(train_network, stage_cpu_s)(
            training, fit.strips, until_epoch=until_epoch
        )
    return step(finish_network, is_copy=True)(training)


def train_completer(fit: Sample, settings: CompletionSettings) -> Call[Completer]:
    untrained = Completer(recipe=settings.recipe, seed=settings.seed)
    return trained(untrained, fit, settings.recipe.epochs)


def completer_records(sampler: Sampler, settings: CompletionSettings) -> Sample:
    """Draw training patients of every class. Those who calibrate or test stay apart."""
    return sampler.draw(*TRAINING, at_most=settings.n_fit_records)


def default_completer(sampler: Sampler, settings: CompletionSettings) -> Call[Completer]:
    return train_completer(completer_records(sampler, settings), settings)
