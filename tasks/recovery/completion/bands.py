"""Turn a spread into a band, by conformal risk control of the share of samples outside it.

A record's samples are far from independent, so the exchangeable unit is the patient. The promise
is pointwise and on average: it is not that a whole lead, or every record, lies within its band.
"""

import math
from collections.abc import Sequence

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.recovery.calibration.risk import risk_threshold

# The half-widths to choose from, as multiples of the spread. The last always suffices.
FACTORS = np.append(np.geomspace(0.1, 40, 255), np.inf)


def count_outside(errors: Floats, part: Ints, n_parts: int) -> Ints:
    """Return (n_records, n_leads, n_parts, n_factors): the samples outside each band.

    Args:
        errors: (n_records, n_leads, n_samples), as multiples of the spread.
        part: (n_records, n_samples): the part of the beat, from 0, that each sample counts in.
    """
    n_records, n_leads, n_samples = errors.shape
    shape = n_leads, n_parts, len(FACTORS)
    outside = np.empty((n_records, *shape), dtype=np.min_scalar_type(n_samples))
    for index, record in enumerate(errors):
        least_holding = np.searchsorted(FACTORS, np.abs(record))
        cells = np.ravel_multi_index(
            (np.arange(n_leads)[:, None], part[index], least_holding), shape
        )
        inside = (
            np.bincount(cells.ravel(), minlength=math.prod(shape)).reshape(shape).cumsum(axis=2)
        )
        outside[index] = inside[..., -1:] - inside
    return outside


def by_patient(outside: Ints | Floats, n_samples: Ints, patient_id: Sequence[str]) -> Floats:
    """Return (n_patients, n_leads, n_factors): each patient's share of samples outside.

    Args:
        outside: (n_records, n_leads, n_factors), of `n_samples`, (n_records,). Any other sums over
            samples give their means.
    """
    patients, patient = np.unique(np.asarray(patient_id, dtype=str), return_inverse=True)
    totals = np.bincount(patient, n_samples, len(patients))
    sums = np.zeros((len(patients), *outside.shape[1:]), dtype=np.float32)
    for row, counts in zip(patient, outside, strict=True):
        sums[row] += counts
    return sums[totals > 0] / totals[totals > 0, None, None]


def choose_factors(outside: Floats, alpha: float) -> Floats:
    """Return each lead's least factor that leaves out `alpha` at most; infinite if none is sure.

    Args:
        outside: As `by_patient` gives it.
    """
    found = [risk_threshold(lead, FACTORS, alpha) for lead in outside.transpose(1, 0, 2)]
    return np.array([np.inf if factor is None else factor for factor in found])
