"""When a figure is withheld, and the one place where a figure enters its row."""

import math
from dataclasses import replace

from leadwise.tasks.statistics.estimate import Estimate

# Resamples of fewer records are so alike that their interval claims a certainty that is not there.
LEAST_RECORDS = 10


def fill_row(
    blank: Estimate, value: float, low: float | None = None, high: float | None = None
) -> Estimate:
    """Return the row with the figure in it, or with why not. A reason that it holds comes first."""
    if reason := blank.null_because or _why_withheld(value, blank.n_records):
        return replace(blank, null_because=reason)
    return replace(blank, value=value, low=low, high=high)


def _why_withheld(value: float, n_records: int | None) -> str | None:
    if n_records is not None and n_records < LEAST_RECORDS:
        return f"there are under {LEAST_RECORDS} records"
    if math.isinf(value):
        return "it is infinite, as when too few records calibrate it"
    return "the records do not give a value" if math.isnan(value) else None
