"""Amplitudes of diagnostic beats, read at given fiducial points.

Beats are (n_records, n_rows, n_times), times are (n_records,), and an amplitude is
(n_records, n_rows), from the lead's isoelectric level. A missing lead or time gives NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.delineation import FiducialPoints
from leadwise.tasks.measurements.traces import (
    LEAST_WAVE_MV,
    ST_AFTER_J_MS,
    ST_SHARE,
    flat_places,
    interpolate,
    signed_peak,
)
from leadwise.tasks.signal.diagnostic import DIAGNOSTIC_TIME_MS

AMPLITUDES = ("q_mv", "r_mv", "s_mv", "st_j_mv", "st_mv", "t_mv")

# A level is the mean at these offsets. The isoelectric one spans about a cycle of mains hum.
_BEFORE_ONSET_MS = np.arange(-16.0, 1, 2)
_AROUND_MS = np.arange(-4.0, 5, 2)
# An upward wave ends the Q wave if it reaches a share of the tallest one, within these heights.
_INITIAL_R_SHARE, _INITIAL_R_MV = 0.1, (0.03, 0.05)
_LONGEST_QRS_MS = 300
_N_P_POINTS, _N_T_POINTS = 24, 64
_N_T_SMOOTHED = 4


def st_level_mv(
    beat_mv: Floats,
    qrs_onset_ms: Floats,
    qrs_offset_ms: Floats,
    after_j_ms: float = ST_AFTER_J_MS,
    time_ms: Floats = DIAGNOSTIC_TIME_MS,
) -> Floats:
    """Return the ST level: the mean over 8 ms around a time after J, less the isoelectric level.

    Args:
        after_j_ms: 0 for the level at the J point.
        time_ms: (n_times,), evenly spaced at any rate.
    """
    around_mv = interpolate(beat_mv, (qrs_offset_ms + after_j_ms)[:, None] + _AROUND_MS, time_ms)
    return np.asarray(around_mv.mean(axis=2) - isoelectric_mv(beat_mv, qrs_onset_ms, time_ms))


def isoelectric_mv(
    beat_mv: Floats, qrs_onset_ms: Floats, time_ms: Floats = DIAGNOSTIC_TIME_MS
) -> Floats:
    """Return the mean over the 16 ms that end at QRS onset."""
    before_mv = interpolate(beat_mv, qrs_onset_ms[:, None] + _BEFORE_ONSET_MS, time_ms)
    return np.asarray(before_mv.mean(axis=2))


@dataclass(frozen=True, kw_only=True)
class Waves:
    """What is read from each lead, each (n_records, n_rows)."""

    amplitudes_mv: dict[str, Floats]  # By the names in `AMPLITUDES`. An absent Q, R or S is 0.
    mean_mv: tuple[Floats, Floats, Floats]  # The mean level of P, of the QRS and of T.
    t_opposite_mv: Floats  # The T wave's extreme on the other side from its peak.

    @property
    def net_qrs_mv(self) -> Floats:
        """R less the deeper of Q and S, from which the QRS axis is read, as at the bedside."""
        mv = self.amplitudes_mv
        return np.asarray(mv["r_mv"] + np.minimum(mv["q_mv"], mv["s_mv"]))


def read_waves(beat_mv: Floats, points: FiducialPoints, margin_mv: Floats | float = 0) -> Waves:
    """Read each lead's waves.

    Args:
        margin_mv: As in `qrs_peaks_mv`.
    """
    onset_ms, j_ms = points.qrs_onset_ms, points.qrs_offset_ms
    zero_mv = isoelectric_mv(beat_mv, onset_ms)[..., None]
    qrs_mv, n_samples = _qrs_samples(beat_mv, zero_mv, onset_ms, j_ms)

    t_onset_ms = j_ms + ST_SHARE * (points.t_offset_ms - j_ms)
    t_mv = _between(beat_mv, t_onset_ms, points.t_offset_ms, _N_T_POINTS) - zero_mv
    # The greatest of many noisy samples is too great.
    n_smooth = _N_T_POINTS - _N_T_SMOOTHED + 1
    smooth_mv = np.mean([t_mv[..., at : at + n_smooth] for at in range(_N_T_SMOOTHED)], axis=0)
    t_peak_mv = signed_peak(smooth_mv)
    # Atrial repolarisation shifts the level at the QRS, so P counts from the line between its ends.
    p_mv = _between(beat_mv, points.p_onset_ms, points.p_offset_ms, _N_P_POINTS)
    p_mean_mv = p_mv.mean(axis=2) - p_mv[..., [0, -1]].mean(axis=2)

    st_mv = [st_level_mv(beat_mv, onset_ms, j_ms, after_ms) for after_ms in (0, ST_AFTER_J_MS)]
    values = (*qrs_peaks_mv(qrs_mv, margin_mv), *st_mv, t_peak_mv)
    return Waves(
        amplitudes_mv=dict(zip(AMPLITUDES, values, strict=True)),
        mean_mv=(p_mean_mv, qrs_mv.sum(axis=2) / n_samples[:, None], t_mv.mean(axis=2)),
        t_opposite_mv=np.where(t_peak_mv > 0, smooth_mv.min(axis=2), smooth_mv.max(axis=2)),
    )


def voltages_mv(amplitudes_mv: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return the Sokolow–Lyon and Cornell voltages. A QS complex counts as an S wave in them."""
    r_mv = dict(zip(LEADS, amplitudes_mv["r_mv"].T, strict=False))
    deep_mv = -np.minimum(amplitudes_mv["q_mv"], amplitudes_mv["s_mv"])
    s_mv = dict(zip(LEADS, deep_mv.T, strict=False))
    return {
        "sokolow_lyon_mv": s_mv["V1"] + np.maximum(r_mv["V5"], r_mv["V6"]),
        "cornell_mv": r_mv["aVL"] + s_mv["V3"],
    }


