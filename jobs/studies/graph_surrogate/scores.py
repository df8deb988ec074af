"""How well any run of the study fits and classifies, and whether its training stalled."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

import numpy as np

from leadwise.jobs.studies.graph_surrogate.subsets import Labelled
from leadwise.tasks.diagnosis.descriptors import Descriptors
from leadwise.tasks.diagnosis.metrics import Scorecard, class_estimates
from leadwise.tasks.diagnosis.predictions import Predictions
from leadwise.tasks.observability.bounds import NAMED_SETS, pooled_fisher
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.optimality import effective_rank
from leadwise.tasks.signal.beats import Beats, Roster
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey, contrasts
from leadwise.tasks.surrogate.metrics import (
    MEDIAN_METRICS,
    TrainingOutcome,
    fit_statistics,
    score_fit_quality,
)
from leadwise.tasks.surrogate.trained import Fit, Trained


def measure_fit(trained: Trained, beats: Beats, fit: Fit) -> Descriptors:
    """Return each record's errors, as the table `reconstruction` defines them."""
    rows = score_fit_quality(trained, beats, fit)
    names = (*MEDIAN_METRICS, "boundary_rate")
    return Descriptors.of({name: np.array([getattr(row, name) for row in rows]) for name in names})


def summarise_fit(
    key: ResultKey, shards: Sequence[tuple[Descriptors, Roster]], draws: int
) -> list[Estimate]:
    """Return the labelled records' median errors, and their share of parameters at a bound."""
    records = Labelled.of(shards, (*MEDIAN_METRICS, "boundary_rate"))
    patients = records.patient_id.tolist()
    statistics = fit_statistics(records.values, patients, draws)
    return key.estimates(statistics) + key.estimates({"n": len(patients)})


def score_predictions(key: ResultKey, predictions: Predictions, draws: int) -> list[Estimate]:
    """Return each class's statistics and their means, under the name of the descriptor group."""
    return class_estimates(key.under(method=predictions.group), Scorecard(predictions), draws)


def contrast_predictions(
    key: ResultKey,
    sides: Mapping[str, tuple[ResultKey, Predictions]],
    pairs: Sequence[tuple[str, str]],
    draws: int,
) -> list[Estimate]:
    """Return paired differences in macro-AUROC, with p-values adjusted for the family.

    A pair is withheld, and is no part of the family, if a side's own key is withheld.
    """
    cards = {name: Scorecard(predictions) for name, (_, predictions) in sides.items()}
    auroc = {name: card.resample(card.macro_auroc, draws) for name, card in cards.items()}
    why_not = {name: sides[name][0].null_because or cards[name].null_because() for name in sides}
    differences, withheld = [], []
    for first, second in pairs:
        own = key.under(condition=f"{first} minus {second}")
        unpaired = _why_unpaired(cards[first], cards[second])
        if because := why_not[first] or why_not[second] or unpaired:
            withheld += own.estimates({"auroc_difference": np.nan}, null_because=because)
        else:
            differences.append((own, auroc[first] - auroc[second]))
    return withheld + contrasts(differences, "auroc_difference")


def _why_unpaired(first: Scorecard, second: Scorecard) -> str | None:
    """A classifier that trains on a sample may have too few records of a rare class."""
    is_paired = first.scored == second.scored and first.patient_id == second.patient_id
    return None if is_paired else "the two classifiers learnt different classes"


def list_effective_ranks(key: ResultKey, trained: Trained, design: Design) -> list[Estimate]:
    """Return the effective rank of each named set's pooled Fisher matrix."""
    ranks = np.full(len(NAMED_SETS), np.nan)
    if len(design):
        ranks = effective_rank(pooled_fisher(trained, design, NAMED_SETS.values()))
    return key.for_each("leads", NAMED_SETS, {"effective_rank": ranks}, len(design))


def flag_stalled_run(key: ResultKey, outcome: TrainingOutcome) -> list[Estimate]:
    unknown = "there are no validation records" if np.isnan(outcome.validation_nrmse) else None
    values = {"validation_nrmse": outcome.validation_nrmse, "stalled": outcome.stalled}
    return key.estimates(values, null_because=unknown)


def average_runs(key: ResultKey, runs: Sequence[Sequence[Estimate]]) -> list[Estimate]:
    """Return the mean and SD of the runs' macro-AUROC, over the runs that have one."""
    aurocs = [row for rows in runs for row in rows if row.metric == "macro_auroc"]
    values = [row.value for row in aurocs if row.value is not None]
    mean = fmean(values) if values else np.nan
    sd = stdev(values) if len(values) > 1 else np.nan
    because = None if values else aurocs[0].null_because
    counts = {"n_runs": len(aurocs), "n_runs_averaged": len(values)}
    rows = key.estimates({"macro_auroc": mean, "sd_of_runs": sd}, null_because=because)
    return rows + key.estimates(counts)
