"""How a surrogate is trained: its losses, our fast recipe, and the published one."""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np
from torch import Tensor
from torch.linalg import vector_norm

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError, require_positive
from leadwise.tasks.signal.beats import samples_between
from leadwise.tasks.surrogate.encoders import Encoder, ProjectedMlp, ResNet
from leadwise.tasks.surrogate.model import Decoder
from leadwise.tasks.terms import Protocol, Size
from leadwise.tasks.training import one_cycle

P_WINDOW = samples_between(-300, -100)
QRS_WINDOW = samples_between(-50, 100)
ST_WINDOW = samples_between(70, 140)
T_WINDOW = samples_between(130, 450)


def nrmse(observed: Tensor, fitted: Tensor, dim: int | tuple[int, ...] = (1, 2)) -> Tensor:
    """Return the error's norm over the observed norm, along `dim`: by default, for each record."""
    ratio: Tensor = vector_norm(fitted - observed, dim=dim) / (
        vector_norm(observed, dim=dim) + 1e-8
    )
    return ratio


def mean_nrmse(observed: Tensor, fitted: Tensor) -> Tensor:
    """Return a loss in which a small beat counts as much as a large one."""
    return nrmse(observed, fitted).mean()


def windowed_squares(observed: Tensor, fitted: Tensor) -> Tensor:
    """Return the published loss: squared errors overall, of the slope, and in QRS, ST and T."""
    error = observed - fitted
    square = error.square()
    return (
        square.sum() / (observed.square().sum() + 1e-6)
        + 0.2 * error.diff().square().mean()
        + square[..., QRS_WINDOW].mean()
        + 0.5 * square[..., ST_WINDOW].mean()
        + 0.5 * square[..., T_WINDOW].mean()
    )


