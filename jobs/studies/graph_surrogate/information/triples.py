"""Whether other records pick the same best triple, and the noise that may change the pick."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, lead_set_name
from leadwise.tasks.observability.bounds import pooled_fisher
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.noise import NoiseSums, measured_covariance
from leadwise.tasks.observability.optimality import LOG_DET, floored_log_det, log_det
from leadwise.tasks.observability.search import CLINICAL_INDEX, TRIPLES, Search
from leadwise.tasks.signal.beats import Roster
from leadwise.tasks.statistics.estimate import LEAST_RECORDS, Estimate
from leadwise.tasks.statistics.results import ResultKey
from leadwise.tasks.surrogate.trained import Trained


@dataclass(frozen=True, kw_only=True)
class TripleCheck:
    """The search for the best triple by pooled D, repeated on some records under unit noise."""

    TABLE: ClassVar[str] = "triple_checks"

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


def pick_triple(search: Search) -> tuple[str, ...]:
    """Return a search's best triple by D."""
    return TRIPLES[search.scores[search.noise_models.index("identity"), :, LOG_DET].argmax()]


def check_triples(
    trained: Trained, design: Design, rosters: Sequence[Roster], *, label: str | None, ridge: float
) -> list[TripleCheck]:
    """Search on a design, or on its records of one class. Too few records give no row."""
    label_of = {r: c for each in rosters for r, c in zip(each.record_id, each.label, strict=True)}
    rows = [row for row, each in enumerate(design.record_id) if label in (None, label_of[each])]
    if len(rows) < LEAST_RECORDS:
        return []
    fisher = pooled_fisher(trained, design.take(rows), TRIPLES)
    scores = log_det(fisher, ridge)
    best, second, *_ = order = np.argsort(-scores, kind="stable").tolist()
    floored = floored_log_det(fisher[[best, CLINICAL_INDEX]], ridge)
    check = TripleCheck(
        model=trained.model.name,
        seed=trained.seed,
        split=design.split,
        label=label,
        leads=lead_set_name(TRIPLES[best]),
        runner_up=lead_set_name(TRIPLES[second]),
        margin=float(scores[best] - scores[CLINICAL_INDEX]),
        margin_floored=float(floored[0] - floored[1]),
        margin_over_second=float(scores[best] - scores[second]),
        clinical_rank=order.index(CLINICAL_INDEX) + 1,
        n_records=len(rows),
    )
    return [check]


def describe_noise(key: ResultKey, sums: Sequence[NoiseSums], trained: Trained) -> list[Estimate]:
    """Return each lead's SD before the QRS, and its largest correlation there with another."""
    covariance = measured_covariance(sums, trained)
    sd = np.sqrt(covariance.diagonal())
    largest = np.abs(covariance / np.outer(sd, sd) - np.eye(len(sd))).max(axis=1)
    rows = replace(key, item=("all",)).estimates({"largest_correlation": largest.max()})
    by_lead = {"scaled_sd": sd, "largest_correlation": largest}
    return rows + key.for_each("lead", INDEPENDENT_LEADS, by_lead)
