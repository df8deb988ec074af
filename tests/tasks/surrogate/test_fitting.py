"""Fitting: what holds for every model, and what the dipole model recovers of planted beats."""

import functools
from dataclasses import replace

import numpy as np
import pytest
import torch

from leadwise.jobs.studies.core.fit.quality import check_st_shifts
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads.standard import LEADS, TWELVE_FROM_EIGHT
from leadwise.tasks.signal.beats import Beats, Roster
from leadwise.tasks.statistics.results import ResultKey
from leadwise.tasks.surrogate.dipole import Dipole
from leadwise.tasks.surrogate.dipole_encoder import dipole_recipe
from leadwise.tasks.surrogate.fitting import (
    Posterior,
    fit_beats,
    learn_prior,
    parameter_sd,
    refine,
    refit_shard,
)
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.recipe import FAST
from leadwise.tasks.surrogate.scaler import with_combinations
from leadwise.tasks.surrogate.trained import redraw_mv
from leadwise.tasks.surrogate.training import (
    finish_training,
    gather_training_set,
    start_training,
    train_stage,
)
from tests.support.surrogates import MODELS, typical_parameters, untrained

DIPOLE = Dipole()
# The planted beats come from an uncorrected lead field, so it is left so.
RECIPES = {DIPOLE: replace(dipole_recipe("full"), frozen_epochs=100), Graph47(): FAST}
ATRIAL = [name for name in DIPOLE.parameter_names if "atrium_" in name and name.endswith("_mv")]


def column(name):
    return DIPOLE.parameter_names.index(name)


def planted(n_records, seed, noise_mv=0.01, **fixed):
    """Return parameters, and the noisy beats that they draw."""
    parameters = typical_parameters(DIPOLE, n_records, seed, **fixed)
    noise = np.random.default_rng([seed, 1]).normal(0, noise_mv, (n_records, 8, 100))
    beat_mv = redraw_mv(untrained(DIPOLE), parameters) + TWELVE_FROM_EIGHT @ noise
    return parameters, beat_mv.astype(np.float32)


def shard(beat_mv, split="test"):
    return Beats(split=split, record_id=tuple(map(str, range(len(beat_mv)))), beat_mv=beat_mv)


def only(beat_mv, *leads):
    return np.where(np.isin(LEADS, leads)[:, None], beat_mv, np.nan)


@functools.cache
def train(model):
    data = gather_training_set([shard(planted(192, seed=0)[1], "train")], max_records=192)
    recipe = replace(RECIPES[model], epochs=15, n_stages=1)
    state = start_training(data, model=model, seed=42, recipe=recipe)
    trained = finish_training(train_stage(state, data, recipe=recipe, stage=0))
    return learn_prior(trained, data, refinement_steps=5 if model == DIPOLE else 2)


@pytest.fixture(params=MODELS, ids=lambda model: model.name)
def trained(request):
    return train(request.param)


@pytest.fixture
def dipole():
    return train(DIPOLE)


TRUTH, BEAT_MV = planted(24, seed=1)


def test_refinement_never_raises_the_cost(trained):
    beats = torch.tensor(trained.scaler.scale(BEAT_MV[:8]))
    posterior = Posterior(trained.decoder().float(), trained.prior, beats)
    start = torch.randn(8, len(trained.prior.mean), generator=torch.Generator().manual_seed(0))

    costs = [posterior.cost(start)]
    costs += [posterior.cost(refine(posterior, start, n_steps)) for n_steps in (1, 2, 4)]

    assert (torch.stack(costs).diff(dim=0) <= 0).all()
    assert (costs[-1] < costs[0]).all()


def test_the_normal_equations_pull_down_the_slope_of_the_cost(trained):
    beats = torch.tensor(trained.scaler.scale(only(BEAT_MV[:3], "I", "aVF", "V2"))).double()
    posterior = Posterior(trained.decoder(), trained.prior, beats)
    latent = torch.tensor(trained.prior.mean + 0.05).repeat(3, 1).requires_grad_()

    (slope,) = torch.autograd.grad(posterior.cost(latent).sum(), latent)

    torch.testing.assert_close(posterior.normal_equations(latent.detach())[1], -slope / 2)


def test_a_hidden_lead_changes_nothing(trained):
    gapped = BEAT_MV[:4].copy()
    gapped[:, 8, 0] = np.nan
    other = gapped.copy()
    other[:, 8] *= -30

    np.testing.assert_array_equal(fit_beats(trained, gapped), fit_beats(trained, other))


def test_a_record_is_fitted_alike_beside_records_with_other_leads(trained):
    mixed = np.concatenate([BEAT_MV[:2], only(BEAT_MV[:2], "II"), only(BEAT_MV[:2], "III", "V1")])

    together = fit_beats(trained, mixed)

    alone = np.concatenate([fit_beats(trained, pair) for pair in np.split(mixed, 3)])
    assert np.abs((together - alone) / trained.model.half_range).max() < 0.01


def only_combinations(beat_mv, combinations):
    rows_mv = with_combinations(beat_mv, combinations)
    rows_mv[:, : len(LEADS)] = np.nan
    return rows_mv


