"""Choose each rule's threshold on validation records, and measure the rule on test records."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import scipy

from leadwise.tasks.analysis.analyzer import Caller, Rate, Rule
from leadwise.tasks.analysis.rule_names import MOST_PROBABLE, SOUGHT_SENSITIVITY
from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.diagnosis.classifier import Classifier, class_codes
from leadwise.tasks.diagnosis.predictions import Predictions
from leadwise.tasks.diagnosis.thresholds import call_above, choose_threshold, why_no_threshold
from leadwise.tasks.statistics.averages import mean_of
from leadwise.tasks.statistics.bootstrap import bootstrap
from leadwise.tasks.statistics.withholding import LEAST_RECORDS


def make_caller(
    classifier: Classifier,
    validation: Predictions,
    test: Predictions,
    *,
    target: str,
    draws: int,
) -> Caller:
    """Return a classifier with every rule that its validation records can set."""
    because = why_no_threshold(validation, target)
    thresholds: dict[str, float | None] = {MOST_PROBABLE: None}
    for name, recall in () if because else SOUGHT_SENSITIVITY.items():
        thresholds[name] = choose_threshold(validation, target, recall)
    return Caller(
        classifier=classifier,
        target=target if target in classifier.classes else None,
        rules={name: _measured(test, target, each, draws) for name, each in thresholds.items()},
        no_thresholds_because=because,
    )


def choose_classes(
    probability: Floats, classes: Sequence[str], target: str | None, threshold: float | None
) -> Ints:
    """Return the place among `classes` of each record's call."""
    if target is None or threshold is None:
        return np.asarray(probability.argmax(axis=1))
    return call_above(probability, classes.index(target), threshold)


def _measured(test: Predictions, target: str, threshold: float | None, draws: int) -> Rule:
    truth = class_codes(test.label, test.classes)
    calls = choose_classes(test.probability, test.classes, target, threshold)

    def rate(right: Bools, among: Bools) -> Rate:
        return _rate(right[among], list(compress(test.patient_id, among)), draws)

    codes = {name: code for code, name in enumerate(test.classes)}
    return Rule(
        threshold=threshold,
        sensitivity={name: rate(calls == code, truth == code) for name, code in codes.items()},
        specificity={
            name: rate(calls != code, (truth != code) & (truth >= 0))
            for name, code in codes.items()
        },
    )


def _rate(right: Bools, patient_id: Sequence[str], draws: int) -> Rate:
    """Resampling patients allows for repeat visits, but claims certainty if every call is right.

    So the interval is never narrower than Wilson's.
    """
    n_right, interval = int(right.sum()), None
    if len(right) >= LEAST_RECORDS:
        resampled = bootstrap(mean_of(right.astype(float)), patient_id, draws=draws).interval()
        wilson = scipy.stats.binomtest(n_right, len(right)).proportion_ci(method="wilson")
        interval = float(min(*resampled, *wilson)), float(max(*resampled, *wilson))
    return Rate(n_right=n_right, n_records=len(right), interval=interval)
