"""Blocks of records through a device, and then through the pipeline of `analyze`.

No signal outlives its task: a test record leaves its results, and any other the predictor's inputs.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from leadwise.jobs.studies.core.tracings import try_tracing
from leadwise.tasks.arrays import Floats
from leadwise.tasks.devices.device import Device
from leadwise.tasks.devices.goals import UNITS
from leadwise.tasks.devices.simulation import RecordedNoise, record_with
from leadwise.tasks.diagnosis.findings.inputs import FindingInputs, finding_inputs
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor, predict
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.pieces import read_opening
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.measurements.examination import Examination, MeasurementModel, examine
from leadwise.tasks.measurements.traces import lead_columns


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A device in one draw of its noise and placement, and the model that measures for it."""

    device: Device
    seed: int
    noise: RecordedNoise | None
    model: MeasurementModel


@dataclass(frozen=True, kw_only=True)
class Readout:
    """Some records' results in one draw of the noise. All of a refused record's are NaN."""

    seconds: Floats  # (n_records,): how much of each was recorded.
    probability: Floats  # (n_predictors, n_records, n_findings)
    # By the keys of `UNITS`: (n_records, 1), and for the ST level (n_records, n_leads).
    measured: dict[str, Floats]


def learn_through(sources: dict[str, RecordingSource], trial: Trial) -> FindingInputs:
    """Return the predictor's inputs for those of the records that get an answer."""
    return finding_inputs(_examined(sources, trial)[0])


def read_through(
    sources: dict[str, RecordingSource], trial: Trial, predictors: Sequence[FindingsPredictor]
) -> Readout:
    """Return the measurements, and each predictor's probabilities of the first one's findings."""
    names, leads = predictors[0].names, trial.device.leads
    examinations, seconds = _examined(sources, trial)
    rows, inputs = np.flatnonzero(np.isfinite(seconds)), finding_inputs(examinations)
    probability = np.full((len(predictors), len(sources), len(names)), np.nan, np.float32)
    for own, predictor in zip(probability, predictors, strict=True) if examinations else ():
        own[rows] = predict(predictor, inputs)[:, [*map(predictor.names.index, names)]]
    measured = {
        key: np.full((len(sources), len(leads) if key == "st" else 1), np.nan) for key in UNITS
    }
    for row, examination in zip(rows, examinations, strict=True):
        for key, values in _measured(examination, leads).items():
            measured[key][row] = values
    return Readout(seconds=seconds, probability=probability, measured=measured)


def join_readouts(blocks: Sequence[Readout]) -> Readout:
    return Readout(
        seconds=np.concatenate([block.seconds for block in blocks]),
        probability=np.concatenate([block.probability for block in blocks], axis=1),
        measured={name: np.concatenate([b.measured[name] for b in blocks]) for name in UNITS},
    )


def _measured(examination: Examination, leads: Sequence[str]) -> Mapping[str, object]:
    values = examination.measurement.values
    st_mv = np.array([values.get(name) for name in lead_columns(["st_mv"], leads)], dtype=float)
    intervals_ms = {name: values[f"{name}_ms"] for name in ("pr", "qrs", "qt")}
    return {"rate": examination.tracing.rhythm.heart_rate_bpm, "st": 1000 * st_mv} | intervals_ms


def _examined(
    sources: dict[str, RecordingSource], trial: Trial
) -> tuple[list[Examination], Floats]:
    """Examine the records that get an answer. Return each record's length too, or else NaN."""
    tracings, seconds = {}, np.full(len(sources), np.nan)
    for row, (record_id, source) in enumerate(sources.items()):
        with suppress(InputError):
            clean = read_opening(source)
            recording = record_with(
                trial.device, clean, seed=trial.seed, record_id=record_id, noise=trial.noise
            )
            if tracing := try_tracing(recording):
                tracings[record_id], seconds[row] = tracing, recording.seconds
    return examine(trial.model, tracings, tracings.values()), seconds
