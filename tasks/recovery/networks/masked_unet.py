"""A U-Net that regresses the missing leads on any set of the twelve."""

from dataclasses import dataclass
from typing import cast

from torch import Tensor, nn

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.networks import masking
from leadwise.tasks.recovery.networks.inference import among_zeros, draw_leads, with_observed
from leadwise.tasks.recovery.networks.recipe import NetworkRecipe
from leadwise.tasks.recovery.networks.training import Network, Trainer
from leadwise.tasks.recovery.networks.unet import Unet
from leadwise.tasks.recovery.reconstructors.interface import Observed


@dataclass(frozen=True, kw_only=True)
class MaskedUnet(Network):
    """It returns the observed leads exactly."""

    recipe: NetworkRecipe

    def build(self) -> nn.Module:
        return Unet(2 * len(LEADS), self.recipe.width, takes_step=False)

    def trainer(self, module: nn.Module, signal_mv: Tensor) -> Trainer:
        return masking.MaskedTrainer(cast(Unet, module), signal_mv, self.recipe, _missing_error)

    def reconstruct(self, observed: Observed) -> Floats:
        unet, mask = cast(Unet, self.module()), masking.mask_of(observed.leads)
        estimate_mv = draw_leads(
            lambda seen_mv: unet(masking.condition(seen_mv / unet.scale_mv, mask)) * unet.scale_mv,
            among_zeros(observed),
        )
        return with_observed(estimate_mv, observed)


def _missing_error(unet: Unet, signal: Tensor, mask: Tensor) -> Tensor:
    error: Tensor = (unet(masking.condition(signal, mask)) - signal) * (1 - mask)
    return error.square().mean() / (1 - mask).mean()
