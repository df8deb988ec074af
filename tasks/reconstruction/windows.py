"""Cut strips into one-second windows around their beats, and blend such windows back."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.signal.beats import N_SAMPLES, R_SAMPLE, TIME_MS, samples_between, samples_in

# How far a window is trusted along its length: most around its own beat.
TRUST = np.exp(-(((TIME_MS - 160) / 200) ** 2))
MARGIN = 2 * N_SAMPLES  # Added to both ends of a strip, so that any window can be cut.

_RINGING_SAMPLES = samples_in(400)
_N_NEIGHBOURS = 10  # On each side of a beat, that may join in its mean.
_AROUND_QRS = samples_between(-100, 110)
_ALIKE = 0.05  # Two complexes that differ by this share of their energy count for 1/e.
_SINC_REACH = 5


class Excerpts(NamedTuple):
    """A stretch of each of some strips."""

    first: Ints  # (n_records,): the sample at which each starts.
    n_samples: int

    @classmethod
    def spaced(cls, n_records: int, n_strip_samples: int, at_most: int | None = None) -> "Excerpts":
        """Tile the strip, and give each record the next tile, so that ends count as they should."""
        n_samples = min(n_strip_samples, at_most or n_strip_samples)
        n_tiles = math.ceil(n_strip_samples / n_samples)
        tiles = np.linspace(0, n_strip_samples - n_samples, n_tiles, dtype=int)
        return cls(np.resize(tiles, n_records), n_samples)

    def of(self, strips: NDArray[Any]) -> NDArray[Any]:
        """Return (n_records, n_rows, n_samples) from (n_records, n_rows, n_strip_samples)."""
        stretches = sliding_window_view(strips, self.n_samples, axis=2)
        return np.asarray(stretches[np.arange(len(strips)), :, self.first])


class Places(NamedTuple):
    """Where the windows of some strips lie, record by record. Each field is (n_windows,)."""

    record: Ints
    start: Ints  # In the padded strip.
    late: Floats  # By how much of a sample its QRS follows `R_SAMPLE`. NaN for a window in a gap.

    @classmethod
    def around(cls, qrs_sample: Sequence[Floats], n_samples: int) -> "Places":
        """Put one window at each QRS, and others in any gap that those leave."""
        starts, late = [], []
        for own in qrs_sample:
            at_beats = (np.rint(own).astype(int) - R_SAMPLE).tolist()
            in_gaps = [
                start + step * (stop - start) // n_steps
                for start, stop in pairwise([-N_SAMPLES, *at_beats, n_samples])
                for n_steps in [math.ceil((stop - start) / N_SAMPLES)]
                for step in range(1, n_steps)
            ]
            starts.append(at_beats + in_gaps)
            late += [own - np.rint(own), np.full(len(in_gaps), np.nan)]
        record = np.repeat(np.arange(len(starts)), [*map(len, starts)])
        return cls(record, np.concatenate(starts) + MARGIN, np.concatenate(late))

    def take(self, kept: Bools) -> "Places":
        return Places._make(each[kept] for each in self)

    def reaching(self, excerpts: Excerpts) -> "Places":
        """Return those that reach into their record's excerpt."""
        ahead = self.start - MARGIN - excerpts.first[self.record]
        return self.take((ahead > -N_SAMPLES) & (ahead < excerpts.n_samples))

    def cut(self, padded_rows: Floats, slack: int = 0) -> Floats:
        """Return (n_windows, n_rows, N_SAMPLES + 2 * slack)."""
        stretches = sliding_window_view(padded_rows, N_SAMPLES + 2 * slack, axis=2)
        return np.asarray(stretches[self.record, :, self.start - slack])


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


def blend(windows: Floats, places: Places, excerpts: Excerpts) -> Floats:
    """Return (n_records, n_rows, n_samples) from windows, (n_windows, n_rows, N_SAMPLES)."""
    trusted = np.concatenate([windows, np.ones_like(windows[:, :1])], axis=1)
    trusted *= TRUST.astype(windows.dtype)
    shape = len(excerpts.first), trusted.shape[1], excerpts.n_samples + 2 * MARGIN
    total, starts = np.zeros(shape, windows.dtype), places.start - excerpts.first[places.record]
    for window, record, start in zip(trusted, places.record.tolist(), starts.tolist(), strict=True):
        total[record, :, start : start + N_SAMPLES] += window
    return np.asarray(total[:, :-1, MARGIN:-MARGIN] / total[:, -1:, MARGIN:-MARGIN])


def repeating_part(signal_mv: Floats, places: Places) -> Floats:
    """Return (n_records, n_leads, n_samples), each beat replaced by the mean of like ones nearby.

    Beats are averaged at the same phase of the sampling.
    """
    rows = padded(signal_mv)
    rows[:, -1] = 1e-3
    rows[:, -1, MARGIN:-MARGIN] = 1  # A beat says nothing of what lies beyond the strip.
    windows_mv, is_beat = places.cut(rows[:, :-1]), ~np.isnan(places.late)
    beats = places.take(is_beat)
    aligned = _read_later(beats.cut(rows, 2 * _SINC_REACH), beats.late)
    sums = _sums_of_similar(aligned, beats.record)
    windows_mv[is_beat] = _read_later(sums[:, :-1] / np.maximum(sums[:, -1:], 1e-3), -beats.late)
    return blend(windows_mv, places, Excerpts.spaced(len(signal_mv), signal_mv.shape[2]))


def _read_later(stretches: Floats, by_samples: Floats) -> Floats:
    """Interpolate (n, n_rows, length) by Lanczos's kernel, which costs both ends its reach."""
    distance = np.arange(-_SINC_REACH, _SINC_REACH + 1) - by_samples[:, None]
    taps = np.sinc(distance) * np.sinc(distance / (_SINC_REACH + 0.5))
    taps = (taps / taps.sum(axis=1, keepdims=True)).astype(stretches.dtype)
    around = sliding_window_view(stretches, stretches.shape[2] - 2 * _SINC_REACH, axis=2)
    return np.asarray(np.einsum("nrkt,nk->nrt", around, taps))


def _sums_of_similar(beats: Floats, record: Ints) -> Floats:
    """Add to each of (n_beats, n_leads + 1, length) its neighbours, as far as they are alike."""
    qrs_mv = beats[:, :-1, _SINC_REACH:][..., _AROUND_QRS]
    qrs_mv = qrs_mv - qrs_mv.mean(axis=2, keepdims=True)
    sums = np.empty_like(beats)
    for first in range(0, len(beats), 4 * _N_NEIGHBOURS):
        near = np.arange(max(0, first - _N_NEIGHBOURS), min(len(beats), first + 5 * _N_NEIGHBOURS))
        own = (near >= first) & (near < first + 4 * _N_NEIGHBOURS)
        flat_mv, centre = qrs_mv[near].reshape(len(near), -1), near[own, None]
        products = flat_mv @ flat_mv.T
        energies = products.diagonal() + 1e-9
        apart = 1 - 2 * products[own] / (energies[own, None] + energies)
        is_neighbour = (np.abs(centre - near) <= _N_NEIGHBOURS) & (record[centre] == record[near])
        weights = np.exp(-apart / _ALIKE) * is_neighbour
        weights[centre == near] = 1
        sums[near[own]] = np.tensordot(weights, beats[near], axes=1)
    return sums
