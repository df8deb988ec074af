"""Is any chest lead's ST level 0.1 mV or more from its baseline? Say so only when it is clear."""

from collections.abc import Sequence

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.recovery.calibration.conformal import conformal_quantile
from leadwise.tasks.recovery.calibration.patients import first_of_each
from leadwise.tasks.recovery.strips.st_level import ST_EVENT_MV, st_deviation_mv, st_peak_mv

ANSWERS = ("below", "cannot tell from these leads", "above 0.1 mV")


def st_event(signal_mv: Floats, marks: Ints) -> Floats:
    """Return (n_records,): 1 for an event in twelve real leads, 0 for none, NaN without marks."""
    peak_mv = st_peak_mv(st_deviation_mv(signal_mv, marks))
    return np.where(np.isnan(peak_mv), np.nan, peak_mv >= ST_EVENT_MV)


def st_threshold(score: Floats, event: Floats, patient_id: Sequence[str], alpha: float) -> float:
    """Return the size of score beyond which answers are wrong for at most `alpha` of new patients.

    It is infinite if there are too few patients to promise that.

    Args:
        event: As `st_event` gives it. Each patient's first record that has one is used.
    """
    first = first_of_each(patient_id, ~np.isnan(event))
    misleading = np.where(event == 1, -score, score)[first]
    return conformal_quantile(np.fmax(misleading, 0), alpha)


def answer_st(score: Floats, threshold: float) -> Ints:
    """Return each record's index into `ANSWERS`. A record without a score gets no answer."""
    return np.select([score < -threshold, score > threshold], [0, 2], default=1)
