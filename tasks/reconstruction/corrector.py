"""The network that corrects the linear estimate of one beat, and its recipe."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import require_positive
from leadwise.tasks.gpu import constant
from leadwise.tasks.leads.standard import TWELVE_FROM_EIGHT
from leadwise.tasks.reconstruction.ensemble import (
    N_PATIENT_FEATURES,
    EnsembleBlock,
    EnsembleLinear,
    squashed,
)
from leadwise.tasks.signal.beats import TIME_MS


@dataclass(frozen=True, kw_only=True)
class CompleterRecipe:
    """How the default reconstructor is trained."""

    width: Annotated[int, "Channels of every layer"] = 128
    members: Annotated[int, "Networks that are trained side by side, and averaged"] = 4
    epochs: Annotated[int, "Passes over the records, each taking ten beats of a record"] = 14
    batch_size: Annotated[int, "Beats in each member's batch"] = 192
    learning_rate: Annotated[float, "The peak rate, which then falls evenly to zero"] = 4e-3
    weight_decay: Annotated[float, "Decoupled weight decay"] = 0.1

    def __post_init__(self) -> None:
        require_positive(self, may_be_zero=("weight_decay",))


def interpolation(*knots_ms: float) -> Floats:
    """Return (n_knots, N_SAMPLES), which draws straight lines between values at these times."""
    return np.array([np.interp(TIME_MS, knots_ms, row) for row in np.eye(len(knots_ms))])


def _averaging(weights: Floats) -> Floats:
    return np.asarray(weights.T / weights.sum(axis=1))


def _smoothing(reach_ms: float) -> Floats:
    return _averaging(np.exp(-(((TIME_MS[:, None] - TIME_MS) / reach_ms) ** 2)))


_N_TWELVE, _N_EIGHT = TWELVE_FROM_EIGHT.shape
_TYPICAL_MV = 0.2
# Three quarters of the squared error lie in the QRS, so the knots are densest there.
_FINE = interpolation(
    -300, -260, *range(-220, -100, 30), *range(-100, 100, 10), *range(100, 340, 30),
    *range(340, 430, 40), 470, 540, 620, 690,
)  # fmt: skip
_MEDIUM = interpolation(-300, -180, -90, -50, -25, 0, 25, 50, 90, 160, 230, 300, 370, 450, 570, 690)
_COARSE = interpolation(-100, -30, 0, 30, 100, 250, 500)
_KNOT_SAMPLES = _COARSE.argmax(axis=1).tolist()
_FINE_MEANS, _MEDIUM_MEANS = _averaging(_FINE), _averaging(_MEDIUM)
_SLOW, _NEARBY = _smoothing(50), _smoothing(25)
_OUTSIDE_QRS = 1 - np.exp(-((TIME_MS / 60) ** 4))
_N_FEATURES = _N_EIGHT * (len(_FINE) + _N_EIGHT) + (_N_EIGHT + 1) * len(_MEDIUM)
_TERMS = [2 * len(_COARSE) * _N_EIGHT, _N_EIGHT, 2 * _N_EIGHT, len(_FINE)]
_N_TERMS = sum(_TERMS)
_SPREAD_TERMS = [len(_MEDIUM), 1, 2]
_DROPOUT = 0.1


class Windows(NamedTuple):
    """Some beats, as the network takes them."""

    # (n, 17, N_SAMPLES): eight leads, their part that repeats, and nearness to the strip's ends.
    rows: Tensor
    filling: Tensor  # (n or 1, 8, 8). Only what it lets through of the eight leads is used.
    patients: Tensor  # (n, 2, 2), as `patient_features` gives them.


class Guess(NamedTuple):
    """What the network makes of some beats."""

    signal_mv: Tensor  # (n, 8, N_SAMPLES).
    # (n, 12, N_SAMPLES): the absolute error to expect. In training, of the first member's beats.
    spread_mv: Tensor


class BeatCorrector(nn.Module):
    """One set of weights serves every lead set, since it always starts from eight filled-in leads.

    Most of a correction is a linear map of those leads that the network chooses for this beat,
    so it scales with the signal and keeps its fine detail. What does not repeat from beat to beat
    is mostly noise, and gets a map of its own.

    In training each member takes an equal part of the batch. Otherwise they all take all of it.
    """

    covariance_mv2: Tensor  # (8, 8), of the training records.

    def __init__(self, width: int, members: int) -> None:
        super().__init__()
        self.register_buffer("covariance_mv2", torch.eye(_N_EIGHT))
        self.members, n_features = members, _N_FEATURES + N_PATIENT_FEATURES
        narrow = max(1, width // 2)
        self.trunk = nn.Sequential(
            EnsembleLinear(members, n_features, width),
            *(EnsembleBlock(members, width, _DROPOUT) for _ in range(2)),
            EnsembleLinear(members, width, narrow),
        )
        self.head = EnsembleLinear(members, narrow, _N_EIGHT * _N_TERMS, silent=True)
        self.doubt = nn.Linear(n_features, narrow)
        self.log_spread = EnsembleLinear(1, narrow, _N_TWELVE * sum(_SPREAD_TERMS), silent=True)

    def forward(self, windows: Windows) -> Guess:
        rows, filling, patients = windows
        linear_mv, repeating_mv = (filling @ rows[:, at : at + _N_EIGHT] for at in (0, _N_EIGHT))
        passing_mv = linear_mv - repeating_mv
        irregular = torch.cat([0.5 * passing_mv, 0.1 * rows[:, -1:]], dim=1)
        parts = [
            squashed(repeating_mv @ constant(_FINE_MEANS / _TYPICAL_MV, rows)),
            squashed(irregular @ constant(_MEDIUM_MEANS / _TYPICAL_MV, rows)),
            filling.expand(len(rows), -1, -1),
            patients,
        ]
        features = torch.cat([part.flatten(1) for part in parts], dim=1)
        if self.training:
            terms = self.head(self.trunk(features.unflatten(0, (self.members, -1))))
        else:
            terms = self.head(self.trunk(features)).mean(dim=0)
        correction_mv = _correction_mv(terms.view(len(rows), _N_EIGHT, -1), linear_mv, passing_mv)
        # What the observed leads could see of the correction is taken out, so they stay true.
        unseen = (constant(np.eye(_N_EIGHT), rows) - filling).expand(len(rows), -1, -1)
        signal_mv = linear_mv.baddbmm(unseen, correction_mv, alpha=0.15)
        n_doubted = len(rows) // self.members if self.training else len(rows)
        known = (features, signal_mv.detach(), passing_mv, unseen)
        return Guess(signal_mv, self._spread_mv(*(each[:n_doubted] for each in known)))

    def _spread_mv(
        self, features: Tensor, estimate_mv: Tensor, passing_mv: Tensor, unseen: Tensor
    ) -> Tensor:
        """Add to a curve for each lead its own size nearby, that of all leads, and the noise's."""
        to_twelve = constant(TWELVE_FROM_EIGHT, features)
        twelve_mv, unseen = to_twelve @ estimate_mv, to_twelve @ unseen
        overall_mv = torch.stack([each.abs().mean(dim=1) for each in (estimate_mv, passing_mv)], 1)
        nearby = constant(_NEARBY / _TYPICAL_MV, features)
        logs = self.log_spread(gelu(self.doubt(features))).view(len(features), _N_TWELVE, -1)
        curve, own, overall = logs.clamp(-5, 4).exp().split(_SPREAD_TERMS, dim=2)
        share = (curve @ constant(_MEDIUM, features)).addcmul(own, twelve_mv.abs() @ nearby)
        linear_sd_mv = ((unseen @ self.covariance_mv2) * unseen).sum(dim=2).clamp(min=0).sqrt()
        share = share.baddbmm(overall, overall_mv @ nearby)
        spread_mv: Tensor = 0.15 * linear_sd_mv[..., None] * share
        return spread_mv


