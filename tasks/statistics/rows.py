"""Turns an experiment's figures into rows of `estimates`."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.statistics.averages import mean_of
from leadwise.tasks.statistics.bootstrap import Resampled, bootstrap
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.withholding import fill_row

Figures = Mapping[str, Resampled | float]


def estimates(
    experiment: str,
    item: Sequence[str],
    figures: Figures,
    *,
    n_records: int | None = None,
    model: str | None = None,
    seed: int | None = None,
    null_because: str | None = None,
) -> list[Estimate]:
    """Return a row for each figure, by its metric. One that rests on too few records is NULL.

    Args:
        item: The parts of its name, which are joined as ``I+II+V2 / QRS / V4``.
        n_records: Those behind a plain number; None for a simulation.
    """
    rows = []
    for metric, figure in figures.items():
        blank = Estimate(
            experiment=experiment,
            model=model,
            seed=seed,
            item=" / ".join(item),
            metric=metric,
            value=None,
            n_records=n_records,
            null_because=null_because,
        )
        rows.append(
            figure.fill(blank) if isinstance(figure, Resampled) else fill_row(blank, float(figure))
        )
    return rows


def mean_over(
    values: Floats | Bools, patient_id: Sequence[str], among: Bools | None = None
) -> Resampled:
    """Return the mean of records' values, (n_records,), over those that have one."""
    kept = ~np.isnan(values) if among is None else ~np.isnan(values) & among
    return bootstrap(mean_of(values[kept].astype(float)), list(compress(patient_id, kept)))
