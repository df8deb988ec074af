"""How much a figure owes to the training seed, which a bootstrap of fixed models misses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leadwise.tasks.statistics.estimate import Estimate


def spread_over_seeds(per_seed: Sequence[Sequence[Estimate]]) -> list[Estimate]:
    """Return `seed_spread` of the seeds' tables. A mean of p-values would mean nothing."""
    rows = (row for rows in per_seed for row in rows)
    return seed_spread([row for row in rows if row.metric not in ("p_value", "p_adjusted")])


def seed_spread(rows: Sequence[Estimate]) -> list[Estimate]:
    """Return each figure's mean and sample SD over seeds, as ``<metric>_mean``, ``<metric>_sd``."""
    by_figure = defaultdict(list)
    for row in rows:
        by_figure[row.experiment, row.model, row.item, row.metric].append(row)
    return [summary for figure in by_figure.values() for summary in _mean_and_sd(figure)]


def _mean_and_sd(rows: Sequence[Estimate]) -> tuple[Estimate, Estimate]:
    values = [row.value for row in rows if row.value is not None]
    blank = replace(rows[0], seed=None, value=None, low=None, high=None)
    mean = replace(blank, metric=f"{blank.metric}_mean")
    sd = replace(blank, metric=f"{blank.metric}_sd")
    if values:
        mean = replace(mean, value=float(np.mean(values)), null_because=None)
        sd = replace(sd, null_because="a spread needs two seeds")
    if len(values) > 1:
        sd = replace(sd, value=float(np.std(values, ddof=1)), null_because=None)
    return mean, sd
