"""Cut a strip into one-second windows around its beats, and blend such windows back."""

import math
from itertools import pairwise

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.beats.qrs import find_qrs
from leadwise.tasks.beats.window import N_SAMPLES, R_SAMPLE

# How far a window is trusted along its length: most around its own beat.
TRUST = np.exp(-(((np.arange(N_SAMPLES) - 46) / 20) ** 2))
MARGIN = 2 * N_SAMPLES  # Added to both ends of a strip, so that any window can be cut.

_RINGING_SAMPLES = 40


def window_starts(signal_mv: Floats) -> tuple[Ints, Ints]:
    """Return where windows start in the padded strip: one at each QRS, and those in any gap.

    Args:
        signal_mv: (n_leads, n_samples). Nothing else is used to find the beats.
    """
    at_beats = np.rint(find_qrs(signal_mv.astype(np.float64))).astype(int) - R_SAMPLE
    posts = [-N_SAMPLES, *at_beats, signal_mv.shape[1]]
    in_gaps = [
        start + step * (stop - start) // n_steps
        for start, stop in pairwise(posts)
        for n_steps in [math.ceil((stop - start) / N_SAMPLES)]
        for step in range(1, n_steps)
    ]
    return at_beats + MARGIN, np.array(in_gaps, dtype=int) + MARGIN


def padded(signal_mv: Floats) -> Floats:
    """Return (..., n_leads + 1, n_samples + 2 * MARGIN), float32, from (..., n_leads, n_samples).

    The last row rises to 1 at the ends, where the band-pass filter rings in every lead.
    """
    *others, n_leads, n_samples = signal_mv.shape
    rows = np.zeros((*others, n_leads + 1, n_samples + 2 * MARGIN), dtype=np.float32)
    rows[..., :-1, MARGIN:-MARGIN] = signal_mv
    time = np.arange(-MARGIN, n_samples + MARGIN)
    rows[..., -1, :] = np.exp(-np.minimum(time, time[::-1]).clip(0) / _RINGING_SAMPLES)
    return rows


def blend(windows: Floats, starts: Ints, n_samples: int) -> Floats:
    """Return (n_rows, n_samples) from overlapping windows, (n_windows, n_rows, N_SAMPLES)."""
    total = np.zeros((windows.shape[1], n_samples + 2 * MARGIN))
    trust = np.zeros(total.shape[1])
    for window, start in zip(windows * TRUST, starts, strict=True):
        total[:, start : start + N_SAMPLES] += window
        trust[start : start + N_SAMPLES] += TRUST
    return total[:, MARGIN:-MARGIN] / trust[MARGIN:-MARGIN]
