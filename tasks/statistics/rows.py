"""Turns an experiment's figures into rows of `estimates`."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.statistics.averages import mean_of
from leadwise.tasks.statistics.bootstrap import Resampled, bootstrap
from leadwise.tasks.statistics.estimate import Estimate

LEAST_RECORDS = 10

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
        count = figure.n_records if isinstance(figure, Resampled) else n_records
        too_few = count is not None and count < LEAST_RECORDS
        reason = f"there are under {LEAST_RECORDS} records" if too_few else null_because
        value = float(figure.value if isinstance(figure, Resampled) else figure)
        if np.isinf(value):
            reason = reason or "too few calibration records make it infinite"
        elif np.isnan(value):
            reason = reason or "the records do not give a value"
        interval = figure.interval() if isinstance(figure, Resampled) and not reason else None
        low, high = interval or (None, None)
        rows.append(
            Estimate(
                experiment=experiment,
                model=model,
                seed=seed,
                item=" / ".join(item),
                metric=metric,
                value=None if reason else value,
                low=low,
                high=high,
                n_records=count,
                null_because=reason,
            )
        )
    return rows


def mean_over(
    values: Floats | Bools, patient_id: Sequence[str], among: Bools | None = None
) -> Resampled:
    """Return the mean of records' values, (n_records,), over those that have one."""
    kept = ~np.isnan(values) if among is None else ~np.isnan(values) & among
    return bootstrap(mean_of(values[kept].astype(float)), list(compress(patient_id, kept)))
