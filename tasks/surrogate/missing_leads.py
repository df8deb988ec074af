"""Fill missing leads from the others, linearly, so that one encoder can read any set of leads."""

from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats

# Keeps the solve regular when limb leads repeat each other. Scaled leads have variances above 1.
_RIDGE = 1e-3


@dataclass(frozen=True, kw_only=True)
class LeadMoments:
    """The training beats' mean, and how the leads vary together around it, in scaled units."""

    mean: Floats  # (12, n_samples)
    covariance: Floats  # (12, 12)

    def fill(self, beats: Floats) -> Floats:
        """Return (n_records, 12, n_samples) beats with each lead of NaN set to its expectation."""
        missing = np.isnan(beats).any(axis=2, keepdims=True)
        if not missing.any():
            return beats
        seen = self.covariance * ~missing * ~missing.mT + _RIDGE * np.eye(len(self.mean))
        departure = np.where(missing, 0, beats - self.mean)
        expected = self.mean + self.covariance @ np.linalg.inv(seen) @ departure
        return np.where(missing, expected, beats).astype(beats.dtype)


def lead_moments(beats: Floats) -> LeadMoments:
    """Return the moments of complete (n_records, 12, n_samples) scaled beats."""
    mean = beats.mean(axis=0)
    departure = beats - mean
    covariance = (departure @ departure.mT).mean(axis=0, dtype=np.float64) / beats.shape[2]
    return LeadMoments(mean=mean, covariance=covariance)
