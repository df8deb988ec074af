"""A planted case: SPOT is a dip in V2's ST segment alone, and a label of the user's own."""

import csv
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import leadwise
from leadwise.jobs.studies.lead_advice.evidence.diagnosis import (
    finding_scores,
    score_findings,
    score_measurements,
)
from leadwise.jobs.studies.lead_advice.evidence.groups import can_be_scored, draw_groups
from leadwise.jobs.studies.lead_advice.evidence.packing import pack_advice
from leadwise.jobs.studies.lead_advice.evidence.plan import TrialPlan
from leadwise.jobs.studies.lead_advice.evidence.trials import examine_alone, predict_unseen
from leadwise.jobs.studies.shipped.advice.card import card
from leadwise.jobs.studies.shipped.advice.scores import compare_with_analyze, headline_scores
from leadwise.tasks.devices.recommendation import recommend
from leadwise.tasks.devices.sets import REFERENCES, SINGLE_LEADS, DeviceConstraints
from leadwise.tasks.diagnosis.findings.predictor import predict
from leadwise.tasks.io.cohorts.cohort import CohortSettings
from leadwise.tasks.io.cohorts.open import open_cohort
from leadwise.tasks.observability.noise import DeviceNoise
from leadwise.tasks.reconstruction.bases import fit_moments
from tests.support.advice import made_up_advice
from tests.support.evaluate import evaluate
from tests.support.model_files import write_model
from tests.support.planted import write_planted_cohort
from tests.support.strips import synthetic_sample
from tests.support.studies import configured

SETS = [
    *((lead,) for lead in SINGLE_LEADS),
    *DeviceConstraints(n_electrodes=4).lead_sets(),
    *REFERENCES,
]
ALONE = [("II",), ("V2-V1",)]
SETTINGS = {
    "size": "quick",
    "seeds": "42",
    "findings.training.epochs": 30,
    "search.n_examined_records": 12,
}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = write_planted_cohort(tmp_path_factory.mktemp("advice") / "planted", 160)
    cohort = open_cohort(folder, CohortSettings(test_share=0.35))
    core, settings = configured("lead-advice", cohort, SETTINGS, {})
    noise, known = DeviceNoise(rms_uv=5), {}
    plan = TrialPlan(core, settings.search, noise, SETS)
    predictor, trials, rosters = evaluate((plan.predictor, plan.trials, plan.rosters), known)
    parts = [
        score_findings(predictor, *trials, rosters, SETS, draws=100),
        score_measurements(*trials, rosters, plan.measured_sets, SETS, draws=100),
    ]
    group = trials[1].group
    alone = evaluate(plan.alone(group, ALONE), known)
    return SimpleNamespace(
        cohort=cohort,
        folder=folder,
        model=evaluate(core.measurement_model, known),
        predictor=predictor,
        trials=trials,
        rosters=rosters,
        all_alone=replace(trials[1], alone=alone, alone_sets=ALONE),
        advice=pack_advice(SETS, parts, fit_moments(*synthetic_sample(12)), None, noise),
    )


def test_a_finding_that_shows_only_in_v2_is_lost_without_it(trial):
    found = recommend(trial.advice, DeviceConstraints(n_electrodes=4), None)
    profiles = {row.leads: row for row in found.profiles}

    assert all("V2" in leads for leads in found.tied)
    assert profiles["I+II+V2"].by_class["auroc_SPOT"] > 0.95
    for row in (row for row in profiles.values() if "V2" not in row.electrodes):
        assert row.by_class["auroc_SPOT"] < 0.72
        assert row.by_class["auroc_AF"] > 0.9
        assert row.worst_finding in ("SPOT", "NORM")
    assert "of SPOT" in profiles["I+II+V5"].blind_spots[0]


def test_the_st_level_needs_v2_too_and_the_rate_needs_any_lead(trial):
    found = recommend(trial.advice, DeviceConstraints(n_leads=1), "st")
    by_lead = {row.leads: row.by_measurement for row in found.profiles}

    assert by_lead["V2"]["st_error_uv"] < by_lead["II"]["st_error_uv"] / 2
    assert by_lead["II"]["rate_agreement"] > 0.9


