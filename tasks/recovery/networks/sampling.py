"""The diffusion model's noise schedule, and its sampler."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.checks import require_positive
from leadwise.tasks.errors import InputError

N_STEPS = 200

_COSINE = np.cos((np.arange(N_STEPS + 1) / N_STEPS + 0.008) / 1.008 * np.pi / 2) ** 2
_BETA = np.clip(1 - _COSINE[1:] / _COSINE[:-1], 1e-4, 0.999)
# The share of the variance that is still signal after 0 to `N_STEPS` steps, often written ᾱ.
SIGNAL_SHARE = np.append(1.0, np.cumprod(1 - _BETA))


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How leads are drawn from the diffusion model."""

    n_steps: Annotated[int, "Steps taken of the 200 that it was trained on"] = 20
    n_draws: Annotated[int, "Draws whose mean is the estimate"] = 8

    def __post_init__(self) -> None:
        require_positive(self)
        if self.n_steps > N_STEPS:
            raise InputError(f"n_steps is {self.n_steps}. Make it {N_STEPS} or less.")


def sample(
    denoise: Callable[[Tensor, int], Tensor], like: Tensor, n_steps: int, noise: torch.Generator
) -> Tensor:
    """Return a draw shaped as `like`, by ancestral sampling.

    With all `N_STEPS` this is the published sampler. Fewer steps crowd toward the end, where fine
    detail forms, and each jump extrapolates the last two clean estimates. Both keep the spread of
    the draws, which plain jumps would lose.

    Args:
        denoise: From a noisy signal and its step to the clean signal's estimate.
    """
    left = np.arange(n_steps, -1, -1)
    steps = left + np.rint((N_STEPS - n_steps) * (left / n_steps) ** 3).astype(int)
    noisy = torch.empty_like(like).normal_(generator=noise)
    clean = denoise(noisy, N_STEPS)
    aim = clean
    for index in range(1, n_steps):
        now, then = SIGNAL_SHARE[steps[index - 1 : index + 1]]
        beta = 1 - now / then
        mean = math.sqrt(then) * beta * aim + math.sqrt(1 - beta) * (1 - then) * noisy
        spread = math.sqrt(beta * (1 - then) / (1 - now))
        noisy = mean / (1 - now) + torch.empty_like(like).normal_(0, spread, generator=noise)
        earlier, clean = clean, denoise(noisy, int(steps[index]))
        aim = clean
        if n_steps < N_STEPS and index < n_steps - 1:
            shares = SIGNAL_SHARE[steps[index - 1 : index + 2]]
            last_jump, next_jump = np.diff(np.log(shares / (1 - shares)))
            aim = clean + float(next_jump / (2 * last_jump)) * (clean - earlier)
    return clean
