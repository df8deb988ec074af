"""The ranking of triples, each rule's choice, and how sure it is with the trained model fixed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
import scipy
import torch

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.leads.standard import lead_set_name
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.fisher import ObservedLeads, PooledInformation, record_matrices
from leadwise.tasks.observability.noise import UNIT_NOISE, NoiseModel
from leadwise.tasks.observability.optimality import LOG_DET, MIN_EIGENVALUE, TRACE_INVERSE, log_det
from leadwise.tasks.observability.search import (
    CLINICAL_INDEX,
    TRIPLES,
    Pooling,
    Search,
    greedy_path,
)
from leadwise.tasks.statistics.bootstrap import Resampled, Statistic, bootstrap
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey, seed_spread
from leadwise.tasks.surrogate.trained import Trained
from leadwise.tasks.terms import Split


def _n_chest_leads(leads: tuple[str, ...]) -> int:
    return sum(lead.startswith("V") for lead in leads)


_LONGEST_PATH = 4
_OPTIMA = {"d_optimal": LOG_DET, "a_optimal": TRACE_INVERSE, "e_optimal": MIN_EIGENVALUE}
FAMILIES: dict[str, Callable[[tuple[str, ...]], bool]] = {
    "clinical": lambda leads: leads == TRIPLES[CLINICAL_INDEX],
    "at_most_one_chest_lead": lambda leads: _n_chest_leads(leads) <= 1,
    "chest_only": lambda leads: _n_chest_leads(leads) == len(leads),
    "containing_ii": lambda leads: "II" in leads,
}


@dataclass(frozen=True, kw_only=True)
class _TripleRow:
    model: Annotated[str, "The surrogate"]
    seed: Annotated[int, "The training seed"]
    noise_model: Annotated[str, "The noise assumed on the leads; identity is unit white noise"]
    pooling: Annotated[Pooling, "Score of the mean Fisher matrix, or mean of each record's score"]
    leads: Annotated[str, "The lead set, such as II+V1+V5"]


@dataclass(frozen=True, kw_only=True)
class ScoredLeadSet(_TripleRow):
    """A lead set, scored on the parameters that all leads share. Ties take the better rank."""

    TABLE: ClassVar[str] = "lead_sets"

    n_leads: Annotated[int, "Leads in the set"]
    split: Annotated[Split, "The split of the records"]
    log_det: Annotated[float, "D criterion: natural log of the determinant; higher is better"]
    trace_inverse: Annotated[float, "A criterion: sum of squared bounds; lower is better"]
    min_eigenvalue: Annotated[float, "E criterion: the ridge if any direction is unseen"]
    d_rank: Annotated[int, "Place among the triples by D, from 1"]
    a_rank: Annotated[int, "Place among the triples by A, from 1"]
    e_rank: Annotated[int, "Place among the triples by E, from 1"]
    n_records: Annotated[int, "Records in the design subset"]


@dataclass(frozen=True, kw_only=True)
class LeadChoice(_TripleRow):
    """The triple that a rule picks, and how it does on test records."""

    TABLE: ClassVar[str] = "lead_choices"

    rule: Annotated[str, "The best by D, A or E, or the best by D in a family of devices"]
    selected_on: Annotated[Split, "The split that chose the triple"]
    log_det: Annotated[float, "Its D criterion on test"]
    d_rank: Annotated[int, "Its place among the triples by D on test, from 1"]
    loss_to_optimum: Annotated[float, "D of the d_optimal choice less its own, on test"]


def rank_lead_sets(search: Search) -> list[ScoredLeadSet]:
    """Return a row for each noise model and triple; none if the split is empty."""
    if not search.n_records:
        return []
    return [
        ScoredLeadSet(
            model=search.model,
            seed=search.seed,
            noise_model=noise_model,
            pooling=search.pooling,
            leads=lead_set_name(leads),
            n_leads=len(leads),
            split=search.split,
            log_det=score[LOG_DET],
            trace_inverse=score[TRACE_INVERSE],
            min_eigenvalue=score[MIN_EIGENVALUE],
            d_rank=rank[LOG_DET],
            a_rank=rank[TRACE_INVERSE],
            e_rank=rank[MIN_EIGENVALUE],
            n_records=search.n_records,
        )
        for noise_model, scores, ranks in zip(
            search.noise_models, search.scores.tolist(), _ranks(search).tolist(), strict=True
        )
        for leads, score, rank in zip(TRIPLES, scores, ranks, strict=True)
    ]


def choose_leads(selection: Search, test: Search) -> list[LeadChoice]:
    """Return each rule's choice under each noise model; none if either split is empty."""
    if not selection.n_records or not test.n_records:
        return []
    rows = []
    for noise_model, ranks, log_dets, test_ranks in zip(
        test.noise_models, _ranks(selection), test.scores[..., LOG_DET], _ranks(test), strict=True
    ):
        choices = _choices(ranks)
        optimum = ranks[:, LOG_DET].argmin()
        rows += [
            LeadChoice(
                model=test.model,
                seed=test.seed,
                noise_model=noise_model,
                pooling=test.pooling,
                leads=lead_set_name(TRIPLES[triple]),
                rule=rule,
                selected_on=selection.split,
                log_det=float(log_dets[triple]),
                d_rank=int(test_ranks[triple, LOG_DET]),
                loss_to_optimum=float(log_dets[optimum] - log_dets[triple]),
            )
            for rule, triple in choices.items()
        ]
    return rows


