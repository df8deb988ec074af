from dataclasses import replace

import numpy as np
import pytest
import torch
import xgboost

from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.storage import codec
from leadwise.tasks.diagnosis.findings import training
from leadwise.tasks.diagnosis.findings.inputs import finding_inputs, hide_leads, join_inputs
from leadwise.tasks.diagnosis.findings.labels import Labels
from leadwise.tasks.diagnosis.findings.lead_sets import lead_set, read_as, usual_sets
from leadwise.tasks.diagnosis.findings.network import pool, pool_views
from leadwise.tasks.diagnosis.findings.predictor import join_predictors, predict, predict_lead_sets
from leadwise.tasks.diagnosis.findings.training import (
    FindingsRecipe,
    adapt,
    assemble_predictor,
    train_fold_network,
    train_fold_trees,
    training_set,
)
from leadwise.tasks.diagnosis.findings.trees import fit_trees
from leadwise.tasks.io.observe import keep_leads
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, LEADS
from leadwise.tasks.statistics.auroc import aurocs
from tests.support.ecgs import ecg
from tests.support.examinations import examined

RECIPE = FindingsRecipe(width=24, epochs=12, folds=2, rounds=10)
LEAD_SETS = [LEADS, ("I",), ("V2",), ("V2-V1",)]
N_RECORDS = 240


@pytest.fixture(scope="module")
def hearts():
    return finding_inputs(examined(*(ecg(seed, rate_hz=100, seconds=6) for seed in range(12))))


def planted(hearts, seed, lead="V2"):
    """Return noisy copies of a few hearts, of which every other has a raised T wave in one lead."""
    rng, has = np.random.default_rng(seed), np.arange(N_RECORDS) % 2
    copies = hearts.take(rng.integers(len(hearts), size=N_RECORDS))
    beat_mv = copies.beat_mv + rng.normal(0, 0.02, copies.beat_mv.shape)
    beat_mv[:, INDEPENDENT_LEADS.index(lead), 55:80] += 0.9 * has[:, None]
    ids = tuple(map(str, range(N_RECORDS)))
    labels = Labels(names=("tall T",), record_id=ids, patient_id=ids, truth=has[:, None] * 1.0)
    return replace(copies, record_id=ids, beat_mv=beat_mv.astype(np.float16)), labels


def trained(inputs, labels, seed=0):
    data = training_set(inputs, labels, 1)
    networks = [train_fold_network(data, RECIPE, seed, fold) for fold in range(2)]
    trees = [train_fold_trees(data, RECIPE, seed, fold) for fold in range(2)]
    return assemble_predictor(data, networks, trees, seed, LEAD_SETS)


def auroc(predictor, inputs, labels):
    return aurocs(predict(predictor, inputs).T[None], labels.truth == 1).item()


@pytest.fixture(scope="module")
def predictor(hearts):
    return trained(*planted(hearts, 0))


def test_a_finding_in_one_lead_is_lost_without_it_and_the_predictor_knows(hearts, predictor):
    inputs, labels = planted(hearts, 1)

    found = [auroc(predictor, hide_leads(inputs, leads), labels) for leads in LEAD_SETS]

    assert min(found[0], found[2], found[3]) > 0.9
    assert found[1] < 0.62
    assert "AUROC" in predictor.performance(["I"])["tall T"].cannot_assess_because
    assert predictor.performance(["V2"])["tall T"].cannot_assess_because is None
    assert predictor.performance(["V2", "V5"])["tall T"].is_approximate


def test_calibration_does_not_believe_what_was_memorised(hearts):
    inputs, labels = planted(hearts, 0)
    shuffled = replace(labels, truth=np.random.default_rng(0).permutation(labels.truth))

    predictor = trained(inputs, shuffled)

    assert predictor.performance(LEADS)["tall T"].auroc < 0.6
    assert np.abs(predict(predictor, planted(hearts, 1)[0]) - 0.5).mean() < 0.1


@pytest.mark.parametrize("n_records", [0, 1, 12])
def test_hardly_any_usable_record_still_gives_a_predictor_that_claims_nothing(hearts, n_records):
    inputs, labels = planted(hearts, 0)
    few = inputs.take(slice(0, 2 * n_records, 2)) if n_records else finding_inputs([])

    predictor = trained(few, labels)

    assert np.isfinite(predict(predictor, hearts)).all()
    assert predictor.performance(LEADS)["tall T"].cannot_assess_because


