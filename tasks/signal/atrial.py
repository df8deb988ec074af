"""What the atria do between the QRS complexes, lead by lead.

A P wave repeats before each QRS. Fibrillation leaves a residue of 4 to 9 Hz once the mean beat is
subtracted. Flutter repeats at its own rate, and leaves the baseline no rest.
"""

import statistics
from functools import cache

import numpy as np
import scipy

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.signal.beats import (
    N_SAMPLES,
    R_SAMPLE,
    RATE_HZ,
    SAMPLE_MS,
    TIME_MS,
    sample_offsets,
    samples_between,
    samples_in,
)
from leadwise.tasks.signal.block_filters import FirFilter
from leadwise.tasks.signal.gaps import draw_lines
from leadwise.tasks.signal.short_arrays import diff, order_statistic, windows

ATRIAL_MEASURES = (
    "p_likeness",  # Mean correlation between two beats, over the 250 ms before the QRS.
    "late_p_likeness",  # The same over the last 130 ms, which a T wave seldom reaches.
    "t_likeness",  # The same from the QRS's end to 350 ms.
    "p_rms_uv",  # Of the mean beat, over those 250 ms.
    "p_residue_uv",  # RMS of a beat less the mean beat, there. The median over beats.
    "p_to_residue",  # The ratio of those two.
    "residue_uv",  # The same residue, everywhere but in the QRS.
    "quietest_residue_uv",  # The same in the beat at the lowest quartile.
    "fibrillation_share",  # Of the residue's power, at 4 to 9 Hz.
    "fast_share",  # The same above 12 Hz, as from muscle.
    "residue_peak_hz",  # Where its power peaks between 3 and 12 Hz.
    "residue_peak_share",  # Of its power, within 0.5 Hz of that.
    "flutter_likeness",  # The greatest autocorrelation outside the QRS, at 160 to 340 ms.
    "flutter_cycle_ms",  # The lag at which that lies.
    "half_rr_likeness",  # That autocorrelation at half the median RR, as in 2:1 conduction.
    "baseline_unrest",  # The lowest quartile of the slope outside the QRS, over its RMS.
)

_TINY = np.float32(1e-12)
_OFFSETS = np.arange(N_SAMPLES) - R_SAMPLE
_BAND_HZ = (2.5, 20.0)
_FILTER_REACH = sample_offsets(-470, 470)  # Beyond this, its response is under 1e-5.
_FLUTTER_LAGS = sample_offsets(160, 340)
_LONGEST_LAG = samples_in(1000)
_QRS_SEARCH = sample_offsets(-130, 150)
_LEAST_QRS_MS = (-40, 40)
_OTHER_QRS = sample_offsets(-90, 120)
_QRS_SLOPE_SHARE = 0.2  # Of the steepest slope.


def atrial_activity(
    filtered_mv: Floats, r_samples: Floats, measured: Bools, sound: Bools
) -> Floats:
    """Return (n_leads, n_measures), in the order of `ATRIAL_MEASURES`.

    A lead with fewer than two sound beats is NaN.

    Args:
        filtered_mv: (n_leads, n_samples) at the beats' rate and band.
        r_samples: (n_complexes,): every QRS, in fractional samples.
        measured: (n_complexes,): those whose beats are compared.
        sound: (n_leads, n_complexes): False where a gap touches the beat.
    """
    if np.count_nonzero(measured) < 2:
        return np.full((len(filtered_mv), len(ATRIAL_MEASURES)), np.nan, np.float32)
    signal_mv, n_samples = np.ascontiguousarray(filtered_mv, np.float32), filtered_mv.shape[1]
    centres = np.rint(r_samples).astype(int)
    onset, offset = _qrs_reach(signal_mv, centres[measured])
    in_qrs = np.zeros(n_samples, dtype=bool)
    in_qrs.put(centres[measured, None] + np.arange(onset, offset + 1), True, mode="clip")
    in_qrs.put(centres[~measured, None] + _OTHER_QRS, True, mode="clip")
    waves_mv = _without_qrs(signal_mv, in_qrs)

    at = centres[measured, None] + _OFFSETS
    is_free = ~in_qrs
    is_free[0] = is_free[-1] = False
    own = _own_samples(r_samples)[measured] & is_free.take(at, mode="clip")
    weight = (own & sound[:, measured, None]).astype(np.float32)
    slope_mv = _gradient(waves_mv)
    fraction = (r_samples - centres)[measured, None].astype(np.float32)
    beats_mv = waves_mv.take(at, axis=1, mode="clip")
    beats_mv += fraction * slope_mv.take(at, axis=1, mode="clip")
    beats_mv *= weight
    count = weight.sum(axis=1, keepdims=True)
    mean_mv = beats_mv.sum(axis=1, keepdims=True) / np.maximum(count, 1)
    # A mean of few beats follows each of them, and would leave too small a residue.
    residue_mv = (beats_mv - mean_mv) * (weight * np.sqrt(count / np.maximum(count - 1, 1)))
    n_fft = scipy.fft.next_fast_len(n_samples + _LONGEST_LAG, real=True)
    in_time_mv = np.zeros((len(signal_mv), n_fft), np.float32)
    in_time_mv[:, at[own]] = residue_mv[:, own]

    rr_samples = statistics.median(diff(r_samples).tolist())
    by_measure = [
        *_beat_measures(beats_mv, mean_mv, residue_mv, weight, onset, offset),
        *_spectral_measures(in_time_mv),
        *_flutter_measures(slope_mv, ~in_qrs, rr_samples),
    ]
    measures = np.array(by_measure, np.float32).T.copy()
    measures[sound[:, measured].sum(axis=1) < 2] = np.nan
    return measures