def _ranks(search: Search) -> Ints:
    """Return places from 1, shaped like the scores."""
    costs = -search.scores
    costs[..., TRACE_INVERSE] *= -1
    return np.asarray(scipy.stats.rankdata(costs, method="min", axis=1), dtype=int)


def _choices(ranks: Ints) -> dict[str, int]:
    """Return each rule's triple. A criterion on which all triples tie chooses nothing."""
    choices = {
        rule: int(ranks[:, criterion].argmin())
        for rule, criterion in _OPTIMA.items()
        if ranks[:, criterion].max() > 1
    }
    best_first = ranks[:, LOG_DET].argsort(kind="stable").tolist()
    for rule, belongs in FAMILIES.items():
        choices[rule] = next(triple for triple in best_first if belongs(TRIPLES[triple]))
    return choices


@dataclass(frozen=True, kw_only=True)
class GreedyStep:
    """A step of the search that starts with no leads, and adds the best one each time."""

    TABLE: ClassVar[str] = "greedy_paths"

    model: Annotated[str, "The surrogate"]
    seed: Annotated[int, "The training seed"]
    noise_model: Annotated[str, "The noise assumed on the leads"]
    selected_on: Annotated[Split, "The split that chose the leads"]
    n_leads: Annotated[int, "Leads chosen so far"]
    added_lead: Annotated[str, "The lead that this step added"]
    leads: Annotated[str, "The set so far"]
    log_det: Annotated[float, "Its pooled D criterion on test"]


def search_greedily(
    trained: Trained,
    selection: Design,
    test: Design,
    noise_models: Sequence[NoiseModel],
    *,
    ridge: float,
) -> list[GreedyStep]:
    """Return a path of four leads for each noise model; none if either split is empty."""
    if not len(selection) or not len(test):
        return []
    selecting, testing = PooledInformation(trained, selection), PooledInformation(trained, test)
    steps = []
    for noise in noise_models:
        path = greedy_path(partial(_scores, selecting, noise=noise, ridge=ridge), _LONGEST_PATH)
        sets = [path[: n + 1] for n in range(len(path))]
        for chosen, score in zip(sets, _scores(testing, sets, noise, ridge).tolist(), strict=True):
            steps.append(
                GreedyStep(
                    model=trained.model.name,
                    seed=trained.seed,
                    noise_model=noise.name,
                    selected_on=selection.split,
                    n_leads=len(chosen),
                    added_lead=chosen[-1],
                    leads=lead_set_name(chosen),
                    log_det=score,
                )
            )
    return steps


def weigh_contributions(
    trained: Trained, selection: Search, test: Design, *, ridge: float
) -> list[Estimate]:
    """Return how far D falls on test when each lead leaves the optimum, under unit noise."""
    if not selection.n_records or not len(test):
        return []
    optimum = TRIPLES[selection.scores[0, :, LOG_DET].argmax()]
    sets = [optimum, *([each for each in optimum if each != lead] for lead in optimum)]
    whole, *without = _scores(PooledInformation(trained, test), sets, UNIT_NOISE, ridge).tolist()
    key, rows = ResultKey("lead_contribution", trained.model.name, trained.seed), []
    for lead, rest in zip(optimum, without, strict=True):
        rows += key.under(lead=lead).exact({"log_det_lost": whole - rest}, len(test))
    return rows


def _scores(
    pooled: PooledInformation, sets: Sequence[Sequence[str]], noise: NoiseModel, ridge: float
) -> Floats:
    return log_det(pooled.fisher(ObservedLeads.under(noise, sets)), ridge)


@dataclass(frozen=True, kw_only=True)
class Resampling:
    """How a design subset is bootstrapped. Records keep their class weights."""

    unit: Literal["patient", "record"]
    draws: int
    seed: int

    def apply(self, statistic: Statistic, design: Design) -> Resampled:
        """Return a statistic of weights that sum to 1, for the design and its resamples."""

        def of_counts(counts: Floats) -> Floats:
            weights = counts * design.weight
            return statistic(weights / weights.sum(axis=1, keepdims=True))

        units = design.patient_id if self.unit == "patient" else design.record_id
        return bootstrap(of_counts, units, draws=self.draws, seed=self.seed)


