"""Hide leads of twelve-lead records, complete them, and compare."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.lead_vectors import lead_vectors, lead_weights, undetermined
from leadwise.tasks.recovery.certificates.moments import Moments
from leadwise.tasks.recovery.completion.bands import count_outside
from leadwise.tasks.recovery.completion.calibration import Cases
from leadwise.tasks.recovery.completion.completer import Completer
from leadwise.tasks.recovery.completion.off_dipole import off_dipole_mv
from leadwise.tasks.recovery.completion.st_answer import st_event
from leadwise.tasks.recovery.completion.windows import Excerpts
from leadwise.tasks.recovery.strips.marks import Marks
from leadwise.tasks.recovery.strips.strips import Strips


@dataclass(frozen=True, kw_only=True)
class Known:
    """Records whose twelve leads are known, and the same as a device would record them."""

    patient_id: tuple[str, ...]
    true_mv: Floats  # (n_records, 12, n_samples).
    recorded_mv: Floats
    st_event: Floats  # (n_records,), in the true leads.

    def seen_mv(self, leads: Sequence[str]) -> Floats:
        """Return (n_records, n_leads, n_samples): all that a device with these leads has."""
        weights = np.array([lead_weights(lead) for lead in leads], dtype=self.recorded_mv.dtype)
        return weights @ self.recorded_mv

    def excerpts(self, at_most: int | None) -> Excerpts:
        """Return a stretch of each record, of `at_most` samples."""
        return Excerpts.spaced(len(self.true_mv), self.true_mv.shape[2], at_most)


def know(strips: Strips, marks: Marks, recorded: Strips) -> Known:
    """Pair strips with `recorded`, the same records with a device's noise or as they are."""
    return Known(
        patient_id=strips.patient_id,
        true_mv=strips.signal_mv,
        recorded_mv=recorded.signal_mv,
        st_event=st_event(strips.signal_mv, marks.sample),
    )


def gather_cases(
    completer: Completer,
    moments: dict[str, Moments],
    known: Known,
    leads: Sequence[str],
    n_samples: int | None = None,
) -> Cases:
    """Complete each record from `leads`: the whole of it, or else an excerpt of `n_samples`."""
    seen_mv, excerpts = known.seen_mv(leads), known.excerpts(n_samples)
    completion = completer.complete(seen_mv, leads, excerpts)
    error_mv = completion.signal_mv - excerpts.of(known.true_mv)
    missing = undetermined(lead_vectors(leads))
    errors = error_mv[:, missing] / completion.spread_mv[:, missing]
    one_part = np.zeros((len(errors), excerpts.n_samples), dtype=int)
    return Cases(
        patient_id=known.patient_id,
        n_samples=np.full(len(errors), excerpts.n_samples),
        outside=count_outside(errors, one_part, 1)[:, :, 0],
        squared_error_mv2=np.square(error_mv).sum(axis=2),
        spread_mv=completion.spread_mv.sum(axis=2),
        off_dipole_mv=off_dipole_mv(completion, moments, seen_mv, leads, excerpts),
        st_score=completion.st_score,
        st_event=known.st_event,
    )
