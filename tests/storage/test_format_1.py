"""A store and a model file of format 1. The script in `fixtures/format_1` made them."""

import csv
import json
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import leadwise
from leadwise.jobs.answers.models import Models
from leadwise.jobs.model_file import read_model_file
from leadwise.jobs.report import write_report
from leadwise.jobs.reporting import figure_files
from leadwise.storage import codec, loader
from leadwise.storage.database import open_rows, read_results
from leadwise.storage.runs import list_runs
from leadwise.storage.store import Store, UsageError
from leadwise.tasks.reconstruction import format_1
from leadwise.tasks.reconstruction.pack import PackedCompleter
from leadwise.tasks.surrogate import dipole
from leadwise.tasks.surrogate.fitting import fit_beats
from leadwise.tasks.surrogate.pack import PackedDipole
from tests.support.cluster import PRIVATE_MOUNTS
from tests.support.model_files import write_model
from tests.support.reports import add_run
from tests.support.stores import LEADWISE, assert_text_gives_the_columns, query

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "format_1" / "release.tar.xz"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def expected(release):
    return json.loads((release / "expected" / "summary.json").read_text())


@pytest.fixture
def old_store(release, store):
    return shutil.copytree(release / "store", store)


@pytest.fixture(params=["store", "model"])
def source(request, release):
    """Where an answer finds its model."""
    if request.param == "model":
        return {"model": release / "models.leadwise"}
    return {"store": request.getfixturevalue("old_store")}


def only_row(path):
    (row,) = csv.DictReader(path.read_text().splitlines())
    return row


def assert_same_values(found, wanted):
    for column, text in wanted.items():
        try:
            number = float(text)
        except ValueError:
            assert bool(found[column]) == bool(text), column  # The wording may have changed.
        else:
            assert float(found[column]) == pytest.approx(number, rel=0.01, abs=0.002), column


@pytest.mark.parametrize("name", codec.STORED_TYPES)
def test_each_stored_type_is_at_its_address(name):
    assert codec.type_name(codec.find_type(name, {})) == codec.STORED_TYPES[name]


def test_old_weights_give_the_same_parameters_and_completed_leads(release, source):
    analyzer = Models(**source).load("pack_analyzer", PackedDipole).value
    completer = Models(**source).load("pack_completer", PackedCompleter).value.completer

    with np.load(release / "expected" / "weights.npz") as then:
        moved = fit_beats(analyzer.trained, then["beat_mv"]) - then["parameters"]
        completed = completer.complete(then["signal_mv"], ("I", "II", "V2"))
        assert np.abs(moved / analyzer.trained.model.half_range).max() < 1e-3
        assert np.allclose(completed.signal_mv, then["completed_mv"], atol=1e-5)


def test_the_fit_is_as_it_was(release, source, tmp_path):
    leadwise.analyze(release / "recording", out=tmp_path, **source)

    then = only_row(release / "expected" / "analysis.csv")
    then["neighbour_delay_ms"] = then.pop("rr_ms")
    now, model = only_row(tmp_path / "analysis.csv"), dipole.Dipole()
    moved = [float(now[name]) - float(then[name]) for name in model.parameter_names]
    # Today's detector times each QRS a fraction of a millisecond otherwise.
    assert np.abs(moved / model.half_range).max() < 0.005
    assert float(now["nrmse"]) == pytest.approx(float(then["nrmse"]), rel=0.01)


def test_the_completion_is_as_it_was_with_what_it_lacks_from_the_shipped_model(
    release, source, tmp_path
):
    leadwise.complete(release / "recording", out=tmp_path / "out", leads="I,II,V2", **source)

    then = only_row(release / "expected" / "completion.csv")
    now = only_row(tmp_path / "out" / "completion.csv")
    del then["st_answer"]
    assert 1.2 < float(now["band_width_mv"]) / float(then.pop("band_width_mv")) < 1.5
    assert_same_values(now, then)
    assert float(now["v4_r_low_mv"]) < float(now["v4_r_high_mv"])
    assert "For amplitudes and findings, and the bands' margin" in now["origin"]
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "out").iterdir()} == {0o600}