@pytest.mark.parametrize("leads", ALONE)
def test_a_set_that_is_examined_alone_gets_the_probabilities_of_analyze(trial, tmp_path, leads):
    group = trial.trials[1].group
    ids = group.record_id[:3]
    block = {each: trial.cohort.sources[each] for each in ids}
    model = write_model(tmp_path / "model", "pack_findings", trial.predictor)

    alone = examine_alone(block, group, trial.model, trial.predictor, None, [leads])
    leadwise.analyze([block[each].file for each in ids], out=tmp_path, leads=leads, model=model)

    with (tmp_path / "analysis.csv").open() as file:
        rows = {row["record_id"]: row for row in csv.DictReader(file)}
    name = "SPOT" if "V2-V1" in leads else "AF"
    given = [float(rows[each][f"p_{name}"]) for each in ids]
    assert alone.probability[0, :, trial.predictor.names.index(name)] == pytest.approx(
        given, abs=1e-3
    )


def test_a_record_that_analyze_refuses_for_its_noise_has_no_answer(trial):
    group = trial.trials[1].group
    block = {each: trial.cohort.sources[each] for each in group.record_id[:3]}
    noise = DeviceNoise(rms_uv=1000)

    alone = examine_alone(block, group, trial.model, trial.predictor, noise, [("II",)])

    assert np.isnan(alone.probability).all()
    assert np.isnan(alone.measured).all()


def test_with_every_record_examined_alone_the_auroc_is_that_of_those_predictions(trial):
    trials = trial.all_alone
    group = trials.usable(trial.rosters)

    aurocs, _ = finding_scores(trial.predictor, trials, group, ["SPOT"], ALONE, draws=0)

    _, probability = trials.from_alone("probability", group.record_id)
    scores = np.nan_to_num(probability[..., trial.predictor.names.index("SPOT")], nan=-1)
    truth = group.labels.columns(["SPOT"])[:, 0]
    assert aurocs.value[0] == pytest.approx([roc_auc_score(truth, s) for s in scores], abs=1e-5)


def test_a_record_that_chooses_is_predicted_only_by_its_own_folds_network(trial):
    def changed_by_the_first_network(trials):
        inputs, ensemble = trials.hidden[0].inputs, trial.predictor.ensemble_for("SPOT")
        first, *others = ensemble.networks.weights
        spoilt = ({name: 0 * each for name, each in first.items()}, *others)
        broken = replace(ensemble, networks=replace(ensemble.networks, weights=spoilt))
        whole, part = (
            predict_unseen(
                replace(trial.predictor, ensembles=(each,), source={"SPOT": 0}),
                inputs,
                trials.group,
                REFERENCES[1:],
            )
            for each in (ensemble, broken)
        )
        return np.mean(whole != part)

    choosing, scoring = map(changed_by_the_first_network, trial.trials)
    assert 0 < choosing < 1 == scoring
    test = trial.trials[1]
    unseen = predict_unseen(trial.predictor, test.hidden[0].inputs, test.group, REFERENCES[:1])
    np.testing.assert_allclose(
        unseen[0], predict(trial.predictor, test.hidden[0].inputs), atol=1e-5
    )


def test_a_small_test_set_gives_way_to_half_of_the_patients(trial):
    few = [
        replace(r, split="test" if at < 8 else "train") for at, r in enumerate(trial.cohort.records)
    ]

    usual = draw_groups(trial.cohort.records, ["SPOT"], (999, 999), seed=0)
    halves = draw_groups(few, ["SPOT"], (999, 999), seed=0)

    assert usual[1].is_test.all()
    assert not usual[0].is_test.any()
    assert can_be_scored(halves).all()
    assert not set(halves[0].labels.patient_id) & set(halves[1].labels.patient_id)


def test_the_model_card_gives_the_first_sets_and_the_gap_to_analyze(trial):
    gaps = compare_with_analyze(trial.advice, trial.predictor, trial.all_alone, trial.rosters)

    text = card([*headline_scores(made_up_advice()), *gaps])

    assert "| 4 | I+II+V" in text
    assert "| III | — | 0.85 (" in text
    assert re.search(r"\| V2-V1 \| 0\.\d+ \| [+−]0\.0\d+ \| 0\.\d+ \|", text)
