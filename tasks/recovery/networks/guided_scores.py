"""Draw from the diffusion model at one guidance, and keep only the scores."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from leadwise.tasks.arrays import Floats
from leadwise.tasks.recovery.certificates.moments import Moments
from leadwise.tasks.recovery.lead_sets import HEADLINE_TARGETS, Leads, rows_of
from leadwise.tasks.recovery.networks.diffusion import Diffusion, mean_of_draws
from leadwise.tasks.recovery.networks.sampling import Sampling
from leadwise.tasks.recovery.reconstructors.observing import observe_strips
from leadwise.tasks.recovery.reconstructors.scores import (
    LEAST_STRICTLY_SCORED,
    Scores,
    score_estimate,
)
from leadwise.tasks.recovery.strips.marks import Marks
from leadwise.tasks.recovery.strips.strips import Strips

_N_SINGLE_DRAWS = 3
_WELCH_SAMPLES = 256
_LEAST_POWER_MV2 = 1e-12


@dataclass(frozen=True, kw_only=True)
class GuidedScores:
    """The arrays are (n_records, 3): the first draw's V2, V4 and V6."""

    guidance: float
    seed: int
    n_draws: int
    mean: Scores  # Of the mean of the draws.
    singles: tuple[Scores, ...]
    spectrum_gap: Floats  # RMS over frequencies, between the natural logs of draw and truth.
    swing_mv: Floats  # Peak to peak.
    true_swing_mv: Floats


def score_guidance(
    diffusion: Diffusion,
    strips: Strips,
    marks: Marks,
    lent_marks: Marks | None,
    moments: dict[str, Moments],
    *,
    leads: Leads,
    guidance: float,
    sampling: Sampling,
    device: str = "cpu",
) -> GuidedScores:
    """Hide all but `leads`, and score the mean of the draws and the first few alone."""
    observed = observe_strips(strips, leads, lent_marks)
    draws_mv = list(
        replace(diffusion, guidance=guidance, sampling=sampling).draws(observed, device)
    )
    mean, *singles = (
        score_estimate(estimate_mv, observed, strips, marks, moments, LEAST_STRICTLY_SCORED)
        for estimate_mv in (mean_of_draws(draws_mv, observed), *draws_mv[:_N_SINGLE_DRAWS])
    )
    drawn_mv, true_mv = (mv[:, rows_of(HEADLINE_TARGETS)] for mv in (draws_mv[0], strips.signal_mv))
    return GuidedScores(
        guidance=guidance,
        seed=diffusion.seed,
        n_draws=len(draws_mv),
        mean=mean,
        singles=tuple(singles),
        spectrum_gap=spectrum_gap(drawn_mv, true_mv),
        swing_mv=np.ptp(drawn_mv, axis=2),
        true_swing_mv=np.ptp(true_mv, axis=2),
    )


def spectrum_gap(first_mv: Floats, second_mv: Floats) -> Floats:
    """Return the RMS difference of two signals' log Welch spectra, along the last axis."""
    first, second = (
        np.log(scipy.signal.welch(mv, nperseg=_WELCH_SAMPLES)[1] + _LEAST_POWER_MV2)
        for mv in (first_mv, second_mv)
    )
    return np.asarray(np.sqrt(np.mean((first - second) ** 2, axis=-1)))
