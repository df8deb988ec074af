"""Each set's mean bounds, and how far each parameter can move the beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from leadwise.tasks.leads.standard import INDEPENDENT_ROWS
from leadwise.tasks.observability.bounds import SetBounds
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.fisher import Nuisances
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey
from leadwise.tasks.surrogate.trained import Trained, redraw_mv


def summarise_bounds(bounds: Sequence[SetBounds]) -> list[Estimate]:
    """Return each set's effective rank, and its mean bound in each group of parameters.

    A group's mean leaves out the parameters of unseen leads. `all` is of the shared parameters.
    """
    rows = []
    for each in bounds:
        groups = np.array([parameter.group for parameter in each.model.parameters])[each.seen]
        means = {group: each.crb[each.seen][groups == group].mean() for group in groups.tolist()}
        means["all"] = each.crb[Nuisances(each.model).shared].mean()
        rank, mean_crb = (
            ResultKey(experiment, each.model.name, each.seed).under(leads=each.leads)
            for experiment in ("effective_rank", f"mean_crb_{each.pooling}")
        )
        rows += rank.exact({each.pooling: each.effective_rank}, each.n_records)
        for group, mean in means.items():
            rows += mean_crb.labelled(feature=group).exact({group: mean}, each.n_records)
    return rows


@dataclass(frozen=True, kw_only=True)
class ParameterEffect:
    """What a step across a parameter's whole range does to the eight independent leads.

    A score grows with the range, so a low one may only mean that the range is narrow.
    """

    TABLE: ClassVar[str] = "parameter_effects"

    model: Annotated[str, "The surrogate"]
    seed: Annotated[int, "The training seed"]
    parameter: Annotated[str, "The parameter"]
    peak_mv: Annotated[float, "Largest change in any lead and sample; mean over test records"]
    rms_mv: Annotated[float, "Root mean square change; mean over test records"]
    n_records: Annotated[int, "Records behind the means"]


def measure_effects(trained: Trained, design: Design) -> list[ParameterEffect]:
    """Draw each record's beat with each parameter at its least and at its greatest, and compare."""
    if not len(design):
        return []
    rows = []
    for column, parameter in enumerate(trained.model.parameters):
        ends = np.stack([design.parameters] * 2)
        ends[:, :, column] = [[parameter.low], [parameter.high]]
        low_mv, high_mv = (redraw_mv(trained, end)[:, INDEPENDENT_ROWS] for end in ends)
        change_mv = np.abs(high_mv - low_mv)
        rows.append(
            ParameterEffect(
                model=trained.model.name,
                seed=trained.seed,
                parameter=parameter.name,
                peak_mv=float(design.weight @ change_mv.max(axis=(1, 2))),
                rms_mv=float(design.weight @ np.sqrt(np.square(change_mv).mean(axis=(1, 2)))),
                n_records=len(design),
            )
        )
    return rows
