"""Rules that find more of the target class than the largest probability does, at a price."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.diagnosis.classifier import MIN_CLASS_RECORDS
from leadwise.tasks.diagnosis.predictions import Predictions
from leadwise.tasks.graph_surrogate.call_scores import score_calls
from leadwise.tasks.graph_surrogate.heading import Heading
from leadwise.tasks.statistics.estimate import Estimate


def shift_prior(
    predictions: Predictions, *, wanted: Mapping[str, int], trained_on: Mapping[str, int]
) -> Predictions:
    """Return the probabilities for classes as common as `wanted` says, by Bayes' rule."""
    factor = np.array([wanted[name] / trained_on[name] for name in predictions.classes])
    shifted = predictions.probability * factor
    return replace(predictions, probability=shifted / shifted.sum(axis=1, keepdims=True))


def score_rule(
    heading: Heading, predictions: Predictions, *, target: str, reference: str, draws: int
) -> list[Estimate]:
    """Return the figures of calling the most probable class, and what the target is called."""
    rows = score_calls(heading, predictions, draws)
    pairs = Counter(zip(predictions.label, predictions.calls, strict=True))
    counts = {f"n_{target}_to_{name}": pairs[target, name] for name in predictions.classes}
    counts[f"n_called_{target}"] = sum(pairs[name, target] for name in predictions.classes)
    for role, name in (("target", target), ("reference", reference)):
        counts[f"n_{role}_{name}"] = predictions.label.count(name)
    return rows + heading.under(predictions.group).rows(counts)


def score_threshold(
    heading: Heading,
    validation: Predictions,
    test: Predictions,
    *,
    target: str,
    reference: str,
    recall: float,
    draws: int,
) -> list[Estimate]:
    """Call the target above the highest threshold that reaches `recall` on validation records."""
    if target not in test.classes or validation.label.count(target) < MIN_CLASS_RECORDS:
        because = f"{target} has fewer than {MIN_CLASS_RECORDS} training or validation records"
        heading, threshold = replace(heading, null_because=because), np.nan
    else:
        threshold = choose_threshold(validation, target, recall)
        test = replace(test, probability=_decide(test, target, threshold))
    rows = score_rule(heading, test, target=target, reference=reference, draws=draws)
    # A threshold changes calls, and ranks nothing.
    rows = [row for row in rows if not any(m in row.metric for m in ("auroc", "average_precision"))]
    return rows + heading.under(test.group).rows({"threshold": threshold})


def choose_threshold(validation: Predictions, target: str, recall: float) -> float:
    """Return the largest of the target's probabilities, to four decimals, that gives `recall`."""
    probability = validation.probability[:, validation.classes.index(target)]
    label = np.array(validation.label, dtype=object)
    candidates = np.append(probability[np.isin(label, validation.classes)].round(4), 0)
    of_target = np.sort(probability[label == target])
    n_found = len(of_target) - np.searchsorted(of_target, candidates)
    return float(candidates[n_found / len(of_target) >= recall].max())


def _decide(predictions: Predictions, target: str, threshold: float) -> Floats:
    """Return (n_records, n_classes), 1 for the class called and 0 for the others."""
    score, column = predictions.probability.copy(), predictions.classes.index(target)
    score[:, column] = np.where(score[:, column] >= threshold, np.inf, -np.inf)
    return np.asarray(np.eye(len(predictions.classes))[score.argmax(axis=1)])
