"""Samples that stay in their file until a stretch of them is wanted.

A reader that gives these as its channels' `stored` values can read a recording of days.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.recording import Samples, check_length

# Given a first sample and the one after the last, it returns those of each channel.
ReadRows = Callable[[int, int], Floats | Ints | Sequence[Floats | Ints]]


@dataclass(frozen=True)
class _Row:
    read: ReadRows
    row: int
    n_samples: int

    def __len__(self) -> int:
        return self.n_samples

    def __getitem__(self, span: slice, /) -> Floats | Ints:
        first, stop, _ = span.indices(self.n_samples)
        return self.read(first, stop)[self.row]


def rows_on_demand(read: ReadRows, n_channels: int, n_samples: int) -> list[Samples]:
    """Return channels that are stored together, so that one call reads a stretch of them all."""
    check_length(n_samples, n_channels)
    latest = lru_cache(maxsize=1)(read)
    return [_Row(latest, row, n_samples) for row in range(n_channels)]


def without_invalid(stored: Floats | Ints, invalid: int) -> Floats | Ints:
    """Put NaN for the value by which a format marks a sample as not recorded."""
    if (lost := stored == invalid).any():
        return np.where(lost, np.float32("nan"), stored)
    return stored


def require_samples(n_held: int, n_promised: int) -> None:
    """Refuse a file that is shorter than its header says."""
    if n_held < n_promised:
        raise InputError(
            f"its signal file is truncated: it holds {max(n_held, 0):,} of {n_promised:,} "
            "samples a lead. Copy it again."
        )
