"""Bands, ST answers and flags that hold for new patients like those who calibrated them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.lead_vectors import lead_vectors, span, undetermined
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.calibration.patients import first_of_each
from leadwise.tasks.recovery.calibration.risk import flag_threshold_mv
from leadwise.tasks.recovery.completion.bands import by_patient, choose_factors
from leadwise.tasks.recovery.completion.st_answer import st_threshold


@dataclass(frozen=True, kw_only=True)
class Promises:
    """What calibration promises, on average over new patients."""

    coverage: Annotated[float, "The least share of a missing lead's samples inside its band"] = 0.9
    wrong_st_rate: Annotated[float, "The largest share of records with a wrong ST answer"] = 0.05
    flag_rate: Annotated[float, "The largest share of usual records with the off-dipole flag"] = 0.1

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 1:
                raise InputError(f"{name} is {value}. Put it between 0 and 1.")

    @property
    def least_patients(self) -> int:
        """With fewer than these, no band can promise the coverage."""
        return math.floor(round(1 / (1 - self.coverage), 9))


@dataclass(frozen=True, kw_only=True)
class Cases:
    """Twelve-lead records that were completed from one lead set, and how far off that was."""

    patient_id: tuple[str, ...]
    n_samples: Ints  # (n_records,).
    outside: Ints  # (n_records, n_missing_leads, n_factors), as `count_outside` gives it.
    squared_error_mv2: Floats  # (n_records, 12), summed over the samples.
    spread_mv: Floats  # (n_records, 12), summed over the samples.
    off_dipole_mv: Floats  # (n_records,); NaN without beats.
    st_score: Floats  # (n_records,).
    st_event: Floats  # (n_records,).


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A few numbers for one completer and one span of leads. It holds nothing of any patient.

    A number is infinite if the patients were too few to promise anything.
    """

    seen: Floats  # (8, 8): the projector on the span.
    promises: Promises
    n_patients: int
    factors: Floats  # (12,): each band's half-width, as a multiple of the spread.
    st_threshold: float
    flag_threshold_mv: float
    n_lenders: int = 0  # If the span itself was not calibrated: how many others stand in for it.

    @property
    def rank(self) -> int:
        return round(float(np.trace(self.seen)))


def calibrate(cases: Cases, leads: Sequence[str], promises: Promises) -> Calibration:
    """Calibrate on patients whom the completer was not trained on. Each counts once."""
    shares = by_patient(cases.outside, cases.n_samples, cases.patient_id)
    factors = np.zeros(len(LEADS))
    factors[undetermined(lead_vectors(leads))] = choose_factors(shares, 1 - promises.coverage)
    with_beats = first_of_each(cases.patient_id, ~np.isnan(cases.off_dipole_mv))
    return Calibration(
        seen=_projector(leads),
        promises=promises,
        n_patients=len(shares),
        factors=factors,
        st_threshold=st_threshold(
            cases.st_score, cases.st_event, cases.patient_id, promises.wrong_st_rate
        ),
        flag_threshold_mv=flag_threshold_mv(cases.off_dipole_mv[with_beats], promises.flag_rate),
    )


def calibration_for(calibrations: Sequence[Calibration], leads: Sequence[str]) -> Calibration:
    """Return the first calibration of these leads' span, or else the most cautious of them all.

    A factor scales a spread that already follows the leads, so it varies little between spans.
    Thresholds vary with the number of directions seen, and are taken from spans with as many.
    """
    seen = _projector(leads)
    gaps = np.abs(np.array([each.seen for each in calibrations]) - seen).max(axis=(1, 2))
    if (same := np.flatnonzero(gaps < 1e-6)).size:
        return calibrations[int(same[0])]
    factors = np.max([each.factors for each in calibrations], axis=0)
    factors[factors == 0] = factors.max()  # A lead that every span held.
    peers = [each for each in calibrations if each.rank == round(np.trace(seen))] or calibrations
    return replace(
        min(calibrations, key=lambda each: each.n_patients),
        seen=seen,
        factors=np.where(undetermined(lead_vectors(leads)), factors, 0),
        st_threshold=max(each.st_threshold for each in peers),
        flag_threshold_mv=max(each.flag_threshold_mv for each in peers),
        n_lenders=len(calibrations),
    )


def _projector(leads: Sequence[str]) -> Floats:
    directions = span(lead_vectors(leads))
    return directions.T @ directions
