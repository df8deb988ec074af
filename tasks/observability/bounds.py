"""How tightly some named sets of leads pin each parameter down, under unit white noise.

Unit noise has an SD of one interquartile range of its lead. A shared parameter's bound allows for
each record's nuisances, as the lead search does. A nuisance's own bound uses no prior, which would
otherwise pass for information.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, LEADS
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.fisher import (
    Nuisances,
    ObservedLeads,
    PooledInformation,
    pooled_blocks,
    record_information,
)
from leadwise.tasks.observability.optimality import cramer_rao_bounds, effective_rank
from leadwise.tasks.observability.search import Pooling
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.trained import Trained

TWELVE, EIGHT = "12 leads", "8 leads"
NAMED_SETS = {
    TWELVE: LEADS,
    EIGHT: INDEPENDENT_LEADS,
    **{name: tuple(name.split("+")) for name in ("II+V1+V5", "I+V1+V4", "I+II+V5", "II")},
}


@dataclass(frozen=True, kw_only=True)
class SetBounds:
    """What one set of leads tells one trained model."""

    model: Surrogate
    seed: int
    pooling: Pooling
    leads: str
    n_records: int
    crb: Floats  # (n_parameters,), in half-ranges.
    seen: Bools  # (n_parameters,): false for those that belong to a lead outside the set.
    effective_rank: float  # Among the shared parameters.


@dataclass(frozen=True, kw_only=True)
class ParameterBound:
    """The least SD with which a set of leads gives a parameter, under unit white noise."""

    TABLE: ClassVar[str] = "parameter_bounds"

    model: Annotated[str, "The surrogate"]
    seed: Annotated[int, "The training seed"]
    pooling: Annotated[Pooling, "Bound of the mean Fisher matrix, or mean of each record's bound"]
    leads: Annotated[str, "The lead set; '12 leads' counts the four derived ones as observations"]
    parameter: Annotated[str, "The parameter"]
    parameter_group: Annotated[str, "The kind of quantity that it is"]
    unit: Annotated[str | None, "Its unit; NULL for a pure number"]
    crb: Annotated[float, "Cramér–Rao bound, in half-ranges of the parameter"]
    crb_in_unit: Annotated[float, "The same bound, in the parameter's unit"]
    score: Annotated[float, "1 / crb; one SD is 50 / score percent of the range"]


def bound_named_sets(trained: Trained, design: Design, *, ridge: float) -> list[SetBounds]:
    """Return each named set's bounds under both poolings; none if the design is empty."""
    if not len(design):
        return []
    nuisances = Nuisances(trained.model)
    observed = ObservedLeads(_unit_precisions(trained, NAMED_SETS.values()))

    def bounds_and_rank(shared: Floats, whole: Floats) -> Floats:
        """Return (..., n_parameters + 1)."""
        crb = cramer_rao_bounds(whole, ridge)
        if len(nuisances.own):
            crb[..., nuisances.shared] = cramer_rao_bounds(shared, ridge)
        return np.concatenate([crb, effective_rank(shared)[..., None]], axis=-1)

    weights, sums = iter(design.weight), [np.zeros(())] * 3
    for some in record_information(trained, design.parameters):
        both = some.fisher(observed).numpy(), some.whole_fisher(observed).numpy()
        weight = np.fromiter(weights, float, count=both[0].shape[1])
        added = (np.tensordot(weight, each, (0, 1)) for each in (*both, bounds_and_rank(*both)))
        sums = [total + more for total, more in zip(sums, added, strict=True)]
    poolings: dict[Pooling, Floats] = {"pooled": bounds_and_rank(*sums[:2]), "per_record": sums[2]}
    seen = np.ones((len(NAMED_SETS), len(trained.model.parameters)), dtype=bool)
    seen[:, nuisances.own] = observed.precisions[:, nuisances.lead, nuisances.lead] > 0
    return [
        SetBounds(
            model=trained.model,
            seed=trained.seed,
            pooling=pooling,
            leads=name,
            n_records=len(design),
            crb=values[row, :-1],
            seen=seen[row],
            effective_rank=float(values[row, -1]),
        )
        for row, name in enumerate(NAMED_SETS)
        for pooling, values in poolings.items()
    ]


