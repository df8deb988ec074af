"""The delineator's errors on whole recordings. One that is refused counts as not answered."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from leadwise.jobs.studies.core.tracings import Traced, join_traced, trace_lead_sets, try_tracing
from leadwise.jobs.studies.shipped.delineation.extremes import Stretcher
from leadwise.jobs.studies.shipped.delineation.references import (
    FIBRILLATION,
    FLUTTER,
    Reference,
    ReferenceBeats,
)
from leadwise.jobs.studies.shipped.delineation.splits import qrs_correlation
from leadwise.jobs.studies.shipped.delineation.waveforms import is_separable
from leadwise.jobs.studies.shipped.scores import wilson_shares
from leadwise.tasks.arrays import Floats
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS, lead_set_name
from leadwise.tasks.measurements.delineation import INTERVALS, TIMES, Delineator, delineate
from leadwise.tasks.measurements.uncertainty import SDS_IN_95
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.signal.tracing import Tracing, trace_recording
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey

KEY = ResultKey("delineation")
TWELVE, ALL, NO_P = "twelve", "all", "fibrillation or flutter"
LEAD_SETS = (LEADS, ("I", "II", "V2"), ("II",), ("I",), ("V2-V1",))
EXTREME_LEAD_SETS = (LEADS, ("II",))
TOLERANCE_MS = 40
_SAME_RECORDING_CORRELATION = 0.995

# By record: each of `TIMES` and its SD, (2, len(TIMES)), NaN where none is given.
Readings = dict[str, Floats]


def name_of(leads: Sequence[str]) -> str:
    return TWELVE if len(leads) == len(LEADS) else lead_set_name(leads)


def read_sources(
    delineator: Delineator, sources: Mapping[str, RecordingSource]
) -> dict[str, Readings]:
    """Return the readings from each of `LEAD_SETS`. The other leads help in no stage."""
    lead_sets = [None if leads == LEADS else leads for leads in LEAD_SETS]
    by_record = [trace_lead_sets(source, lead_sets) for source in sources.values()]
    return {
        name_of(leads): dict(zip(sources, _read(delineator, own), strict=True))
        for leads, *own in zip(LEAD_SETS, *by_record, strict=True)
    }


def read_tracings(delineator: Delineator, blocks: Sequence[Traced]) -> dict[str, Readings]:
    """Return the readings from twelve leads alone."""
    traced = join_traced(blocks)
    return {TWELVE: dict(zip(traced, _read(delineator, [*traced.values()]), strict=True))}


def _read(delineator: Delineator, tracings: Sequence[Tracing | None]) -> Floats:
    """Return (n_records, 2, len(TIMES))."""
    points = delineate(delineator, [each for each in tracings if each])
    readings = np.full((len(tracings), 2, len(TIMES)), np.nan)
    columns = [(getattr(points, name), points.sd_ms[name]) for name in TIMES]
    readings[np.array([each is not None for each in tracings], bool)] = np.transpose(columns)
    return readings


def score_cohort(
    cohort: str, parts: Sequence[dict[str, Readings]], references: Mapping[str, Reference]
) -> list[Estimate]:
    """Score each lead set on all records, and twelve leads on each rhythm too."""
    rows = []
    for leads in map(name_of, LEAD_SETS):
        readings = {
            name: each
            for part in parts
            for name, each in part.get(leads, {}).items()
            if name in references
        }
        ours = np.reshape(list(readings.values()), (-1, 2, len(TIMES)))
        theirs = np.reshape([references[name].times_ms for name in readings], (-1, len(TIMES)))
        rhythm = np.array([references[name].rhythm for name in readings], str)
        has_p = np.array([references[name].has_p for name in readings], float)
        groups = {ALL: np.ones(len(rhythm), bool), NO_P: np.isin(rhythm, (FIBRILLATION, FLUTTER))}
        if leads == TWELVE:
            groups |= {str(name): rhythm == name for name in np.unique(rhythm)}
        # From other leads, the points count from another R time than the reference's.
        names = TIMES if leads == TWELVE else tuple(INTERVALS)
        for group, among in groups.items():
            key = KEY.under(subset=cohort, leads=leads, condition=group)
            rows += _p_wave_rows(key, ours[among, 0], has_p[among])
            for name in names if group == ALL else ("pr_ms", "qrs_ms", "qt_ms") * (group != NO_P):
                value_ms, sd_ms = ours[among, :, TIMES.index(name)].T
                true_ms = theirs[among, TIMES.index(name)]
                rows += _error_rows(key.under(feature=name), value_ms, sd_ms, true_ms)
    return rows


def _p_wave_rows(key: ResultKey, ours_ms: Floats, has_p: Floats) -> list[Estimate]:
    is_given = np.isfinite(ours_ms[:, TIMES.index("pr_ms")])
    return wilson_shares(
        key, pr_given_with_p=is_given[has_p == 1], pr_given_without_p=is_given[has_p == 0]
    )


def _error_rows(key: ResultKey, value_ms: Floats, sd_ms: Floats, true_ms: Floats) -> list[Estimate]:
    both = np.isfinite(value_ms - true_ms)
    error_ms, reach_ms = (value_ms - true_ms)[both], SDS_IN_95 * sd_ms[both]
    rows = wilson_shares(key, answered=both[np.isfinite(true_ms)])
    if len(error_ms) > 1:
        rows += _mean_and_sd(key, error_ms)
        rows += key.estimates({"median_reach_ms": float(np.median(reach_ms))}, len(error_ms))
    return rows + wilson_shares(key, covered=np.abs(error_ms) <= reach_ms)


def _mean_and_sd(key: ResultKey, error_ms: Floats) -> list[Estimate]:
    values = {"mean_ms": float(error_ms.mean()), "sd_ms": float(error_ms.std(ddof=1))}
    return key.estimates(values, len(error_ms))


def compare_conventions(annotated: ReferenceBeats, machine: ReferenceBeats) -> list[Estimate]:
    """Return RDB's annotators less GE's machine, on the recordings that both measured."""
    correlation = qrs_correlation(annotated, machine)
    shared = correlation.max(axis=1) > _SAME_RECORDING_CORRELATION
    gaps_ms = (annotated.times_ms - machine.times_ms[correlation.argmax(axis=1)])[shared]
    rows = []
    for name in ("qrs_ms", "qt_ms"):
        gap_ms = gaps_ms[:, TIMES.index(name)]
        if len(gap_ms := gap_ms[np.isfinite(gap_ms)]) > 1:
            rows += _mean_and_sd(KEY.under(method="RDB less GE", feature=name), gap_ms)
    return rows


def score_extremes(
    delineator: Delineator, beats: ReferenceBeats, sources: Mapping[str, RecordingSource]
) -> list[Estimate]:
    """Score the extremes of those records whose waves lie apart, by each way and by each value."""
    outcomes: dict[tuple[str, str, str, str], list[dict[str, bool]]] = defaultdict(list)
    usable = beats.take(is_separable(beats))
    for record_id, times_ms in zip(usable.record_id, usable.times_ms, strict=True):
        recording = sources[record_id].read()
        stretcher = Stretcher(recording, trace_recording(recording), times_ms)
        extremes = list(stretcher.extremes(random_stream(0, "extremes", record_id)))
        for leads in EXTREME_LEAD_SETS:
            kept = None if leads == LEADS else leads
            tracings = [try_tracing(each.recording, kept) for each in extremes]
            for extreme, tracing, ours in zip(
                extremes, tracings, _read(delineator, tracings), strict=True
            ):
                outcome = _outcome(extreme.varied, ours[0], (extreme.pr_ms, extreme.qt_ms), tracing)
                for way, value in ((ALL, ALL), (extreme.way, ALL), (ALL, f"{extreme.value:g}")):
                    outcomes[name_of(leads), extreme.varied, way, value].append(outcome)
    rows = KEY.under(subset="extremes").exact({"n_patients": len(usable)})
    for (name, varied, way, value), own in outcomes.items():
        key = KEY.under(subset="extremes", leads=name, feature=varied, method=way, condition=value)
        # Several trials share a patient, so Wilson's interval would be too narrow.
        shares = {metric: float(np.mean([each[metric] for each in own])) for metric in own[0]}
        rows += key.estimates(shares, len(own))
    return rows


def _outcome(
    varied: str, ours_ms: Floats, true_ms: tuple[float, float], tracing: Tracing | None
) -> dict[str, bool]:
    pr_ms, qt_ms = (float(ours_ms[TIMES.index(name)]) for name in ("pr_ms", "qt_ms"))
    error_ms = {"pr_ms": abs(pr_ms - true_ms[0]), "qt_ms": abs(qt_ms - true_ms[1])}
    if varied in error_ms:
        return {"right": error_ms[varied] <= TOLERANCE_MS, "wrong": error_ms[varied] > TOLERANCE_MS}
    return {
        "pr_right": error_ms["pr_ms"] <= TOLERANCE_MS,
        "qt_right": error_ms["qt_ms"] <= TOLERANCE_MS,
        "wrong": any(each > TOLERANCE_MS for each in error_ms.values()),
        "over_rr": bool(tracing and tracing.rr_ms and pr_ms + qt_ms > tracing.rr_ms),
    }
