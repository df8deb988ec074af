"""Classifiers alone, against each other, and under probes that move parameters but not the beat."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Annotated, ClassVar

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.diagnosis.classifier import Classifier
from leadwise.tasks.diagnosis.describer import Describer
from leadwise.tasks.diagnosis.metrics import Scorecard, class_estimates, prediction_changes
from leadwise.tasks.diagnosis.predictions import (
    ClassifierRow,
    Predictions,
    predict_classes,
)
from leadwise.tasks.observability.bounds import nudge
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.signal.beats import Roster
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey, contrasts
from leadwise.tasks.surrogate.trained import Fit, Trained

N_WEAKEST = 6
NEUTRAL_REFIT = "neutral refit"


def contrast_groups(
    key: ResultKey, groups: Sequence[Predictions], baselines: Sequence[Predictions], draws: int
) -> list[Estimate]:
    """Return paired differences in macro-AUROC: among one model's groups, and from baselines.

    Each of the two families is an experiment, and is adjusted for its own size.
    """
    cards = {each.group: Scorecard(each) for each in (*groups, *baselines)}
    auroc = {name: card.resample(card.macro_auroc, draws) for name, card in cards.items()}
    because = key.null_because or cards[groups[0].group].null_because()
    families = {
        "group_contrasts": combinations(groups, 2),
        "baseline_contrasts": product(groups, baselines),
    }
    rows = []
    for experiment, pairs in families.items():
        family = replace(key, experiment=experiment, null_because=because)
        differences = [
            (family.under(condition=f"{a.group} minus {b.group}"), auroc[a.group] - auroc[b.group])
            for a, b in pairs
        ]
        rows += contrasts(differences, "auroc_difference")
    return rows


def probe_weak_directions(
    key: ResultKey,
    classifier: Classifier,
    before: Predictions,
    shards: Sequence[tuple[Fit, Roster]],
    *,
    describer: Describer,
    trained: Trained,
    directions: Floats,
    sd: float,
    repeats: int,
    draws: int,
) -> list[Estimate]:
    """Return how predictions change with steps along the weakest directions: the first rows."""
    rng = random_stream(trained.seed, "weak directions")

    def step_and_predict() -> Predictions:
        described = []
        for fit, roster in shards:
            moved = nudge(trained.model, fit.parameters, directions[:N_WEAKEST], sd, rng)
            described.append((describer.describe(trained, moved), roster))
        return predict_classes(classifier, described)

    after = [step_and_predict() for _ in range(repeats)]
    unknown = None if len(directions) else "there are no records to find the weak directions on"
    own = key.under(condition=f"{N_WEAKEST} weakest, sd {sd:g}")
    return prediction_changes(own, before, after, draws, unknown)


def probe_neutral_refit(
    key: ResultKey, before: Predictions, after: Predictions, draws: int
) -> list[Estimate]:
    """Return what changes when parameters are fitted from a neutral start, not the encoder's."""
    return prediction_changes(key.under(condition=NEUTRAL_REFIT), before, [after], draws)


def score_classifier(
    key: ResultKey, classifier: Classifier, predictions: Predictions, draws: int
) -> list[Estimate]:
    """Return each class's statistics, their macro means, and the calibration error."""
    key, card = key.under(method=predictions.group), Scorecard(predictions)
    n_records, because = len(card.patient_id), card.null_because()
    error = np.nan if because else card.resample(card.calibration_error, draws)
    counts = {
        "n_classes_scored": len(card.scored),
        "n_training_records": classifier.n_training_records,
    }
    return [
        *class_estimates(key, card, draws),
        *key.estimates({"calibration_error": error}, n_records, because),
        *key.exact(counts, n_records),
        *key.exact({"temperature": classifier.temperature}, classifier.n_calibration_records),
    ]


@dataclass(frozen=True, kw_only=True)
class Prediction(ClassifierRow):
    """A classifier's prediction for one test record."""

    TABLE: ClassVar[str] = "predictions"

    record_id: Annotated[str, "The recording"]
    label: Annotated[str | None, "Its class; NULL unless it has exactly one of the study's"]
    predicted: Annotated[str, "The most probable class"]
    probability: Annotated[dict[str, float], "The probability of the class in the column's name"]


def list_predictions(predictions: Predictions) -> list[Prediction]:
    """Return a row for each record."""
    columns = [f"probability_{name}" for name in predictions.classes]
    return [
        Prediction(
            model=predictions.model,
            seed=predictions.seed,
            descriptor_group=predictions.group,
            learner=predictions.learner,
            record_id=record_id,
            label=label,
            predicted=predicted,
            probability=dict(zip(columns, probability, strict=True)),
        )
        for record_id, label, predicted, probability in zip(
            predictions.record_id,
            predictions.label,
            predictions.predicted,
            predictions.probability.tolist(),
            strict=True,
        )
    ]


@dataclass(frozen=True, kw_only=True)
class Confusion(ClassifierRow):
    """A cell of a classifier's confusion matrix on the test records."""

    TABLE: ClassVar[str] = "confusion"

    label: Annotated[str, "The true class"]
    predicted: Annotated[str, "The class predicted"]
    n_records: Annotated[int, "Records of that class that got that prediction"]


def count_confusions(predictions: Predictions) -> list[Confusion]:
    """Return every cell of the confusion matrix, empty ones too."""
    counts = Counter(zip(predictions.label, predictions.predicted, strict=True))
    return [
        Confusion(
            model=predictions.model,
            seed=predictions.seed,
            descriptor_group=predictions.group,
            learner=predictions.learner,
            label=label,
            predicted=predicted,
            n_records=counts[label, predicted],
        )
        for label, predicted in product(predictions.classes, repeat=2)
    ]
