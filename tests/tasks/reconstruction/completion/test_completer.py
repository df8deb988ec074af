from dataclasses import replace

import numpy as np
import pytest

from leadwise.jobs.studies.recoverability.completion.evaluation import fit_ols, measure_accuracy
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.leads.names import lead_vectors
from leadwise.tasks.leads.sets import LIMB, THREE_SPANNING
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS, LEADS
from leadwise.tasks.reconstruction.completer import Completer
from leadwise.tasks.reconstruction.training import Training, train_network
from leadwise.tasks.reconstruction.windows import Excerpts, Places, repeating_part
from tests.support.completer import fit_strips, small_completer, unseen_sample


def seen_mv(leads, n_records=3):
    return lead_vectors(leads) @ unseen_sample()[0].signal_mv[:n_records, INDEPENDENT_ROWS]


@pytest.mark.parametrize("leads", [THREE_SPANNING, LIMB, ("II",)])
def test_one_model_beats_ols_on_unseen_hearts_without_shrinking(leads):
    found = measure_accuracy(small_completer(), fit_ols(fit_strips()), unseen_sample()[0], leads)
    ours_mv, ols_mv = np.median(found.rmse_mv, axis=0)
    ours_kept, ols_kept = np.median(found.variance_kept, axis=0)
    assert ours_mv < 0.95 * ols_mv
    assert ours_kept > 0.95 * ols_kept


@pytest.mark.parametrize("leads", [("III",), ("V2-V1",), ("aVF", "0.5*V1+.5*V2", "-I")])
def test_the_twelve_leads_agree_with_any_combination_that_was_observed(leads):
    signal_mv = small_completer().complete(seen_mv(leads), leads).signal_mv
    again_mv = lead_vectors(leads) @ signal_mv[:, INDEPENDENT_ROWS]
    np.testing.assert_allclose(again_mv, seen_mv(leads), atol=1e-5)
    np.testing.assert_allclose(signal_mv[:, 2], signal_mv[:, 1] - signal_mv[:, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("leads", "known"),
    [(("III", "aVR"), LIMB), (("V1", "V2-V1"), ("V1", "V2")), (("V2-V1",), ()), (LEADS, LEADS)],
)
def test_only_leads_that_arithmetic_gives_have_no_spread(leads, known):
    spread_mv = small_completer().complete(seen_mv(leads), leads).spread_mv
    for lead, values in zip(LEADS, spread_mv.transpose(1, 0, 2), strict=True):
        assert (values == 0).all() if lead in known else (values > 0).all()


def test_neither_the_order_of_leads_nor_other_records_matter():
    leads = THREE_SPANNING
    together = small_completer().complete(seen_mv(leads, 60), leads)
    alone = small_completer().complete(seen_mv(leads[::-1], 60)[-1:], leads[::-1])
    for name, values in vars(alone).items():
        np.testing.assert_allclose(values[0], getattr(together, name)[-1], atol=1e-4)


@pytest.mark.parametrize("n_samples", [100, 150])
def test_excerpts_tile_the_strip_and_have_the_values_of_the_whole(n_samples):
    signal_mv, excerpts = seen_mv(LIMB, 8), Excerpts.spaced(8, 400, n_samples)
    whole, part = (small_completer().complete(signal_mv, LIMB, each) for each in (None, excerpts))
    assert np.unique(excerpts.first[:, None] + np.arange(n_samples)).tolist() == list(range(400))
    np.testing.assert_allclose(part.signal_mv, excerpts.of(whole.signal_mv), atol=1e-5)
    np.testing.assert_allclose(part.spread_mv, excerpts.of(whole.spread_mv), atol=1e-5)


def test_a_pause_and_a_flat_line_are_covered():
    signal_mv = np.tile(seen_mv(LIMB, 2), 4)
    signal_mv[0, :, 150:700] = signal_mv[1] = 0
    found = small_completer().complete(signal_mv, LIMB)
    assert np.isfinite(found.signal_mv + found.spread_mv).all()
    assert not len(found.qrs_sample[1])


def test_the_repeating_part_loses_the_noise_and_keeps_a_beat_of_its_own_shape():
    qrs_sample = 45.3 + 80.4 * np.arange(60)
    from_qrs = np.arange(4900) - qrs_sample[:, None]
    clean_mv = np.where(np.arange(60) == 41, -2, 1) @ np.exp(-((from_qrs / 2.5) ** 2))
    noisy_mv = clean_mv + np.random.default_rng(0).normal(0, 0.03, (1, 4900))

    places = Places.around([qrs_sample], noisy_mv.shape[1])
    error_mv = repeating_part(noisy_mv[None], places)[0, 0] - clean_mv

    assert error_mv[:3000].std() < 0.012
    assert np.abs(error_mv).max() < 0.12


def test_a_noisy_chest_lead_widens_the_other_chest_leads_bands():
    quiet_mv = seen_mv(THREE_SPANNING, 10)
    noisy_mv = quiet_mv + np.random.default_rng(0).normal(0, 0.1, quiet_mv.shape) * [[0], [0], [1]]
    quiet, noisy = (small_completer().complete(mv, THREE_SPANNING) for mv in (quiet_mv, noisy_mv))
    assert np.median(noisy.spread_mv[:, 10]) > 1.5 * np.median(quiet.spread_mv[:, 10])


def test_what_sex_says_of_a_missing_lead_is_learnt_and_used_only_if_it_is_given():
    strips = fit_strips()
    patients = tuple(Patient(sex=("female", "male")[at // 2 % 2]) for at in range(100))
    signal_mv = strips.signal_mv.copy()
    signal_mv[[each.sex == "male" for each in patients], 9] *= 2
    strips = replace(strips, signal_mv=signal_mv, patients=patients)
    untrained = Completer(recipe=replace(small_completer().recipe, epochs=4))
    completer = train_network(Training(network=untrained), strips, until_epoch=4).network

    female, unknown, male = (
        completer.complete(seen_mv(LIMB, 20), LIMB, patients=[Patient(sex=sex)] * 20)
        .signal_mv[:, 9]
        .std()
        for sex in ("female", None, "male")
    )

    assert 1.1 * female < unknown < male / 1.1


def test_an_untrained_completer_is_refused():
    with pytest.raises(InputError, match="untrained"):
        Completer().complete(seen_mv(LIMB), LIMB)


@pytest.mark.parametrize("leads", [(), "II", ("V7",), ("",), ("V1V2",), ("I-",), ("II-I-III",)])
def test_what_is_no_lead_is_refused(leads):
    with pytest.raises(InputError, match=r"no lead|no list|always zero"):
        lead_vectors(leads)


@pytest.mark.parametrize(
    ("signal_mv", "message"),
    [
        (np.zeros((2, 300)), "shape"),
        (np.zeros((1, 3, 300)), "shape"),
        (np.zeros((1, 2, 99)), "100 samples"),
        (np.full((1, 2, 300), np.nan), "NaN"),
    ],
)
def test_an_unusable_signal_is_refused(signal_mv, message):
    with pytest.raises(InputError, match=message):
        small_completer().complete(signal_mv, ("I", "II"))