def _qrs_reach(signal_mv: Floats, centres: Ints) -> tuple[int, int]:
    """Return roughly where the mean QRS starts and ends, in samples from its time."""
    mean_mv = signal_mv.take(centres[:, None] + _QRS_SEARCH, axis=1, mode="clip").sum(axis=1)
    energy = np.square(diff(mean_mv)).sum(axis=0)
    steep = energy > _QRS_SLOPE_SHARE**2 * energy.max()
    # It ends at the first three gentle steps in a row, so a steep P or T wave is not part of it.
    calm = _QRS_SEARCH[1:-2][~(steep[:-2] | steep[1:-1] | steep[2:])]
    first, last = (samples_in(edge_ms) for edge_ms in _LEAST_QRS_MS)
    onset = calm[calm <= first + 1].max(initial=_QRS_SEARCH[0]) + 1
    offset = calm[calm >= last - 1].min(initial=_QRS_SEARCH[-1])
    return min(int(onset), first), max(int(offset), last)


def _without_qrs(signal_mv: Floats, in_qrs: Bools) -> Floats:
    """Bridge the complexes, which would ring through the filter, and keep the atrial band."""
    # With both ends at 0, they do not ring either.
    along = np.arange(len(in_qrs), dtype=np.float32) / (len(in_qrs) - 1)
    bridged_mv = signal_mv - signal_mv[:, [0, -1]] @ np.array([1 - along, along])
    draw_lines(bridged_mv, np.concatenate([[False], in_qrs[1:-1], [False]]))
    return np.ascontiguousarray(_atrial_band().apply(bridged_mv))


def _gradient(waves_mv: Floats) -> Floats:
    """Return `np.gradient` along time."""
    first_mv, last_mv = diff(waves_mv[:, :2]), diff(waves_mv[:, -2:])
    return np.concatenate([first_mv, (waves_mv[:, 2:] - waves_mv[:, :-2]) / 2, last_mv], axis=1)


@cache
def _atrial_band() -> FirFilter:
    hz = np.linspace(0, RATE_HZ / 2, _LONGEST_LAG)
    low, high = (hz / _BAND_HZ[0]) ** 2, (hz / _BAND_HZ[1]) ** 4
    response = np.fft.irfft(-np.expm1(-low) / (1 + high))
    return FirFilter.of(response[_FILTER_REACH].astype(np.float32))


def _own_samples(r_samples: Floats) -> Bools:
    """Tell which of each beat's (n_complexes, N_SAMPLES) no neighbour has a better claim to."""
    rr = diff(np.concatenate([[-np.inf], r_samples, [np.inf]]))
    before = np.minimum(R_SAMPLE, 0.45 * rr)
    return np.asarray((-before[:-1, None] <= _OFFSETS) & ((rr - before)[1:, None] > _OFFSETS))