def pooled_margins(
    key: ResultKey,
    trained: Trained,
    selection: Search,
    test: Design,
    noise_models: Sequence[NoiseModel],
    *,
    ridge: float,
    resampling: Resampling,
) -> list[Estimate]:
    """Return, per noise model, pooled D of the selected triple less that of the clinical one."""
    if because := _why_no_margin(selection, test):
        return _margins(key, selection, [np.nan] * len(noise_models), because)
    observed = [
        ObservedLeads.under(noise, [TRIPLES[chosen], TRIPLES[CLINICAL_INDEX]])
        for noise, chosen in zip(noise_models, _optima(selection), strict=True)
    ]
    fisher = record_matrices(trained, test.parameters, observed)

    def margins(weights: Floats) -> Floats:
        scores = np.array([log_det(mean, ridge) for mean in _means(weights, fisher)])
        return scores[:, ::2] - scores[:, 1::2]

    resampled = resampling.apply(margins, test)
    return _margins(key, selection, [resampled[row] for row in range(len(noise_models))])


def per_record_margins(
    key: ResultKey, selection: Search, test: Design, parts: Sequence[Floats], resampling: Resampling
) -> list[Estimate]:
    """Return the same margins in each record's own D, from what `score_single_records` gave."""
    rows = range(len(selection.noise_models))
    if because := _why_no_margin(selection, test):
        return _margins(key, selection, [np.nan] * len(rows), because)
    scores = np.concatenate(parts)[..., LOG_DET]
    by_record = scores[:, rows, _optima(selection)] - scores[..., CLINICAL_INDEX]
    resampled = resampling.apply(lambda weights: weights @ by_record, test)
    return _margins(key, selection, [resampled[row] for row in rows])


def _optima(selection: Search) -> Ints:
    """Return each noise model's triple. Every resample keeps what the whole split chose."""
    return np.asarray(selection.scores[..., LOG_DET].argmax(axis=1))


def _margins(
    key: ResultKey,
    selection: Search,
    margins: Sequence[Resampled | float],
    null_because: str | None = None,
) -> list[Estimate]:
    return [
        row
        for noise, margin in zip(selection.noise_models, margins, strict=True)
        for row in key.under(condition=noise).estimates(
            {selection.pooling: margin}, null_because=null_because
        )
    ]


def count_winners(
    trained: Trained, selection: Design, *, ridge: float, resampling: Resampling
) -> list[Estimate]:
    """Return the share of resamples that each triple wins, by pooled D under unit noise."""
    if not len(selection):
        return []
    triples = ObservedLeads.under(UNIT_NOISE, TRIPLES)
    by_lead = record_matrices(trained, selection.parameters, [ObservedLeads(triples.parts)])

    def winner(weights: Floats) -> Floats:
        means = (triples.add_up(torch.from_numpy(mean)) for mean in _means(weights, by_lead))
        return np.array([log_det(fisher.numpy(), ridge).argmax() for fisher in means])

    winners, wins = np.unique(resampling.apply(winner, selection).draws, return_counts=True)
    key = ResultKey("selection_stability", trained.model.name, trained.seed)
    names = [lead_set_name(TRIPLES[triple]) for triple in winners]
    return key.for_each("leads", names, {"win_share": wins / resampling.draws}, len(selection))


def _why_no_margin(selection: Search, test: Design) -> str | None:
    if not len(test):
        return "there are no test records"
    return None if selection.n_records else f"there are no {selection.split} records to select on"


def _means(weights: Floats, fisher: Floats) -> Iterator[Floats]:
    """Yield each resample's mean over records, computing a few at a time to bound memory."""
    for start in range(0, len(weights), 64):
        yield from np.tensordot(weights[start : start + 64], fisher, axes=1)


def spread_margins_over_seeds(tables: Sequence[Sequence[Estimate]]) -> list[Estimate]:
    """Return the mean, the SD, the least and the greatest of one model's margins."""
    rows = [row for table in tables for row in table]
    margins = defaultdict(list)
    for row in rows:
        if row.value is not None:
            margins[row.model, str(row.condition), row.metric, row.n_records].append(row.value)
    spread = seed_spread(rows)
    for (model, noise, pooling, n_records), values in margins.items():
        key = ResultKey("selection_margin", model).under(condition=noise)
        spread += key.exact(
            {f"{pooling}_min": min(values), f"{pooling}_max": max(values)}, n_records
        )
    return spread
