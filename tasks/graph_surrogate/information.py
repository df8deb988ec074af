"""Fisher information under unit noise, asked again of other models, records and cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.shard import Roster
from leadwise.tasks.diagnosis.classifier import MIN_CLASS_RECORDS
from leadwise.tasks.graph_surrogate.heading import Heading
from leadwise.tasks.leads import INDEPENDENT_LEADS, lead_set_name
from leadwise.tasks.observability.bounds import NAMED_SETS, pooled_fisher
from leadwise.tasks.observability.criteria import effective_rank, floored_log_det, log_det
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.greedy import greedy_path
from leadwise.tasks.observability.search import CLINICAL, TRIPLES
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.surrogate.graph47 import VENTRICULAR_NODES
from leadwise.tasks.surrogate.trained import Trained

_N_WEAKEST = 5


@dataclass(frozen=True, kw_only=True)
class TripleCheck:
    """The search for the best triple by pooled D, repeated on some records under unit noise."""

    model: Annotated[str, "The surrogate"]
    seed: Annotated[int, "The training seed"]
    split: Annotated[str, "The split of the records"]
    label: Annotated[str | None, "Their class; NULL if all classes weigh the same"]
    leads: Annotated[str, "The best triple"]
    runner_up: Annotated[str, "The second best"]
    margin: Annotated[float, "D of the best less D of II+V1+V5, on these same records"]
    margin_floored: Annotated[float, "The same with no ridge, and eigenvalues floored at its size"]
    margin_over_second: Annotated[float, "D of the best less D of the second best"]
    clinical_rank: Annotated[int, "The place of II+V1+V5, from 1"]
    n_records: Annotated[int, "Records in the design subset"]


def check_triples(
    trained: Trained, design: Design, rosters: Sequence[Roster], *, label: str | None, ridge: float
) -> list[TripleCheck]:
    """Search on a design, or on its records of one class. Too few records give no row."""
    label_of = {r: c for each in rosters for r, c in zip(each.record_id, each.label, strict=True)}
    rows = [row for row, each in enumerate(design.record_id) if label in (None, label_of[each])]
    if len(rows) < MIN_CLASS_RECORDS:
        return []
    fisher = pooled_fisher(trained, design.take(rows), TRIPLES)
    scores = log_det(fisher, ridge)
    best, second, *_ = order = np.argsort(-scores, kind="stable").tolist()
    floored = floored_log_det(fisher[[best, CLINICAL]], ridge)
    check = TripleCheck(
        model=trained.model.name,
        seed=trained.seed,
        split=design.split,
        label=label,
        leads=lead_set_name(TRIPLES[best]),
        runner_up=lead_set_name(TRIPLES[second]),
        margin=float(scores[best] - scores[CLINICAL]),
        margin_floored=float(floored[0] - floored[1]),
        margin_over_second=float(scores[best] - scores[second]),
        clinical_rank=order.index(CLINICAL) + 1,
        n_records=len(rows),
    )
    return [check]


def rank_information(heading: Heading, trained: Trained, design: Design) -> list[Estimate]:
    """Return the effective rank of each named set's pooled Fisher matrix."""
    ranks = np.full(len(NAMED_SETS), np.nan)
    if len(design):
        ranks = effective_rank(pooled_fisher(trained, design, NAMED_SETS.values()))
    return [
        row
        for name, rank in zip(NAMED_SETS, ranks, strict=True)
        for row in heading.under(name).rows({"effective_rank": rank}, len(design))
    ]


def pick_three_greedily(
    heading: Heading, trained: Trained, design: Design, *, ridge: float, floor: float | None
) -> list[Estimate]:
    """Return the step at which each of three leads is picked. A `floor` replaces the ridge."""
    alone = pooled_fisher(trained, design, [[lead] for lead in INDEPENDENT_LEADS])

    def score(leads: Sequence[str]) -> float:
        fisher = alone[np.isin(INDEPENDENT_LEADS, leads)].sum(axis=0)
        return float(log_det(fisher, ridge) if floor is None else floored_log_det(fisher, floor))

    path = greedy_path(score, 3) if len(design) >= MIN_CLASS_RECORDS else []
    return [
        row
        for step, lead in enumerate(path, start=1)
        for row in heading.under(lead).rows({"greedy_step": step}, len(design))
    ]


def share_weak_energy(heading: Heading, trained: Trained, directions: Floats) -> list[Estimate]:
    """Return each group's share of the five weakest directions, the first rows of `directions`."""
    energy = np.square(directions[:_N_WEAKEST]).sum(axis=0) / _N_WEAKEST
    groups = np.array([parameter.group for parameter in trained.model.parameters])
    unknown = None if len(directions) else "there are no records to find the directions on"
    return [
        row
        for group in dict.fromkeys(groups.tolist())
        for row in heading.under(group).rows(
            {"weak_energy": energy[groups == group].sum()}, null_because=unknown
        )
    ]


def inspect_lead_field(heading: Heading, trained: Trained) -> list[Estimate]:
    """Return the singular values of `graph47`'s lead field, and its gain for a common ST shift."""
    field = trained.field["leads"] @ trained.field["nodes"]
    singular = np.linalg.svdvals(field)[: len(trained.field["nodes"])]
    figures = {f"singular_value_{n}": value for n, value in enumerate(singular, start=1)}
    common = field[:, -len(VENTRICULAR_NODES) :].sum(axis=1)
    figures["st_gain"] = np.linalg.norm(common) / np.sqrt(len(VENTRICULAR_NODES))
    return heading.under("lead field").rows(figures)
