"""A segment's basis: the few directions along which its samples vary most."""

from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.recovery.certificates.moments import Moments
from leadwise.tasks.recovery.strips.marks import SEGMENTS

LEAST_SAMPLES = 50


@dataclass(frozen=True, kw_only=True)
class Basis:
    """An empirical subspace, often called the dipole's. Leading axes, if any, hold many at once."""

    mean_mv: Floats  # (..., 12): μ.
    directions: Floats  # (..., 12, rank), orthonormal: M.
    covariance_mv2: Floats  # (..., 12, 12), of the samples themselves.

    @property
    def coordinate_covariance_mv2(self) -> Floats:
        """(..., rank, rank): the covariance along the directions."""
        return self.directions.mT @ self.covariance_mv2 @ self.directions

    @property
    def variance_share(self) -> Floats:
        """The share of the variance that lies along the directions: f."""
        total = np.linalg.trace(self.covariance_mv2)
        kept = np.linalg.trace(self.coordinate_covariance_mv2)
        return np.asarray(kept / np.where(total > 0, total, np.nan))


def fit_basis(moments: Moments, rank: int = 3) -> Basis:
    covariance_mv2 = moments.covariance_mv2
    directions = np.linalg.eigh(covariance_mv2).eigenvectors[..., : -rank - 1 : -1]
    return Basis(mean_mv=moments.mean_mv, directions=directions, covariance_mv2=covariance_mv2)


def segment_bases(moments: dict[str, Moments]) -> dict[str, Basis]:
    """Return the basis of each segment that has enough samples."""
    return {
        segment: fit_basis(moments[segment])
        for segment in SEGMENTS
        if moments[segment].n_samples >= LEAST_SAMPLES
    }


def why_no_basis(moments: Moments, least: int = LEAST_SAMPLES) -> str | None:
    """Return why resampled moments give no basis, if they do not."""
    return f"the segment has under {least} samples" if moments.n_samples[0] < least else None