def _correction_mv(terms: Tensor, linear_mv: Tensor, passing_mv: Tensor) -> Tensor:
    """Return (n, 8, N_SAMPLES), given the (n, 8, _N_TERMS) weights that the network chose.

    The map of the leads and their slopes changes linearly between knots. So at any time only one
    even knot and one odd knot count, and each knot's map is applied only to its own stretch.
    """
    at_knots, of_noise, of_slow_parts, offsets = terms.split(_TERMS, dim=2)
    maps = at_knots.unflatten(2, (2, len(_COARSE), _N_EIGHT)).movedim(3, 0).flatten(3).unbind()
    slow_mv = of_slow_parts @ torch.cat([passing_mv, linear_mv - passing_mv], dim=1)
    correction_mv: Tensor = slow_mv @ constant(2 * _SLOW, terms)
    correction_mv += offsets @ constant(_FINE, terms)
    correction_mv.baddbmm_(of_noise, passing_mv * constant(2 * _OUTSIDE_QRS, terms))
    # Slopes let one lead run ahead of another, as the chest leads do.
    with_slopes = torch.cat([linear_mv, *torch.gradient(linear_mv, dim=2)], dim=1)
    for first in (0, 1):
        stretches = with_slopes.tensor_split(_KNOT_SAMPLES[first + 1 : -1 : 2], dim=2)
        mapped_mv = torch.cat([*map(torch.bmm, maps[first::2], stretches)], dim=2)
        correction_mv.addcmul_(mapped_mv, constant(_COARSE[first::2].sum(axis=0), terms))
    return correction_mv
