"""Bring a signal to the beats' rate and band."""

from fractions import Fraction
from functools import cache

import numpy as np
from scipy import signal

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.window import RATE_HZ

BAND_HZ = (0.5, 40.0)


def resample(signal_mv: Floats, rate_hz: float) -> Floats:
    """Return (n_leads, n_samples) at `RATE_HZ`, by polyphase filtering. Sample 0 stays put."""
    ratio = Fraction(RATE_HZ / rate_hz).limit_denominator(10_000)
    if ratio == 1:
        return signal_mv
    # An electrode's offset would otherwise ring at the ends, and ripple between the phases.
    centred_mv = signal_mv - signal_mv.mean(axis=-1, keepdims=True)
    return np.asarray(
        signal.resample_poly(centred_mv, *ratio.as_integer_ratio(), -1, padtype="edge")
    )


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
        padded = signal.sosfilt(sections, padded, zi=state)[0][..., ::-1]
    return padded[..., n_pad:-n_pad]


@cache
def _butterworth(band_hz: tuple[float, float], order: int) -> tuple[Floats, Floats]:
    sections = signal.butter(order, band_hz, "bandpass", fs=RATE_HZ, output="sos")
    return sections, signal.sosfilt_zi(sections)
