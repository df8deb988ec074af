"""Train an encoder and a lead field together, as a chain of stages: state in, state out.

Each epoch draws from random streams of its own, so the result does not depend on the cuts.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.seeding import random_stream, stream_seed
from leadwise.tasks.surrogate.augmentation import varied_batches
from leadwise.tasks.surrogate.missing_leads import lead_moments
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.surrogate.trained import Prior, Trained
from leadwise.tasks.surrogate.training_set import TrainingSet
from leadwise.tasks.torch_state import (
    OptimiserState,
    restore_optimiser,
    save_optimiser,
    seeded,
    to_arrays,
)

# A smaller fall in validation NRMSE does not count as progress.
_LEAST_GAIN = 1e-4


@dataclass(frozen=True, kw_only=True)
class Best:
    """The state with the lowest median validation NRMSE so far."""

    trained: Trained
    nrmse: float
    epoch: int


@dataclass(frozen=True, kw_only=True)
class TrainingState:
    """All that training needs to go on."""

    latest: Trained
    n_epochs_done: int
    optimiser: OptimiserState
    best: Best | None


def start_training(
    data: TrainingSet, *, model: Surrogate, seed: int, recipe: Recipe
) -> TrainingState:
    """Return the state before the first epoch."""
    start, spread = model.typical_latent()
    with seeded(stream_seed(seed, "encoder")), torch.no_grad():
        network = recipe.encoder.build(len(model.parameters), torch.tensor(data.train))
        if recipe.gentle_start:
            network.head.weight *= 0.01
            network.start_at(torch.from_numpy(start) if recipe.start_apart else torch.zeros(1))
    untrained = Trained(
        model=model,
        seed=seed,
        scaler=data.scaler,
        field=model.initial_field(random_stream(seed, "lead field"), data.scaler),
        encoder=recipe.encoder,
        encoder_weights=to_arrays(network.state_dict()),
        lead_moments=lead_moments(data.train),
        prior=Prior(mean=start, covariance=np.diag(spread**2)),
    )
    return TrainingState(latest=untrained, n_epochs_done=0, optimiser={}, best=None)


def train_stage(
    state: TrainingState, data: TrainingSet, *, recipe: Recipe, stage: int, device: str = "cpu"
) -> TrainingState:
    """Return the state at the end of a stage, counted from 0."""
    end = recipe.n_epochs(len(data.train)) * (stage + 1) // recipe.n_stages
    learner = _Learner(state, data, recipe, device)
    epoch, best = state.n_epochs_done, state.best
    while epoch < end and not _out_of_patience(epoch, best, recipe):
        learner.run_epoch(epoch)
        epoch += 1
        if recipe.patience is not None and len(data.validation):
            score = learner.validation_nrmse()
            if best is None or score < best.nrmse - _LEAST_GAIN:
                best = Best(trained=learner.trained(), nrmse=score, epoch=epoch)
    return TrainingState(
        latest=learner.trained(),
        n_epochs_done=epoch,
        optimiser=save_optimiser(learner.optimiser),
        best=best,
    )


def finish_training(state: TrainingState) -> Trained:
    """Return the best state if validation chose one, and otherwise the last."""
    trained = state.best.trained if state.best else state.latest
    learned = [*trained.field.values(), *trained.encoder_weights.values()]
    if not all(np.isfinite(values).all() for values in learned):
        raise FloatingPointError(
            f"Training {trained.model.name} with seed {trained.seed} diverged. "
            "Lower encoder_rate and field_rate, or set max_gradient_norm."
        )
    return trained


def _out_of_patience(epoch: int, best: Best | None, recipe: Recipe) -> bool:
    return best is not None and epoch - best.epoch >= (recipe.patience or math.inf)


class _Learner:
    """A training state, alive on a device. No step waits for the device or copies to it."""

    def __init__(self, state: TrainingState, data: TrainingSet, recipe: Recipe, device: str):
        self.start = state.latest
        self.recipe = recipe
        self.train = torch.tensor(data.train, device=device)
        self.validation = torch.tensor(data.validation, device=device)
        self.network = self.start.network().to(device).requires_grad_()
        self.decoder = self.start.decoder().to(device, torch.float32)
        self.weights = [*self.network.parameters(), *self.decoder.parameters()]
        self.optimiser = torch.optim.AdamW(
            [{"params": self.network.parameters()}, {"params": self.decoder.parameters()}],
            weight_decay=recipe.weight_decay,
            betas=(0.9, recipe.square_decay),
            fused=True,
        )
        restore_optimiser(self.optimiser, state.optimiser)

    def run_epoch(self, epoch: int) -> None:
        recipe = self.recipe
        n_batches, n_epochs = recipe.n_batches(len(self.train)), recipe.n_epochs(len(self.train))
        self.network.train()
        self.decoder.requires_grad_(epoch >= recipe.frozen_epochs)
        rng = random_stream(self.start.seed, "batches", epoch)
        batches = varied_batches(self.train, self.start.scaler, recipe, rng)
        with seeded(stream_seed(self.start.seed, "dropout", epoch), self.train.device):
            for step, beats in enumerate(batches):
                progress = (epoch + (step + 0.5) / n_batches) / n_epochs
                self._step(beats, recipe.rate_factor(progress))

    @torch.no_grad()
    def validation_nrmse(self) -> float:
        self.network.eval()
        errors = [
            self.recipe.validation_error(beats, self.decoder(self.network(beats).tanh()))
            for beats in self.validation.split(self.recipe.batch_size)
        ]
        return float(torch.cat(errors).quantile(0.5))

    def trained(self) -> Trained:
        return replace(
            self.start,
            field=to_arrays(dict(self.decoder.field)),
            encoder_weights=to_arrays(self.network.state_dict()),
        )

    def _step(self, beats: Tensor, rate_factor: float) -> None:
        recipe = self.recipe
        loss = recipe.cost(self.decoder, self.network(beats), beats)
        self.optimiser.zero_grad()
        loss.backward()
        if recipe.max_gradient_norm is not None:
            torch.nn.utils.clip_grad_norm_(self.weights, recipe.max_gradient_norm)
        encoder_group, field_group = self.optimiser.param_groups
        encoder_group["lr"] = rate_factor * recipe.encoder_rate
        field_group["lr"] = rate_factor * recipe.field_rate
        self.optimiser.step()
