"""Bring a signal to the beats' rate and band."""

import math
from fractions import Fraction
from functools import cache, lru_cache

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.window import RATE_HZ

BAND_HZ = (0.5, 40.0)


def resample(signal_mv: Floats, rate_hz: float) -> Floats:
    """Return (n_leads, n_samples) at `RATE_HZ`, by polyphase filtering. Sample 0 stays put.

    This equals `scipy.signal.resample_poly` with edge padding, done as one matrix product over
    overlapping blocks, which takes about half the time.
    """
    up, down = Fraction(RATE_HZ / rate_hz).limit_denominator(2_000).as_integer_ratio()
    if up == down:
        return signal_mv
    matrix, hop, margin = _resampling_matrix(up, down)
    n_samples = signal_mv.shape[1]
    # An electrode's offset would otherwise ripple between the filter's phases.
    centred_mv = signal_mv - signal_mv.mean(axis=1, keepdims=True)
    padded_mv = np.pad(centred_mv, [(0, 0), (margin, margin + -n_samples % hop)], mode="edge")
    blocks_mv = sliding_window_view(padded_mv, len(matrix), axis=1)[:, ::hop]
    resampled_mv: Floats = blocks_mv.reshape(-1, len(matrix)) @ matrix
    return resampled_mv.reshape(len(signal_mv), -1)[:, : math.ceil(n_samples * up / down)]


def band_pass(signal_mv: Floats, band_hz: tuple[float, float] = BAND_HZ, order: int = 4) -> Floats:
    """Filter (..., n_samples) at `RATE_HZ` forward and backward, with a Butterworth design.

    This equals `scipy.signal.sosfiltfilt`, which spends most of a short record's time in solving
    for the same initial state again.
    """
    sections, steady_state = _butterworth(band_hz, order)
    n_pad = 3 * (2 * len(sections) + 1)
    before = 2 * signal_mv[..., :1] - signal_mv[..., n_pad:0:-1]
    after = 2 * signal_mv[..., -1:] - signal_mv[..., -2 : -n_pad - 2 : -1]
    padded = np.concatenate([before, signal_mv, after], axis=-1)
    for _ in ("forward", "backward"):
        state = np.einsum("sk,...->s...k", steady_state, padded[..., 0])
        padded = scipy.signal.sosfilt(sections, padded, zi=state)[0][..., ::-1]
    return padded[..., n_pad:-n_pad]


@lru_cache(maxsize=8)
def _resampling_matrix(up: int, down: int) -> tuple[Floats, int, int]:
    """Return the map from `hop` samples, with a `margin` on each side, to their resampled ones."""
    half_length = 10 * max(up, down)
    taps = up * scipy.signal.firwin(2 * half_length + 1, 1 / max(up, down), window=("kaiser", 5))
    periods, margin = math.ceil(20 / up), half_length // up + 1
    inputs, outputs = np.arange(-margin, periods * down + margin), np.arange(periods * up)
    tap = half_length + outputs * down - inputs[:, None] * up
    return np.pad(taps, 1).take(tap + 1, mode="clip"), periods * down, margin


@cache
def _butterworth(band_hz: tuple[float, float], order: int) -> tuple[Floats, Floats]:
    sections = scipy.signal.butter(order, band_hz, "bandpass", fs=RATE_HZ, output="sos")
    return sections, scipy.signal.sosfilt_zi(sections)
