from dataclasses import asdict, replace

import numpy as np
import pytest

from leadwise.jobs.studies.core.fit.experiment import EXAMPLE_BEATS, FIT_QUALITY, PARAMETER_CHECKS
from leadwise.jobs.studies.core.fit.parameters import ParameterEntry, RecordParameters
from leadwise.jobs.studies.core.fit.quality import ExampleBeat
from leadwise.jobs.studies.core.shards import shard_cohort
from leadwise.jobs.studies.core.training import fit_surrogate, train_surrogate
from leadwise.tasks.io.cohorts.cohort import CohortSettings
from leadwise.tasks.io.cohorts.open import open_cohort
from leadwise.tasks.signal.median import BeatSettings
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.surrogate.dipole import Dipole
from leadwise.tasks.surrogate.dipole_encoder import dipole_recipe
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.metrics import Reconstruction
from leadwise.tasks.surrogate.recipe import FAST
from tests.support.core import core_with, rows_of
from tests.support.evaluate import evaluate
from tests.support.stores import query
from tests.support.surrogates import sharded_cohort, synthetic_shard

GRAPH47 = Graph47()
BRIEF = replace(FAST, epochs=2, min_epoch_records=0, n_stages=2)
ENOUGH = replace(BRIEF, epochs=20)  # To be clear of a stall.
BRIEF_DIPOLE = replace(dipole_recipe("quick"), epochs=2, refinement_steps=1)
TRAIN, VALIDATION, TEST = (synthetic_shard(split, 20) for split in ("train", "validation", "test"))


def tables(sharded, seeds=(42,), recipe=ENOUGH, model=GRAPH47):
    fitted = [fit_surrogate(sharded, model, seed, recipe) for seed in seeds]
    return rows_of(core_with(sharded, fitted), FIT_QUALITY, EXAMPLE_BEATS, PARAMETER_CHECKS)


def figure(rows, item, metric, seed=42):
    wanted = ("reconstruction", item, metric, seed)
    (row,) = (r for r in rows[Estimate] if (r.experiment, r.item, r.metric, r.seed) == wanted)
    return row


@pytest.fixture(scope="module")
def rows():
    return tables(sharded_cohort(TRAIN, VALIDATION, TEST), seeds=(42, 1))


def nrmse_of(rows, labels):
    roster = TEST[1]
    ids = {
        id_ for id_, label in zip(roster.record_id, roster.label, strict=True) if label in labels
    }
    return [row.nrmse for row in rows[Reconstruction] if row.record_id in ids and row.seed == 42]


def test_every_record_seed_and_parameter_has_a_row(rows):
    assert len({(row.seed, row.record_id) for row in rows[Reconstruction]}) == 2 * 60
    assert len(rows[ParameterEntry]) == 47


@pytest.mark.parametrize(("item", "labels"), [("all", {"A", "B", None}), ("single_class", "AB")])
def test_summaries_are_medians_over_test_records(rows, item, labels):
    nrmse = nrmse_of(rows, set(labels))

    row = figure(rows, item, "median_nrmse")

    assert (row.value, row.n_records) == (pytest.approx(np.median(nrmse)), len(nrmse))
    assert row.low < row.value < row.high
    assert figure(rows, item, "median_nrmse_sd", seed=None).value > 0


def test_example_beats_are_typical_of_their_class(rows):
    examples = {row.label: row.nrmse for row in rows[ExampleBeat]}

    assert len(rows[ExampleBeat]) == 2 * 12
    assert examples["B"] == np.median(nrmse_of(rows, {"B"}))


def test_an_unlabelled_cohort_has_an_example_and_no_single_class_value():
    rows = tables(sharded_cohort(TRAIN, VALIDATION, synthetic_shard("test", 12, classes=())))

    assert {row.label for row in rows[ExampleBeat]} == {None}
    assert figure(rows, "all", "median_nrmse").value > 0
    assert figure(rows, "single_class", "median_nrmse").null_because


def test_each_record_has_the_first_seeds_parameters_with_their_sd(rows):
    assert [row.seed for row in rows[RecordParameters]] == [42] * 60
    for row in rows[RecordParameters]:
        assert -240 < row.parameter["onset_atrium_ms"] < -120
        assert row.parameter["sd_onset_atrium_ms"] > 0


def test_an_unrefined_model_scores_as_its_encoder_alone(rows):
    (alone,) = (
        row
        for row in rows[Estimate]
        if (row.experiment, row.metric) == ("reconstruction_by_encoder_alone", "median_nrmse")
    )

    assert alone.value == pytest.approx(figure(rows, "all", "median_nrmse").value)


def test_changing_the_refinement_repeats_no_training():
    sharded, known = sharded_cohort(TRAIN), {}
    evaluate(train_surrogate(sharded, Dipole(), 42, BRIEF_DIPOLE), known)
    n_calls = len(known)

    recipe = replace(BRIEF_DIPOLE, refinement_steps=2)
    trained = evaluate(train_surrogate(sharded, Dipole(), 42, recipe), known)

    assert (trained.refinement_steps, len(known)) == (2, n_calls + 1)


@pytest.mark.parametrize(("model", "recipe"), [(GRAPH47, BRIEF), (Dipole(), BRIEF_DIPOLE)])
def test_two_training_records_and_empty_splits_give_null_values(model, recipe):
    sizes = {"train": 2, "validation": 0, "test": 0}
    sharded = sharded_cohort(*(synthetic_shard(split, size) for split, size in sizes.items()))

    rows = tables(sharded, recipe=recipe, model=model)

    assert all(row.value is None and row.null_because for row in rows[Estimate])


def test_test_records_change_nothing_that_was_trained():
    recipe = replace(BRIEF, patience=1)
    one, other = (
        evaluate(train_surrogate(sharded_cohort(TRAIN, VALIDATION, test), Graph47(), 42, recipe))
        for test in (TEST, synthetic_shard("test", 9, seed=1))
    )

    np.testing.assert_equal(asdict(one), asdict(other))


def test_labels_matter_to_training_only_if_the_recipe_says_so():
    relabelled = (TRAIN[0], replace(TRAIN[1], label=("A",) * 20))

    def same_training(recipe):
        one, other = (
            evaluate(train_surrogate(sharded_cohort(shard), Graph47(), 42, recipe))
            for shard in (TRAIN, relabelled)
        )
        return np.array_equal(one.field["leads"], other.field["leads"])

    assert same_training(BRIEF)
    assert not same_training(replace(BRIEF, single_class_only=True))


def test_the_fast_recipe_fits_real_test_beats(real_data):
    sharded = shard_cohort(open_cohort(real_data / "ptbxl", CohortSettings()), BeatSettings())

    assert figure(tables(sharded, recipe=FAST), "single_class", "median_nrmse").value <= 0.30


def test_the_dipole_model_meets_its_targets_on_real_test_beats(real_core):
    ((nrmse, p_nrmse),) = query(
        real_core.store,
        "SELECT median(nrmse), median(p_nrmse) FROM reconstruction WHERE split = 'test'",
    )

    assert nrmse <= 0.13
    assert p_nrmse <= 0.45
