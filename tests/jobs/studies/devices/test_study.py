import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import wfdb
from sklearn.metrics import roc_auc_score

import leadwise
from leadwise.jobs.answers.analysis.device import load_device
from leadwise.jobs.answers.models import Models
from leadwise.jobs.report import write_report
from leadwise.jobs.studies.devices.summary import summarise_devices
from leadwise.storage.database import read_results
from leadwise.storage.store import Store, UsageError
from tests.support.browser import DESKTOP, PHONE, chromium, opened
from tests.support.planted import write_planted_cohort

SETTINGS = {
    "size": "quick",
    "seeds": [42, 1],
    "cohort.test_share": 0.35,
    "findings.training.epochs": 30,
}
MARKUP = "<b>twin & co"
DEVICES = {
    "chest": 'leads = ["II", "V2"]\nhigh_pass_hz = 0.05\nnoise_uv = 5',
    MARKUP: 'leads = "II, V2"\nnoise_uv = 5.0\nhigh_pass_hz = 0.05',
    "limb": 'leads = ["II"]\nhigh_pass_hz = 0.05',
    "filtered": 'leads = ["II"]\nhigh_pass_hz = 1.5\nresolution_uv = 1',
}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    cohort = write_planted_cohort(folder / "planted", 160)
    files = {name: folder / f"{name}.toml" for name in DEVICES}
    for name, text in DEVICES.items():
        files[name].write_text(text)

    def run(names, store=folder / "store", **options):
        devices = [files.get(name, name) for name in names]
        options = {"settings": SETTINGS, "debug": True} | options
        return leadwise.run("devices", cohort=cohort, devices=devices, store=store, **options)

    run_id = run(DEVICES).run.run_id
    return SimpleNamespace(cohort=cohort, store=folder / "store", files=files, run=run, id=run_id)


@pytest.fixture
def copy(trial, tmp_path):
    return shutil.copytree(trial.store, tmp_path / "store")


def table(store, name, *index):
    return leadwise.sql(f"FROM {name}", store=store).set_index(list(index)).sort_index()


def test_a_finding_in_v2_alone_is_lost_without_it(trial):
    rows = table(trial.store, "device_findings", "finding", "device").loc["SPOT"]
    assert rows.auroc["chest"] > 0.95
    assert rows.auroc_low["limb"] < 0.5 < rows.auroc_high["limb"]
    assert rows.loss_low["limb"] > 0.2
    assert (rows.is_assessed["chest"], rows.is_assessed["limb"]) == (True, False)
    costs = table(trial.store, "device_costs", "device", "outcome", "property").cost
    assert costs["limb", "SPOT"].idxmax() == "leads"


def test_a_stronger_high_pass_costs_the_st_level_and_not_the_rhythm(trial):
    rmse = table(trial.store, "device_errors", "measurement", "device").rmse
    assert rmse["st", "filtered"] > max(40, 5 * rmse["st", "limb"])
    assert rmse["rate", "filtered"] < 0.5
    auroc = table(trial.store, "device_findings", "finding", "device").auroc
    assert min(auroc["AF", "filtered"], auroc["AF", "limb"]) > 0.97
    costs = table(trial.store, "device_costs", "device", "outcome", "property").cost
    assert costs["filtered", "st"].idxmax() == "high_pass_hz"


def test_two_equal_devices_tie(trial):
    pair = table(trial.store, "device_differences", "device", "other").loc["chest", MARKUP]
    assert (pair[["difference", "difference_low", "difference_high"]].dropna() == 0).all(axis=None)
    assert pair.difference.notna().sum() == 4
    rmse = table(trial.store, "device_errors", "device", "measurement").rmse
    assert rmse["chest"].equals(rmse[MARKUP])


def test_the_stored_predictions_give_the_stored_auroc(trial):
    rows = table(trial.store, "device_predictions", "device", "finding").loc["limb", "SPOT"]
    auroc = table(trial.store, "device_findings", "device", "finding").auroc["limb", "SPOT"]
    assert roc_auc_score(rows.has_finding, rows.probability) == pytest.approx(auroc)


def test_only_a_device_with_chance_in_it_is_drawn_for_every_seed(trial):
    n_seeds = table(trial.store, "devices", "device").n_seeds
    assert (n_seeds["chest"], n_seeds["limb"]) == (2, 1)


