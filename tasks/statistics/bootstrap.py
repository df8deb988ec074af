"""Patient-clustered bootstraps, as matrices of weights, and the averages that they take.

A resample draws as many patients as there are, with replacement, and takes all their records. It is
held as a row of weights, the number of times that each record was taken, so that a statistic is
computed for many resamples at once. The same patients, draws and seed give the same resamples,
which is what makes the difference of two results a paired one.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.seeding import random_stream

# Weights (n_draws, n_records) to values (n_draws, ...), NaN where a resample has no such value.
Statistic = Callable[[Floats], Floats]

# A block of this many weights stays in the CPU's cache, but sums over few resamples are slow.
_BLOCK_WEIGHTS, _LEAST_BLOCK_DRAWS = 1 << 18, 64
_MOST_BLOCK_WEIGHTS = 1 << 21
_MOST_KEPT_BYTES = 1 << 25  # 1,000 resamples of 33,000 patients.
_TRIANGLE = np.tri(16, dtype=np.float32)


@dataclass(frozen=True, kw_only=True)
class Resampled:
    """Statistics of the data as they are, and of each resample. Index it to pick one."""

    value: Floats  # Any shape.
    draws: Floats  # (n_draws, *value.shape).
    n_records: int

    def __getitem__(self, index: int | tuple[int, ...]) -> "Resampled":
        path = index if isinstance(index, tuple) else (index,)
        in_draws: tuple[slice | int, ...] = (slice(None), *path)
        value, draws = np.asarray(self.value[path]), self.draws[in_draws]
        return Resampled(value=value, draws=draws, n_records=self.n_records)

    def __sub__(self, other: "Resampled") -> "Resampled":
        """Return the paired difference of two results that share their resamples."""
        return Resampled(
            value=np.asarray(self.value - other.value),
            draws=self.draws - other.draws,
            n_records=self.n_records,
        )

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """Return one statistic's 95% percentile interval, over the resamples that give it."""
        draws = self.draws[np.isfinite(self.draws)]
        if not draws.size:
            return None, None
        # This is `np.percentile`, at a fifth of the cost. A study asks for tens of thousands.
        ranks = np.arange(draws.size)
        low, high = np.interp((0.025 * ranks[-1], 0.975 * ranks[-1]), ranks, np.sort(draws))
        return float(low), float(high)

    def p_value(self) -> float:
        """Return the two-sided p-value of one statistic being zero; at least 1 / n_draws."""
        draws = self.draws[np.isfinite(self.draws)]
        if not draws.size:
            return np.nan
        smaller_tail = min(np.mean(draws <= 0), np.mean(draws >= 0))
        return float(np.clip(2 * smaller_tail, 1 / draws.size, 1))


