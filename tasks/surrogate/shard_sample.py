"""An evenly spaced part of a shard, for checks whose cost need not grow with the cohort."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from leadwise.tasks.beats.shard import Beats, Roster
from leadwise.tasks.surrogate.trained import Fit

PerRecord = TypeVar("PerRecord", Beats, Roster, Fit)


def take_every(shard: PerRecord, step: int) -> PerRecord:
    """Return the first record of a shard's beats, roster or fit, and each `step`-th after it."""
    columns = vars(shard).items()
    return replace(
        shard,
        **{name: each[::step] for name, each in columns if isinstance(each, tuple | np.ndarray)},
    )