def test_the_summary_gives_each_devices_verdict(trial):
    with read_results(Store.open(trial.store)) as connection:
        lines = list(summarise_devices(connection, trial.id))
    assert any(line.startswith("limb catches 1 of 2 findings and misses SPOT.") for line in lines)
    assert f"chest and {MARKUP} tie: no finding tells them apart." in lines


def test_a_sweep_changes_a_property_and_reuses_what_is_stored(trial, copy):
    sweep = {"high_pass_hz": [0.05, 0.67]}
    outcome = trial.run(["limb"], copy, sweep=sweep, settings=SETTINGS | {"costs": False})
    fits = [task.status for task in outcome.tasks if task.task == "fit_to_device"]
    assert sorted(fits) == ["cached", "computed"]
    rmse = table(copy, "device_errors", "measurement", "variant").rmse["st"]
    assert rmse["high_pass_hz=0.67"] > 3 * rmse["high_pass_hz=0.05"]
    # The earlier run still holds the predictors, and the sweep stops no export.
    leadwise.export(copy / "models.leadwise", store=copy, allow_small_cohort=True)
    found = load_device("limb", Models(store=copy / "none", model=copy / "models.leadwise"))
    assert found.value.device.leads == ("II",)


def test_noise_counts_by_its_contents_and_not_by_its_folder(trial, copy, tmp_path):
    """Each `ray job submit` runs in a new copy of the working directory."""

    def run_from(folder, seed):
        folder.mkdir()
        noise_mv = np.random.default_rng(seed).normal(size=(4_000, 1))
        wfdb.wrsamp("hum", 360, ["mV"], ["noise"], noise_mv, fmt=["16"], write_dir=str(folder))
        text = 'leads = ["II"]\nnoise_recording = "hum.hea"\nnoise_recording_uv = 50'
        (folder / "noisy.toml").write_text(text)
        outcome = trial.run(
            [folder / "noisy.toml"], copy, settings=SETTINGS | {"n_draws": 1, "costs": False}
        )
        return {task.task for task in outcome.tasks if task.status == "computed"}

    run_from(tmp_path / "first", seed=0)
    assert run_from(tmp_path / "moved", seed=0) == set()
    assert {"read_noise", "read_through"} <= run_from(tmp_path / "edited", seed=1)


def test_analyze_applies_the_devices_own_leads_predictor_and_high_pass(trial):
    paths = [trial.cohort / f"r{index}.hea" for index in range(4)]
    analyses = leadwise.analyze(paths, device=trial.files["chest"], store=trial.store)
    assert "fitted for the device chest" in analyses.method.origin
    rows = analyses.to_pandas()
    assert (rows.p_SPOT > 0.5).tolist() == [False, True, False, True]
    assert rows.i_r_mv.isna().all()
    filtered = leadwise.analyze(paths[0], device="filtered", store=trial.store).to_pandas()
    assert "1.5 Hz" in filtered.st_affected_because[0]
    with pytest.raises(leadwise.InputError, match="Drop --leads"):
        leadwise.analyze(paths[0], device="limb", leads="II", store=trial.store)


def test_an_edited_device_gets_no_stale_predictor(trial, tmp_path):
    (tmp_path / "limb.toml").write_text('leads = ["II"]\nhigh_pass_hz = 0.5')
    with pytest.raises(UsageError, match=r"its high_pass_hz was different\. Run `leadwise run dev"):
        load_device(tmp_path / "limb.toml", Models(store=trial.store))


def test_with_no_fitted_predictor_the_run_to_make_is_named(tmp_path):
    with pytest.raises(UsageError, match="leadwise run devices --cohort PATH --device watch`"):
        load_device("watch", Models(store=tmp_path))


@pytest.mark.parametrize(
    ("study", "devices", "message"),
    [("devices", [], "needs a device"), ("core", ["watch"], "uses no device")],
)
def test_devices_go_with_the_study_that_uses_them(trial, store, study, devices, message):
    with pytest.raises(UsageError, match=message):
        leadwise.run(study, cohort=trial.cohort, devices=devices, store=store)


def test_the_page_fits_any_screen_and_keeps_names_as_text(trial, tmp_path):
    report = write_report(Store.open(trial.store), tmp_path)
    assert "Which of its properties costs the most?" in report.read_text()
    with chromium() as browser:
        for viewport in (DESKTOP, PHONE):
            with opened(browser, tmp_path / "devices.html", viewport) as page:
                assert page.locator("article h2").all_inner_texts() == list(DEVICES)
                assert page.locator("article img").count() == 2 * len(DEVICES)
                assert "The choice of leads costs the most" in page.inner_text("article >> nth=2")
