"""Calls that find more of a target class than the largest probability does, at a price."""

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.diagnosis.classifier import MIN_CLASS_RECORDS
from leadwise.tasks.diagnosis.predictions import Predictions


def why_no_threshold(validation: Predictions, target: str) -> str | None:
    """Return why these records cannot set a threshold for the target; None if they can."""
    if target in validation.classes and validation.label.count(target) >= MIN_CLASS_RECORDS:
        return None
    return f"{target} has fewer than {MIN_CLASS_RECORDS} training or validation records"


def choose_threshold(validation: Predictions, target: str, recall: float) -> float:
    """Return the largest of the target's probabilities, to four decimals, that gives `recall`."""
    probability = validation.probability[:, validation.classes.index(target)]
    label = np.array(validation.label, dtype=object)
    candidates = np.append(probability[np.isin(label, validation.classes)].round(4), 0)
    of_target = np.sort(probability[label == target])
    n_found = len(of_target) - np.searchsorted(of_target, candidates)
    return float(candidates[n_found / len(of_target) >= recall].max())


def call_above(probability: Floats, column: int, threshold: float) -> Ints:
    """Return each record's class: `column` from the threshold up, and else the best other."""
    score = probability.copy()
    score[:, column] = np.where(score[:, column] >= threshold, np.inf, -np.inf)
    return np.asarray(score.argmax(axis=1))
