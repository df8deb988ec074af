"""Blocks of records, with the device's noise, through the pipeline of `analyze`.

Twelve leads are examined once, and then hidden. That flatters a single lead, which must find and
time its own beats, so some records are also examined from each single lead alone. No signal
outlives its task.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import scipy

from leadwise.jobs.studies.core.tracings import accepted, try_tracing
from leadwise.jobs.studies.lead_advice.evidence.groups import PatientGroup
from leadwise.tasks.arrays import Floats
from leadwise.tasks.devices.goals import TOLERANCES
from leadwise.tasks.diagnosis.findings.inputs import FindingInputs, finding_inputs
from leadwise.tasks.diagnosis.findings.predictor import (
    FindingsPredictor,
    join_predictors,
    predict_lead_sets,
)
from leadwise.tasks.diagnosis.findings.training import TrainingSet
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.pieces import read_opening
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.sets import Leads
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.amplitudes import st_level_mv
from leadwise.tasks.measurements.delineation import FiducialPoints, delineate
from leadwise.tasks.measurements.examination import MeasurementModel, examine
from leadwise.tasks.observability.noise import DeviceNoise
from leadwise.tasks.reconstruction.amplitude_inputs import points_of
from leadwise.tasks.signal.beats import RATE_HZ
from leadwise.tasks.signal.tracing import WINDOW_S, Tracing, with_only

Block = Mapping[str, RecordingSource]


@dataclass(frozen=True, kw_only=True)
class HiddenTrial:
    """Those of a block's records that twelve leads give an answer for."""

    inputs: FindingInputs
    measured: Floats  # (n_sets, n_records, n_measurements), as in `TOLERANCES`. NaN is no value.


@dataclass(frozen=True, kw_only=True)
class AloneTrial:
    """A block's records, as `analyze --leads` reads them. All of a refused record's are NaN."""

    record_id: tuple[str, ...]
    probability: Floats  # (n_sets, n_records, n_findings)
    measured: Floats  # (n_sets, n_records, n_measurements)


def applied_predictor(own: FindingsPredictor, shipped: FindingsPredictor) -> FindingsPredictor:
    """Return the predictor that `analyze` applies, once a run has trained `own`."""
    return join_predictors(own, shipped)


def examine_twelve(
    block: Block, model: MeasurementModel, noise: DeviceNoise | None, measured: Sequence[Leads]
) -> HiddenTrial:
    """Return the predictor's inputs, and the measurements that each of some sets gives."""
    traced = _traced(dict(_recorded(block, noise)), None)
    whole = {name: each for name, each in traced.items() if each.beat.leads == LEADS}
    hidden = ([with_only(each, leads) for each in whole.values()] for leads in measured if whole)
    values = [_measure(each, delineate(model.delineator, each)) for each in hidden]
    return HiddenTrial(
        inputs=finding_inputs(examine(model, whole, whole.values())),
        measured=np.array(values, np.float16).reshape(len(measured), len(whole), len(TOLERANCES)),
    )


def examine_alone(
    block: Block,
    group: PatientGroup,
    model: MeasurementModel,
    predictor: FindingsPredictor,
    noise: DeviceNoise | None,
    sets: Sequence[Leads],
) -> AloneTrial:
    """Examine each record from each set's leads, as if no other had been recorded."""
    recordings, record_id = dict(_recorded(block, noise)), tuple(block)
    probability = np.full((len(sets), len(block), len(predictor.names)), np.nan, np.float32)
    measured = np.full((len(sets), len(block), len(TOLERANCES)), np.nan, np.float16)
    for at, leads in enumerate(sets):
        if traced := _traced(recordings, leads):
            examinations = examine(model, traced, traced.values())
            rows = [*map(record_id.index, traced)]
            inputs = finding_inputs(examinations)
            probability[at, rows] = predict_unseen(predictor, inputs, group, [leads])[0]
            points = points_of([each.measurement for each in examinations])
            measured[at, rows] = _measure([each.tracing for each in examinations], points)
    return AloneTrial(record_id=record_id, probability=probability, measured=measured)


def predict_unseen(
    predictor: FindingsPredictor, inputs: FindingInputs, group: PatientGroup, sets: Sequence[Leads]
) -> Floats:
    """Return (n_sets, n_records, n_findings), from models that did not learn from the patient.

    A test record gets the whole predictor, and any other the models of its own fold.
    """
    group = group.of(inputs.record_id)
    data = TrainingSet(inputs=inputs, labels=group.labels, n_findings=0)
    probability = np.empty((len(sets), len(inputs), len(predictor.names)), np.float32)
    for at, ensemble in enumerate(predictor.ensembles):
        source = {name: 0 for name, own in predictor.source.items() if own == at}
        columns, weights = [*map(predictor.names.index, source)], ensemble.networks.weights
        fold_of = np.where(group.is_test, -1, data.folds(ensemble.seed, len(weights)))
        for fold in np.unique(fold_of) if source else ():
            kept = slice(None) if fold < 0 else slice(fold, fold + 1)
            networks = replace(ensemble.networks, weights=weights[kept])
            part = replace(ensemble, networks=networks, trees=ensemble.trees[kept])
            rows = np.flatnonzero(fold_of == fold)
            probability[:, rows[:, None], columns] = predict_lead_sets(
                replace(predictor, ensembles=(part,), source=source), inputs.take(rows), sets
            )
    return probability


def _recorded(block: Block, noise: DeviceNoise | None) -> Iterator[tuple[str, Recording]]:
    """Yield each readable recording's first window, as the device would record it."""
    for record_id, source in block.items():
        with suppress(InputError):
            recording = read_opening(source)
            signal_mv = recording.signal_mv[:, : round(WINDOW_S * recording.rate_hz)]
            if noise:
                n_drawn = max(1, round(signal_mv.shape[1] * RATE_HZ / recording.rate_hz))
                drawn_mv = noise.draw_mv(record_id, n_drawn)
                signal_mv = signal_mv + scipy.signal.resample(drawn_mv, signal_mv.shape[1], axis=1)
            yield record_id, replace(recording, signal_mv=signal_mv, combinations_mv={})


def _traced(recordings: Mapping[str, Recording], leads: Leads | None) -> dict[str, Tracing]:
    return accepted({name: try_tracing(each, leads) for name, each in recordings.items()})


def _measure(tracings: Sequence[Tracing], points: FiducialPoints) -> Floats:
    """Return (n_records, n_measurements), of tracings that have the same rows."""
    beat_mv = np.stack([each.beat.beat_mv for each in tracings])
    beat_mv = beat_mv[:, np.isfinite(beat_mv[..., 0]).any(axis=0)]
    st_mv = st_level_mv(beat_mv, points.qrs_onset_ms, points.qrs_offset_ms)
    values = {
        "rate": np.array([each.rhythm.heart_rate_bpm for each in tracings], dtype=float),
        "pr": points.pr_ms,
        "qrs": points.qrs_ms,
        "qt": points.qt_ms,
        "st": np.fmax.reduce(1000 * np.abs(st_mv), axis=1).clip(max=np.finfo(np.float16).max),
    }
    return np.column_stack([values[name] for name in TOLERANCES])
