from dataclasses import replace

import numpy as np
import pytest
import xgboost
from scipy.special import softmax

from leadwise.jobs.studies.core.analyses import DiagnosisSettings
from leadwise.jobs.studies.core.diagnosis.scores import (
    count_confusions,
    list_predictions,
)
from leadwise.tasks.diagnosis.classifier import (
    Boosting,
    Logistic,
    fit_temperature,
    train_classifier,
)
from leadwise.tasks.diagnosis.descriptors import Composite, Group
from leadwise.tasks.diagnosis.predictions import explain_predictions, predict_classes
from leadwise.tasks.errors import InputError
from tests.support.diagnosis import BOOSTING, toy_classifier, toy_shard

TWO = {"well": 60, "ill": 40}
THREE = {"well": 60, "ill": 40, "très malade": 30}
each_learner = pytest.mark.parametrize(
    "learner", [BOOSTING, Logistic()], ids=lambda each: each.name
)


@each_learner
@pytest.mark.parametrize("counts", [TWO, THREE], ids=len)
def test_a_classifier_tells_any_classes_apart_in_new_records(learner, counts):
    predictions = predict_classes(toy_classifier(counts, learner), [toy_shard(counts, seed=1)])

    assert predictions.classes == tuple(counts)
    np.testing.assert_allclose(predictions.probability.sum(axis=1), 1)
    assert np.mean(np.equal(predictions.predicted, predictions.label)) > 0.7


def test_balanced_weights_predict_a_rare_class_more_often():
    counts = {"well": 200, "ill": 12}
    plain, balanced = (
        predict_classes(toy_classifier(counts, learner), [toy_shard(counts, seed=1)]).predicted
        for learner in (BOOSTING, replace(BOOSTING, balanced=True))
    )

    assert balanced.count("ill") > plain.count("ill")


def test_unlabelled_records_and_rare_classes_are_not_learned_but_get_calls():
    counts = TWO | {"rare": 9, None: 20}
    classifier = toy_classifier(counts)

    rows = list_predictions(predict_classes(classifier, [toy_shard(counts, seed=1)]))

    assert (classifier.classes, classifier.left_out) == (("well", "ill"), ("rare",))
    assert len(rows) == sum(counts.values())
    assert (rows[-1].label, rows[-1].predicted) == (None, "ill")
    assert rows[-1].probability["probability_ill"] > rows[-1].probability["probability_well"]


def test_confusion_counts_have_a_row_for_each_true_class():
    predictions = predict_classes(toy_classifier(THREE), [toy_shard(THREE, seed=1)])

    cells = count_confusions(predictions)

    assert len(cells) == 9
    assert {name: sum(c.n_records for c in cells if c.label == name) for name in THREE} == THREE


def test_a_composite_is_a_signed_sum_of_training_z_scores():
    both = Composite(name="both", terms=("noise", "signal_mv"), sign=-1)
    group = Group(name="toy", descriptors=("signal_mv",), composites=(both,))
    (train, _), (new, _) = toy_shard(TWO), toy_shard(TWO, seed=1)

    inputs = toy_classifier(TWO, group=group).inputs([new])

    z_train, z_new = (
        (each.values - train.values.mean(axis=0)) / train.values.std(axis=0)
        for each in (train, new)
    )
    np.testing.assert_allclose(inputs[:, 0], z_new[:, 1], atol=1e-5)
    np.testing.assert_allclose(inputs[:, 1], -z_new.sum(1) / z_train.sum(1).std(), atol=1e-5)


@pytest.mark.parametrize("overconfidence", [0.5, 1, 3])
def test_the_temperature_undoes_overconfidence(overconfidence):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (3000, 3))
    codes = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)

    assert fit_temperature(overconfidence * logits, codes) == pytest.approx(overconfidence, rel=0.1)


def test_calibration_softens_an_overfitted_classifier_and_keeps_its_calls():
    overfitting = Boosting(rounds=60, depth=6, rate=1)
    test = [toy_shard(TWO, seed=2)]
    raw = toy_classifier(TWO, overfitting)
    calibrated = toy_classifier(TWO, overfitting, calibration=[toy_shard(TWO, seed=1)])

    assert raw.temperature == 1 < calibrated.temperature
    assert predict_classes(calibrated, test).predicted == predict_classes(raw, test).predicted


@each_learner
def test_shap_contributions_name_the_telling_quantity_and_add_up_to_the_odds(learner):
    classifier = toy_classifier(TWO, learner, calibration=[toy_shard(TWO, seed=2)])
    descriptors, roster = toy_shard(TWO, seed=1)

    rows = explain_predictions(classifier, descriptors, roster)

    first = [row for row in rows if row.rank == 1]
    assert np.mean([row.quantity == "signal_mv" for row in first]) > 0.8
    signal = [row.value for row in rows if row.quantity == "signal_mv"]
    np.testing.assert_array_equal(signal, descriptors.values[:, 1])
    for_well = [row.log_odds if row.predicted == "well" else -row.log_odds for row in rows]
    well, ill = np.log(classifier.probabilities([descriptors])).T
    assert np.ptp(well - ill - np.reshape(for_well, (-1, 2)).sum(axis=1)) < 1e-4


@pytest.mark.parametrize(
    ("settings", "bad"),
    [
        (Boosting, {"rounds": 0}),
        (Boosting, {"rate": 2}),
        (DiagnosisSettings, {"draws": 0}),
        (DiagnosisSettings, {"probe_sds": (0.0,)}),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        settings(**bad)


def test_a_large_cohort_is_sampled_in_proportion_but_a_rare_class_is_spared():
    shard = toy_shard({"well": 3000, "ill": 970, "rare": 30})
    group = Group(name="all", descriptors=shard[0].names)

    classifier = train_classifier(
        [shard],
        [],
        classes=("well", "ill", "rare"),
        group=group,
        learner=Logistic(),
        model=None,
        seed=0,
        max_records=1200,
    )

    assert classifier.n_training_records == 900 + 291 + 30


@pytest.mark.parametrize(("n_records", "n_rounds"), [(20, 4), (80, 8), (200, 12)])
def test_rounds_follow_the_number_of_records_within_limits(n_records, n_rounds):
    inputs = np.random.default_rng(0).normal(size=(n_records, 3))

    trees = Boosting(rounds=12, records_per_round=10).fit(inputs, np.arange(n_records) % 2, 0)

    assert xgboost.Booster(model_file=bytearray(trees.booster)).num_boosted_rounds() == n_rounds
