"""Climb each record's posterior by damped Gauss–Newton steps, a batch of records at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor

from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.posterior import Posterior

_FIRST_DAMPING = 0.3
_LEAST_DAMPING = 0.02
# A trial costs a twentieth of finding a step, so a shorter one is always tried too.
_SHORTER_STEP = 0.4
_TRIAL_BEATS = 256  # Drawn at a time. Fewer leave the time to torch's overhead.


def refine(posterior: Posterior, latent: Tensor, n_steps: int) -> Tensor:
    """Return (n_records, n_parameters) latents, none of which costs more than at the start."""
    cost = posterior.cost(latent)
    # A narrow wave far from its place feels no slope, so its time is searched first.
    for column, grid in _scan_grids(posterior.decoder.model):
        trials = latent.repeat(len(grid), 1, 1)
        trials[..., column] = grid[:, None]
        latent, cost = _cheapest(latent, cost, trials, _costs(posterior, trials))

    damping = torch.full_like(cost, _FIRST_DAMPING)
    for _ in range(n_steps):
        step = _damped_step(posterior, latent, damping)
        trials = torch.stack([latent + step, latent + _SHORTER_STEP * step])
        costs = _costs(posterior, trials)
        damping = torch.where(costs[0] < cost, damping / 4, damping * 10).clamp(min=_LEAST_DAMPING)
        latent, cost = _cheapest(latent, cost, trials, costs)
    return latent


def _costs(posterior: Posterior, trials: Tensor) -> Tensor:
    """Return (n_trials, n_records)."""
    at_a_time = 1 + _TRIAL_BEATS // (trials.shape[1] + 1)
    return torch.cat([posterior.cost(some) for some in trials.split(at_a_time)])


def _cheapest(latent: Tensor, cost: Tensor, trials: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
    """Return each record's best trial and its cost, or what it had if no trial is better."""
    least, best = torch.cat([cost[None], costs.nan_to_num(torch.inf)]).min(dim=0)
    return torch.cat([latent[None], trials])[best, torch.arange(len(latent))], least


def _damped_step(posterior: Posterior, latent: Tensor, damping: Tensor) -> Tensor:
    curvature, pull = posterior.normal_equations(latent)
    # The prior holds back what the beat hardly fixes, and Marquardt's diagonal all the rest.
    brake = posterior.prior_precision + 0.01 * curvature.diagonal(dim1=1, dim2=2).diag_embed()
    # A failed factorisation gives a step that costs more, and so is refused.
    factor, _ = torch.linalg.cholesky_ex(curvature.addcmul_(damping[:, None, None], brake))
    return torch.cholesky_solve(pull[..., None], factor)[..., 0]


def _scan_grids(model: Surrogate) -> Iterator[tuple[int, Tensor]]:
    """Yield the column of each parameter that is searched, and the latents to try."""
    for column, parameter in enumerate(model.parameters):
        if parameter.scan_step:
            n_points = round((parameter.high - parameter.low) / parameter.scan_step)
            yield column, ((2 * torch.arange(n_points) + 1) / n_points - 1).atanh()
