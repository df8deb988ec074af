"""How a U-Net is told which leads it has, and trained on many sets of them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery import lead_sets
from leadwise.tasks.recovery.lead_sets import Leads, rows_of
from leadwise.tasks.recovery.networks.recipe import NetworkRecipe
from leadwise.tasks.recovery.networks.training import Trainer, descend
from leadwise.tasks.recovery.networks.unet import Unet

_NAMED_SETS = (
    lead_sets.FIVE_SPANNING,
    lead_sets.LIMB,
    lead_sets.THREE_SPANNING,
    lead_sets.LEAD_I,
    lead_sets.LEAD_II,
)
_LEAST_SCALE_MV = 0.05


class MaskedTrainer(Trainer):
    """Scales the leads, and lowers `loss(unet, signal, mask)` under random masks."""

    def __init__(
        self,
        unet: Unet,
        signal_mv: Tensor,
        recipe: NetworkRecipe,
        loss: Callable[[Unet, Tensor, Tensor], Tensor],
    ) -> None:
        sizes_mv = np.percentile(signal_mv.abs().numpy(force=True), 95, axis=(0, 2))
        unet.scale_mv[:, 0] = torch.tensor(sizes_mv).clamp(min=_LEAST_SCALE_MV)
        self.unet, self.recipe, self.loss = unet, recipe, loss
        self.signal = signal_mv / unet.scale_mv
        self.named_masks = torch.stack([mask_of(leads) for leads in _NAMED_SETS]).to(self.signal)
        self.optimisers = (recipe.adam(unet),)

    def run_epoch(self, epoch: int) -> None:
        for signal in self.recipe.batches(self.signal):
            descend(self.optimisers[0], self.loss(self.unet, signal, self.masks(len(signal))))

    def masks(self, n: int) -> Tensor:
        """Return (n, 12, 1): half the time a set that the study names, else 3 to 8 random leads."""
        device = self.signal.device
        ranks = torch.rand(n, len(LEADS), 1, device=device).argsort(dim=1)
        at_random = ranks < torch.randint(3, 9, (n, 1, 1), device=device)
        named = self.named_masks[torch.randint(len(_NAMED_SETS), (n,), device=device)]
        return torch.where(torch.rand(n, 1, 1, device=device) < 0.5, named, at_random)


def mask_of(leads: Leads) -> Tensor:
    """Return (12, 1): one for each of `leads`, and otherwise zero."""
    mask = torch.zeros(len(LEADS), 1)
    mask[rows_of(leads)] = 1
    return mask


def condition(signal: Tensor, mask: Tensor) -> Tensor:
    """Return (n, 24, n_samples): the leads, with missing ones zeroed, and then the mask."""
    return torch.cat([signal * mask, mask.expand_as(signal)], dim=1)
