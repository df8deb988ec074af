"""Bases refitted on resamples of patients, and the angles between bases."""

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.recovery.certificates.moments import Moments, record_moments
from leadwise.tasks.recovery.strips.marks import SEGMENTS, Marks
from leadwise.tasks.recovery.strips.strips import Strips
from leadwise.tasks.statistics.bootstrap import Resampled, bootstrap

ANGLES = ("least_angle_deg", "middle_angle_deg", "largest_angle_deg")


def resample_moments(records: Moments, patient_id: tuple[str, ...], draws: int) -> Moments:
    """Add records' moments up: first as they are, then for each resample of their patients."""
    sums = bootstrap(
        lambda weights: np.tensordot(weights, records.products, axes=1), patient_id, draws=draws
    )
    return Moments(products=np.concatenate([sums.value[None], sums.draws]))


def resampled_segments(strips: Strips, marks: Marks, draws: int) -> dict[str, Moments]:
    """Return each segment's moments, laid out as `resample_moments` does."""
    records = record_moments(strips, marks.segments)
    products = resample_moments(records, strips.patient_id, draws).products
    return {name: Moments(products=products[:, index]) for index, name in enumerate(SEGMENTS)}


def as_resampled(values: Floats, n_records: int) -> Resampled:
    """Return figures that follow the first axis of `resample_moments`, ready to be estimates."""
    return Resampled(value=np.asarray(values[0]), draws=values[1:], n_records=n_records)


def principal_angles_deg(first: Floats, second: Floats) -> Floats:
    """Return the angles, least first, between the spans of orthonormal columns, (..., n, 3)."""
    cosines = np.linalg.svd(first.mT @ second, compute_uv=False)
    return np.asarray(np.degrees(np.arccos(np.minimum(cosines, 1))))
