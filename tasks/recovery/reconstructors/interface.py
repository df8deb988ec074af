"""What every reconstructor receives and returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from leadwise.tasks.arrays import Bools, Floats


@dataclass(frozen=True, kw_only=True)
class Observed:
    """All that a reconstructor may know of some records. It holds no hidden lead."""

    leads: tuple[str, ...]
    signal_mv: Floats  # (n_records, len(leads), n_samples), at 100 Hz.
    # (n_records, 4, n_samples): where P, QRS, ST and T lie, judged from these leads alone. Only
    # the published protocol puts lead II's marks here, whether lead II is observed or not.
    segments: Bools


class Reconstructor(ABC):
    """A fitted map from some leads to all twelve. Make a subclass a frozen dataclass."""

    @abstractmethod
    def reconstruct(self, observed: Observed) -> Floats:
        """Return (n_records, 12, n_samples) in mV: I, II, III, aVR, aVL, aVF, V1 to V6."""
