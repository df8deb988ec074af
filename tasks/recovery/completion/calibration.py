"""Bands and ST answers that hold for new patients like those who calibrated them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import INDEPENDENT_ROWS, LEADS
from leadwise.tasks.recovery.completion.bands import by_patient, choose_factors, count_outside
from leadwise.tasks.recovery.completion.completer import Completer
from leadwise.tasks.recovery.completion.lead_vectors import lead_vectors, undetermined
from leadwise.tasks.recovery.completion.st_answer import ANSWERS, answer_st, st_event, st_threshold
from leadwise.tasks.recovery.strips.marks import Marks
from leadwise.tasks.recovery.strips.strips import Strips


@dataclass(frozen=True, kw_only=True)
class Promises:
    """What calibration promises, on average over new patients."""

    coverage: Annotated[float, "The least share of a missing lead's samples inside its band"] = 0.9
    wrong_st_rate: Annotated[float, "The largest share of records with a wrong ST answer"] = 0.05

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 1:
                raise InputError(f"{name} is {value}. Put it between 0 and 1.")


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A few numbers for one completer and one lead set. It holds nothing of any patient."""

    leads: tuple[str, ...]
    promises: Promises
    n_patients: int
    factors: Floats  # (12,): each band's half-width, as a multiple of the spread.
    st_threshold: float  # Infinite, so that none is answered, if the patients were too few.


@dataclass(frozen=True, kw_only=True)
class Completed:
    """The arrays are (n_records, 12, n_samples). An observed lead is its own band."""

    signal_mv: Floats
    low_mv: Floats
    high_mv: Floats
    st_answer: tuple[str, ...]  # Each is one of `ANSWERS`.


def calibrate(
    completer: Completer, strips: Strips, marks: Marks, leads: Sequence[str], promises: Promises
) -> Calibration:
    """Calibrate on twelve-lead strips of patients whom the completer was not trained on.

    To recalibrate for another device or population, call it again with strips from there.
    """
    vectors = lead_vectors(leads)
    seen_mv, missing = vectors @ strips.signal_mv[:, INDEPENDENT_ROWS], undetermined(vectors)
    completion = completer.complete(seen_mv, leads)
    errors = (completion.signal_mv - strips.signal_mv)[:, missing] / completion.spread_mv[
        :, missing
    ]
    n_records, _, n_samples = errors.shape
    outside = count_outside(errors, np.zeros((n_records, n_samples), dtype=int), 1)[:, :, 0]
    shares = by_patient(outside, np.full(n_records, n_samples), strips.patient_id)
    factors = np.zeros(len(LEADS))
    factors[missing] = choose_factors(shares, 1 - promises.coverage)
    if np.isinf(factors).any():
        needed = math.floor(round(1 / (1 - promises.coverage), 9))
        raise InputError(
            f"No band can promise {promises.coverage:.0%} from these {len(shares)} patients. "
            f"Give clean recordings of {needed} at the very least, and better 100."
        )
    score, event = completion.st_score, st_event(strips.signal_mv, marks.sample)
    return Calibration(
        leads=tuple(leads),
        promises=promises,
        n_patients=len(shares),
        factors=factors,
        st_threshold=st_threshold(score, event, strips.patient_id, promises.wrong_st_rate),
    )


def complete_leads(completer: Completer, calibration: Calibration, signal_mv: Floats) -> Completed:
    """Return twelve leads with their bands, and an answer on ST level.

    Args:
        signal_mv: (n_records, n_leads, n_samples) at 100 Hz and 0.5 to 40 Hz, in the order of
            `calibration.leads`.
    """
    completion = completer.complete(signal_mv, calibration.leads)
    reach_mv = (
        calibration.factors[:, None].astype(completion.spread_mv.dtype) * completion.spread_mv
    )
    answers = answer_st(completion.st_score, calibration.st_threshold)
    return Completed(
        signal_mv=completion.signal_mv,
        low_mv=completion.signal_mv - reach_mv,
        high_mv=completion.signal_mv + reach_mv,
        st_answer=tuple(ANSWERS[answer] for answer in answers),
    )
