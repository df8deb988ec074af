"""The fiducial points of diagnostic median beats."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress

import numpy as np
import torch

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.fingerprints import Fingerprint, fingerprint_of, pattern, synthetic_weights
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.delineation_network import (
    P_OFFSET,
    P_ONSET,
    POINTS,
    QRS_OFFSET,
    QRS_ONSET,
    T_OFFSET,
    DelineationNetwork,
    lead_sizes,
    on_grid,
    quantiles_ms,
    rr_context,
    with_views,
)
from leadwise.tasks.signal.diagnostic import DIAGNOSTIC_TIME_MS
from leadwise.tasks.signal.rhythm import QrsComplexes
from leadwise.tasks.signal.tracing import Tracing
from leadwise.tasks.training import Weights, seeded, to_tensors

# Each interval's first and last point.
INTERVALS = {
    "pr_ms": (P_ONSET, QRS_ONSET),
    "qrs_ms": (QRS_ONSET, QRS_OFFSET),
    "qt_ms": (QRS_ONSET, T_OFFSET),
    "p_duration_ms": (P_ONSET, P_OFFSET),
}
TIMES = (*POINTS, *INTERVALS)
T_TIMES = np.isin(TIMES, ("t_offset_ms", "qt_ms"))

NO_P_WAVE = "no P wave precedes the beats"
P_UNCLEAR = "the P wave's start is not clear in these leads"
P_ON_T = "the P wave starts before the last T wave ends"
T_UNCLEAR = "the T wave's end is not clear in these leads"
T_IN_NEXT_BEAT = "the T wave may run into the next beat"

_FIRSTS, _LASTS = np.array(list(INTERVALS.values())).T
_MOST_SD_MS = 60
_SHORTEST_WAVE_MS = 20
_QUANTILES = (0.1, 0.5, 0.9)
_SDS_BETWEEN_QUANTILES = 2.563
_BATCH = 64


@dataclass(frozen=True, kw_only=True)
class FiducialPoints:
    """Times from the QRS's time, each (n_records,), and NaN for a wave that is not found."""

    p_onset_ms: Floats
    p_offset_ms: Floats
    qrs_onset_ms: Floats
    qrs_offset_ms: Floats
    t_offset_ms: Floats
    # Of each of those, and of pr_ms, qrs_ms, qt_ms and p_duration_ms.
    sd_ms: dict[str, Floats]
    # Why each record's P wave, or its T offset, is NaN; None where it is not.
    p_null_because: tuple[str | None, ...] = ()
    t_null_because: tuple[str | None, ...] = ()

    @property
    def pr_ms(self) -> Floats:
        return self.qrs_onset_ms - self.p_onset_ms

    @property
    def p_duration_ms(self) -> Floats:
        return self.p_offset_ms - self.p_onset_ms

    @property
    def qrs_ms(self) -> Floats:
        return self.qrs_offset_ms - self.qrs_onset_ms

    @property
    def qt_ms(self) -> Floats:
        return self.t_offset_ms - self.qrs_onset_ms


@dataclass(frozen=True, kw_only=True)
class Delineator:
    """A trained network, with what turns its distributions into times and their errors."""

    weights: Weights
    shift_ms: Floats  # (len(POINTS),): from the training annotations' convention to ours.
    # Each (len(TIMES),). A time's SD is the hypotenuse of the floor and its scaled spread.
    sd_floor_ms: Floats
    sd_scale: Floats
    least_p_probability: float
    # Widens the SDs of `T_TIMES` where there is no P wave, as flutter waves may hide T's end.
    widening_without_p: float = 1.0
    fingerprint: Fingerprint = field(default_factory=lambda: probe_delineator())


@dataclass(frozen=True, kw_only=True)
class NetworkOutput:
    """What the network says of some beats, with no calibration and nothing withheld."""

    points_ms: Floats  # (n_records, len(POINTS)): each distribution's median.
    spread_ms: Floats  # (n_records, len(TIMES)): its width, as an SD.
    p_probability: Floats  # (n_records,)


def delineate(delineator: Delineator, tracings: Sequence[Tracing]) -> FiducialPoints:
    """Return the fiducial points that all leads of each tracing share.

    The QRS always has its points. P's points and the T offset are NaN, with the reason, where the
    wave is absent, unclear, or overlaps a neighbouring beat.
    """
    n_rows = max((len(each.beat.beat_mv) for each in tracings), default=len(LEADS))
    beat_mv = np.full((len(tracings), n_rows, len(DIAGNOSTIC_TIME_MS)), np.nan, np.float32)
    for own_mv, each in zip(beat_mv, tracings, strict=True):
        own_mv[: len(each.beat.beat_mv)] = each.beat.beat_mv
    complexes = (each.beat_complexes or each.complexes for each in tracings)
    rr_contexts = np.reshape(list(map(rr_context, complexes)), (-1, 3))
    rr_ms = np.array([each.rr_ms for each in tracings], dtype=float)
    output = run_network(delineator.weights, beat_mv, rr_contexts)
    return calibrated_points(delineator, output, rr_ms)