def test_a_multiple_of_a_lead_is_fitted_as_that_lead_is(trained):
    combinations = -2 * TWELVE_FROM_EIGHT[[LEADS.index("V2")]]

    fitted = fit_beats(
        trained, only_combinations(BEAT_MV[:3], combinations), combinations=combinations
    )

    apart = fitted - fit_beats(trained, only(BEAT_MV[:3], "V2"))
    assert np.abs(apart / trained.model.half_range).max() < 0.01


def test_a_difference_of_leads_is_fitted_and_leaves_each_of_them_unsure(dipole):
    combinations = np.diff(TWELVE_FROM_EIGHT[[LEADS.index("V1"), LEADS.index("V2")]], axis=0)
    beat_mv = only_combinations(BEAT_MV, combinations)

    parameters = fit_beats(dipole, beat_mv, combinations=combinations)

    error_mv = (with_combinations(redraw_mv(dipole, parameters), combinations) - beat_mv)[:, -1]
    assert error_mv.std() < 0.02
    sd = parameter_sd(dipole, beat_mv, parameters, combinations=combinations)
    sd_with_v2 = parameter_sd(dipole, only(BEAT_MV, "V2"), parameters)
    assert np.median((sd / sd_with_v2)[:, column("baseline_V2_mv")]) > 1.2


@pytest.mark.parametrize("size", [0, 1e-6, 1, 100])
def test_a_beat_of_any_size_gets_parameters_in_bounds_and_a_finite_sd(trained, size):
    parameters = fit_beats(trained, size * BEAT_MV[:2])

    assert (trained.position(parameters).abs() <= 1 + 1e-12).all()
    sd = parameter_sd(trained, size * BEAT_MV[:2], parameters)
    assert np.isfinite(sd).all()
    assert (sd > 0).all()


def test_no_records_give_no_parameters(trained):
    parameters = fit_beats(trained, BEAT_MV[:0])

    assert parameters.shape == (0, len(trained.model.parameters))
    assert parameter_sd(trained, BEAT_MV[:0], parameters).shape == parameters.shape


def test_unusable_beats_are_refused_with_the_cause(dipole):
    with pytest.raises(InputError, match="shape"):
        fit_beats(dipole, BEAT_MV[:, :8])
    with pytest.raises(InputError, match="Beat 1 has no whole lead"):
        fit_beats(dipole, np.stack([BEAT_MV[0], only(BEAT_MV[1])]))


def test_planted_parameters_are_recovered_within_their_uncertainty(dipole):
    parameters = fit_beats(dipole, BEAT_MV, n_steps=12)

    error = np.abs(parameters - TRUTH)
    in_sds = error / parameter_sd(dipole, BEAT_MV, parameters)
    assert np.median(error / TRUTH.std(axis=0)) < 0.2
    assert np.mean(in_sds < 1.96) > 0.9
    assert np.median(in_sds) > 0.2


def test_uncertainty_follows_the_records_own_noise_and_leads(dipole):
    def st_sd_mv(beat_mv):
        return parameter_sd(dipole, beat_mv, TRUTH)[:, column("st_V3_mv")]

    noisy_mv = planted(len(TRUTH), seed=1, noise_mv=0.05)[1]

    assert (st_sd_mv(noisy_mv) > 1.5 * st_sd_mv(BEAT_MV)).all()
    assert (st_sd_mv(only(BEAT_MV, "I", "II", "V2")) > 1.5 * st_sd_mv(BEAT_MV)).all()


def test_a_fit_from_a_neutral_start_lands_where_the_encoders_does(dipole):
    apart = refit_shard(dipole, shard(BEAT_MV)).parameters - fit_beats(dipole, BEAT_MV)

    assert np.median(np.abs(apart) / TRUTH.std(axis=0)) < 0.05


@pytest.mark.parametrize(("name", "value"), [("neighbour_delay_ms", 430), ("delay_septum_ms", 200)])
def test_a_wave_far_from_its_usual_place_is_found(dipole, name, value):
    _, beat_mv = planted(7, seed=2, noise_mv=0.003, **{name: value})

    assert np.median(fit_beats(dipole, beat_mv)[:, column(name)]) == pytest.approx(value, abs=10)


def test_the_atrial_dipoles_vanish_without_a_p_wave(dipole):
    _, beat_mv = planted(7, seed=3, noise_mv=0.003, **dict.fromkeys(ATRIAL, 0))

    atrial_mv = fit_beats(dipole, beat_mv)[:, [column(name) for name in ATRIAL]]

    assert np.median(np.abs(atrial_mv).max(axis=1)) < 0.02


def test_an_st_shift_in_two_chest_leads_is_fitted_there_alone(dipole):
    beats = shard(BEAT_MV[:10])
    ids = beats.record_id
    roster = Roster(split="test", record_id=ids, patient_id=ids, label=(None,) * len(ids))

    rows = check_st_shifts(ResultKey("trial"), dipole, beats, roster)

    assert len({row.item for row in rows}) == 5 * 2
    assert all(0.7 < row.value < 1.2 for row in rows if row.metric == "median_recovered_share")
    assert all(row.value < 0.3 for row in rows if row.metric == "median_leaked_share")
