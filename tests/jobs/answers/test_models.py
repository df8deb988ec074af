"""Models are found by their step's name, so an all but empty one can stand for a trained one."""

import dataclasses
import shutil
import sys

import numpy as np
import pytest

import leadwise
from leadwise.jobs.answers.models import Models
from leadwise.jobs.model_file import Packed, write_model_file
from leadwise.jobs.studies.shipped.model import shipped_digest
from leadwise.storage import codec
from leadwise.storage.cleanup import collect_garbage
from leadwise.storage.packs import Entry
from leadwise.storage.results import Results
from leadwise.storage.runs import Run, RunLabel
from leadwise.storage.store import Store, UsageError, digest
from leadwise.storage.task_log import save_run
from leadwise.tasks.devices.advice import Advice, probe_advice
from leadwise.tasks.reconstruction.pack import PackedCompleter


def light_model(number, n_samples=5):
    parts = {"noise_uv": number, "noise_mv2": np.ones((12, n_samples))}
    empty = dict.fromkeys(each.name for each in dataclasses.fields(Advice))
    return Advice(**empty | parts | {"fingerprint": probe_advice()})


def add_run(folder, number, *, step="pack_advice", n_samples=5, status="finished", **label):
    store = Store.create(folder)
    data = codec.encode(light_model(number, n_samples)).data
    results = Results(store)
    results.add(Entry(f"key{number}", digest(data), len(data), "", step, "", "", ""), data)
    results.commit()
    run = Run(
        **vars(RunLabel(**{"study": "lead-advice", "cohort": "ward"} | label)),
        run_id=f"run-{number}",
        started_at="2027-01-01",
        status=status,
        sole_results={step: digest(data)},
    )
    save_run(store, run, [])


def load(**source):
    return Models(**source).load("pack_advice", Advice)


@pytest.mark.parametrize("n_samples", [5, 5000])
def test_the_latest_finished_run_that_has_the_model_is_used(store, capsys, n_samples):
    add_run(store, 1)
    add_run(store, 2, n_samples=n_samples)
    add_run(store, 3, status="failed")
    add_run(store, 4, step="pack_analyzer")
    assert load(store=store).value.noise_uv == 2
    assert "From run run-2: lead-advice on ward" in capsys.readouterr().err
    assert load(store=store, run="1").value.noise_uv == 1


@pytest.mark.parametrize("trial", [{"size": "quick"}, {"synthetic": True}])
def test_a_trial_replaces_the_shipped_model_only_on_request(store, capsys, trial):
    add_run(store, 1, **trial)

    assert load(store=store).is_shipped
    assert "run-1" in capsys.readouterr().err
    chosen = load(store=store, run="1")
    assert chosen.value.noise_uv == 1
    assert ("synthetic" if "synthetic" in trial else "quick run is a trial") in chosen.origin


def test_a_run_replaces_only_the_parts_that_it_trained(store):
    assert load(store=store).origin == f"From the shipped model {shipped_digest()}."
    assert not store.exists()
    add_run(store, 1)
    assert not load(store=store).is_shipped
    assert Models(store=store).load("pack_completer", PackedCompleter).is_shipped


