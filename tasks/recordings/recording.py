"""The one form that every file format is read into."""

import math
from dataclasses import dataclass, field

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user knows of a file that the file does not say."""

    rate_hz: float | None = None  # Fills a gap only.
    units_per_mv: float | None = None  # Fills a gap only.
    override_units_per_mv: float | None = None  # Replaces the file's own gains.
    leads: tuple[str, ...] = ()  # Names the rows of an array that has neither 12 nor 8.

    def __post_init__(self) -> None:
        for name in ("rate_hz", "units_per_mv", "override_units_per_mv"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                option = name.removesuffix("_hz").replace("_", "-")
                raise InputError(f"--{option} must be a positive number, not {value:g}.")


@dataclass(frozen=True, kw_only=True)
class Recording:
    """A signal and nothing else: no name, date or number that could identify a patient."""

    signal_mv: Floats  # (12, n_samples), in `LEADS` order. A missing lead is all NaN.
    rate_hz: float
    # Channels such as V2-V1 that show what the standard leads do not, each (n_samples,).
    combinations_mv: dict[str, Floats] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return float(self.signal_mv.shape[1] / self.rate_hz)

    @property
    def leads(self) -> tuple[str, ...]:
        """The leads that are not missing."""
        missing = np.isnan(self.signal_mv).all(axis=1)
        return tuple(LEADS[row] for row in np.flatnonzero(~missing))
