"""The published model: eight nodes on a conduction tree, seen through a lead field of rank three.

Each node's source is the slope of an action potential, plus a plateau that shifts the ST segment.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.arrays import Floats
from leadwise.tasks.gpu import constant
from leadwise.tasks.surrogate.model import Parameter, Source, Surrogate
from leadwise.tasks.surrogate.scaler import Scaler

NODES = ("atrium", "av", "septum", "right", "anterior", "lateral", "inferior", "apex")
VENTRICULAR_NODES = NODES[2:]
PARENT = {"av": "atrium", "septum": "av"} | dict.fromkeys(NODES[3:], "septum")

# Name, unit and meaning of each group's parameters.
_GROUPS = {
    "onset": ("onset_{}_ms", "ms", "When the {} node fires, from the R peak"),
    "av_delay": ("delay_{}_ms", "ms", "Conduction time into the {} node"),
    "ventricular_delay": ("delay_{}_ms", "ms", "Conduction time from the septum to the {} node"),
    "apd": ("apd_{}_ms", "ms", "Action potential duration of the {} node"),
    "tau_dep": ("tau_dep_{}_ms", "ms", "Time constant of depolarisation of the {} node"),
    "tau_rep": ("tau_rep_{}_ms", "ms", "Time constant of repolarisation of the {} node"),
    "strength": ("strength_{}", "", "Source strength of the {} node"),
    "st_shift": ("st_shift_{}", "", "Height of the ST plateau of the {} node"),
    "gain": ("gain", "", "Gain of the whole beat"),
}


def _parameter(
    group: str, node: str, low: float, high: float, start: float | None = None
) -> Parameter:
    name, unit, meaning = _GROUPS[group]
    return Parameter(
        name=name.format(node),
        unit=unit,
        low=low,
        high=high,
        group=group,
        meaning=meaning.format(node),
        start=start,
    )


_PARAMETERS = (
    _parameter("onset", "atrium", -240, -120, start=-160),
    _parameter("av_delay", "av", 40, 200, start=110),
    _parameter("av_delay", "septum", 5, 60, start=15),
    # Nodes that fire together draw the same curve, and training is slow to part them.
    *(
        _parameter("ventricular_delay", node, 5, 70, start)
        for node, start in zip(NODES[3:], (12, 24, 36, 48, 60), strict=True)
    ),
    *(_parameter("apd", node, 80, 180) for node in NODES[:2]),
    *(_parameter("apd", node, 180, 450) for node in VENTRICULAR_NODES),
    *(_parameter("tau_dep", node, 7, 26, start=11) for node in NODES),
    *(_parameter("tau_rep", node, 35, 100) for node in NODES),
    # Weak sources under a strong lead field let the ST plateau, whose bound is small, count.
    *(_parameter("strength", node, 0.05, 3, start=0.25) for node in NODES),
    *(_parameter("st_shift", node, -0.25, 0.25) for node in VENTRICULAR_NODES),
    _parameter("gain", "", 0.5, 2),
)


def activation_time(node: str) -> dict[str, float]:
    """Return when a node fires, in ms from the R peak, as a weighted sum of parameters."""
    if node not in PARENT:
        return {f"onset_{node}_ms": 1}
    return activation_time(PARENT[node]) | {f"delay_{node}_ms": 1}


_SOURCES = tuple(
    Source(
        name=node,
        curve_inputs=(
            activation_time(node),
            activation_time(node) | {f"apd_{node}_ms": 1},
            {f"tau_dep_{node}_ms": 1},
            {f"tau_rep_{node}_ms": 1},
            {f"strength_{node}": 1},
            {f"st_shift_{node}": 1} if node in VENTRICULAR_NODES else {},
        ),
        weight_inputs=({"gain": 1},),
    )
    for node in NODES
)


@dataclass(frozen=True, kw_only=True)
class Graph47(Surrogate):
    """The published surrogate, with 47 parameters a record."""

    name = "graph47"
    draws_mv = False
    parameters = _PARAMETERS
    sources = _SOURCES

    def curves(self, inputs: Sequence[Tensor], time_ms: Tensor) -> Tensor:
        fires_ms, recovers_ms, tau_dep_ms, tau_rep_ms, strength, st_shift = inputs
        since_ms, until_ms = time_ms - fires_ms, recovers_ms - time_ms
        plateau = (since_ms * 0.05 - 2).sigmoid() * (until_ms * 0.025).sigmoid()
        height = 1000 * strength
        slope = _pulse(since_ms, tau_dep_ms, height) - _pulse(until_ms, tau_rep_ms, height)
        return torch.addcmul(slope, st_shift, plateau)

    def lead_weights(self, inputs: Sequence[Tensor], field: Mapping[str, Tensor]) -> Tensor:
        (gain,) = inputs
        return gain * (field["leads"] @ field["nodes"]).T

    def initial_field(self, rng: np.random.Generator, scaler: Scaler) -> dict[str, Floats]:
        """Return the two factors of the (8 leads, 8 nodes) lead field."""
        return {"leads": rng.normal(0, 0.3, (8, 3)), "nodes": rng.normal(0, 0.3, (3, len(NODES)))}

    def parameter_penalty(self, latent: Tensor) -> Tensor:
        size = latent.tanh().abs()
        penalty = latent.square() @ constant(_SQUARE_WEIGHTS, latent)
        penalty = penalty.addmv(size, constant(_ST_SHIFT_WEIGHTS, latent))
        return penalty.mean() + (size - 0.9).relu().square().mean()

    def field_penalty(self, field: Mapping[str, Tensor]) -> Tensor:
        matrix = field["leads"] @ field["nodes"]
        between_chest_leads = matrix[2:].diff(dim=0)
        return matrix.square().mean() + between_chest_leads.square().mean()


def group_columns(group: str) -> slice:
    """Return where a group lies on the parameter axis."""
    columns = [column for column, each in enumerate(_PARAMETERS) if each.group == group]
    return slice(columns[0], columns[-1] + 1)


# The time constants weigh 4 and 6 where the rest weigh 1.
_SQUARE_WEIGHTS = np.array(
    [0.1 * {"tau_dep": 4, "tau_rep": 6}.get(each.group, 1) for each in _PARAMETERS]
) / len(_PARAMETERS)
_ST_SHIFT_WEIGHTS = np.array(
    [each.high * (each.group == "st_shift") for each in _PARAMETERS]
) / len(VENTRICULAR_NODES)


def _pulse(time_ms: Tensor, tau_ms: Tensor, height: Tensor) -> Tensor:
    """Return the slope, per ms, of a logistic step of that height at time zero."""
    rate = tau_ms.reciprocal()
    step = (time_ms * rate).sigmoid()
    return step * (1 - step) * (height * rate)