def patient_weights(
    patient_id: Sequence[str], *, draws: int = 1000, seed: int = 42
) -> Iterator[Floats]:
    """Yield `draws` resamples in blocks of weights, (n_draws_in_block, n_records), float32.

    To resample records instead of patients, pass the records' ids.
    """
    n_patients, patient_of_record = _number_patients(tuple(patient_id))
    n_records = max(1, len(patient_id))
    per_block = max(_BLOCK_WEIGHTS // n_records, _LEAST_BLOCK_DRAWS)
    per_block = max(1, min(per_block, _MOST_BLOCK_WEIGHTS // n_records))
    draw = _kept_counts if n_patients * draws <= _MOST_KEPT_BYTES else _draw_counts
    for counts in draw(n_patients, draws, per_block, seed):
        # A record's weights lie together in memory, so that `RankedSums` adds whole rows.
        yield counts.take(patient_of_record, axis=0).astype(np.float32).T


@lru_cache(maxsize=2)
def _number_patients(patient_id: tuple[str, ...]) -> tuple[int, Ints]:
    patients, patient_of_record = np.unique(np.asarray(patient_id, dtype=str), return_inverse=True)
    return len(patients), patient_of_record


def _draw_counts(n_patients: int, draws: int, per_block: int, seed: int) -> Iterator[Ints]:
    """Yield (n_patients, n_draws_in_block): how often each patient is drawn, in a byte."""
    rng = random_stream(seed, "bootstrap")
    for start in range(0, draws, per_block):
        cells = rng.integers(max(1, n_patients), size=(min(per_block, draws - start), n_patients))
        cells += n_patients * np.arange(len(cells))[:, None]
        counts = np.zeros(cells.size, np.uint8)
        np.add.at(counts, cells.ravel(), np.uint8(1))
        yield np.ascontiguousarray(counts.reshape(cells.shape).T)


@lru_cache(maxsize=2)
def _kept_counts(n_patients: int, draws: int, per_block: int, seed: int) -> tuple[Ints, ...]:
    """Drawing costs more than most statistics do, and a task takes many of the same patients."""
    return tuple(_draw_counts(n_patients, draws, per_block, seed))


def bootstrap(
    statistic: Statistic, patient_id: Sequence[str], *, draws: int = 1000, seed: int = 42
) -> Resampled:
    """Return `statistic` of the records as they are, and of `draws` resamples of their patients."""
    blocks = patient_weights(patient_id, draws=draws, seed=seed)
    return Resampled(
        value=np.asarray(statistic(np.ones((1, len(patient_id)), dtype=np.float32))[0]),
        draws=np.concatenate([statistic(weights) for weights in blocks]),
        n_records=len(patient_id),
    )


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Return the quotient in float64, NaN where the denominator is zero."""
    return np.asarray(numerator, dtype=np.float64) / np.where(denominator == 0, np.nan, denominator)


class RankedSums:
    """Sums of weights over runs of records, which stand in some `order`.

    A sparse product puts the records in order and adds them in one pass, so that a cumulative sum
    is needed only over the runs.
    """

    def __init__(self, order: Ints, ends: Ints, n_records: int) -> None:
        """Run i is ``order[ends[i - 1] : ends[i]]``, and the first starts at 0."""
        from scipy.sparse import csr_array  # `advise` imports this module, and needs no SciPy.

        self._n_runs = len(ends)
        bounds = np.concatenate([[0], ends, np.full(-len(ends) % len(_TRIANGLE), len(order))])
        self._members = csr_array(
            (np.ones(len(order), np.float32), order, bounds), shape=(len(bounds) - 1, n_records)
        )

    def each(self, weights: Floats) -> Floats:
        """Return (n_runs, n_draws): each run's weight."""
        return np.asarray(self._members @ weights.T)[: self._n_runs]

    def cumulative(self, weights: Floats) -> Floats:
        """Return (n_runs, n_draws): the weight of each run and those before it."""
        # `cumsum` adds one number at a time, so it is left only the carries between groups of runs.
        sums = _TRIANGLE @ (self._members @ weights.T).reshape(-1, len(_TRIANGLE), len(weights))
        sums[1:] += sums[:-1, -1:].cumsum(axis=0)
        return np.asarray(sums.reshape(-1, len(weights))[: self._n_runs])


def mean_of(values: Floats) -> Statistic:
    """Return the mean over records of `values`, (n_records,) or (n_records, k), skipping NaN."""
    known = np.isfinite(values)
    zeroed = np.where(known, values, 0).astype(np.float64)
    counted = (known[:, :1] if known.ndim == 2 and known.all() else known).astype(np.float32)
    return lambda weights: ratio(weights.astype(np.float64) @ zeroed, weights @ counted)


def median_of(values: Floats) -> Statistic:
    """Return the median over records of `values`, (n_records,) or (n_records, k), skipping NaN."""
    if values.ndim == 2:
        columns = [median_of(column) for column in values.T]
        return lambda weights: np.stack([median(weights) for median in columns], axis=1)

    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return lambda weights: np.full(len(weights), np.nan)
    # A resample with no value counts past the last one, and so finds this NaN.
    ranked = np.append(values[order], np.nan)
    size = math.isqrt(len(order)) // 3 + 1
    starts = np.arange(0, len(order), size)
    runs = RankedSums(order, np.append(starts, len(order)), len(values))
    members = order.take(starts + np.arange(size)[:, None], mode="clip")  # (size, n_runs).
    triangle = np.tri(size, dtype=np.float32)

    def median(weights: Floats) -> Floats:
        weights = np.asfortranarray(weights)
        before, draw = runs.cumulative(weights), np.arange(len(weights))
        half = before[-1] / 2

        def middle(is_short: np.ufunc) -> Floats:
            """Find the run in which the weight reaches a half, and then the record in it."""
            run = is_short(before[1:-1], half).sum(axis=0, dtype=np.int32)
            own = weights.T.take(members[:, run] * len(draw) + draw)
            n_short = is_short(triangle @ own, half - before[run, draw]).sum(axis=0, dtype=np.int32)
            return np.asarray(ranked.take(starts[run] + n_short, mode="clip"))

        return np.asarray((middle(np.less) + middle(np.less_equal)) / 2)

    return median


def correlation_of(first: Floats, second: Floats) -> Statistic:
    """Return Pearson's r between matching columns of two (n_records, k) arrays, (n_draws, k)."""
    # Measured from the first record, so that a constant column has a variance of exactly zero.
    x, y = (values.astype(np.float64) - values[:1] for values in (first, second))
    moments = mean_of(np.hstack([x, y, x * x, y * y, x * y]))

    def correlation(weights: Floats) -> Floats:
        mean_x, mean_y, xx, yy, xy = np.split(moments(weights), 5, axis=1)
        variances = np.maximum((xx - mean_x**2) * (yy - mean_y**2), 0)
        return np.clip(ratio(xy - mean_x * mean_y, np.sqrt(variances)), -1, 1)

    return correlation


def mean_over(
    values: Floats | Bools, patient_id: Sequence[str], among: Bools | None = None
) -> Resampled:
    """Return the mean of records' values, (n_records,), over those that have one."""
    kept = ~np.isnan(values) if among is None else ~np.isnan(values) & among
    return bootstrap(mean_of(values[kept].astype(float)), list(compress(patient_id, kept)))