LOSSES = {"mean_nrmse": mean_nrmse, "windowed_squares": windowed_squares}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Settings of one training run. It always uses AdamW."""

    encoder: Annotated[Encoder, "The network that reads a beat"] = field(
        default_factory=ProjectedMlp
    )
    single_class_only: Annotated[bool, "Train only on records with one label, a class"] = False
    max_records: Annotated[int, "Most records to train on; more are sampled at random"] = 50_000
    epochs: Annotated[int, "Most epochs, each a pass over the training records"] = 75
    min_epoch_records: Annotated[
        int, "Fewest records in an epoch; a smaller cohort is repeated, and gets as many steps"
    ] = 1_200
    max_steps: Annotated[int, "Batches after which no new epoch starts"] = 4_000
    batch_size: Annotated[int, "Records in a batch"] = 64
    n_stages: Annotated[int, "Tasks that training is cut into; a run resumes between them"] = 2
    loss: Annotated[Literal["mean_nrmse", "windowed_squares"], "What is minimised"] = "mean_nrmse"
    parameter_penalty: Annotated[float, "Weight of the model's prior on parameters"] = 0.005
    field_penalty: Annotated[float, "Weight of the model's prior on the lead field"] = 1e-6
    schedule: Annotated[Literal["one_cycle", "constant"], "How learning rates vary"] = "one_cycle"
    encoder_rate: Annotated[float, "Peak learning rate of the encoder"] = 0.003
    field_rate: Annotated[float, "Peak learning rate of the lead field"] = 0.1
    weight_decay: Annotated[float, "AdamW's decay, per unit of learning rate"] = 0.01
    square_decay: Annotated[float, "AdamW's β₂: the memory of squared gradients"] = 0.95
    max_gradient_norm: Annotated[float | None, "Norm at which gradients are clipped"] = None
    frozen_epochs: Annotated[int, "Epochs before the lead field starts to learn"] = 0
    patience: Annotated[
        int | None, "Stop after this many epochs with no better validation NRMSE, and keep the best"
    ] = None
    gain_jitter: Annotated[float, "SD of the logarithm of a random gain on each beat"] = 0.2
    mixing: Annotated[float, "Largest share of another beat that is mixed into each"] = 0.3
    lead_jitter: Annotated[float, "SD of the random share of each lead that leaks into each"] = 0.0
    time_jitter: Annotated[float, "SD of the logarithm of a random stretch in time"] = 0.0
    gentle_start: Annotated[bool, "Start the last layer small, so all records get one beat"] = True
    start_apart: Annotated[bool, "Start parameters where the model says, not in mid-range"] = True
    refinement_steps: Annotated[int, "Gauss–Newton steps on each record after the encoder"] = 0

    def __post_init__(self) -> None:
        require_positive(self, may_be_zero=_MAY_BE_ZERO)
        for name in ("mixing", "square_decay"):
            if getattr(self, name) >= 1:
                raise InputError(f"{name} is {getattr(self, name)}. Make it less than 1.")

    def cost(self, decoder: Decoder, latent: Tensor, observed: Tensor) -> Tensor:
        """Return what training minimises, for a batch's latents and its scaled beats."""
        return (
            self.misfit(observed, decoder(latent.tanh()))
            + self.parameter_penalty * decoder.model.parameter_penalty(latent)
            + self.field_penalty * decoder.model.field_penalty(dict(decoder.field))
        )

    def misfit(self, observed: Tensor, fitted: Tensor) -> Tensor:
        """Return the cost of a batch of scaled beats, before the penalties."""
        return LOSSES[self.loss](observed, fitted)

    def validation_error(self, observed: Tensor, fitted: Tensor) -> Tensor:
        """Return (n_records,) errors, whose median early stopping watches."""
        return nrmse(observed, fitted)

    def epoch_records(self, n_records: int) -> int:
        """Return how many records an epoch draws from a cohort of `n_records`."""
        return max(n_records, self.min_epoch_records)

    def n_batches(self, n_records: int) -> int:
        """Return the number of batches in an epoch."""
        return math.ceil(self.epoch_records(n_records) / self.batch_size)

    def n_epochs(self, n_records: int) -> int:
        """Return how many epochs run unless patience ends them."""
        return min(self.epochs, math.ceil(self.max_steps / self.n_batches(n_records)))

    def rates(self, epoch: int, n_records: int) -> Floats:
        """Return (n_batches, 2): the encoder's and the lead field's rate at an epoch's steps."""
        n_batches, n_epochs = self.n_batches(n_records), self.n_epochs(n_records)
        shares = [
            one_cycle((epoch + (step + 0.5) / n_batches) / n_epochs, _WARM_UP)
            if self.schedule == "one_cycle"
            else 1.0
            for step in range(n_batches)
        ]
        return np.outer(shares, [self.encoder_rate, self.field_rate])


_WARM_UP = 0.1
_MAY_BE_ZERO = (
    *("parameter_penalty", "field_penalty", "weight_decay", "square_decay", "mixing"),
    *("frozen_epochs", "gain_jitter", "lead_jitter", "time_jitter", "refinement_steps"),
    "min_epoch_records",
)

FAST = Recipe()
PUBLISHED = Recipe(
    encoder=ResNet(),
    single_class_only=True,
    epochs=150,
    min_epoch_records=12_542,  # The paper's training records, by which it counts its epochs.
    max_steps=40_000,
    batch_size=128,
    n_stages=15,
    loss="windowed_squares",
    parameter_penalty=0.05,
    field_penalty=0.001,
    schedule="constant",
    encoder_rate=1e-3,
    field_rate=5e-4,
    weight_decay=1e-4,
    square_decay=0.999,
    max_gradient_norm=1.0,
    frozen_epochs=20,
    patience=20,
    gain_jitter=0.0,
    mixing=0.0,
    start_apart=False,
)


def recipe_settings(protocol: Protocol, size: Size) -> Recipe:
    """Return a protocol's recipe. A quick one costs a few CPU seconds, whatever the cohort."""
    if size == "full":
        return PUBLISHED if protocol == "published" else FAST
    if protocol == "published":
        # So few steps leave most seeds stalled, unless the lead field learns much faster.
        brief = replace(PUBLISHED, min_epoch_records=0, max_steps=150, frozen_epochs=1, n_stages=1)
        return replace(brief, max_records=2_000, batch_size=16, field_rate=0.03)
    brief = replace(FAST, epochs=180, min_epoch_records=0, max_steps=800, n_stages=1)
    return replace(brief, max_records=2_000, field_rate=0.2)
