from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from leadwise.tasks.errors import InputError
from leadwise.tasks.surrogate.dipole import Dipole
from leadwise.tasks.surrogate.dipole_encoder import dipole_recipe
from leadwise.tasks.surrogate.encoders import ResNet
from leadwise.tasks.surrogate.fitting import fit_shard
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.metrics import assess_training, score_fit_quality
from leadwise.tasks.surrogate.recipe import FAST, PUBLISHED, Recipe, recipe_settings
from leadwise.tasks.surrogate.training import (
    finish_training,
    gather_training_set,
    start_training,
    train_stage,
)
from tests.support.surrogates import synthetic_shard

TRAIN, VALIDATION = (synthetic_shard(split, 32)[0] for split in ("train", "validation"))
DATA = gather_training_set([TRAIN, VALIDATION], max_records=100)
ONE_PASS = replace(PUBLISHED, min_epoch_records=0)
TINY_PUBLISHED = replace(ONE_PASS, encoder=ResNet(widths=(8, 16)), batch_size=16, frozen_epochs=2)


def train(recipe, seed=42, data=DATA, model=None, **changes):
    recipe = replace(recipe, **{"n_stages": 1, "min_epoch_records": 0} | changes)
    state = start_training(data, model=model or Graph47(), seed=seed, recipe=recipe)
    for stage in range(recipe.n_stages):
        state = train_stage(state, data, recipe=recipe, stage=stage)
    return state


def validation_nrmse(trained):
    rows = score_fit_quality(trained, VALIDATION, fit_shard(trained, VALIDATION))
    return np.median([row.nrmse for row in rows])


@pytest.mark.parametrize(
    ("model", "recipe"),
    [(Graph47(), FAST), (Graph47(), TINY_PUBLISHED), (Dipole(), dipole_recipe("full"))],
    ids=["fast", "published", "dipole"],
)
def test_the_result_does_not_depend_on_where_the_chain_is_cut(model, recipe):
    whole = train(recipe, model=model, epochs=5)

    for n_stages in (2, 7):
        cut = train(recipe, model=model, epochs=5, n_stages=n_stages)
        np.testing.assert_equal(asdict(cut), asdict(whole))


def test_training_reads_and_changes_no_global_random_state():
    first = train(TINY_PUBLISHED, epochs=1)
    torch.rand(1)
    before = torch.get_rng_state()

    np.testing.assert_equal(asdict(train(TINY_PUBLISHED, epochs=1)), asdict(first))
    assert torch.equal(torch.get_rng_state(), before)


def test_seeds_give_different_models():
    one, other = (train(FAST, seed, epochs=1).latest for seed in (1, 2))

    assert not np.allclose(one.field["leads"], other.field["leads"])


def test_the_fast_recipe_fits_unseen_beats():
    first, later = (validation_nrmse(finish_training(train(FAST, epochs=n))) for n in (1, 150))

    assert later < 0.5 * first


def test_the_published_encoder_has_the_published_size():
    assert sum(each.numel() for each in PUBLISHED.encoder.build(47).parameters()) == 2_201_711


def test_the_published_recipe_learns():
    first, later = (
        train(ONE_PASS, epochs=epochs, batch_size=8).checkpoint.best for epochs in (1, 4)
    )

    assert later.error < 0.8 * first.error


def test_the_lead_field_learns_only_after_its_frozen_epochs():
    first, second, third = (train(TINY_PUBLISHED, epochs=n).latest.field for n in (1, 2, 3))

    np.testing.assert_equal(first, second)
    assert not np.array_equal(second["leads"], third["leads"])


def test_patience_stops_training_and_keeps_the_best_state():
    state = train(TINY_PUBLISHED, epochs=60, n_stages=20, patience=2, encoder_rate=0.3)

    best = state.checkpoint.best

    assert state.checkpoint.n_epochs_done == best.epoch + 2 < 60
    assert validation_nrmse(finish_training(state)) == pytest.approx(best.error, rel=1e-4)


def test_with_no_validation_records_the_last_state_is_kept():
    state = train(TINY_PUBLISHED, data=gather_training_set([TRAIN], max_records=100), epochs=2)

    assert finish_training(state) is state.latest


def test_a_run_that_diverged_is_a_failure():
    with pytest.raises(FloatingPointError, match="diverged"):
        finish_training(train(FAST, epochs=4, field_rate=1e30))


def test_the_number_of_steps_is_capped_whatever_the_cohort():
    assert FAST.n_epochs(1_000) == FAST.epochs
    assert FAST.n_epochs(50_000) * FAST.n_batches(50_000) < FAST.max_steps + FAST.n_batches(50_000)


@pytest.mark.parametrize("n_records", [100, 2_508, 12_542])
def test_the_published_recipe_gives_a_smaller_cohort_the_steps_of_the_whole(n_records):
    assert (PUBLISHED.n_epochs(n_records), PUBLISHED.n_batches(n_records)) == (150, 98)
    assert recipe_settings("published", "quick").epoch_records(100) == 100


def test_a_repeated_cohort_takes_every_step_of_its_frozen_and_its_learning_epochs():
    (optimiser,) = train(TINY_PUBLISHED, epochs=3, min_epoch_records=80).checkpoint.optimisers

    assert {int(each["step"]) for each in optimiser.values()} == {3 * 5, 1 * 5}


@pytest.mark.parametrize(("epochs", "stalled"), [(1, True), (60, False)])
def test_a_run_that_has_learnt_nothing_counts_as_stalled(epochs, stalled):
    trained = finish_training(train(FAST, epochs=epochs))
    beats, roster = synthetic_shard("validation", 32, classes=())

    outcome = assess_training(trained, beats, roster, fit_shard(trained, beats))

    assert outcome.stalled == stalled == bool(outcome.null_because)
    assert outcome.validation_nrmse == pytest.approx(validation_nrmse(trained))


def test_a_large_cohort_is_sampled_without_replacement():
    data = gather_training_set([TRAIN, synthetic_shard("train", 32, seed=1)[0]], max_records=40)

    assert len(np.unique(data.train, axis=0)) == len(data.train) == 40


def test_scaled_training_leads_have_median_zero_and_unit_interquartile_range():
    low, median, high = np.percentile(DATA.train, [25, 50, 75], axis=(0, 2))

    np.testing.assert_allclose([median, high - low], [np.zeros(12), np.ones(12)], atol=1e-5)


def test_unusable_training_records_are_refused_with_the_cause():
    flat_v6 = replace(TRAIN, beat_mv=TRAIN.beat_mv * (np.arange(12) < 11)[:, None])

    with pytest.raises(InputError, match="Put more recordings in the train split"):
        gather_training_set([VALIDATION], max_records=100)
    with pytest.raises(InputError, match="turn off the setting single_class_only"):
        gather_training_set([VALIDATION], max_records=100, single_class_only=True)
    with pytest.raises(InputError, match="flat in V6"):
        gather_training_set([flat_v6], max_records=100)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epochs", 0),
        ("field_rate", np.nan),
        ("weight_decay", -1),
        ("mixing", 2),
        ("patience", 0),
        ("encoder_rate", np.inf),
        ("weight_decay", np.inf),
        ("field_rate", np.float64(-1)),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        Recipe(**{name: value})