def test_old_advice_gives_way_to_the_shipped_model_and_says_so(source, capsys, tmp_path):
    advice = leadwise.advise(n_leads=2, **source)

    assert advice.standings == leadwise.advise(n_leads=2, store=tmp_path / "none").standings
    assert "older Leadwise" in capsys.readouterr().err
    assert "From the shipped model" in advice.origin


def test_an_export_of_an_old_store_names_no_module(old_store, tmp_path):
    leadwise.export(file := tmp_path / "models", store=old_store)

    assert b"leadwise.tasks" not in file.read_bytes()
    assert "pack_advice" not in read_model_file(file)
    for packed in read_model_file(file).values():
        assert codec.encode(codec.decode_named(packed.data)).types


def test_advice_from_an_old_file_imports_no_torch(release):
    script = (
        f"import sys, leadwise; leadwise.advise(n_leads=2, model='{release}/models.leadwise'); "
        "assert not {'torch', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("step", "kind", "module", "constant", "named"),
    [
        ("pack_analyzer", PackedDipole, dipole, "_REACH", "the dipole model"),
        ("pack_completer", PackedCompleter, format_1, "_TYPICAL_MV", "the completer"),
    ],
)
def test_an_edited_constant_shuts_out_older_models_and_not_newer_ones(
    source, tmp_path, monkeypatch, step, kind, module, constant, named
):
    parts = vars(Models(**source).load(step, kind).value)
    monkeypatch.setattr(module, constant, 0.6 * getattr(module, constant))

    with pytest.raises(UsageError, match=f"The code behind {named} has changed"):
        Models(**source).load(step, kind)
    packed_now = kind(**{name: part for name, part in parts.items() if name != "fingerprint"})
    assert Models(model=write_model(tmp_path / "new", step, packed_now)).load(step, kind)


@pytest.mark.parametrize("kept", ["everything", "the files", "the database"])
def test_every_row_is_there_and_estimates_gain_their_columns(old_store, expected, kept):
    source = old_store
    if kept == "the files":
        (old_store / "results.duckdb").unlink()
    elif kept == "the database":
        source = shutil.copy(old_store / "results.duckdb", old_store.parent / "copy.duckdb")

    assert_every_row(source, expected)

    with read_results(open_rows(source)) as connection:
        assert connection.execute(
            "SELECT DISTINCT leads, segment, lead FROM estimates "
            "WHERE experiment = 'lead_identifiability' AND item = 'I+II+V2 / QRS / V4'"
        ).fetchall() == [("I+II+V2", "QRS", "V4")]
        found = connection.execute("SELECT DISTINCT experiment, item, metric FROM estimates")
        unknown = {row[0] for row in found.fetchall() if loader.format_1_columns(*row) is None}
    assert unknown == set()


def test_the_report_has_every_table_and_figure_that_it_had(
    old_store, expected, tmp_path, monkeypatch
):
    # Drawing is most of a report's time.
    monkeypatch.setattr(
        figure_files, "render", lambda *_: dict.fromkeys(["svg", "pdf", "png"], b"")
    )

    write_report(open_rows(old_store), tmp_path / "report")

    lines = {
        path.stem: len(list(csv.reader(path.read_text().splitlines())))
        for path in tmp_path.glob("report/tables/*.csv")
    }
    figures = sorted(path.stem for path in tmp_path.glob("report/figures/*.pdf"))
    then = expected["report"]
    # The tables of lead sets have since been merged, and list only sets that use their electrodes.
    merged = ("best-sets-", "lead-sets", "single-leads")
    then = then | {"tables": {k: n for k, n in then["tables"].items() if not k.startswith(merged)}}
    listed = (tmp_path / "report" / "tables" / "lead-sets.csv").read_text()
    assert all(part in listed for part in ("Mean AUROC", "MI AUROC", "\nIII,2,0.", "\nI+II,3,0."))
    assert "An older Leadwise made these results" in (tmp_path / "report/report.html").read_text()
    # A table that has since been renamed is known by its length.
    lost = Counter(n for name, n in then["tables"].items() if lines.get(name) != n)
    assert not lost - Counter(n for name, n in lines.items() if name not in then["tables"])
    assert len(figures) >= len(then["figures"])


