"""Split-conformal quantiles, plain and weighted."""

import math

import numpy as np

from leadwise.tasks.arrays import Floats

_ROUNDING = 1e-9  # (n + 1)(1 - alpha) is often a whole number, which a last bit would push up.


def conformal_quantile(scores: Floats, alpha: float) -> float:
    """Return the score that an exchangeable new one exceeds with probability at most `alpha`.

    It is infinite if there are too few scores to promise that.
    """
    rank = math.ceil((scores.size + 1) * (1 - alpha) - _ROUNDING)
    if rank > scores.size:
        return math.inf
    return float(np.partition(scores, rank - 1, axis=None)[rank - 1])


def weighted_quantiles(
    scores: Floats, weights: Floats, test_weights: Floats, alpha: float
) -> Floats:
    """Return each test point's quantile under covariate shift; its own weight lies at infinity.

    Args:
        weights: (n_scores,): the test density over the calibration density, at each score's input.
        test_weights: (n_test,): the same ratio at each test point.
    """
    order = np.argsort(scores)
    needed = (1 - alpha - _ROUNDING) * (weights.sum() + test_weights)
    reached = np.searchsorted(weights[order].cumsum(), needed)
    return np.asarray(np.append(scores[order], np.inf)[reached])


def effective_sample_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / np.sum(weights**2))
