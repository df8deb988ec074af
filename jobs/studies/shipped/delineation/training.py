"""Training the delineation network on varied beats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Muon

from leadwise.jobs.studies.shipped.delineation.recorders import draw_noises, in_leads
from leadwise.jobs.studies.shipped.delineation.references import ReferenceBeats, join
from leadwise.jobs.studies.shipped.delineation.variation import BeatVariation
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.delineation import TIMES, run_network, with_intervals
from leadwise.tasks.measurements.delineation_network import (
    GRID_MS,
    POINTS,
    QRS_OFFSET,
    QRS_ONSET,
    T_OFFSET,
    DelineationNetwork,
    lead_sizes,
    with_views,
)
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.training import (
    Checkpoint,
    Draws,
    Trainer,
    Weights,
    one_cycle,
    seeded,
    set_rates,
    to_tensors,
    train_epochs,
    weights_of,
)

_N_LEADS = (len(LEADS), 3)  # Half of a batch has up to so many leads, and half up to so many.
_BATCH = 32
_STEPS_PER_EPOCH = 4
_TARGET_SD_MS = (4.0, 5.0, 3.0, 3.0, 6.0)  # Each point's annotation is blurred so much.
_SURE_SPREAD_MS = np.array([14, 16, 9, 11, 22])  # A wider distribution labels nothing.
_MOST_DISAGREEMENT_MS = {"qrs_ms": 30, "qt_ms": 60}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    n_steps: int
    learning_rate: float
    seed: int = 42


class DelineationTrainer(Trainer):
    def __init__(self, start: Weights | None, variation: BeatVariation, schedule: Schedule) -> None:
        with seeded(schedule.seed):
            super().__init__(DelineationNetwork())
        if start:
            self.module.load_state_dict(to_tensors(start))
        self.variation, self.schedule = variation, schedule
        self.noises = draw_noises(random_stream(schedule.seed, "delineation noise"))
        named = dict(self.module.named_parameters())
        hidden = [named.pop(name) for name in list(named) if name.endswith("kernel")]
        self.adamw(named.values(), betas=(0.9, 0.98), weight_decay=0.02)
        self.optimisers.append(
            Muon(hidden, weight_decay=0.1, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw")
        )

    def draw_epoch(self, epoch: int) -> Iterator[Draws]:
        rng = random_stream(self.schedule.seed, "delineation", self.schedule.n_steps, epoch)
        varied = self.variation.draw(_STEPS_PER_EPOCH * _BATCH, rng)
        groups = zip(np.split(varied.beat_mv, len(_N_LEADS)), _N_LEADS, strict=True)
        seen_mv, is_held = zip(
            *(in_leads(own_mv, self.noises, n_leads, rng) for own_mv, n_leads in groups),
            strict=True,
        )
        columns = [
            torch.cat([lead_sizes(each) for each in seen_mv]),
            with_views(varied.rr_context, np.concatenate(is_held)),
            torch.tensor(varied.points_ms, dtype=torch.float32),
            torch.tensor(varied.has_p, dtype=torch.float32),
        ]
        for step, batch in enumerate(
            np.split(rng.permutation(len(varied.has_p)), _STEPS_PER_EPOCH)
        ):
            progress = (epoch * _STEPS_PER_EPOCH + step + 0.5) / self.schedule.n_steps
            rate = self.schedule.learning_rate * one_cycle(progress, warm_up=0.05)
            yield [*(each[batch] for each in columns), torch.tensor([rate], dtype=torch.float64)]

    def step(self, draws: Draws) -> None:
        sizes, context, points_ms, has_p, rates = draws
        where, p_logit = self.module(sizes, context)
        p_loss = functional.binary_cross_entropy_with_logits(
            p_logit, has_p.nan_to_num(), weight=has_p.isfinite().float()
        )
        self.module.zero_grad()
        torch.autograd.backward(_timing_loss(where, points_ms) + p_loss)
        for optimiser in self.optimisers:
            set_rates(optimiser, rates)
            optimiser.step()


def _timing_loss(logits: Tensor, points_ms: Tensor) -> Tensor:
    """Return the cross-entropy with a bell at each point that is known."""
    apart_ms = logits.new_tensor(GRID_MS) - points_ms.nan_to_num()[..., None]
    distance = (apart_ms / logits.new_tensor(_TARGET_SD_MS)[:, None]).square().clamp(max=60)
    targets = (-distance / 2).softmax(dim=2) * points_ms.isfinite()[..., None]
    return -(targets * logits.contiguous().log_softmax(dim=2)).sum(dim=(1, 2)).mean()


def train_network(
    start: Weights | None,
    cohorts: Sequence[ReferenceBeats],
    shares: Sequence[float],
    schedule: Schedule,
) -> Weights:
    """Return weights trained on each cohort for its share of the time, from `start` or afresh."""
    weights = [
        np.full(len(each), share / len(each)) for each, share in zip(cohorts, shares, strict=True)
    ]
    variation = BeatVariation(join(cohorts), np.concatenate(weights))
    trainer = DelineationTrainer(start, variation, schedule)
    train_epochs(trainer, Checkpoint(), schedule.n_steps // _STEPS_PER_EPOCH)
    return weights_of(trainer.module)


def label_by_network(weights: Weights, beats: ReferenceBeats) -> ReferenceBeats:
    """Return beats that have no annotated points, with those that a network is sure of.

    Where a machine gave QRS and QT, the ends move to match them, less the machine's usual offset.
    """
    output = run_network(weights, beats.beat_mv, beats.rr_context)
    points_ms, is_sure = output.points_ms, output.spread_ms[:, : len(POINTS)] < _SURE_SPREAD_MS
    for name, ends in {"qrs_ms": (-0.3, 0.7, 0), "qt_ms": (0, 0, 1)}.items():
        gap_ms = (beats.times_ms - with_intervals(points_ms))[:, TIMES.index(name)]
        if np.isfinite(gap_ms).any():
            gap_ms -= np.nanmedian(gap_ms)
            agrees = np.abs(gap_ms) < _MOST_DISAGREEMENT_MS[name]
            points_ms[agrees, QRS_ONSET:] += np.outer(gap_ms[agrees], ends)
            is_sure[:, QRS_OFFSET if name == "qrs_ms" else T_OFFSET] = agrees
    is_sure[:, :QRS_ONSET] &= ((beats.has_p != 0) & (output.p_probability > 0.5))[:, None]
    return replace(beats, times_ms=with_intervals(np.where(is_sure, points_ms, np.nan)))
