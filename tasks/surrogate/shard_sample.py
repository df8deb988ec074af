"""An evenly spaced part of a shard, for checks whose cost need not grow with the cohort."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from leadwise.tasks.beats.shard import Beats, Roster
from leadwise.tasks.surrogate.trained import Fit

PerRecord = TypeVar("PerRecord", Beats, Roster, Fit)


def take_every(shard: PerRecord, step: int) -> PerRecord:
    """Return the first record of a shard's beats, roster or fit, and each `step`-th after it."""
    columns: dict[str, Any] = {
        name: column[::step]
        for name, column in vars(shard).items()
        if isinstance(column, tuple | np.ndarray)
    }
    return replace(shard, **columns)
