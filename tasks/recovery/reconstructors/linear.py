"""Reconstructors that map each sample of the observed leads to twelve, by an affine map.

They hold the moments of the records that they were fitted on, and so serve any lead set.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.certificates.basis import LEAST_SAMPLES, fit_basis, segment_bases
from leadwise.tasks.recovery.certificates.certificate import certify
from leadwise.tasks.recovery.certificates.moments import ANY_TIME, Moments
from leadwise.tasks.recovery.lead_sets import Leads, rows_of
from leadwise.tasks.recovery.reconstructors.interface import Observed, Reconstructor
from leadwise.tasks.recovery.strips.marks import SEGMENTS
from leadwise.tasks.seeding import random_stream

# Of the largest variance. Below it lies only the rounding of leads that follow from others.
_NEGLIGIBLE_VARIANCE = 1e-5


@dataclass(frozen=True, kw_only=True)
class Linear(Reconstructor):
    """μ + gain (y - μ of the observed leads)."""

    moments: dict[str, Moments]  # As `fit_moments` gives them.
    per_segment: bool = True  # Else one map serves all times, as it does between segments.

    @abstractmethod
    def gain(self, moments: Moments, leads: Leads) -> Floats:
        """Return (12, n_observed)."""

    def reconstruct(self, observed: Observed) -> Floats:
        samples_mv = observed.signal_mv.mT
        estimate_mv = self.map(self.moments[ANY_TIME], observed.leads, samples_mv)
        for index, segment in enumerate(SEGMENTS if self.per_segment else ()):
            moments, inside = self.moments[segment], observed.segments[:, index]
            if moments.n_samples >= LEAST_SAMPLES:
                estimate_mv[inside] = self.map(moments, observed.leads, samples_mv[inside])
        return estimate_mv.mT

    def map(self, moments: Moments, leads: Leads, samples_mv: Floats) -> Floats:
        """Return (..., 12) from samples of the observed leads, (..., n_observed)."""
        mean_mv = moments.mean_mv
        return mean_mv + (samples_mv - mean_mv[rows_of(leads)]) @ self.gain(moments, leads).T


@dataclass(frozen=True, kw_only=True)
class Mean(Linear):
    """Ignores the observed leads: the error that any other method should beat."""

    def gain(self, moments: Moments, leads: Leads) -> Floats:
        return np.zeros((len(LEADS), len(leads)))


@dataclass(frozen=True, kw_only=True)
class Dipolar(Linear):
    """Stays within the directions that the leads see, so it has no off-dipole energy."""

    def gain(self, moments: Moments, leads: Leads) -> Floats:
        return certify(fit_basis(moments), leads).gain


@dataclass(frozen=True, kw_only=True)
class Bayes(Linear):
    """The posterior mean under a Gaussian prior, given white noise in the observed leads."""

    noise_sd_mv: float = 0.0

    def gain(self, moments: Moments, leads: Leads) -> Floats:
        return regression_gain(moments, leads, self.noise_sd_mv**2)


@dataclass(frozen=True, kw_only=True)
class Ridge(Linear):
    """Least squares with a penalty on the summed squared error, and a free intercept."""

    penalty_mv2: float = 1.0

    def gain(self, moments: Moments, leads: Leads) -> Floats:
        return regression_gain(moments, leads, self.penalty_mv2 / max(float(moments.n_samples), 1))


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Linear):
    """OLS: one minimum-norm map, fitted on the four segments pooled or on any time."""

    def gain(self, moments: Moments, leads: Leads) -> Floats:
        return regression_gain(moments, leads)

    def reconstruct(self, observed: Observed) -> Floats:
        parts = SEGMENTS if self.per_segment else (ANY_TIME,)
        pooled = Moments.pooled(self.moments[part] for part in parts)
        return self.map(pooled, observed.leads, observed.signal_mv.mT).mT


@dataclass(frozen=True, kw_only=True)
class Generative(Dipolar):
    """A control: the dipolar estimate plus noise that only looks like the residual."""

    seed: int = 42

    def reconstruct(self, observed: Observed) -> Floats:
        estimate_mv = super().reconstruct(observed).mT
        for segment, basis in segment_bases(self.moments).items():
            variances, axes = np.linalg.eigh(basis.covariance_mv2)
            rest = slice(-basis.directions.shape[1])
            root_mv = axes[:, rest] * np.sqrt(np.maximum(variances[rest], 0))
            inside = observed.segments[:, SEGMENTS.index(segment)]
            rng = random_stream(self.seed, "residual", segment)
            estimate_mv[inside] += rng.normal(size=(inside.sum(), root_mv.shape[1])) @ root_mv.T
        return estimate_mv.mT


def regression_gain(moments: Moments, leads: Leads, added_variance_mv2: float = 0) -> Floats:
    """Return (12, n_observed): the minimum-norm regression of every lead on those observed."""
    rows = rows_of(leads)
    across = moments.covariance_mv2[:, rows]
    within = across[rows] + added_variance_mv2 * np.eye(len(rows))
    return np.asarray(across @ np.linalg.pinv(within, rtol=_NEGLIGIBLE_VARIANCE, hermitian=True))