def qrs_peaks_mv(qrs_mv: Floats, margin_mv: Floats | float = 0) -> tuple[Floats, Floats, Floats]:
    """Return Q, R and S of (..., n_samples), which count from the isoelectric level.

    R is the highest point. Q is the lowest before the first upward wave and S the lowest after it,
    so a QS complex is all Q. A bump that noise could make is no such wave: it would turn a deep Q
    into an S.

    Args:
        margin_mv: Raises the height that such a wave needs, to see whether the split would change.
    """
    r_mv = qrs_mv.max(axis=-1)
    rises = qrs_mv > ((_INITIAL_R_SHARE * r_mv).clip(*_INITIAL_R_MV) + margin_mv)[..., None]
    first = np.where(rises.any(axis=-1), rises.argmax(axis=-1), qrs_mv.shape[-1])
    is_before = np.arange(qrs_mv.shape[-1]) < first[..., None]
    q_mv, s_mv = ((qrs_mv * side).min(axis=-1) for side in (is_before, ~is_before))
    return (
        np.where(q_mv > -LEAST_WAVE_MV, 0, q_mv),
        np.where(r_mv < LEAST_WAVE_MV, 0, r_mv),
        np.where(s_mv > -LEAST_WAVE_MV, 0, s_mv),
    )


def _qrs_samples(
    beat_mv: Floats, zero_mv: Floats, onset_ms: Floats, offset_ms: Floats
) -> tuple[Floats, Floats]:
    """Return the samples from onset to offset with zeros after them, and how many there are."""
    step_ms = DIAGNOSTIC_TIME_MS[1] - DIAGNOSTIC_TIME_MS[0]
    first = np.searchsorted(DIAGNOSTIC_TIME_MS, onset_ms)
    at = first[:, None] + np.arange(round(_LONGEST_QRS_MS / step_ms))
    inside = DIAGNOSTIC_TIME_MS[0] + step_ms * at <= offset_ms[:, None]
    qrs_mv = beat_mv.take(flat_places(beat_mv, at.clip(max=len(DIAGNOSTIC_TIME_MS) - 1))) - zero_mv
    return qrs_mv * inside[:, None], inside.sum(axis=1).clip(1).astype(np.float32)


def _between(beat_mv: Floats, first_ms: Floats, last_ms: Floats, n_points: int) -> Floats:
    when_ms = np.linspace(first_ms, last_ms, n_points, axis=1)
    return interpolate(beat_mv, when_ms, DIAGNOSTIC_TIME_MS)
