"""Climb each record's posterior by damped Gauss–Newton steps, a batch of records at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor

from leadwise.tasks.surrogate.posterior import Posterior

_FIRST_DAMPING = 0.3
_LEAST_DAMPING = 0.02
# A trial costs a twentieth of finding a step, so a shorter one is always tried too.
_SHORTER_STEP = 0.4


def refine(posterior: Posterior, latent: Tensor, n_steps: int) -> Tensor:
    """Return (n_records, n_parameters) latents, none of which costs more than at the start."""
    cost = posterior.cost(latent)

    def attempt(trial: Tensor) -> Tensor:
        nonlocal latent, cost
        trial_cost = posterior.cost(trial)
        better = trial_cost < cost
        latent, cost = trial.where(better[:, None], latent), trial_cost.where(better, cost)
        return better

    # A narrow wave far from its place feels no slope, so its time is searched first.
    for column, value in _scan_points(posterior):
        attempt(latent.index_fill(1, torch.tensor(column), value))
    damping = torch.full_like(cost, _FIRST_DAMPING)
    for _ in range(n_steps):
        start, step = latent, _damped_step(posterior, latent, damping)
        better = attempt(start + step)
        attempt(start + _SHORTER_STEP * step)
        damping = torch.where(better, damping / 4, damping * 10).clamp(min=_LEAST_DAMPING)
    return latent


def _damped_step(posterior: Posterior, latent: Tensor, damping: Tensor) -> Tensor:
    curvature, pull = posterior.normal_equations(latent)
    # The prior holds back what the beat hardly fixes, and Marquardt's diagonal all the rest.
    brake = posterior.prior_precision + 0.01 * curvature.diagonal(dim1=1, dim2=2).diag_embed()
    # A failed factorisation gives a step that costs more, and so is refused.
    factor, _ = torch.linalg.cholesky_ex(curvature.addcmul_(damping[:, None, None], brake))
    return torch.cholesky_solve(pull[..., None], factor)[..., 0]


def _scan_points(posterior: Posterior) -> Iterator[tuple[int, float]]:
    """Yield the column and latent value of each point on each parameter's grid."""
    for column, parameter in enumerate(posterior.decoder.model.parameters):
        if parameter.scan_step:
            n_points = round((parameter.high - parameter.low) / parameter.scan_step)
            positions = (2 * torch.arange(n_points) + 1) / n_points - 1
            yield from ((column, value) for value in positions.atanh().tolist())
