"""Cut a filtered signal into beats, and take their median."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.beats.window import N_SAMPLES, R_SAMPLE

_LOBES = 6
_TAP_OFFSETS = np.arange(1 - _LOBES, _LOBES + 1)
_QRS = slice(R_SAMPLE - 8, R_SAMPLE + 9)
_ALIKE_CORRELATION = 0.8
_MOST_TEMPLATES = 64


def whole_beats(r_samples: Floats, start: int, stop: int) -> Bools:
    """Tell which beats' windows lie between two samples."""
    starts = np.rint(r_samples) - R_SAMPLE
    return np.asarray((starts >= start) & (starts + N_SAMPLES <= stop))


def cut_beats(filtered_mv: Floats, r_samples: Floats) -> Floats:
    """Return (n_beats, n_leads, N_SAMPLES), with each of `r_samples` at `R_SAMPLE`.

    A fractional time is reached by Lanczos interpolation. Rounding it instead would shift beats by
    up to 5 ms against each other, and blunt the median's QRS.
    """
    whole = np.floor(r_samples).astype(int)
    distance = _TAP_OFFSETS - (r_samples - whole)[:, None]
    taps = np.sinc(distance) * np.sinc(distance / _LOBES)
    taps /= taps.sum(axis=1, keepdims=True)
    reach = np.arange(N_SAMPLES + len(_TAP_OFFSETS) - 1) - R_SAMPLE + _TAP_OFFSETS[0]
    stretches = filtered_mv.take(whole[:, None] + reach, axis=1, mode="clip")
    shifted = sliding_window_view(stretches, N_SAMPLES, axis=-1)
    return np.asarray(np.einsum("lbkt,bk->blt", shifted, taps))


def dominant_beats(beats_mv: Floats) -> Bools:
    """Tell which of (n_beats, n_leads, N_SAMPLES) have the commonest QRS shape.

    Between shapes that are about as common, as in bigeminy, the one with the sharper QRS wins.
    """
    qrs = beats_mv[:, :, _QRS] - beats_mv[:, :, _QRS].mean(axis=-1, keepdims=True)
    qrs /= np.sqrt((qrs**2).sum(axis=(1, 2), keepdims=True)) + np.finfo(np.float32).tiny
    chosen = np.linspace(0, len(qrs) - 1, min(len(qrs), _MOST_TEMPLATES)).astype(int)
    shapes = qrs.reshape(len(qrs), -1)
    alike = shapes[chosen] @ shapes.T > _ALIKE_CORRELATION
    alike[np.arange(len(chosen)), chosen] = True
    sharpness = (np.diff(qrs[chosen]) ** 2).sum(axis=(1, 2))
    counts = alike.sum(axis=1)
    common = counts >= 0.75 * counts.max()
    return np.asarray(alike[np.argmax(common * counts * sharpness)])


def pointwise_median(beats_mv: Floats) -> Floats:
    """Return the median over the first axis. For a dozen beats, sorting beats `np.median`."""
    ordered = np.sort(beats_mv, axis=0)
    return np.asarray((ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2)
