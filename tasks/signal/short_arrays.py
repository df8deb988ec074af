"""Medians, quantiles and windows, at the size of a few beats.

At that size NumPy's general functions spend most of their time on their arguments.
"""

import math
from functools import cache
from itertools import product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from leadwise.tasks.arrays import Floats

_Number = TypeVar("_Number", bound=np.number[Any])

# Comparing whole rows is quicker than sorting each column, if the rows are few and long.
_MOST_ROWS = 48
_LEAST_COLUMNS_A_ROW = 64


def diff(values: NDArray[_Number]) -> NDArray[_Number]:
    """Return `np.diff(values)`."""
    steps: NDArray[Any] = values[..., 1:] - values[..., :-1]
    return steps


def windows(values: Floats, length: int, step: int = 1) -> Floats:
    """Return (..., n_windows, length): a view of every `step`th window along the last axis."""
    values = np.ascontiguousarray(values)
    shape = *values.shape[:-1], (values.shape[-1] - length) // step + 1, length
    strides = *values.strides[:-1], step * values.itemsize, values.itemsize
    return np.ndarray(shape, values.dtype, values, strides=strides)


def nearby(values: Floats, length: int) -> Floats:
    """Return (n_values, length): those around each of (n_values,), mirrored beyond the ends."""
    at = np.arange(-(length // 2), len(values) + (length - 1) // 2)
    return windows(np.concatenate([values, values[::-1]]).take(at, mode="wrap"), length)


def lower_median(values: Floats) -> Floats:
    """Return the median along the last axis, or the lower of the middle two."""
    return np.sort(values)[..., (values.shape[-1] - 1) // 2]


def order_statistic(values: Floats, share: float) -> Floats:
    """Return the value along the last axis that has a share of them below it. NaN if none."""
    if not values.shape[-1]:
        return np.full(values.shape[:-1], np.nan)
    return np.sort(values)[..., int(share * values.shape[-1])]


def quantiles(values: Floats, *levels: float) -> list[float]:
    """Return `np.nanquantile` of (n_values,)."""
    known = sorted([value for value in values.tolist() if not math.isnan(value)])
    if not known:
        return [math.nan] * len(levels)
    places = [divmod(level * (len(known) - 1), 1) for level in levels]
    known.append(known[-1])
    return [known[int(at)] + part * (known[int(at) + 1] - known[int(at)]) for at, part in places]


def quick_median(values: Floats) -> Floats:
    """Return the median along the first axis. NaN counts as the greatest value."""
    n_rows = len(values)
    if n_rows > min(_MOST_ROWS, values[0].size // _LEAST_COLUMNS_A_ROW):
        rows = np.sort(values, axis=0)
        return np.asarray((rows[(n_rows - 1) // 2] + rows[n_rows // 2]) / 2)
    ordered, spare = list(values.copy()), np.empty(values.shape[1:], values.dtype)
    for low, high, needs_low, needs_high in _median_network(n_rows):
        first, second = ordered[low], ordered[high]
        if needs_low:
            ordered[low], spare = np.fmin(first, second, out=spare), first
        if needs_high:
            np.maximum(first, second, out=second)
    return np.asarray((ordered[(n_rows - 1) // 2] + ordered[n_rows // 2]) / 2)


@cache
def _median_network(n_rows: int) -> list[tuple[int, int, bool, bool]]:
    """Return the comparisons of Batcher's odd-even merge sort on which the middle rows depend.

    Each names two rows, and tells whether the lesser and the greater value are read again.
    """
    sizes = [2**power for power in range(n_rows.bit_length())]
    pairs = [
        (low, low + apart)
        for merged, apart in product(sizes, sizes[::-1])
        for low in range(apart % merged, n_rows - apart)
        if apart <= merged
        and (low - apart % merged) // apart % 2 == 0
        and low // (2 * merged) == (low + apart) // (2 * merged)
    ]
    needed, network = {(n_rows - 1) // 2, n_rows // 2}, []
    for low, high in reversed(pairs):
        if needed & {low, high}:
            network.append((low, high, low in needed, high in needed))
            needed |= {low, high}
    return network[::-1]
