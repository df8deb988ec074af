"""Conformal risk control, and the flag on off-dipole energy."""

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.recovery.calibration.conformal import conformal_quantile

_LEAST_FLAG_MV = 1e-6  # A method without off-dipole energy must not be flagged for its rounding.


def risk_threshold(losses: Floats, thresholds: Floats, alpha: float) -> float | None:
    """Return the least threshold whose expected loss on a new case is at most `alpha`, if any.

    Args:
        losses: (n_cases, n_thresholds), from 0 to 1, never rising with the threshold.
        thresholds: (n_thresholds,), rising.
    """
    safe = np.flatnonzero((losses.sum(axis=0) + 1) / (len(losses) + 1) <= alpha)
    return float(thresholds[safe[0]]) if safe.size else None


def flag_threshold_mv(faithful_energy_mv: Floats, alpha: float) -> float:
    """Return the energy above which at most `alpha` of exchangeable faithful cases are flagged."""
    known_mv = faithful_energy_mv[~np.isnan(faithful_energy_mv)]
    return max(conformal_quantile(known_mv, alpha), _LEAST_FLAG_MV)


def exceeds(values: Floats, threshold: float) -> Floats:
    """Return 1 or 0 for each value; NaN if it is unknown, or if no threshold could be set."""
    return np.where(np.isnan(values) | np.isinf(threshold), np.nan, values > threshold)
