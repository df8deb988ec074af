"""Recall by the quality of a fit, and under rules that favour the target class."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from leadwise.jobs.studies.graph_surrogate.scores import score_predictions
from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.diagnosis.descriptors import Descriptors, take_all
from leadwise.tasks.diagnosis.metrics import Scorecard
from leadwise.tasks.diagnosis.predictions import Predictions
from leadwise.tasks.statistics.bootstrap import bootstrap, mean_of
from leadwise.tasks.statistics.estimate import LEAST_RECORDS, Estimate
from leadwise.tasks.statistics.results import ResultKey

_N_PARTS = 4


def split_recall_by_fit(
    key: ResultKey,
    predictions: Predictions,
    errors: Sequence[Descriptors],
    *,
    reference: str,
    draws: int,
) -> list[Estimate]:
    """Return each class's recall in each quartile of its NRMSE; quartile 1 is fitted best.

    Of the class's records that are taken for `reference`, it gives the share in the better half.
    """
    card, nrmse = Scorecard(predictions), take_all(errors, ["nrmse"])[:, 0]
    label, predicted = (
        np.array(predictions.label, dtype=object),
        np.array(predictions.predicted, object),
    )
    rows = []
    for name in (*predictions.classes, *predictions.left_out):
        members = np.flatnonzero(label == name)
        members = members[np.argsort(nrmse[members], kind="stable")]
        quartile = _N_PARTS * np.arange(len(members)) // max(1, len(members))
        in_quartile = quartile[:, None] == np.arange(_N_PARTS)
        right = np.where(in_quartile, (predicted[members] == name)[:, None], np.nan)
        missed_early = np.where(predicted[members] == reference, quartile < _N_PARTS / 2, np.nan)
        means = bootstrap(
            mean_of(np.column_stack([right, missed_early])),
            [predictions.patient_id[row] for row in members],
            draws=draws,
        )
        # Each value rests on its own records, which may be too few although the class's are not.
        sizes = [*in_quartile.sum(axis=0), np.isfinite(missed_early).sum()]
        *recalls, early = (replace(means[at], n_records=int(n)) for at, n in enumerate(sizes))
        statistics = {f"recall_quartile_{part}": each for part, each in enumerate(recalls, start=1)}
        statistics["worst_minus_best_quartile"] = recalls[-1] - recalls[0]
        if name != reference:
            statistics["share_of_misses_in_better_half"] = early
        rows += key.under(class_=name).estimates(statistics, null_because=card.null_because(name))
    return rows


def shift_prior(
    predictions: Predictions, *, wanted: Mapping[str, int], trained_on: Mapping[str, int]
) -> Predictions:
    """Return the probabilities for classes as common as `wanted` says, by Bayes' rule."""
    factor = np.array([wanted[name] / trained_on[name] for name in predictions.classes])
    shifted = predictions.probability * factor
    return replace(predictions, probability=shifted / shifted.sum(axis=1, keepdims=True))


def score_rule(
    key: ResultKey, predictions: Predictions, *, target: str, reference: str, draws: int
) -> list[Estimate]:
    """Return the statistics of predicting the likeliest class, and what the target is taken for."""
    rows = score_predictions(key, predictions, draws)
    pairs = Counter(zip(predictions.label, predictions.predicted, strict=True))
    key = key.under(method=predictions.group)
    for name in predictions.classes:
        confused = {f"n_{target}_to_{name}": pairs[target, name]}
        rows += key.labelled(subset=target, class_=name).estimates(confused)
    for role, name, n in (
        ("called", target, sum(pairs[name, target] for name in predictions.classes)),
        ("target", target, predictions.label.count(target)),
        ("reference", reference, predictions.label.count(reference)),
    ):
        rows += key.labelled(class_=name).estimates({f"n_{role}_{name}": n})
    return rows


def score_threshold(
    key: ResultKey,
    validation: Predictions,
    test: Predictions,
    *,
    target: str,
    reference: str,
    recall: float,
    draws: int,
) -> list[Estimate]:
    """Predict the target above the highest threshold that reaches `recall` on validation data."""
    if because := _why_no_threshold(validation, target):
        key, threshold = replace(key, null_because=because), np.nan
    else:
        threshold = _choose_threshold(validation, target, recall)
        chosen = _predict_above(test.probability, test.classes.index(target), threshold)
        test = replace(test, probability=np.eye(len(test.classes))[chosen])
    rows = score_rule(key, test, target=target, reference=reference, draws=draws)
    # A threshold changes predictions, and ranks nothing.
    rows = [row for row in rows if not any(m in row.metric for m in ("auroc", "average_precision"))]
    return rows + key.under(method=test.group).estimates({"threshold": threshold})


def _why_no_threshold(validation: Predictions, target: str) -> str | None:
    """Return why these records cannot set a threshold for the target; None if they can."""
    if target in validation.classes and validation.label.count(target) >= LEAST_RECORDS:
        return None
    return f"{target} has fewer than {LEAST_RECORDS} training or validation records"


def _choose_threshold(validation: Predictions, target: str, recall: float) -> float:
    """Return the largest of the target's probabilities, to four decimals, that gives `recall`."""
    probability = validation.probability[:, validation.classes.index(target)]
    label = np.array(validation.label, dtype=object)
    candidates = np.append(probability[np.isin(label, validation.classes)].round(4), 0)
    of_target = np.sort(probability[label == target])
    n_found = len(of_target) - np.searchsorted(of_target, candidates)
    return float(candidates[n_found / len(of_target) >= recall].max())


def _predict_above(probability: Floats, column: int, threshold: float) -> Ints:
    """Return each record's class: `column` from the threshold up, and else the best other."""
    score = probability.copy()
    score[:, column] = np.where(score[:, column] >= threshold, np.inf, -np.inf)
    return np.asarray(score.argmax(axis=1))