def test_a_tilde_is_the_home_folder(store, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(store.parent)
    add_run(store, 1)
    leadwise.export("~/models", store=store)
    assert load(model="~/models").value.noise_uv == load(model=tmp_path / "models").value.noise_uv


def test_a_sweep_is_not_passed_over_for_an_older_model(store):
    add_run(store, 1)
    add_run(store, 2, step="another", variants={"seeds=1": {"seeds": "1"}})
    with pytest.raises(UsageError, match="run-2 is a sweep"):
        load(store=store)


def test_a_model_of_few_patients_is_exported_only_on_request(store, tmp_path):
    add_run(store, 1, n_training_patients=300)
    add_run(store, 2, n_training_patients=299)
    file = tmp_path / "models"

    with pytest.raises(UsageError, match=r"run-2 learnt from 299 patients.*--allow-small-cohort"):
        leadwise.export(file, store=store)

    assert not file.exists()
    assert leadwise.export(file, store=store, run="1")
    assert leadwise.export(file, store=store, allow_small_cohort=True)


def test_a_freed_model_is_told(store):
    add_run(store, 1, n_samples=5000)
    shutil.rmtree(store / "values")
    with pytest.raises(UsageError, match="Run lead-advice again"):
        load(store=store)


def test_an_export_stands_without_the_store(store, tmp_path, capsys):
    add_run(store, 1)
    origins = leadwise.export(tmp_path / "models", store=store)
    assert "no model for `complete`" in capsys.readouterr().err
    shutil.rmtree(store)
    loaded = load(model=tmp_path / "models")
    assert (loaded.value.noise_uv, loaded.origin) == (1, origins["advise"])
    assert Models(model=tmp_path / "models").load("pack_completer", PackedCompleter).is_shipped


def test_an_export_replaces_only_an_earlier_export(store, tmp_path):
    add_run(store, 1)
    for _ in range(2):
        leadwise.export(tmp_path / "models", store=store)
    (tmp_path / "thesis").write_text("years of work")
    with pytest.raises(UsageError, match="not an earlier export"):
        leadwise.export(tmp_path / "thesis", store=store)
    assert (tmp_path / "thesis").read_text() == "years of work"


@pytest.mark.parametrize(
    "damage", [lambda d: d[:-9], lambda d: d[:-9] + bytes(9), lambda d: b"", lambda d: b"I,II\n"]
)
def test_a_damaged_file_is_refused(store, tmp_path, damage):
    add_run(store, 1)
    leadwise.export(file := tmp_path / "models", store=store)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(UsageError, match="damaged"):
        load(model=file)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"noise_uv", b"noise_mv"),
        (b'"advice"', b'"advise"'),
        (b'"advice"', b'"this:s"'),
    ],
)
def test_a_model_whose_classes_differ_from_ours_is_refused(tmp_path, old, new):
    data = codec.encode(light_model(1)).data.replace(old, new)
    write_model_file(tmp_path / "models", {"pack_advice": Packed(data, "")})
    with pytest.raises(UsageError, match="Another version"):
        load(model=tmp_path / "models")
    assert "this" not in sys.modules


@pytest.mark.parametrize("trial", [{"size": "quick"}, {"synthetic": True}])
def test_a_later_trial_is_named_and_does_not_replace_a_full_model(store, tmp_path, capsys, trial):
    add_run(store, 1)
    add_run(store, 2, **trial)

    assert load(store=store).value.noise_uv == 1
    assert "The later run run-2" in capsys.readouterr().err
    assert "run-1" in leadwise.export(tmp_path / "models", store=store)["advise"]
    assert "The later run run-2" in capsys.readouterr().err
    assert load(store=store, run="2").value.noise_uv == 2
    assert "run run-1 (lead-advice on ward, default protocol, full size)" in capsys.readouterr().err


def test_a_quick_run_on_real_recordings_comes_before_a_synthetic_one(store, tmp_path):
    add_run(store, 1, size="quick")
    add_run(store, 2, synthetic=True)
    assert "run-1" in leadwise.export(tmp_path / "models", store=store)["advise"]


def test_an_earlier_model_of_far_more_patients_is_named(store, capsys):
    add_run(store, 1, n_training_patients=17_000)
    add_run(store, 2, n_training_patients=80, cohort="pilot")
    assert load(store=store).value.noise_uv == 2
    assert "learnt from 17,000 patients, and this one from 80" in capsys.readouterr().err


def test_gc_keeps_the_model_in_use_when_later_runs_of_its_study_made_none(store):
    add_run(store, 1, n_samples=5000)
    add_run(store, 2, step="another")
    add_run(store, 3, size="quick")

    collect_garbage(Store.open(store), keep=0, announce=print, remove=True)

    assert load(store=store).value.noise_uv == 1


def test_a_damaged_run_is_told_to_whoever_gets_an_older_model(store, capsys):
    add_run(store, 1)
    add_run(store, 2)
    (store / "runs" / "run-2.json").write_text("{")
    assert load(store=store).value.noise_uv == 1
    assert "run-2.json is damaged" in capsys.readouterr().err


def test_an_export_is_private_in_a_folder_that_is_not(store, tmp_path):
    add_run(store, 1)
    tmp_path.chmod(0o755)
    leadwise.export(tmp_path / "models", store=store)
    assert [path.stat().st_mode & 0o777 for path in (tmp_path, tmp_path / "models")] == [
        0o755,
        0o600,
    ]
