"""Trains one network on varied beats, each seen through several sets of its leads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from leadwise.tasks.arrays import Floats
from leadwise.tasks.diagnosis.findings.inputs import BEAT_TIME_MS, STEP_MS, FindingInputs
from leadwise.tasks.diagnosis.findings.lead_sets import (
    ATRIAL_ROWS,
    KNOWN_LEADS,
    VECTORS,
    distinct,
    leads_to_read,
)
from leadwise.tasks.diagnosis.findings.network import (
    READ_TIME_MS,
    LeadSetNetwork,
    Networks,
    lead_features,
    pool_views,
)
from leadwise.tasks.errors import require_positive
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.training import (
    Checkpoint,
    Draws,
    Trainer,
    Weights,
    descend,
    one_cycle,
    set_rates,
    torch_stream,
    train_epochs,
    weights_of,
)

BATCH_SIZE = 128
_LEAST_BATCHES = 8  # In an epoch, so that a small cohort gets steps enough.
_WEIGHT_DECAY = 0.5
_AUXILIARY_WEIGHT = 0.6
_DROPOUT = 0.15
# The SDs by which a beat is varied.
_STRETCH, _SHIFT_MS = 0.035, 5.0
_GAIN, _LEAD_GAIN, _NEIGHBOUR_SHARE = 0.07, 0.05, 0.06
_DRIFT_MV, _RHYTHM_SD = 0.012, 0.35
_N_PAIRS = 2  # Electrode pairs that a batch of twelve-lead records is given.
_LEAD_I_SHARE = 0.4  # Of the single leads. It is what watches and handheld devices record.
# Fewer leads learn from what all the leads predict, as well as from the label.
_DISTILLED_SHARE = 0.65
_VIEW_WEIGHTS = (1.0, 1.0, 0.5)  # Of all the leads, of one, and of some.

_VECTORS, _ATRIAL_ROWS = torch.from_numpy(VECTORS).float(), torch.from_numpy(ATRIAL_ROWS)
_NEIGHBOURS = torch.block_diag(1 - torch.eye(2), torch.ones(6, 6).triu(-1).tril(1) - torch.eye(6))


@dataclass(frozen=True, kw_only=True)
class NetworkRecipe:
    """How each of the networks is trained."""

    width: Annotated[int, "Features that encode each lead"] = 96
    epochs: Annotated[int, "Passes over the training records"] = 70
    most_steps: Annotated[int, "Batches of 128 after which a large cohort stops early"] = 4000
    rate: Annotated[float, "The peak learning rate"] = 0.012

    def __post_init__(self) -> None:
        require_positive(self)


def train_network(
    module: LeadSetNetwork,
    networks: Networks,
    inputs: FindingInputs,
    truth: Floats,
    *,
    n_findings: int,
    recipe: NetworkRecipe,
    seed: int,
) -> Weights:
    """Train a new or a trained module on (n_records, n_targets) labels, NaN where unknown."""
    if len(inputs):
        trainer = _FindingsTrainer(module, networks, inputs, truth, n_findings, recipe, seed)
        train_epochs(trainer, Checkpoint(), trainer.n_epochs)
    return {name: each.astype(np.float16) for name, each in weights_of(module).items()}


class _FindingsTrainer(Trainer):
    def __init__(
        self,
        module: LeadSetNetwork,
        networks: Networks,
        inputs: FindingInputs,
        truth: Floats,
        n_findings: int,
        recipe: NetworkRecipe,
        seed: int,
    ) -> None:
        super().__init__(module)
        self.network, self.recipe, self.seed = module, recipe, seed
        sets, place = distinct(inputs.held)
        self.read = torch.from_numpy(np.array([leads_to_read(each) for each in sets])[place])
        self.has_twelve = torch.from_numpy(inputs.has_twelve)
        importance = np.where(np.arange(truth.shape[1]) < n_findings, 1, _AUXILIARY_WEIGHT)
        self.by_record = (
            torch.from_numpy(inputs.beat_mv.astype(np.float32)),
            networks.atrial_scale(inputs.atrial_activity),
            networks.rr_scale(inputs.rr_statistics),
            torch.tensor(np.nan_to_num(truth)).float(),
            torch.tensor(np.isfinite(truth) * importance).float(),
        )
        self.n_batches = max(len(inputs) // BATCH_SIZE, min(_LEAST_BATCHES, len(inputs)))
        self.n_epochs = min(recipe.epochs, max(1, recipe.most_steps // self.n_batches))
        self.optimiser = self.adamw(module.parameters(), weight_decay=_WEIGHT_DECAY)

    def draw_epoch(self, epoch: int) -> Iterator[Draws]:
        generator = torch_stream(self.seed, "findings", epoch)
        order = torch.randperm(len(self.read), generator=generator)
        for batch, rows in enumerate(order.tensor_split(self.n_batches)):
            progress = (epoch + (batch + 0.5) / self.n_batches) / self.n_epochs
            rate = torch.tensor([self.recipe.rate * one_cycle(progress, 0.1)], dtype=torch.float64)
            leads, views = self._draw_views(rows, generator)
            beat_mv, atrial, rr, truth, importance = (
                each.index_select(0, rows) for each in self.by_record
            )
            beat_mv = _VECTORS[leads] @ _varied(beat_mv, generator)
            atrial += _RHYTHM_SD * torch.randn(len(rows), 1, atrial.shape[2], generator=generator)
            rr += _RHYTHM_SD * torch.randn(rr.shape, generator=generator)
            features = lead_features(beat_mv, atrial.index_select(1, _ATRIAL_ROWS[leads]), rr)
            kept = torch.rand(len(rows), 2, sum(self.network.widths), generator=generator)
            dropout = (kept > _DROPOUT) / (1 - _DROPOUT)
            yield *features, leads, views, dropout, truth, importance, rate

    def _draw_views(self, rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return a batch's leads, and (n_records, 3, n_leads): all of a record's, one, and some."""
        own = self.read[rows]
        usable = own.clone()
        pairs = torch.randint(len(LEADS), len(KNOWN_LEADS), (_N_PAIRS,), generator=generator)
        usable[:, pairs] |= self.has_twelve[rows, None]
        (leads,) = torch.nonzero(usable.any(0), as_tuple=True)
        own, usable = own[:, leads], usable[:, leads]
        chance = torch.rand(3, *usable.shape, generator=generator)
        share, lead_i = torch.rand(2, len(rows), 1, generator=generator)
        chance[0] += (leads >= len(LEADS)) * 0.05 + (leads == 0) * (lead_i < _LEAD_I_SHARE)
        one, first = functional.one_hot(((1 + chance[:2]) * usable).argmax(-1), len(leads)).bool()
        some = first | (usable & (chance[2] < 0.5 * share))
        is_limb = leads < LEADS.index("V1")
        some |= usable & is_limb & ((some & is_limb).sum(1, True) > 1)
        return leads, torch.stack([own, one, some], 1).float()

    def step(self, draws: Draws) -> None:
        waves, rhythm, leads, views, dropout, truth, importance, rate = draws
        encoded = self.network.encode(waves, rhythm, leads)
        logits = self.network.decide(pool_views(encoded, views) * dropout[:, None])
        softened = torch.lerp(truth, logits[:, 0].detach().sigmoid(), _DISTILLED_SHARE)
        weights = logits.new_tensor(_VIEW_WEIGHTS)[:, None] * importance[:, None] / len(truth)
        loss = functional.binary_cross_entropy_with_logits(
            logits, torch.stack([truth, softened, softened], 1), weights, reduction="sum"
        )
        set_rates(self.optimiser, rate)
        descend(self.optimiser, loss)


