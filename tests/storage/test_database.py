import contextlib
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Annotated

import duckdb
import numpy as np
import pytest

from leadwise import Estimate, task
from leadwise.jobs.reporting.query import print_query
from leadwise.storage import loader
from leadwise.storage.database import open_rows, read_results, write_results
from leadwise.storage.store import FORMAT_VERSION, Store, StoreError, UsageError
from tests.support.reports import add_run
from tests.support.stores import query, run_calls


@dataclass(frozen=True)
class Score:
    """A score."""

    name: Annotated[str, "It's the name"]
    value: float


@dataclass(frozen=True)
class WiderScore:
    name: int
    value: tuple[float, ...]
    spread: float


@task(table="scores")
def score(name, value) -> Score:
    return Score(name, value)


@task(table="scores")
def other_score(name, value) -> Score:
    return Score(name, value)


@task(table="scores")
def wider_score() -> WiderScore:
    return WiderScore(7, (1.0, float("nan")), float("inf"))


@task(table="scores")
def draw(number) -> Score:
    """It differs each time, as training on a GPU can."""
    return Score(str(number), time.time())


@task
def ballast():
    return bytes(100_000)


@task
def explode():
    raise ValueError


def names(store, table="scores", run_id=None):
    return [name for (name,) in query(store, f"SELECT name FROM {table} ORDER BY 1", run_id)]