def _beat_measures(
    beats_mv: Floats, mean_mv: Floats, residue_mv: Floats, weight: Floats, onset: int, offset: int
) -> list[Floats]:
    """Compare (n_leads, n_beats, N_SAMPLES), which are 0 wherever their weight is."""
    onset_ms, offset_ms = onset * SAMPLE_MS, offset * SAMPLE_MS
    p_wave = samples_between(max(TIME_MS[0], onset_ms - 250), onset_ms)
    spans = p_wave, samples_between(onset_ms - 130, onset_ms), samples_between(offset_ms, 350)
    p_weight = weight[..., p_wave].sum(axis=1)
    p_power = np.vecdot(np.square(mean_mv[:, 0, p_wave]), p_weight)
    p_rms_mv = np.sqrt(p_power / (p_weight.sum(axis=1) + _TINY))
    (p_residue_mv,) = _rms_quantiles(residue_mv[..., p_wave], weight[..., p_wave], 0.5)
    return [
        *(_likeness(beats_mv[..., span]) for span in spans),
        1000 * p_rms_mv,
        1000 * p_residue_mv,
        p_rms_mv / (p_residue_mv + 1e-4),
        *1000 * _rms_quantiles(residue_mv, weight, 0.5, 0.25),
    ]


def _power(values: Floats) -> Floats:
    return np.asarray(np.vecdot(values, values))


def _likeness(parts_mv: Floats) -> Floats:
    """Return the mean correlation over all pairs of (n_leads, n_beats, n_samples)."""
    norms = np.sqrt(_power(parts_mv))
    total = np.vecmat(1 / (norms + _TINY), parts_mv)
    n_beats = (norms > 0).sum(axis=1)
    return np.asarray((_power(total) - n_beats) / np.maximum(n_beats * (n_beats - 1), 1))


def _rms_quantiles(parts_mv: Floats, weight: Floats, *levels: float) -> Floats:
    """Return (n_levels, n_leads): quantiles of the RMS, over the beats that have any weight."""
    n_samples = _power(weight)
    powers = _power(parts_mv) / (n_samples + _TINY)
    powers[n_samples == 0] = np.nan
    powers.sort()
    ranks = np.multiply.outer(levels, (n_samples > 0).sum(axis=1) - 1).astype(int)
    return np.asarray(np.sqrt(powers[np.arange(len(powers)), ranks]))


def _spectral_measures(residue_mv: Floats) -> list[Floats]:
    per_hz = residue_mv.shape[1] / RATE_HZ
    spectrum = scipy.fft.rfft(residue_mv)[:, : round(25 * per_hz)]
    below = (spectrum.real**2 + spectrum.imag**2).cumsum(axis=1)
    below /= below[:, -1:] + _TINY
    first, stop, reach = round(3 * per_hz), round(12 * per_hz), round(per_hz / 2)
    near = below[:, first + reach : stop + reach] - below[:, first - reach : stop - reach]
    return [
        below[:, round(9 * per_hz)] - below[:, round(4 * per_hz)],
        below[:, -1] - below[:, round(12 * per_hz)],
        (first + near.argmax(axis=1)) / per_hz,
        near.max(axis=1),
    ]


def _flutter_measures(slope_mv: Floats, outside: Bools, rr_samples: float) -> list[Floats]:
    """Look in the waves themselves: flutter that keeps step with the QRS leaves no residue."""
    n_samples, half_rr = len(outside), min(round(rr_samples / 2), _LONGEST_LAG)
    rows = np.zeros((len(slope_mv) + 1, n_samples + _LONGEST_LAG), np.float32)
    rows[-1, :n_samples] = outside
    np.multiply(slope_mv, rows[-1, :n_samples], out=rows[:-1, :n_samples])
    lagged = windows(rows, n_samples)
    lags = slice(1), slice(half_rr, half_rr + 1), slice(_FLUTTER_LAGS[0], _FLUTTER_LAGS[-1] + 1)
    sums = np.concatenate([np.vecdot(lagged[:, :1], lagged[:, own]) for own in lags], axis=1)
    # The last row counts the pairs of samples at each lag. Few pairs give a doubtful value.
    covariance = sums[:-1] / np.maximum(sums[-1], sums[-1, 0] / 4 + _TINY)
    likeness = covariance / (covariance[:, :1] + _TINY)
    speeds_mv = np.abs(slope_mv[:, ::2])
    speeds_mv = (speeds_mv[:, :-1] + speeds_mv[:, 1:]).compress(outside[1:-1:2], axis=1)
    return [
        likeness[:, 2:].max(axis=1),
        _FLUTTER_LAGS[likeness[:, 2:].argmax(axis=1)] * SAMPLE_MS,
        likeness[:, 1],
        order_statistic(speeds_mv, 0.25) / 2 / (np.sqrt(covariance[:, 0]) + _TINY),
    ]
