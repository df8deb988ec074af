from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from leadwise.jobs.studies.core.diagnosis.scores import (
    contrast_groups,
    score_classifier,
)
from leadwise.tasks.diagnosis.descriptors import Group
from leadwise.tasks.diagnosis.metrics import Scorecard
from leadwise.tasks.diagnosis.predictions import explain_predictions, predict_classes
from leadwise.tasks.statistics.results import ResultKey
from tests.support.diagnosis import toy_classifier, toy_shard

COUNTS = {"a": 60, "b": 40, "c": 30}


def scores_of(classifier, shards):
    rows = score_classifier(
        ResultKey("scores"), classifier, predict_classes(classifier, shards), draws=100
    )
    return {row.metric: row for row in rows}


def test_values_agree_with_scikit_learn_and_lie_in_their_intervals():
    classifier, test = toy_classifier(COUNTS), [toy_shard(COUNTS, seed=1)]
    predictions = predict_classes(classifier, test)
    truth = np.equal.outer(predictions.label, predictions.classes)
    expected = {
        "auroc": metrics.roc_auc_score(truth, predictions.probability, average=None),
        "average_precision": metrics.average_precision_score(
            truth, predictions.probability, average=None
        ),
        "f1": metrics.f1_score(predictions.label, predictions.predicted, average=None),
        "recall": metrics.recall_score(predictions.label, predictions.predicted, average=None),
        "precision": metrics.precision_score(
            predictions.label, predictions.predicted, average=None
        ),
    }

    rows = scores_of(classifier, test)

    for metric, by_class in expected.items():
        assert [rows[f"{metric}_{name}"].value for name in COUNTS] == pytest.approx(by_class)
        macro = rows[f"macro_{metric}"]
        assert macro.value == pytest.approx(by_class.mean())
        assert macro.low < macro.value < macro.high


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    counts = {"a": 30, "b": 10}
    predictions = predict_classes(toy_classifier(counts), [toy_shard(counts)])
    always_95_percent_sure = replace(predictions, probability=np.tile([0.95, 0.05], (40, 1)))

    error = Scorecard(always_95_percent_sure).calibration_error(np.ones((1, 40)))

    assert error == pytest.approx(0.95 - 0.75)


def test_a_class_with_few_test_records_is_null_and_left_out_of_the_mean():
    rows = scores_of(toy_classifier(COUNTS), [toy_shard(COUNTS | {"c": 9}, seed=1)])

    assert rows["auroc_c"].value is None
    assert "c has 9 test records" in rows["auroc_c"].null_because
    assert rows["n_classes_scored"].value == 2
    assert rows["macro_f1"].value == pytest.approx((rows["f1_a"].value + rows["f1_b"].value) / 2)


@pytest.mark.parametrize(
    ("train", "test", "reason"),
    [
        ({"a": 60, "b": 3}, [COUNTS], "training records"),
        ({"a": 0, "b": 0}, [COUNTS], "training records"),
        (COUNTS, [{"a": 60, "b": 3}], "test records"),
        (COUNTS, [{None: 20}], "test records"),
        (COUNTS, [{"a": 0}], "test records"),
        (COUNTS, [], "test records"),
    ],
)
def test_tiny_unlabelled_and_empty_splits_give_null_with_the_reason(train, test, reason):
    classifier, shards = toy_classifier(train), [toy_shard(counts) for counts in test]
    predictions = predict_classes(classifier, shards)

    rows = [scores_of(classifier, shards)["macro_auroc"]]
    rows += contrast_groups(
        ResultKey("trial"), [predictions], [replace(predictions, group="baseline")], draws=10
    )

    assert all(row.value is None and reason in row.null_because for row in rows)
    drivers = [row for shard in shards for row in explain_predictions(classifier, *shard)]
    assert {row.record_id for row in drivers} == set(predictions.record_id)


def test_a_contrast_finds_the_better_group():
    test = [toy_shard(COUNTS, seed=1)]
    good, blind = (
        predict_classes(toy_classifier(COUNTS, group=Group(name=name, descriptors=(name,))), test)
        for name in ("signal_mv", "noise")
    )

    difference, p_value, _ = contrast_groups(ResultKey("trial"), [good], [blind], draws=200)

    assert (difference.experiment, difference.item) == (
        "baseline_contrasts",
        "signal_mv minus noise",
    )
    assert 0.2 < difference.low < difference.value < difference.high
    assert p_value.value == 1 / 200