def _varied(beat_mv: Tensor, generator: torch.Generator) -> Tensor:
    """Return (n_records, 8, n_read_times) beats as other days and electrodes might give them."""

    def normal(sd: float, *shape: int) -> Tensor:
        return sd * torch.randn(len(beat_mv), *shape, generator=generator)

    n_leads, n_times = beat_mv.shape[1:]
    time_ms = torch.from_numpy(READ_TIME_MS).float()
    moved_ms = time_ms * (1 + normal(_STRETCH, 1, 1)) + normal(_SHIFT_MS, 1, 1)
    place = ((moved_ms - BEAT_TIME_MS[0]) / STEP_MS).clamp(0, n_times - 1.001)
    before = place.long().expand(-1, n_leads, -1)
    read_mv = beat_mv.gather(2, before).lerp_(beat_mv[..., 1:].gather(2, before), place.frac())
    gains = 1 + normal(_GAIN, 1) + normal(_LEAD_GAIN, n_leads)
    mixing = gains.diag_embed() + normal(_NEIGHBOUR_SHARE, n_leads, n_leads) * _NEIGHBOURS
    drift_mv = normal(_DRIFT_MV, n_leads, 1) + normal(_DRIFT_MV, n_leads, 1) * time_ms / 300
    return torch.baddbmm(drift_mv, mixing, read_mv)