@contextlib.contextmanager
def notebook(store, read_only):
    """Hold the database open in another process. A writer leaves a table in its log."""
    source = (
        "import duckdb, sys\n"
        f"held = duckdb.connect(sys.argv[1], read_only={read_only})\n"
        f"if not {read_only}: held.execute('CREATE TABLE mine AS SELECT 1 AS name')\n"
        "print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", source, store / "results.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield


def test_plain_names_show_the_latest_run_and_history_shows_all(store):
    first = run_calls(store, [score("a", 1), score("b", 2)])
    run_calls(store, [score("b", 2), score("c", 3)])

    assert names(store) == ["b", "c"]
    assert names(store, "history.scores") == ["a", "b", "b", "c"]
    assert names(store, run_id=first.run.run_id) == ["a", "b"]


def test_rows_that_two_runs_share_are_stored_once(store):
    run_calls(store, score("a", 1))
    run_calls(store, score("a", 1))

    ((layout,),) = query(store, "SELECT layout FROM stored.layouts")
    assert names(store, f"stored.{layout}") == ["a"]


def test_studies_do_not_hide_each_other(store):
    run_calls(store, score("a", 1), study="one")
    run_calls(store, other_score("b", 1), study="two")

    assert names(store) == ["a", "b"]


def test_a_step_that_two_studies_share_shows_once(store):
    run_calls(store, score("a", 1), study="one")
    run_calls(store, score("a", 1), study="two")

    assert names(store) == ["a"]


def test_a_step_that_a_study_dropped_stops_showing(store):
    run_calls(store, score("a", 1))
    run_calls(store, other_score("b", 1))

    assert names(store) == ["b"]


@pytest.mark.parametrize(
    "difference",
    [{"cohort": "other"}, {"cohort_digest": "other"}, {"protocol": "published"}],
)
def test_contexts_never_mix(store, difference):
    run_calls(store, score("a", 1), study="one")
    run_calls(store, other_score("b", 1), study="two", **difference)

    assert names(store) == ["b"]


@task(table="trials")
def trial(name) -> Score:
    return Score(name, 0)


def told_by_sql(store, text, capsys, run=None):
    capsys.readouterr()
    print_query(open_rows(store), text, run=run, output="csv")
    return capsys.readouterr().err


@pytest.mark.parametrize(
    "label", [{}, {"cohort": "ward", "size": "quick"}, {"cohort": "toy", "synthetic": True}]
)
def test_a_trial_hides_no_full_rows_and_shows_its_own_tables(store, capsys, label):
    full = run_calls(store, score("full", 1), cohort="ward").run.run_id
    later = run_calls(store, [score("trial", 1), trial("own")], **label).run.run_id

    assert (names(store), names(store, "trials")) == (["full"], ["own"])
    assert names(store, run_id=later) == ["trial"]
    assert f"The later run {later}" in told_by_sql(store, "FROM scores", capsys)
    assert full not in told_by_sql(store, "FROM trials", capsys)
    assert "tables differ in cohort" in told_by_sql(store, "FROM scores, trials", capsys)
    assert f"run {full} (test on ward" in told_by_sql(store, "FROM scores", capsys, run=later)


def test_sql_names_an_earlier_run_on_far_more_patients(store, capsys):
    large = run_calls(store, score("large", 1), cohort="ward", n_training_patients=900).run.run_id
    run_calls(store, score("small", 1), cohort="sample", n_training_patients=12)

    assert names(store) == ["small"]
    assert f"The earlier run {large}" in told_by_sql(store, "FROM scores", capsys)


def test_a_full_run_replaces_a_trial(store):
    run_calls(store, score("trial", 1), study="one", size="quick")
    run_calls(store, other_score("full", 1), study="two")

    assert names(store) == ["full"]


def test_a_step_of_ours_replaces_only_the_experiments_that_it_ran_again(store):
    def estimates(experiment, value):
        return {"estimates": [Estimate(experiment=experiment, item="", metric="m", value=value)]}

    add_run(store, estimates("shared", 1.0), study="one")
    add_run(store, estimates("own", 2.0), study="two")
    add_run(store, estimates("shared", 3.0), study="three")

    assert query(store, "SELECT value FROM estimates ORDER BY 1") == [(2.0,), (3.0,)]


def test_a_failed_run_does_not_replace_a_finished_one(store):
    run_calls(store, score("a", 1))
    failed = run_calls(store, [score("b", 1), explode()])

    assert names(store) == ["a"]
    assert names(store, run_id=failed.run.run_id) == ["b"]
    assert query(store, "SELECT DISTINCT run_id FROM task_runs") == [(failed.run.run_id,)]


def test_a_changed_row_type_keeps_its_types_and_the_old_rows(store):
    run_calls(store, score("a", 1))
    run_calls(store, wider_score())

    assert query(store, "SELECT name, value, spread FROM scores") == [(7, [1.0, None], None)]
    assert query(store, "SELECT name, value FROM history.scores ORDER BY 1") == [
        ("7", "[1.0, NULL]"),
        ("a", "1.0"),
    ]


def test_every_column_that_users_see_has_a_comment(store):
    run_calls(store, score("a", 1))

    comments = query(
        store,
        "SELECT comment FROM duckdb_columns() "
        "WHERE database_name = 'results' AND schema_name IN ('main', 'history') AND NOT internal",
    )

    assert ("It's the name",) in comments
    assert all(comment for (comment,) in comments)


def test_a_copy_of_the_file_stands_alone_in_the_oldest_format(store, tmp_path):
    run_calls(store, score("a", 1))
    copy = shutil.copy(store / "results.duckdb", tmp_path / "copy.duckdb")
    shutil.rmtree(store)

    with duckdb.connect(copy, read_only=True) as connection:
        assert connection.execute("SELECT name FROM scores").fetchall() == [("a",)]
    assert int.from_bytes(copy.read_bytes()[12:20], "little") == 64  # DuckDB 1.0's storage version.


@dataclass(frozen=True)
class Flags:
    flags: tuple[str, ...] | None


@task(table="flags")
def flag() -> list[Flags]:
    return [Flags(None), Flags(()), Flags(("a", "b"))]


def test_lists_come_back_whole_though_none_is_stored_empty_for_duckdb_1_0(store):
    run_calls(store, flag(), notes=["a note"])
    ((layout,),) = query(store, "SELECT layout FROM stored.layouts")

    assert query(store, "SELECT flags FROM flags ORDER BY 1") == [([],), (["a", "b"],), (None,)]
    assert query(store, "SELECT notes, variants FROM runs, task_runs") == [(["a note"], None)]
    assert query(store, f"SELECT min(len(flags)) FROM stored.{layout}") == [(1,)]


def test_users_tables_survive_even_under_a_name_that_a_study_then_uses(store):
    run_calls(store, explode())
    with duckdb.connect(store / "results.duckdb") as connection:
        connection.execute("CREATE TABLE scores AS SELECT 'mine' AS name")

    run_calls(store, score("a", 1))

    assert names(store) == ["mine"]
    assert names(store, "history.scores") == ["a"]


@pytest.mark.parametrize("read_only", [True, False])
def test_an_open_notebook_delays_rows_and_loses_none(store, read_only):
    run_calls(store, score("a", 1))

    with notebook(store, read_only):
        outcome = run_calls(store, score("b", 1))
        assert (outcome.run.status, outcome.rows_are_waiting) == ("finished", True)
        assert names(store) == ["b"]
        assert read_only or names(store, "mine") == [1]

    assert names(store) == ["b"]
    with duckdb.connect(store / "results.duckdb", read_only=True) as connection:
        assert connection.execute("SELECT name FROM scores").fetchall() == [("b",)]


@pytest.mark.parametrize("read_only", [True, False])
def test_a_notebook_can_run_a_study_while_it_holds_the_file(store, read_only):
    run_calls(store, score("a", 1))

    with duckdb.connect(store / "results.duckdb", read_only=read_only) as held:
        assert run_calls(store, score("b", 1)).run.status == "finished"
        assert held.execute("SELECT count(*) FROM scores").fetchall() == [(1,)]

    assert names(store) == ["b"]


def test_a_notebook_can_run_a_study_while_it_has_the_file_attached(store):
    run_calls(store, score("a", 1))

    with duckdb.connect() as held:
        held.execute(f"ATTACH '{store / 'results.duckdb'}' AS results (READ_ONLY)")
        assert run_calls(store, score("b", 1)).rows_are_waiting


def test_a_run_whose_waiting_rows_are_lost_is_not_shown_in_part(store):
    run_calls(store, score("a", 1))
    with notebook(store, read_only=True):
        run_calls(store, [score("a", 1), score("b", 1)])
    max((store / "packs").iterdir()).unlink()
    statuses = "SELECT list(status ORDER BY run_id) FROM runs"

    assert query(store, statuses) == [(["finished", "incomplete"],)]
    run_calls(store, [score("a", 1), score("b", 1)])
    assert query(store, statuses) == [(["finished"] * 3,)]


def test_a_run_whose_rows_could_not_be_loaded_shows_once_they_can(store, monkeypatch):
    def fill_the_disk(*_):
        raise duckdb.IOException("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(loader, "load_runs", fill_the_disk)
        with pytest.raises(StoreError, match="the next command will load them"):
            run_calls(store, score("a", 1))

    assert query(store, "SELECT status FROM runs") == [("finished",)]
    assert names(store) == ["a"]


def test_a_result_that_is_computed_again_replaces_its_rows(store):
    run_calls(store, draw.map(range(3)))
    before = query(store, "FROM scores ORDER BY name")
    shutil.rmtree(store / "packs")

    run_calls(store, draw.map(range(3)))

    assert names(store) == ["0", "1", "2"]
    assert not set(query(store, "FROM scores")) & set(before)


def test_a_folder_with_the_users_own_files_in_the_way_is_not_taken_over(store):
    (store / "values").mkdir(parents=True)

    with pytest.raises(UsageError, match="not a store"):
        Store.create(store)


def test_a_damaged_database_is_rebuilt_once_it_is_moved_away(store):
    run_calls(store, score("a", 1))
    database = store / "results.duckdb"
    database.write_bytes(database.read_bytes()[:100])

    with pytest.raises(StoreError, match="move it away"):
        names(store)
    database.unlink()

    assert names(store) == ["a"]


def test_a_newer_format_is_refused(store):
    Store.create(store)
    (store / "store-format").write_text(f"{FORMAT_VERSION + 1}\n")

    with pytest.raises(UsageError, match="Upgrade Leadwise"):
        run_calls(store, score("a", 1))


@pytest.mark.parametrize("is_store", [True, False])
@pytest.mark.parametrize("made_by", ["touching", "connecting", "holding", "writing"])
def test_a_database_that_a_notebook_made_first_stops_nothing(store, is_store, made_by):
    database = store / "results.duckdb"
    Store.create(store) if is_store else store.mkdir()
    with contextlib.ExitStack() as stack:
        if made_by == "touching":
            database.touch()
        elif made_by == "writing":
            stack.enter_context(notebook(store, read_only=False))
        else:
            duckdb.connect(database).close()
        if made_by == "holding":
            stack.enter_context(notebook(store, read_only=True))
        add_run(store, {"scores": [Score("a", 1)]})
        assert names(store) == ["a"]

    assert names(store) == ["a"]
    assert database.stat().st_mode & 0o777 == 0o600
    if made_by == "writing":
        assert names(store, "mine") == [1]
    else:
        assert int.from_bytes(database.read_bytes()[12:20], "little") == 64


@pytest.mark.parametrize("suffix", ["json", "parquet"])
def test_a_truncated_run_file_is_told_and_hides_no_rows_until_it_is_restored(store, capsys, suffix):
    add_run(store, {"scores": [Score("a", 1)]})
    file = store / "runs" / f"{add_run(store, {'scores': [Score('b', 1)]})}.{suffix}"
    whole = file.read_bytes()
    file.write_bytes(whole[:50])

    assert f"{file} is damaged" in told_by_sql(store, "FROM scores", capsys)
    assert names(store) == ["a"]
    file.write_bytes(whole)
    assert names(store) == ["b"]


@pytest.mark.parametrize("name", ["copy.duckdb", "history.duckdb", "folder/results.duckdb"])
def test_a_copy_is_read_alone_and_left_as_it_is(store, tmp_path, name):
    first = add_run(store, {"scores": [Score("a", 1)]})
    add_run(store, {"scores": [Score("b", 1)]})
    names(store)
    (tmp_path / "sent" / "folder").mkdir(parents=True)
    copy = shutil.copy(store / "results.duckdb", tmp_path / "sent" / name)
    before = copy.read_bytes()

    for path in {copy, copy.parent if "/" in name else copy}:
        for run_id, expected in ((None, "b"), (first, "a")):
            with read_results(open_rows(path), run_id) as connection:
                assert connection.execute("SELECT name FROM scores").fetchall() == [(expected,)]
        with pytest.raises(UsageError, match="only `sql` and `report`"):
            Store.open(path)

    assert [path for path in (tmp_path / "sent").rglob("*") if path.is_file()] == [copy]
    assert copy.read_bytes() == before


@pytest.mark.parametrize("kind", ["text", "empty", "other", "truncated"])
def test_a_file_that_is_no_copy_of_results_is_refused(tmp_path, kind):
    path = tmp_path / "some.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute("SELECT 1" if kind == "empty" else "CREATE TABLE mine AS SELECT 1")
    if kind in ("text", "truncated"):
        path.write_bytes(b"a,b\n" if kind == "text" else path.read_bytes()[:20_000])

    with pytest.raises(UsageError, match=r"holds no results|Copy it again"):
        print_query(open_rows(path), "SELECT 1", run=None, output="csv")


def test_the_store_is_private_in_a_folder_that_is_not(store, request):
    before = os.umask(0)
    request.addfinalizer(lambda: os.umask(before))
    store.mkdir()
    run_calls(store, [score("a", 1), ballast()])

    with write_results(Store.open(store)) as connection:
        connection.execute("CREATE TABLE mine AS FROM scores")
        modes = {path: path.stat().st_mode & 0o777 for path in store.rglob("*")}

    assert {store / "results.duckdb.wal", store / "values"} <= modes.keys()
    assert modes == {path: 0o700 if path.is_dir() else 0o600 for path in modes}
    assert (store.stat().st_mode & 0o777, os.umask(0)) == (0o777, 0)


@dataclass(frozen=True)
class Wide:
    filename: str
    value: float
    values: tuple[float, ...]
    nothing: dict[str, float]
    cells: dict[str, float | None]


@task(table="wide")
def wide_rows(n_rows, copy=0) -> list[Wide]:
    draws = np.random.default_rng(0).random((n_rows, 5)).tolist()
    return [
        Wide("a", a if at else np.inf, (b, np.nan), {}, {"": c, "gone": None, "x": d, "X": e})
        for at, (a, b, c, d, e) in enumerate(draws)
    ]


def test_rows_that_duckdb_reads_from_their_file_are_as_those_that_it_is_given(tmp_path):
    store = tmp_path / "value=[a]*"
    run_calls(store, [wide_rows(2), wide_rows(5_000), wide_rows(5_000, copy=1), wide_rows(5_001)])

    assert len(list((store / "values").glob("*.parquet"))) == 2
    counts = query(store, "SELECT count(*) FROM wide GROUP BY task_key ORDER BY 1")
    assert counts == [(2,), (5_000,), (5_000,), (5_001,)]
    distinct = "SELECT count(*) FROM (SELECT DISTINCT * EXCLUDE (task_key) FROM wide)"
    assert query(store, distinct) == [(5_001,)]
