"""Descriptors, classifiers and their scores, as tasks."""

from leadwise.orchestrator.task import task
from leadwise.tasks.diagnosis import (
    classifier,
    describer,
    drivers,
    hand_features,
    predictions,
    probes,
    scores,
)

describe_fit = task(describer.describe_fit)
describe_observed = task(describer.describe_observed)
extract_hand_features = task(hand_features.extract_hand_features)
train_classifier = task(classifier.train_classifier)
predict_classes = task(predictions.predict_classes)
list_predictions = task(predictions.list_predictions, table="predictions")
count_confusions = task(predictions.count_confusions, table="confusion")
explain_calls = task(drivers.explain_calls, table="drivers")
score_classifier = task(scores.score_classifier, table="estimates")
contrast_groups = task(scores.contrast_groups, table="estimates")
correlate_measures = task(scores.correlate_measures, table="estimates")
probe_weak_directions = task(probes.probe_weak_directions, table="estimates")
probe_neutral_refit = task(probes.probe_neutral_refit, table="estimates")
