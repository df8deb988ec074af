"""A classifier's predictions on held-out records and their SHAP contributions."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.diagnosis.classifier import Classifier, DescribedShards
from leadwise.tasks.diagnosis.descriptors import Descriptors
from leadwise.tasks.signal.beats import Roster

N_CONTRIBUTIONS = 5


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """What a classifier said of some records, beside their labels."""

    model: str | None
    seed: int
    group: str
    learner: str
    classes: tuple[str, ...]
    left_out: tuple[str, ...]
    record_id: tuple[str, ...]
    patient_id: tuple[str, ...]
    label: tuple[str | None, ...]
    probability: Floats  # (n_records, n_classes).

    @property
    def predicted(self) -> list[str]:
        """Each record's most probable class."""
        return [self.classes[row.argmax()] for row in self.probability]


@dataclass(frozen=True, kw_only=True)
class ClassifierRow:
    """The columns that name a classifier."""

    model: Annotated[str | None, "The surrogate; NULL for the hand features, which need none"]
    seed: Annotated[int, "The seed of the surrogate and of the classifier"]
    descriptor_group: Annotated[str, "The group of descriptors that the classifier reads"]
    learner: Annotated[str, "xgboost or logistic"]


def predict_classes(classifier: Classifier, shards: DescribedShards) -> Predictions:
    """Return a prediction for every record, labelled or not; none if there are no classes."""
    shards = shards if classifier.classes else []
    return Predictions(
        model=classifier.model,
        seed=classifier.seed,
        group=classifier.group.name,
        learner=classifier.learner,
        classes=classifier.classes,
        left_out=classifier.left_out,
        record_id=tuple(each for _, roster in shards for each in roster.record_id),
        patient_id=tuple(each for _, roster in shards for each in roster.patient_id),
        label=tuple(each for _, roster in shards for each in roster.label),
        probability=classifier.probabilities([descriptors for descriptors, _ in shards]),
    )


@dataclass(frozen=True, kw_only=True)
class ShapContribution(ClassifierRow):
    """One of the inputs that did most to put a record's predicted class ahead of the next."""

    TABLE: ClassVar[str] = "drivers"

    record_id: Annotated[str, "The recording"]
    predicted: Annotated[str, "The most probable class"]
    runner_up: Annotated[str, "The next most probable class"]
    rank: Annotated[int, "1 for the input that did most"]
    quantity: Annotated[str, "The input, with its unit if it has one"]
    value: Annotated[float | None, "Its value in this record; NULL for a sum of z-scores"]
    z_score: Annotated[float, "That value, in SDs from the mean of the training records"]
    log_odds: Annotated[float, "What it added to the log odds of predicted against runner_up"]


def explain_predictions(
    classifier: Classifier, descriptors: Descriptors, roster: Roster
) -> list[ShapContribution]:
    """Return each record's largest SHAP contributions. With the rest, they give its log odds."""
    if classifier.fitted is None or not roster.record_id:
        return []
    group, inputs = classifier.group, classifier.inputs([descriptors])
    values = descriptors.take(group.descriptors).tolist()
    contributions = classifier.fitted.contributions(inputs) / classifier.temperature
    pairs = np.argsort(-classifier.logits(inputs), axis=1, kind="stable")[:, :2]
    rows = []
    for record, (first, second) in enumerate(pairs):
        log_odds = contributions[record, first] - contributions[record, second]
        rows += [
            ShapContribution(
                model=classifier.model,
                seed=classifier.seed,
                descriptor_group=group.name,
                learner=classifier.learner,
                record_id=roster.record_id[record],
                predicted=classifier.classes[first],
                runner_up=classifier.classes[second],
                rank=rank,
                quantity=group.inputs[column],
                value=values[record][column] if column < len(group.descriptors) else None,
                z_score=float(inputs[record, column]),
                log_odds=float(log_odds[column]),
            )
            for rank, column in enumerate(np.argsort(-log_odds)[:N_CONTRIBUTIONS], start=1)
        ]
    return rows
