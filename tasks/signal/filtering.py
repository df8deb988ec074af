"""Bridge gaps and pacing spikes, and bring a signal to the beats' rate and band.

Both are sharpest at the recording's own rate, so they are found before it is resampled.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from typing import Literal

import numpy as np
import scipy

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.io.observe import Observation
from leadwise.tasks.signal.beats import RATE_HZ
from leadwise.tasks.signal.block_filters import IIR_BLOCK, FirFilter, IirFilter
from leadwise.tasks.signal.gaps import bridge, draw_lines, find_flat, padding, runs
from leadwise.tasks.signal.short_arrays import diff

BAND_HZ = (0.5, 40.0)

_MOST_PHASES = 25  # With more, the matrix that resamples a block is mostly zeros.

_LONGEST_SPIKE_S = 0.02
_SPIKE_LEAST_STEP_MV = 0.1  # Between two samples, averaged over the leads.
_SPIKE_CONTRAST = 8  # A QRS has steep flanks beside its steepest step; a spike has none.


@dataclass(frozen=True, kw_only=True)
class Filtered:
    """A signal at the beats' rate and band. What it holds in a gap or in padding means nothing."""

    signal_mv: Floats  # (n_leads, n_samples), finite.
    span_s: tuple[float, float]  # The part that is not padding.
    gaps: dict[str, Floats]  # By lead, of those that have any.
    clean_mv: Floats  # The same at its own rate and band, with only the bridges.
    spike_s: Floats  # (n_spikes,): when each pacing spike starts.


def filter_signal(held: Observation, *, reject_artefacts: bool) -> Filtered:
    """Bridge the samples that are NaN and, if asked, flat stretches, padding and pacing spikes."""
    signal_mv, rate_hz = held.signal_mv, held.rate_hz
    lost = np.isnan(signal_mv)
    if has_gaps := bool(lost.any()):
        signal_mv = bridge(signal_mv, lost, rate_hz)
    start, stop, spike_s = 0, signal_mv.shape[1], np.empty(0)
    if reject_artefacts:
        step_mv = _steps(signal_mv)
        start = padding(signal_mv, step_mv, rate_hz)
        stop = max(start + 1, stop - padding(signal_mv[:, ::-1], step_mv[::-1], rate_hz))
        flat = find_flat(signal_mv[:, start:stop], step_mv[start : stop - 1], rate_hz, held.leads)
        if flat.any():
            has_gaps = True
            lost[:, start:stop] |= flat
            signal_mv = bridge(signal_mv, lost, rate_hz)
            step_mv = _steps(signal_mv)
        bridged = np.zeros(signal_mv.shape[1], dtype=bool)
        # At a low rate an R wave can be one sample wide, though not in three leads at once.
        if rate_hz >= 200 or len(signal_mv) >= 3:
            bridged = _in_spike(step_mv, rate_hz)
        if bridged.any():
            spike_s = runs(bridged)[:, 0] / rate_hz
        bridged[:start] = bridged[stop:] = True
        if bridged.any() and not bridged.all():
            signal_mv = signal_mv.copy()
            draw_lines(signal_mv, bridged)
    with_gaps = np.flatnonzero(lost.any(axis=1)) if has_gaps else ()
    return Filtered(
        signal_mv=band_pass(resample(signal_mv, rate_hz)),
        span_s=(start / rate_hz, stop / rate_hz),
        gaps={held.leads[row]: runs(lost[row]) / rate_hz for row in with_gaps},
        clean_mv=signal_mv,
        spike_s=spike_s,
    )


def _steps(signal_mv: Floats) -> Floats:
    steps_mv = diff(signal_mv)
    np.abs(steps_mv, out=steps_mv)
    return np.asarray(steps_mv[0] if len(steps_mv) == 1 else steps_mv.sum(axis=0) / len(steps_mv))