def list_bounds(bounds: Sequence[SetBounds]) -> list[ParameterBound]:
    return [
        ParameterBound(
            model=each.model.name,
            seed=each.seed,
            pooling=each.pooling,
            leads=each.leads,
            parameter=parameter.name,
            parameter_group=parameter.group,
            unit=parameter.unit or None,
            crb=crb,
            crb_in_unit=crb * half_range,
            score=1 / crb,
        )
        for each in bounds
        for parameter, half_range, crb in zip(
            each.model.parameters, each.model.half_range.tolist(), each.crb.tolist(), strict=True
        )
    ]


def find_weak_directions(trained: Trained, design: Design, *, leads: str) -> Floats:
    """Return the pooled Fisher matrix's unit eigenvectors as rows, weakest first, in half-ranges.

    The shape is (n_parameters, n_parameters), or (0, n_parameters) if the design is empty.
    """
    blocks = pooled_blocks(trained, design.parameters, design.weight)
    fisher = np.tensordot(_unit_precisions(trained, [NAMED_SETS[leads]])[0], blocks)
    directions = np.linalg.eigh(fisher).eigenvectors.T
    return directions if len(design) else directions[:0]


def pooled_fisher(trained: Trained, design: Design, lead_sets: Iterable[Sequence[str]]) -> Floats:
    """Return each set's mean information on the shared parameters, (n_sets, n_shared, n_shared)."""
    observed = ObservedLeads(_unit_precisions(trained, lead_sets))
    return PooledInformation(trained, design).fisher(observed)


def _unit_precisions(trained: Trained, lead_sets: Iterable[Sequence[str]]) -> Floats:
    """Return (n_sets, 8, 8): what independent unit noise on any of the 12 leads amounts to."""
    twelve = trained.decoder().twelve_from_eight.numpy()
    seen = (twelve[[LEADS.index(lead) for lead in leads]] for leads in lead_sets)
    return np.stack([rows.T @ rows for rows in seen])


Tier = Literal["A", "B", "C"]


@dataclass(frozen=True, kw_only=True)
class ParameterTier:
    """How well all leads together pin a parameter down, over the seeds."""

    TABLE: ClassVar[str] = "parameter_tiers"

    model: Annotated[str, "The surrogate"]
    pooling: Annotated[Pooling, "Whether the bounds are of the mean Fisher matrix or per record"]
    leads: Annotated[str, "'8 leads', or '12 leads' with the derived ones counted"]
    headline: Annotated[bool, "Whether this is the lead set that the protocol reports"]
    parameter: Annotated[str, "The parameter"]
    parameter_group: Annotated[str, "The kind of quantity that it is"]
    tier: Annotated[Tier, "A: a score of 15 or more in every seed; C: under 1 in every seed"]
    min_score: Annotated[float, "The lowest score of any seed"]
    max_score: Annotated[float, "The highest score of any seed"]


def assign_tiers(
    seeds: Sequence[Sequence[ParameterBound]], *, headline: str
) -> list[ParameterTier]:
    """Return the tiers of one model's parameters, from each seed's bounds."""
    scores = defaultdict(list)
    for row in (row for bounds in seeds for row in bounds if row.leads in (EIGHT, TWELVE)):
        key = (row.model, row.pooling, row.leads, row.parameter, row.parameter_group)
        scores[key].append(row.score)
    return [
        ParameterTier(
            model=model,
            pooling=pooling,
            leads=leads,
            headline=leads == headline,
            parameter=parameter,
            parameter_group=group,
            tier="A" if min(by_seed) >= 15 else "C" if max(by_seed) < 1 else "B",
            min_score=min(by_seed),
            max_score=max(by_seed),
        )
        for (model, pooling, leads, parameter, group), by_seed in scores.items()
    ]


def nudge(
    model: Surrogate, parameters: Floats, directions: Floats, sd: float, rng: np.random.Generator
) -> Floats:
    """Return (n_records, n_parameters) values after a random step, kept within their bounds.

    The step along each row of `directions` is normal, with `sd` in half-ranges of the parameters.
    """
    step = rng.normal(0, sd, (len(parameters), len(directions))) @ directions
    position = (parameters - model.midpoint) / model.half_range
    return model.midpoint + model.half_range * np.clip(position + step, -1, 1)
