"""A mask-conditioned diffusion model, with classifier-free guidance and inpainting."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.networks import masking
from leadwise.tasks.recovery.networks.inference import among_zeros, draw_leads, with_observed
from leadwise.tasks.recovery.networks.recipe import NetworkRecipe
from leadwise.tasks.recovery.networks.sampling import N_STEPS, SIGNAL_SHARE, Sampling, sample
from leadwise.tasks.recovery.networks.training import Network, Trainer
from leadwise.tasks.recovery.networks.unet import Unet
from leadwise.tasks.recovery.reconstructors.interface import Observed
from leadwise.tasks.seeding import stream_seed

Prediction = Literal["noise", "velocity"]

_UNCONDITIONED_SHARE = 0.15
_LARGEST = 6.0  # In units of a lead's scale.


@dataclass(frozen=True, kw_only=True)
class Diffusion(Network):
    """It returns the observed leads exactly. `guidance` and `sampling` need no new training."""

    recipe: NetworkRecipe
    # Dividing by the little signal left at late steps magnifies an error in predicted noise.
    # The velocity, a blend of noise and signal, is free of that.
    predicts: Prediction = "velocity"
    guidance: float = 1.0  # 0 ignores the condition, 1 follows it, and more overstates it.
    sampling: Sampling = field(default_factory=Sampling)

    def build(self) -> nn.Module:
        return Unet(3 * len(LEADS), self.recipe.width, takes_step=True)

    def trainer(self, module: nn.Module, signal_mv: Tensor) -> Trainer:
        loss = partial(self._loss, shares=signal_mv.new_tensor(SIGNAL_SHARE))
        return masking.MaskedTrainer(cast(Unet, module), signal_mv, self.recipe, loss)

    def reconstruct(self, observed: Observed) -> Floats:
        """Return the mean of the draws. It keeps 1 / n_draws of their variance."""
        return mean_of_draws(list(self.draws(observed)), observed)

    def draws(self, observed: Observed, device: str = "cpu") -> Iterator[Floats]:
        """Yield each draw, (n_records, 12, n_samples). Every `guidance` gets the same noise."""
        unet, mask = cast(Unet, self.module(device)), masking.mask_of(observed.leads).to(device)
        noise = torch.Generator(device).manual_seed(stream_seed(self.seed, "draws"))

        def draw(seen_mv: Tensor) -> Tensor:
            denoise = partial(self._denoise, unet, masking.condition(seen_mv / unet.scale_mv, mask))
            return sample(denoise, seen_mv, self.sampling.n_steps, noise) * unet.scale_mv

        seen_mv = among_zeros(observed)
        for _ in range(self.sampling.n_draws):
            yield with_observed(draw_leads(draw, seen_mv, device), observed)

    def _denoise(self, unet: Unet, condition: Tensor, noisy: Tensor, step: int) -> Tensor:
        steps = noisy.new_full((1,), step)
        output: Tensor = unet(torch.cat([noisy, condition], dim=1), steps)
        if self.guidance != 1:  # At 1 the unconditioned pass cancels.
            unconditioned = unet(torch.cat([noisy, torch.zeros_like(condition)], dim=1), steps)
            output = unconditioned.lerp(output, self.guidance)
        kept, lost = float(SIGNAL_SHARE[step] ** 0.5), float((1 - SIGNAL_SHARE[step]) ** 0.5)
        if self.predicts == "noise":
            clean = (noisy - lost * output) / kept
        else:
            clean = kept * noisy - lost * output
        seen, mask = condition.chunk(2, dim=1)
        return torch.addcmul(seen, 1 - mask, clean.clamp(-_LARGEST, _LARGEST))

    def _loss(self, unet: Unet, signal: Tensor, mask: Tensor, *, shares: Tensor) -> Tensor:
        steps = torch.randint(1, N_STEPS + 1, (len(signal),), device=signal.device)
        kept, lost = shares[steps, None, None].sqrt(), (1 - shares[steps, None, None]).sqrt()
        noise = torch.randn_like(signal)
        mask = mask * (torch.rand_like(kept) >= _UNCONDITIONED_SHARE)
        inputs = torch.cat([kept * signal + lost * noise, masking.condition(signal, mask)], dim=1)
        target = noise if self.predicts == "noise" else kept * noise - lost * signal
        return mse_loss(unet(inputs, steps), target)


def mean_of_draws(draws_mv: list[Floats], observed: Observed) -> Floats:
    """Return their mean, without the rounding that it would bring to the observed leads."""
    return with_observed(sum(draws_mv[1:], draws_mv[0]) / len(draws_mv), observed)