def _in_spike(step_mv: Floats, rate_hz: float) -> Bools:
    """Mark the samples of each burst of steps that is far too brief for a heart."""
    longest = max(2, round(_LONGEST_SPIKE_S * rate_hz))
    marked = np.zeros(len(step_mv) + 1, dtype=bool)
    steep = (step_mv > _SPIKE_LEAST_STEP_MV).nonzero()[0]
    # A brief burst is over this far from its peak, which rules out nearly every QRS at once.
    beside = np.array([[-longest - 1], [-longest], [longest], [longest + 1]])
    beside_mv = step_mv.take(steep + beside, mode="clip").max(axis=0)
    steep = steep[_SPIKE_CONTRAST * beside_mv <= step_mv[steep]]
    if not len(steep):
        return marked
    near_mv = step_mv.take(steep + np.arange(-longest, longest + 1)[:, None], mode="clip")
    steep = steep[step_mv[steep] == near_mv.max(axis=0)]
    around = steep[:, None] + np.arange(-longest - 1, longest + 2)
    loud = _SPIKE_CONTRAST * step_mv.take(around, mode="clip") > step_mv[steep, None]
    burst = (loud.cumsum(axis=1) > 0) & (loud[:, ::-1].cumsum(axis=1)[:, ::-1] > 0)
    brief = burst.sum(axis=1, keepdims=True) <= longest
    marked.put(around[:, 1:][brief & burst[:, 1:] & burst[:, :-1]], True, mode="clip")
    return marked


@lru_cache(maxsize=32)
def resampling_ratio(rate_hz: float, new_hz: float = RATE_HZ, most_down: int = 2_000) -> Fraction:
    """Return the factor that brings a rate nearest to a new one. By default it is `resample`'s."""
    return Fraction(new_hz / rate_hz).limit_denominator(most_down)


def resample(signal_mv: Floats, rate_hz: float) -> Floats:
    """Return (n_leads, n_samples) at `RATE_HZ`, by polyphase filtering. Sample 0 stays put."""
    up, down = resampling_ratio(rate_hz).as_integer_ratio()
    if up == down:
        return signal_mv
    return resample_by(signal_mv, up, down, signal_mv.mean(axis=1, keepdims=True), "float64")


def resample_by(
    signal_mv: Floats, up: int, down: int, level_mv: Floats, dtype: Literal["float32", "float64"]
) -> Floats:
    """Return `resample_poly` of (n_leads, n_samples) less a level, with its ends held.

    Args:
        level_mv: (n_leads, 1). An electrode's offset would ripple between the filter's phases.
    """
    if up > _MOST_PHASES:
        centred_mv, taps = (signal_mv - level_mv).astype(dtype), _low_pass(max(up, down))
        return np.asarray(
            scipy.signal.resample_poly(centred_mv, up, down, 1, taps.astype(dtype), padtype="edge")
        )
    return _resampler(up, down, dtype).apply(signal_mv, level_mv)


@lru_cache(maxsize=16)
def _resampler(up: int, down: int, dtype: Literal["float32", "float64"]) -> FirFilter:
    return FirFilter.of(_low_pass(max(up, down)).astype(dtype), up, down)


@lru_cache(maxsize=16)
def _low_pass(factor: int) -> Floats:
    """Return the filter that `resample_poly` would design on each call."""
    return np.asarray(scipy.signal.firwin(20 * factor + 1, 1 / factor, window=("kaiser", 5.0)))


def band_pass(signal_mv: Floats, band_hz: tuple[float, float] = BAND_HZ, order: int = 4) -> Floats:
    """Return `sosfiltfilt` of (..., n_samples) at `RATE_HZ`, with a Butterworth design."""
    rows_mv, n_pad = signal_mv.reshape(-1, signal_mv.shape[-1]), 3 * (2 * order + 1)
    head_mv = 2 * rows_mv[:, :1] - rows_mv[:, n_pad:0:-1]
    tail_mv = 2 * rows_mv[:, -1:] - rows_mv[:, -2 : -n_pad - 2 : -1]
    # The filter starts as if the first value had always been held, so more of it changes nothing.
    n_held = -(rows_mv.shape[1] + 2 * head_mv.shape[1]) % IIR_BLOCK
    held_mv = head_mv[:, :1].repeat(n_held, axis=1)
    passed_mv = np.concatenate([held_mv, head_mv, rows_mv, tail_mv], axis=1, dtype=float)
    for _ in range(2):
        passed_mv = _butterworth(band_hz, order).apply(passed_mv - passed_mv[:, :1])[:, ::-1]
    start = n_held + head_mv.shape[1]
    return passed_mv[:, start : start + rows_mv.shape[1]].reshape(signal_mv.shape)


@cache
def _butterworth(band_hz: tuple[float, float], order: int) -> IirFilter:
    return IirFilter.of(scipy.signal.butter(order, band_hz, "bandpass", fs=RATE_HZ, output="sos"))
