"""Our amplitudes and axes beside the reference's: how often they agree, and the interval holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.jobs.studies.core.tracings import try_tracing
from leadwise.jobs.studies.shipped.amplitudes.plain import RATE_HZ, plain_median_mv, plain_values
from leadwise.jobs.studies.shipped.delineation.references import Annotations, annotated
from leadwise.tasks.arrays import Floats
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.amplitudes import AMPLITUDES
from leadwise.tasks.measurements.delineation_network import POINTS
from leadwise.tasks.measurements.examination import Examination, MeasurementModel, examine
from leadwise.tasks.measurements.traces import lead_columns
from leadwise.tasks.measurements.uncertainty import SDS_IN_95, difference
from leadwise.tasks.signal.kinds import measured_beats
from leadwise.tasks.signal.tracing import Tracing
from leadwise.tasks.statistics.bootstrap import mean_over
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey

KEY = ResultKey("amplitudes")
OUR_POINTS, ANNOTATED_POINTS = "our points", "annotated points"
KINDS = (
    *AMPLITUDES,
    *("sokolow_lyon_mv", "cornell_mv"),
    *("p_axis_deg", "qrs_axis_deg", "t_axis_deg", "qrs_t_angle_deg"),
)

CLOSE_DEG = 10
_CLOSE_MV, _CLOSE_SHARE = 0.025, 0.05


@dataclass(frozen=True, kw_only=True)
class Pair:
    """A record: the file that we measure, and the 500 Hz one that gives the reference."""

    patient_id: str
    measured: RecordingSource
    reference: RecordingSource


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """Of some records. Each array is (n_records, len(KINDS)): a share of leads, or NaN."""

    patient_id: tuple[str, ...]
    n_refused: int
    close: dict[str, Floats]  # By the points at which the reference is read.
    held: dict[str, Floats]


def compare_records(
    model: MeasurementModel, pairs: dict[str, Pair], annotations: Annotations | None
) -> Agreement:
    """Measure each record both ways. A refused one agrees in nothing, and states no interval."""
    traced = {i: both for i, pair in pairs.items() if (both := _tracing_and_plain_median(pair))}
    found = examine(model, traced, [tracing for tracing, _ in traced.values()])
    conditions = (OUR_POINTS, ANNOTATED_POINTS) if annotations else (OUR_POINTS,)
    close: dict[str, Floats] = {name: np.zeros((len(pairs), len(KINDS))) for name in conditions}
    held = {name: np.full((len(pairs), len(KINDS)), np.nan) for name in conditions}
    for ours in found:
        record_id = ours.measurement.record_id
        points = {OUR_POINTS: np.array([ours.measurement.values[p] for p in POINTS], dtype=float)}
        if annotations:
            marked = annotated(annotations[record_id], ours.tracing.complexes, "")
            points[ANNOTATED_POINTS] = marked.times_ms
        row = list(pairs).index(record_id)
        for name, points_ms in points.items():
            reference = plain_values(traced[record_id][1], points_ms[: len(POINTS)])
            close[name][row], held[name][row] = np.transpose(list(_shares(ours, reference)))
    return Agreement(
        patient_id=tuple(pair.patient_id for pair in pairs.values()),
        n_refused=len(pairs) - len(traced),
        close=close,
        held=held,
    )


def _tracing_and_plain_median(pair: Pair) -> tuple[Tracing, Floats] | None:
    if not (tracing := try_tracing(pair.measured)):
        return None
    recording = pair.reference.read()
    time_s = tracing.complexes.time_s[measured_beats(tracing.complexes.kind)]
    median_mv = plain_median_mv(recording, time_s) if recording.rate_hz == RATE_HZ else None
    return None if median_mv is None else (tracing, median_mv)


def _shares(ours: Examination, reference: dict[str, Floats]) -> Iterator[tuple[float, float]]:
    """Yield, for each kind, the shares of its values that are close and that the interval holds."""
    values = ours.measurement.values
    for kind in KINDS:
        names = lead_columns([kind], LEADS) if kind in AMPLITUDES else [kind]
        value, sd = (np.array([each[name] for name in names], float) for each in (values, ours.sd))
        expected = reference.get(kind, np.nan) + np.zeros(len(names))
        error = np.abs(difference(kind, value, expected))
        share = 0 if kind.startswith("st_") else _CLOSE_SHARE
        limit = CLOSE_DEG if kind.endswith("_deg") else np.maximum(_CLOSE_MV, share * abs(expected))
        known = np.isfinite(error)
        if known.any():
            yield tuple(np.mean([error <= limit, error <= SDS_IN_95 * sd], axis=1, where=known))
        else:
            yield np.nan, np.nan


def score_agreement(cohort: str, blocks: Sequence[Agreement]) -> list[Estimate]:
    patient_id = [patient for block in blocks for patient in block.patient_id]
    counts = {"n_records": len(patient_id), "n_refused": sum(each.n_refused for each in blocks)}
    rows = KEY.under(subset=cohort).exact(counts)
    for condition in blocks[0].close if blocks else ():
        close = np.concatenate([block.close[condition] for block in blocks])
        held = np.concatenate([block.held[condition] for block in blocks])
        for column, kind in enumerate(KINDS):
            shares = {"close": close[:, column], "coverage": held[:, column]}
            key = KEY.under(subset=cohort, condition=condition, feature=kind)
            rows += key.estimates({name: mean_over(x, patient_id) for name, x in shares.items()})
    return rows