def run_network(weights: Weights, beat_mv: Floats, rr_contexts: Floats) -> NetworkOutput:
    """Read (n_records, n_rows, n_times) diagnostic beats, given each one's `rr_context`."""
    is_held = np.isfinite(beat_mv[..., 0])
    context = with_views(rr_contexts, is_held[:, : len(LEADS)])
    quantiles = np.empty((len(beat_mv), len(POINTS), len(_QUANTILES)))
    p_probability = np.empty(len(beat_mv))
    network = _network(_Identity(weights))
    with torch.inference_mode():
        for start in range(0, len(beat_mv), _BATCH):
            some = slice(start, start + _BATCH)
            held_mv = beat_mv[some][:, is_held[some].any(axis=0)]
            where, has_p = network(lead_sizes(on_grid(held_mv)), context[some])
            quantiles[some], p_probability[some] = quantiles_ms(where, _QUANTILES), has_p.sigmoid()
    low_ms, middle_ms, high_ms = quantiles.transpose(2, 0, 1)
    spread_ms = (high_ms - low_ms) / _SDS_BETWEEN_QUANTILES
    of_intervals_ms = np.hypot(spread_ms[:, _FIRSTS], spread_ms[:, _LASTS])
    return NetworkOutput(
        points_ms=middle_ms,
        spread_ms=np.concatenate([spread_ms, of_intervals_ms], axis=1),
        p_probability=p_probability,
    )


@dataclass(frozen=True, eq=False)
class _Identity:
    """Weights that equal only themselves. Like every task's result, they are never changed."""

    weights: Weights

    def __hash__(self) -> int:
        return id(self.weights)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.weights is self.weights


@lru_cache(maxsize=2)
def _network(trained: _Identity) -> DelineationNetwork:
    """Building the network takes several times as long as reading a beat with it."""
    with seeded(0):  # New layers draw weights, which must not move anyone's generator.
        network = DelineationNetwork()
    network.load_state_dict(to_tensors(trained.weights))
    network.fold()
    return network


def with_intervals(points_ms: Floats) -> Floats:
    """Return (n_records, len(TIMES)) from (n_records, len(POINTS))."""
    return np.concatenate([points_ms, points_ms[:, _LASTS] - points_ms[:, _FIRSTS]], axis=1)


def calibrated_points(
    delineator: Delineator, output: NetworkOutput, rr_ms: Floats
) -> FiducialPoints:
    """Return the points in order, less those that cannot be trusted. An unknown RR is NaN."""
    times_ms = with_intervals(_in_order(output.points_ms + delineator.shift_ms))
    sds_ms = np.hypot(delineator.sd_floor_ms, delineator.sd_scale * output.spread_ms)
    has_no_p = output.p_probability < delineator.least_p_probability
    sds_ms[has_no_p[:, None] & T_TIMES] *= delineator.widening_without_p
    time_ms, sd_ms = (dict(zip(TIMES, each.T, strict=True)) for each in (times_ms, sds_ms))
    t_reasons = {
        T_UNCLEAR: sd_ms["qt_ms"] > _MOST_SD_MS,
        T_IN_NEXT_BEAT: time_ms["qt_ms"] + 2 * sd_ms["qt_ms"] > rr_ms,
    }
    p_reasons = {
        NO_P_WAVE: has_no_p,
        P_UNCLEAR: sd_ms["pr_ms"] > _MOST_SD_MS,
        P_ON_T: ~t_reasons[T_UNCLEAR] & (time_ms["pr_ms"] + time_ms["qt_ms"] > rr_ms),
    }
    points_ms = times_ms[:, : len(POINTS)]
    points_ms[np.logical_or.reduce([*p_reasons.values()]), :QRS_ONSET] = np.nan
    points_ms[np.logical_or.reduce([*t_reasons.values()]), T_OFFSET] = np.nan
    sds_ms[np.isnan(with_intervals(points_ms))] = np.nan
    return FiducialPoints(
        **{name: time_ms[name] for name in POINTS},
        sd_ms=sd_ms,
        p_null_because=_first_reasons(p_reasons),
        t_null_because=_first_reasons(t_reasons),
    )


def _first_reasons(reasons: dict[str, Bools]) -> tuple[str | None, ...]:
    by_record = zip(*(holds.tolist() for holds in reasons.values()), strict=True)
    return tuple(next(compress(reasons, holds), None) for holds in by_record)


def _in_order(points_ms: Floats) -> Floats:
    """Each point has a distribution of its own, so on a hopeless beat they could cross."""
    p_onset, p_offset, qrs_onset, qrs_offset, t_offset = points_ms.T
    qrs_offset = np.maximum(qrs_offset, qrs_onset + _SHORTEST_WAVE_MS)
    t_offset = np.maximum(t_offset, qrs_offset + _SHORTEST_WAVE_MS)
    p_onset = np.minimum(p_onset, qrs_onset - _SHORTEST_WAVE_MS)
    p_offset = np.clip(p_offset, p_onset + _SHORTEST_WAVE_MS, qrs_onset)
    return np.column_stack([p_onset, p_offset, qrs_onset, qrs_offset, t_offset])


def probe_delineator() -> Fingerprint:
    """Return the fingerprint of the code between a diagnostic beat and the network's output."""
    with seeded(0):
        like = DelineationNetwork().state_dict()
    weights = synthetic_weights({name: each for name, each in like.items() if each.ndim})
    weights |= {name: np.ones(like[name].shape, np.float32) for name in like if "_var" in name}
    weights |= {name: np.zeros(()) for name, each in like.items() if not each.ndim}
    beat_mv = pattern("beat", 1, len(LEADS), len(DIAGNOSTIC_TIME_MS)).cumsum(axis=2)
    beat_mv[:, 2:] = np.nan
    complexes = QrsComplexes(time_s=np.array([0, 0.8, 1.7, 2.4]), kind=np.zeros(4, int))
    output = run_network(weights, beat_mv, rr_context(complexes)[None])
    return fingerprint_of(
        {
            "the delineator's points": np.append(output.points_ms, output.spread_ms),
            "the delineator's P wave": output.p_probability,
        }
    )
