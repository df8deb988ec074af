"""Endless training beats from a few real ones: with other timings, rhythms and filters.

Half are real median beats, a little faster or slower. The others are composed: one patient's P
wave, a QRS, and perhaps another's T wave, each stretched, and repeated at a new rate. Only so does
the network meet a PR of 400 ms, a QT of 700 ms, or a P wave on the last beat's T wave.

Arrays here are (n_records, n_times, 8), in the independent leads.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.random import Generator

from leadwise.jobs.studies.shipped.delineation.recorders import FREQUENCIES_HZ, draw_bands, filtered
from leadwise.jobs.studies.shipped.delineation.references import ReferenceBeats
from leadwise.jobs.studies.shipped.delineation.waveforms import (
    MARGIN_MS,
    is_separable,
    isolate,
    ramp,
    sample_at,
)
from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS
from leadwise.tasks.measurements.delineation_network import (
    GRID_MS,
    P_OFFSET,
    P_ONSET,
    POINTS,
    QRS_OFFSET,
    QRS_ONSET,
    T_OFFSET,
)
from leadwise.tasks.signal.diagnostic import DIAGNOSTIC_RATE_HZ

_WINDOW_MS = np.ptp(GRID_MS)
_GRID_MS = GRID_MS.astype(np.float32)
_BEATS_AT_ONCE = 64


@dataclass(frozen=True, kw_only=True)
class VariedBeats:
    beat_mv: Floats  # (n_records, len(GRID_MS), 8)
    rr_context: Floats  # (n_records, 3)
    points_ms: Floats  # (n_records, len(POINTS))
    has_p: Floats  # (n_records,)


class BeatVariation:
    """Draws varied beats from annotated ones, each as often as its weight says."""

    def __init__(self, beats: ReferenceBeats, weights: Floats) -> None:
        self.beats, self.points_ms = beats, beats.times_ms[:, : len(POINTS)]
        eight_mv = beats.beat_mv[:, INDEPENDENT_ROWS].mT
        self.beat_mv = scipy.ndimage.convolve1d(
            np.ascontiguousarray(eight_mv), [0.25, 0.5, 0.25], axis=1, mode="nearest"
        )
        separable = is_separable(beats)
        self.chance = weights / weights.sum()
        self.part_chance = weights[separable] / weights[separable].sum()
        self.part_ms = self.points_ms[separable]
        rows = np.flatnonzero(separable)
        waves_mv = np.empty((3, len(rows), *self.beat_mv.shape[1:]), self.beat_mv.dtype)
        for start in range(0, len(rows), _BEATS_AT_ONCE):
            some = rows[place := slice(start, start + _BEATS_AT_ONCE)]
            waves_mv[:, place] = _waves_mv(
                self.beat_mv[some], self.points_ms[some], beats.rr_context[some, 1]
            )
        self.p_mv, self.qrs_mv, self.t_mv = waves_mv

    def draw(self, n_records: int, rng: Generator) -> VariedBeats:
        """Return real and composed beats in turn, through a recorder's filters."""
        real, composed = self._real(n_records // 2, rng), self._composed(n_records // 2, rng)
        mixed = {
            name: np.stack([own, getattr(composed, name)], axis=1).reshape(-1, *own.shape[1:])
            for name, own in vars(real).items()
        }
        return VariedBeats(**mixed)

    def _real(self, n: int, rng: Generator) -> VariedBeats:
        records = rng.choice(len(self.chance), n, p=self.chance)
        stretch, lag_ms = rng.lognormal(0, 0.09, (n, 1)), rng.normal(0, 10, (n, 1))
        beat_mv = sample_at(self.beat_mv, records, (_GRID_MS - lag_ms) / stretch)
        # Both ends go to zero, or the filters would ring there.
        share = np.linspace(0, 1, len(GRID_MS), dtype=np.float32)[:, None]
        tilt_mv = beat_mv[:, :1] + share * (beat_mv[:, -1:] - beat_mv[:, :1])
        context = self.beats.rr_context[records] * np.c_[stretch, stretch, rng.lognormal(0, 0.2, n)]
        return VariedBeats(
            beat_mv=filtered(beat_mv - tilt_mv, draw_bands(n, rng)) + tilt_mv,
            rr_context=context,
            points_ms=self.points_ms[records] * stretch + lag_ms,
            has_p=self.beats.has_p[records],
        )

    def _composed(self, n: int, rng: Generator) -> VariedBeats:
        qrs, other_p, other_t = rng.choice(len(self.part_chance), (3, n), p=self.part_chance)
        p, t = (np.where(rng.random(n) < 0.5, qrs, other) for other in (other_p, other_t))
        has_p, is_fast = rng.random(n) < 0.8, rng.random(n) < 0.15
        points_ms = _new_timing(self.part_ms[p], self.part_ms[qrs], self.part_ms[t], is_fast, rng)
        p_gain = has_p * rng.lognormal(0, 0.3, n) * np.where(rng.random(n) < 0.1, -1, 1)
        t_gain = rng.lognormal(-0.1, 0.4, n) * np.where(rng.random(n) < 0.15, -1, 1)
        p_mv = sample_at(self.p_mv, p, _atrial_times(self.part_ms[p], points_ms, rng))
        qrs_mv = sample_at(self.qrs_mv, qrs, _ventricular_times(self.part_ms[qrs], points_ms, rng))
        t_mv = sample_at(self.t_mv, t, _ventricular_times(self.part_ms[t], points_ms, rng))
        gains = np.array([p_gain, t_gain], np.float32)[..., None, None]
        beat_mv = gains[0] * p_mv + qrs_mv + gains[1] * t_mv + _st_shift_mv(points_ms, rng)
        context, neighbours = _new_rhythm(points_ms, has_p, is_fast, rng)
        beat_mv = filtered(beat_mv + _spikes_mv(points_ms, rng), neighbours * draw_bands(n, rng))
        flutters = ~has_p & (rng.random(n) < 0.4)
        beat_mv[flutters] += self._flutter_mv(other_p[flutters], context[flutters, 0], rng)
        points_ms[~has_p, :QRS_ONSET] = np.nan
        return VariedBeats(
            beat_mv=beat_mv,
            rr_context=context,
            points_ms=points_ms,
            has_p=has_p.astype(float),
        )

    def _flutter_mv(self, p: Ints, rr_ms: Floats, rng: Generator) -> Floats:
        """Return a P wave repeated twice or more in each RR interval."""
        n, (onset_ms, offset_ms) = len(p), self.part_ms[p, :QRS_ONSET].T
        cycle_ms = rr_ms / np.rint(rr_ms / rng.uniform(180, 300, n)).clip(min=2)
        phase = (_GRID_MS / cycle_ms[:, None] + rng.random((n, 1))) % 1
        span_ms = (offset_ms - onset_ms) * rng.uniform(1, 2, n)
        wave_mv = sample_at(self.p_mv, p, onset_ms[:, None] + phase * span_ms[:, None])
        ends_mv = sample_at(self.p_mv, p, np.c_[onset_ms, onset_ms + span_ms])
        wave_mv -= phase[..., None] * np.diff(ends_mv, axis=1)
        return np.asarray(wave_mv * rng.lognormal(0.2, 0.4, (n, 1, 1)))


def _waves_mv(beat_mv: Floats, points_ms: Floats, rr_ms: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the P wave, the QRS and the T wave of separable beats."""
    alone_mv, (_, _, onset_ms, offset_ms, _) = isolate(beat_mv, points_ms, rr_ms), points_ms.T
    # Atrial recovery goes on beneath the QRS, and then fades.
    level_mv = sample_at(alone_mv, np.arange(len(alone_mv)), onset_ms[:, None] - MARGIN_MS)
    after = ramp(onset_ms - MARGIN_MS - 4, onset_ms - MARGIN_MS + 4)
    fading_mv = level_mv * (1 - ramp(onset_ms, onset_ms + 200))
    p_mv = alone_mv * (1 - after) + fading_mv * after
    t_mv = (alone_mv - p_mv) * ramp(offset_ms, offset_ms + 80)
    # Where a slow wave's own noise started and stopped would give its place away.
    return _smoothed(p_mv, 3.5), alone_mv - p_mv - t_mv, _smoothed(t_mv, 7)


def _smoothed(beat_mv: Floats, sd_ms: float) -> Floats:
    sd_samples = sd_ms * DIAGNOSTIC_RATE_HZ / 1000
    return np.asarray(scipy.ndimage.gaussian_filter1d(beat_mv, sd_samples, axis=1, truncate=3))


def _new_timing(
    p_ms: Floats, qrs_ms: Floats, t_ms: Floats, is_fast: Bools, rng: Generator
) -> Floats:
    """Return new points, given those of the beats that lend each wave."""
    n = len(p_ms)
    pace = np.where(is_fast, rng.uniform(0.6, 0.9, n), 1)

    def varied(own_ms: Floats, low_ms: float, high_ms: float) -> Floats:
        """Return an interval near its own, or anywhere in its range."""
        is_extreme = (rng.random(n) < 0.45) & ~is_fast
        near_ms = pace * own_ms * rng.lognormal(0, 0.12, n)
        return np.where(is_extreme, rng.uniform(low_ms, high_ms, n), near_ms).clip(low_ms, high_ms)

    widened = np.where(rng.random(n) < 0.2, rng.uniform(1, 2, n), rng.lognormal(0, 0.1, n))
    width_ms = ((qrs_ms[:, QRS_OFFSET] - qrs_ms[:, QRS_ONSET]) * widened).clip(55, 220)
    onset_ms = qrs_ms[:, QRS_ONSET] * widened + rng.normal(0, 10, n)
    own_pr_ms = p_ms[:, QRS_ONSET] - p_ms[:, P_ONSET]
    pr_ms = varied(own_pr_ms, 65, 440)
    # P keeps its width, or takes up to its full share of the change in PR.
    p_stretch = (pr_ms / own_pr_ms) ** rng.uniform(-0.8, 1.5, n).clip(0, 1) * rng.lognormal(
        0, 0.1, n
    )
    p_width_ms = np.minimum((p_ms[:, P_OFFSET] - p_ms[:, P_ONSET]) * p_stretch, pr_ms - 2)
    qt_ms = varied(width_ms + t_ms[:, T_OFFSET] - t_ms[:, QRS_OFFSET], 190, 750)
    from_qrs_ms = np.c_[-pr_ms, p_width_ms - pr_ms, 0 * pr_ms, width_ms, qt_ms.clip(width_ms + 100)]
    return np.asarray(onset_ms[:, None] + from_qrs_ms)


def _warp(new_ms: Floats, old_ms: Floats) -> Floats:
    """Return when each time of the grid fell in the old beat, given (n, n_knots) that match."""
    far_ms = np.array([-2, 2]) * _WINDOW_MS
    new_ms, old_ms = (np.c_[x[:, 0] + far_ms[0], x, x[:, -1] + far_ms[1]] for x in (new_ms, old_ms))
    apart_ms = 8 * _WINDOW_MS * np.arange(len(new_ms))[:, None]  # One call then serves them all.
    return np.asarray(np.interp(GRID_MS + apart_ms, (new_ms + apart_ms).ravel(), old_ms.ravel()))


def _atrial_times(old_ms: Floats, new_ms: Floats, rng: Generator) -> Floats:
    """The PR segment is stretched, or else atrial recovery keeps its own pace."""
    own_ms = new_ms[:, P_OFFSET] + old_ms[:, QRS_ONSET] - old_ms[:, P_OFFSET]
    stretched_ms = np.maximum(own_ms, new_ms[:, QRS_ONSET])
    last_ms = np.where(rng.random(len(own_ms)) < 0.5, own_ms, stretched_ms)
    return _warp(np.c_[new_ms[:, :QRS_ONSET], last_ms], old_ms[:, :QRS_OFFSET])


def _ventricular_times(old_ms: Floats, new_ms: Floats, rng: Generator) -> Floats:
    """The ST segment, T's first part and its last each take a share of any lengthening."""
    n = len(old_ms)
    old_st_t_ms, new_st_t_ms = (np.diff(each[:, QRS_OFFSET:]) for each in (old_ms, new_ms))
    knots = np.c_[np.zeros(n), rng.uniform(0.15, 0.45, n), rng.uniform(0.6, 0.8, n), np.ones(n)]
    shares = rng.dirichlet([0.9, 0.6, 0.45], n).cumsum(axis=1)
    after_j_ms = knots * np.minimum(old_st_t_ms, new_st_t_ms)
    after_j_ms[:, 1:] += shares * (new_st_t_ms - old_st_t_ms).clip(0)
    new, old = (
        np.c_[each[:, QRS_ONSET], each[:, [QRS_OFFSET]] + lags_ms]
        for each, lags_ms in ((new_ms, after_j_ms), (old_ms, knots * old_st_t_ms))
    )
    return _warp(new, old)


def _st_shift_mv(points_ms: Floats, rng: Generator) -> Floats:
    """Return an injury current, for a few of the beats: it starts in the QRS and ends with T."""
    n, (_, _, onset_ms, offset_ms, end_ms) = len(points_ms), points_ms.T
    rise = ramp(offset_ms - rng.uniform(0.2, 0.6, n) * (offset_ms - onset_ms), offset_ms, _GRID_MS)
    fall = ramp(end_ms - rng.uniform(0.25, 0.7, n) * (end_ms - offset_ms), end_ms, _GRID_MS)
    size_mv = (rng.random((n, 1, 1)) < 0.12) * rng.normal(0, 0.15, (n, 1, 8))
    return np.asarray((rise - fall) * size_mv.astype(np.float32))


def _spikes_mv(points_ms: Floats, rng: Generator) -> Floats:
    """Return a pacemaker's spikes, or what a recorder leaves of them, mostly before a wide QRS."""
    n, (p_onset_ms, _, qrs_onset_ms, j_ms, _) = len(points_ms), points_ms.T
    is_wide = j_ms - qrs_onset_ms > 125
    spikes_mv = np.zeros((n, len(GRID_MS), 8), np.float32)
    for onset_ms, chance in ((p_onset_ms, 0.04), (qrs_onset_ms, 0.02 + 0.4 * is_wide)):
        paced = np.flatnonzero(rng.random(n) < chance)
        size = (len(paced), 1)
        lag_ms = GRID_MS - onset_ms[paced, None] + rng.uniform(6, 26, size)
        tail = (lag_ms > 0) * np.exp(-np.abs(lag_ms) / rng.uniform(4, 20, size))
        spike = (
            np.exp(-((lag_ms / rng.uniform(2, 5, size)) ** 2)) - rng.uniform(0, 0.3, size) * tail
        )
        size_mv = rng.lognormal(-1.5, 1.2, size) * rng.normal(size=(len(paced), 8))
        spikes_mv[paced] += spike[..., None] * size_mv[:, None]
    return spikes_mv


def _new_rhythm(
    points_ms: Floats, has_p: Bools, is_fast: Bools, rng: Generator
) -> tuple[Floats, Floats]:
    """Return each beat's `rr_context`, and the filter that adds its neighbours."""
    n, (p_onset_ms, _, onset_ms, _, end_ms) = len(points_ms), points_ms.T
    qt_ms, pr_ms = end_ms - onset_ms, np.where(has_p, onset_ms - p_onset_ms, 60)
    slow_ms = np.maximum(qt_ms + pr_ms - 60 + rng.gamma(1.4, 230, n), qt_ms + 30)
    rr_ms = np.where(is_fast, qt_ms + rng.uniform(-20, 220, n), slow_ms).clip(250)
    is_steady = has_p | (rng.random(n) < 0.5)
    irregularity = rng.lognormal(np.log(np.where(is_steady, 0.013, 0.15)), 1).clip(max=0.5)
    # A median blurs neighbours that come at uneven times.
    blur_s = (irregularity * rr_ms / 1000 * rng.uniform(0.2, 0.8, n)).astype(np.float32)
    response = np.ones((n, len(FREQUENCIES_HZ)), np.float32)
    for k in (1, 2, 3):
        lag_s = (k * rr_ms / 1000).astype(np.float32)[:, None]
        blurred = np.exp(
            -np.minimum(k * (2 * np.pi * FREQUENCIES_HZ * blur_s[:, None]) ** 2 / 2, 20)
        )
        response += (
            2 * np.cos(2 * np.pi * FREQUENCIES_HZ * lag_s) * blurred * (1000 * lag_s < _WINDOW_MS)
        )
    return np.c_[rr_ms, rr_ms, irregularity].clip(max=2_000), response
