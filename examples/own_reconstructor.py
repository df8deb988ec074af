"""Certify a lead set, and score a reconstructor of your own on it beside OLS.

    leadwise run examples/own_reconstructor.py --cohort PATH
    leadwise report

This one is a regression that also looks a few samples back and ahead.
"""

from dataclasses import dataclass

import numpy as np

import leadwise
from leadwise import Bench, Core, Observed, Reconstructor, Strips, task

LEADS = ("I", "II", "V2")
LAGS = (-4, -2, -1, 0, 1, 2, 4)  # Samples, at 100 Hz.


def lagged(signal_mv: np.ndarray) -> np.ndarray:
    """Return (n_records, n_leads * n_lags, n_samples)."""
    return np.hstack([np.roll(signal_mv, lag, axis=2) for lag in LAGS])


@dataclass(frozen=True)
class LaggedRegression(Reconstructor):
    weights: np.ndarray  # (12, n_leads * n_lags).

    def reconstruct(self, observed: Observed) -> np.ndarray:
        return self.weights @ lagged(observed.signal_mv)


@task
def fit_lagged_regression(strips: Strips) -> LaggedRegression:
    inputs = lagged(strips.signal_mv[:, [leadwise.LEADS.index(lead) for lead in LEADS]])
    gram = (inputs @ inputs.mT).sum(axis=0, dtype=float)
    across = (strips.signal_mv @ inputs.mT).sum(axis=0, dtype=float)
    return LaggedRegression(across @ np.linalg.pinv(gram))


def study(core: Core) -> list[object]:
    bench = Bench(core)
    return bench.assess("+".join(LEADS), {"lagged": fit_lagged_regression(bench.training)})