def test_a_patients_records_share_a_fold(hearts):
    inputs, labels = planted(hearts, 0)
    paired = replace(labels, patient_id=tuple(str(n // 2) for n in range(N_RECORDS)))

    folds = training_set(inputs, paired, 1).folds(0, 5)

    assert (folds[::2] == folds[1::2]).all()
    assert set(folds) == set(range(5))


def test_a_sample_keeps_labelled_records_in_order_and_patients_whole(hearts):
    _, labels = planted(hearts, 0)
    labels.truth[:40] = np.nan
    paired = replace(labels, patient_id=tuple(str(n // 2) for n in range(N_RECORDS)))

    taken = paired.sample(50)

    rows = [int(name) for name in taken.record_id]
    assert (len(rows), len(set(taken.patient_id))) == (50, 25)
    assert rows == sorted(rows)
    assert taken.is_labelled.all()
    assert paired.sample(N_RECORDS).record_id == labels.record_id[40:]


def test_training_pools_each_view_as_prediction_pools_its_leads():
    encoded = torch.randn(5, 4, 6, generator=torch.Generator().manual_seed(0)).relu()
    views = torch.tensor([[1, 1, 1, 1], [0, 0, 1, 0], [0, 1, 0, 1]])

    pooled = pool_views(encoded, views.float().expand(5, -1, -1))

    expected = [pool(encoded[:, view == 1]) for view in views]
    torch.testing.assert_close(pooled, torch.stack(expected, 1))


def test_calibrating_a_few_sets_at_a_time_gives_the_same_table(hearts, predictor, monkeypatch):
    (whole,) = predictor.ensembles
    data = training_set(*planted(hearts, 0), 1)
    networks = [replace(whole.networks, weights=(each,)) for each in whole.networks.weights]
    monkeypatch.setattr(training, "_MOST_LOGITS", 2 * N_RECORDS)

    (parted,) = assemble_predictor(data, networks, whole.trees, 0, LEAD_SETS).ensembles

    for name, values in vars(whole.table).items():
        np.testing.assert_allclose(getattr(parted.table, name), values, atol=0.01)


def test_training_again_gives_the_same_bytes(hearts, predictor):
    data = codec.encode(predictor).data

    assert codec.encode(trained(*planted(hearts, 0))).data == data
    assert (predict(codec.decode_named(data), hearts) == predict(predictor, hearts)).all()


def test_adapting_calibrates_for_the_device(hearts, predictor):
    def recorded(seed):
        inputs, labels = planted(hearts, seed)
        return hide_leads(replace(inputs, beat_mv=inputs.beat_mv * 0.4), ["V2"]), labels

    adapted, (inputs, labels) = adapt(predictor, *recorded(0)), recorded(1)

    before, after = (np.abs(predict(p, inputs) - labels.truth).mean() for p in (predictor, adapted))
    assert after < 0.6 * before
    assert len(adapted.ensembles[0].table.sets) == 1


def test_many_lead_sets_at_once_give_what_each_gives_alone(hearts):
    shipped = shipped_part("pack_findings")
    lead_sets = [*LEAD_SETS, ("I", "II", "V2"), ("III", "V5-RA", "V1-LA")]
    mixed = join_inputs([hide_leads(hearts, leads) for leads in lead_sets])

    together = predict_lead_sets(shipped, hearts, lead_sets)

    np.testing.assert_allclose(np.concatenate(together), predict(shipped, mixed), atol=1e-5)
    assert np.isnan(predict_lead_sets(shipped, hide_leads(hearts, ["I"]), [["V2"]])).all()


@pytest.mark.parametrize("leads", [["I"], ["aVL", "aVF"], ["V2-V1"], ["V1-V2"], ["V5-RA", "II"]])
def test_hiding_leads_is_close_to_recording_only_those(leads):
    shipped, recordings = shipped_part("pack_findings"), [ecg(seed) for seed in range(7)]
    whole = finding_inputs(examined(*recordings))
    few = finding_inputs(examined(*(keep_leads(each, leads) for each in recordings)))

    gaps = np.abs(predict(shipped, few) - predict(shipped, hide_leads(whole, leads)))

    assert (few.held == lead_set(leads)).all()
    assert np.median(gaps.max(axis=1)) < 0.15


def test_a_set_is_the_leads_that_follow_from_it():
    assert (lead_set(["I", "II"]) == lead_set(["III", "aVF"])).all()
    assert lead_set(INDEPENDENT_LEADS).all()
    assert len(usual_sets()) > 8 * 2**6


def test_an_unknown_combination_is_read_as_the_nearest_lead_to_scale():
    (vector,) = read_as(("-2*V5-0.1*V6",))

    assert np.flatnonzero(vector).tolist() == [INDEPENDENT_LEADS.index("V5")]
    assert vector.sum() == pytest.approx(-2.1, abs=0.05)


def test_the_trees_as_arrays_give_xgboosts_own_logits(hearts, monkeypatch):
    rng, fitted = np.random.default_rng(0), []
    inputs = planted(hearts, 0)[0]
    values = rng.normal(size=inputs.measurements.shape).astype(np.float32)
    values[rng.random(values.shape) < 0.2] = np.nan
    inputs = replace(inputs, measurements=values)
    train = xgboost.train

    def kept(options, data, rounds):
        booster = train(options, data, rounds)
        fitted.append(booster.predict(data, output_margin=True))
        return booster

    monkeypatch.setattr(xgboost, "train", kept)
    truth = np.column_stack([np.isnan(values[:, 0]), values[:, 1] > 1]).astype(np.float32)

    trees = fit_trees(inputs, truth, rounds=20, seed=0)

    np.testing.assert_allclose(trees.logits(inputs), fitted[0], atol=5e-3)


def test_a_users_finding_joins_the_shipped_ones_and_a_poorer_model_replaces_none(hearts, predictor):
    shipped = shipped_part("pack_findings")
    renamed = replace(predictor.ensembles[0], names=("MI",))
    poorer = replace(predictor, ensembles=(renamed,), source={"MI": 0})

    joined = join_predictors(predictor, shipped)

    assert joined.names == (*shipped.names, "tall T")
    expected = np.hstack([predict(shipped, hearts), predict(predictor, hearts)])
    np.testing.assert_array_equal(predict(joined, hearts), expected)
    assert join_predictors(poorer, shipped) is shipped