def test_an_upgrade_makes_the_files_private_and_keeps_the_users_own(old_store):
    with duckdb.connect(old_store / "results.duckdb") as connection:
        connection.execute("CREATE VIEW mine AS SELECT item FROM estimates")
    (old_store / "notes.txt").touch()
    for path in (old_store, *old_store.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)

    assert query(old_store, "FROM mine")

    assert (old_store / "store-format").read_text() == "2\n"
    open_to_others = {
        path for path in (old_store, *old_store.rglob("*")) if path.stat().st_mode & 0o77
    }
    assert open_to_others == {old_store, old_store / "notes.txt"}


@pytest.mark.parametrize("during", ["store.make_private", "views.refresh_views"])
def test_an_upgrade_that_is_killed_starts_again(old_store, expected, during):
    script = (
        "import os, sys; from leadwise.storage import database, store, views\n"
        f"{during} = lambda *_: os.kill(os.getpid(), 9)\n"
        "database.load_waiting_rows(store.Store.open(sys.argv[1]))"
    )
    assert subprocess.run([sys.executable, "-c", script, old_store]).returncode == -9

    assert_every_row(old_store, expected)
    assert query(old_store, "SELECT count(leads) > 0 FROM estimates") == [(True,)]


@pytest.mark.parametrize("has_database", [True, False])
def test_a_read_only_store_opens(old_store, tmp_path, has_database):
    if not has_database:
        (old_store / "results.duckdb").unlink()
    script = (
        'mount --bind -o ro "$0" "$0" && "$@" export models --store "$0" && '
        '"$@" sql "SELECT count(leads) > 0 AS filled FROM estimates" --format csv --store "$0"'
    )
    if subprocess.run([*PRIVATE_MOUNTS, "true"]).returncode:
        pytest.skip("This machine allows no mount namespace")

    command = [*PRIVATE_MOUNTS, "sh", "-c", script, old_store, *LEADWISE]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    assert done.stdout.endswith("filled\ntrue\n"), done.stderr
    assert (old_store / "store-format").read_text() == "1\n"


def test_a_new_run_replaces_old_rows_though_its_steps_have_other_names(old_store):
    (old,) = list_runs(Store.open(old_store))
    counts = "SELECT experiment, count(*) FROM estimates GROUP BY 1"
    before = dict(query(old_store, counts))
    row = leadwise.Estimate(experiment="class_retention", item="", metric="", value=1.0)
    context = {
        name: getattr(old, name) for name in ("cohort", "cohort_digest", "synthetic", "size")
    }

    add_run(old_store, {"estimates": [row]}, **context)

    assert dict(query(old_store, counts)) == before | {"class_retention": 1}


def test_a_new_run_of_one_study_keeps_the_old_comparisons_of_the_others(old_store):
    (old,) = list_runs(Store.open(old_store))
    counts = "SELECT task, count(*) FROM comparison JOIN stored.shown USING (task_key) GROUP BY 1"
    before = dict(query(old_store, counts))
    row = leadwise.Estimate(experiment="", item="", metric="", value=1.0)
    context = {
        name: getattr(old, name) for name in ("cohort", "cohort_digest", "synthetic", "size")
    }

    add_run(old_store, {"comparison": [row]}, task_name="compare_core", **context)

    assert len(before) == 3
    assert dict(query(old_store, counts)) == before | {"compare_core": 1}


def test_upgraded_estimates_have_the_columns_of_new_ones(old_store, tmp_path):
    row = leadwise.Estimate(experiment="", item="", metric="", value=1.0)
    add_run(tmp_path / "new", {"estimates": [row]})
    columns = (
        "SELECT column_name, data_type, comment > '' FROM duckdb_columns() "
        "WHERE schema_name = 'main' AND table_name = 'estimates' ORDER BY column_index"
    )

    assert query(old_store, columns) == query(tmp_path / "new", columns)


def test_the_text_of_new_estimates_gives_their_columns(small_advice):
    with read_results(Store.open(small_advice.store)) as connection:
        assert_text_gives_the_columns(pa.table(connection.sql("FROM estimates")).to_pylist())


def assert_every_row(source, expected):
    with read_results(open_rows(source)) as connection:
        for name, table in expected["tables"].items():
            assert list(connection.execute(table["query"]).fetchone()) == table["rows"], name
