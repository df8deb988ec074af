"""Hides leads from a reconstructor, and finds the segments again on those that are left."""

from collections.abc import Sequence

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.beats.qrs import find_qrs
from leadwise.tasks.beats.window import RATE_HZ
from leadwise.tasks.recovery.lead_sets import Leads, rows_of
from leadwise.tasks.recovery.reconstructors.interface import Observed
from leadwise.tasks.recovery.strips.marks import T_ONSET, Marks, stack_marks
from leadwise.tasks.recovery.strips.strips import Strips

# An adult's usual marks, from the centre of the QRS, at 60 beats a minute.
_USUAL_MARKS_S = np.array([-0.2, -0.1, -0.04, 0.05, 0.16, 0.38])


def hide_other_leads(
    signal_mv: Floats, leads: Leads, lent_segments: Bools | None = None
) -> Observed:
    """Return what `leads` show of twelve-lead signals, (n_records, 12, n_samples).

    Args:
        lent_segments: Segments from outside these leads, as the published protocol has them.
    """
    seen_mv = signal_mv[:, rows_of(leads)]
    segments = own_segments(seen_mv) if lent_segments is None else lent_segments
    return Observed(leads=leads, signal_mv=seen_mv, segments=segments)


def observe_strips(strips: Strips, leads: Leads, lent_marks: Marks | None) -> Observed:
    return hide_other_leads(strips.signal_mv, leads, lent_marks.segments if lent_marks else None)


def own_segments(signal_mv: Floats) -> Bools:
    """Return (n_records, 4, n_samples): the usual segments, around each QRS that the leads show."""
    return usual_segments([find_qrs(record_mv) for record_mv in signal_mv], signal_mv.shape[2])


def usual_segments(qrs_sample: Sequence[Floats | Ints], n_samples: int) -> Bools:
    """Return (n_records, 4, n_samples): the usual segments around each record's complexes."""
    return stack_marks([_usual_marks(qrs) for qrs in qrs_sample], n_samples, "within_beat").segments


def _usual_marks(qrs_sample: Floats | Ints) -> Ints:
    rr_s = np.median(np.diff(qrs_sample)) / RATE_HZ if len(qrs_sample) > 1 else 1.0
    offsets_s = _USUAL_MARKS_S.copy()
    offsets_s[T_ONSET:] *= np.sqrt(rr_s)  # Bazett's rule.
    return np.asarray(np.rint(qrs_sample[:, None] + offsets_s * RATE_HZ), dtype=np.int32)
