"""Loads runs and their rows from the store's files into DuckDB, and upgrades those of format 1."""

import contextlib
import csv
import dataclasses
import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from leadwise.storage import views
from leadwise.storage.inserts import Inserter, Part, layout_of
from leadwise.storage.results import LostResultError, Results
from leadwise.storage.rows import flat_table, read_arrow
from leadwise.storage.runs import Run, tasks_file, tell_of_damage
from leadwise.storage.store import Store
from leadwise.storage.task_log import read_tasks
from leadwise.storage.views import RUN_TABLES, identifier

_MAKES_ROWS = "table_name IS NOT NULL AND status IN ('computed', 'cached')"
_LACKING_ROWS = "SELECT DISTINCT run_id FROM stored.uses ANTI JOIN stored.loaded USING (task_key)"
# The revision of a run whose list of tasks is lost. No run has it, so the file is tried again.
_NO_TASKS = -1

# `estimates` had only these columns in format 1, and named the others within `item` and `metric`.
_FORMAT_1_ESTIMATES = [
    *("experiment", "model", "seed", "item", "metric"),
    *("value", "low", "high", "n_records", "null_because"),
]
_ADDED_TO_ESTIMATES = {
    "leads": "The leads that were recorded, such as I+II+V2",
    "lead": "The one lead that is scored",
    "class": "The class or label",
    "segment": "The part of the beat, such as QRS",
    "method": "The classifier, reconstructor, rule or variant",
    "feature": "The parameter, descriptor or measurement",
    "subset": "The records: a split, an external cohort or a group",
    "condition": "What else was varied, such as the noise",
}
_ANY_TEXT, _WITHIN_A_PART = "(.+?)", "((?:(?! / ).)+?)"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def load_runs(
    connection: DuckDBPyConnection, store: Store, runs: Sequence[Run], known: Mapping[str, Results]
) -> set[str]:
    """Load `runs`, and return the ids of those with rows whose files are lost.

    Rows go in first and show only once their run is in, so a kill leaves no half of a run.

    Args:
        known: The results that a run has already indexed, by its id. A second index is large.
    """
    inserter = Inserter(connection)
    tasks = {run.run_id: read_tasks(store, run.run_id) for run in runs}
    held = dict(connection.execute("SELECT task_key, digest FROM stored.loaded").fetchall())
    # A result that was computed again replaces its rows: on a GPU they can differ.
    wanted = {
        key: name
        for table in tasks.values()
        for key, name, status in connection.from_arrow(table)
        .filter(_MAKES_ROWS)
        .project("task_key, table_name, status")
        .fetchall()
        if key not in held or status == "computed"
    }
    if wanted:
        # Or `gc` could move them meanwhile.
        with store.lock("results") if store.is_writable else contextlib.nullcontext():
            own = known.get(runs[0].run_id) if len(runs) == 1 else None
            _load_rows(connection, inserter, own or Results(store), wanted, held)
    connection.begin()
    for run in runs:
        is_lost = not tasks[run.run_id].num_rows and _has_lost_tasks(store, run)
        status = "incomplete" if run.status == "finished" else run.status
        changes: dict[str, Any] = {"status": status, "revision": _NO_TASKS} if is_lost else {}
        _replace_run(connection, dataclasses.replace(run, **changes), tasks[run.run_id])
    lacking = {run_id for (run_id,) in connection.execute(_LACKING_ROWS).fetchall()}
    connection.execute(
        "UPDATE stored.runs "
        f"SET status = if(run_id IN ({_LACKING_ROWS}), 'incomplete', 'finished') "
        f"WHERE status IN ('incomplete', 'finished') AND revision != {_NO_TASKS}"
    )
    views.refresh_views(connection)
    connection.commit()
    return lacking


def _has_lost_tasks(store: Store, run: Run) -> bool:
    path = tasks_file(store, run.run_id)
    if is_lost := not path.exists() or read_arrow(path, ["task"]) is None:
        tell_of_damage(path)
    return is_lost


def _load_rows(
    connection: DuckDBPyConnection,
    inserter: Inserter,
    results: Results,
    wanted: dict[str, str],
    held: dict[str, str],
) -> None:
    """Load what can be read of `wanted`, a table's name by key. `held` has digests by key."""
    by_table = defaultdict(list)
    for key, name in wanted.items():
        if key in results.entries and held.get(key) != results.entries[key].digest:
            by_table[name].append(key)
    for name, keys in by_table.items():
        connection.begin()  # In one transaction, DuckDB compresses each group of rows just once.
        layouts = inserter.insert(name, _parts(results, name, keys), held)
        loaded = [[*layouts], [results.entries[key].digest for key in layouts], [*layouts.values()]]
        connection.register("incoming", pa.table(loaded, names=["task_key", "digest", "layout"]))
        connection.execute("INSERT INTO stored.loaded FROM incoming")
        connection.commit()


def _parts(results: Results, table_name: str, keys: list[str]) -> Iterator[Part]:
    files = set()  # A file that is read by DuckDB tells its rows' key, so it can serve only one.
    for key in keys:
        path = results.parquet_file(key) if table_name != "estimates" else None
        if path and path not in files:
            files.add(path)
            yield Part.in_file(key, path)
        else:
            with contextlib.suppress(LostResultError):
                rows = _upgraded(table_name, flat_table(results.read(key)))
                yield Part(key, rows.schema, rows)


def _replace_run(connection: DuckDBPyConnection, run: Run, tasks: pa.Table) -> None:
    for table in (*RUN_TABLES, "uses"):
        connection.execute(f"DELETE FROM stored.{table} WHERE run_id = ?", [run.run_id])
    values = [
        json.dumps(getattr(run, column)) if kind == "JSON" else getattr(run, column)
        for column, kind, _ in RUN_TABLES["runs"][1]
    ]
    places = [
        views.padded(f"${number}::{kind}") if kind.endswith("]") else f"${number}"
        for number, (_, kind, _) in enumerate(RUN_TABLES["runs"][1], start=1)
    ]
    names = ", ".join(identifier(column) for column, _, _ in RUN_TABLES["runs"][1])
    connection.execute(f"INSERT INTO stored.runs ({names}) VALUES ({', '.join(places)})", values)
    for variant, settings in run.variants.items():
        for setting, value in settings.items():
            row = [run.run_id, variant, setting, value]
            connection.execute("INSERT INTO stored.variants VALUES (?, ?, ?, ?)", row)
    connection.register("incoming", tasks)
    connection.execute(
        "INSERT INTO stored.task_runs BY NAME "
        f"SELECT ? AS run_id, * REPLACE ({views.padded('variants')} AS variants) FROM incoming",
        [run.run_id],
    )
    connection.execute(
        f"""
        INSERT INTO stored.uses SELECT DISTINCT * FROM (
            SELECT ?, task, step, table_name, task_key, unnest(coalesce(variants, [NULL]))
            FROM incoming WHERE {_MAKES_ROWS}
        )
        """,
        [run.run_id],
    )


def upgrade_database(connection: DuckDBPyConnection) -> None:
    """Bring a database to today's format from its own rows, in one transaction."""
    inserter = Inserter(connection)
    connection.begin()
    views.create_schema(connection)
    layouts = "SELECT layout FROM stored.layouts WHERE table_name = 'estimates'"
    for (layout,) in connection.execute(layouts).fetchall():
        _upgrade_estimates(connection, inserter, layout)
    views.refresh_views(connection)
    connection.commit()


def _upgrade_estimates(connection: DuckDBPyConnection, inserter: Inserter, layout: str) -> None:
    old = connection.table(f"stored.{identifier(layout)}")
    if old.columns != [*_FORMAT_1_ESTIMATES, "task_key"]:
        return
    rows, catalogue = pa.table(old), views.Catalogue(connection)
    fields = [
        rows.field(name).with_metadata({"comment": comment})
        for name, comment in catalogue.column_comments[layout].items()
    ]
    schema = pa.schema(fields, {"comment": catalogue.table_comments[layout]})
    upgraded = _upgraded("estimates", rows.drop_columns("task_key").cast(schema))
    new_layout = layout_of("estimates", upgraded.schema)
    inserter.insert_rows(new_layout, upgraded.append_column("task_key", rows["task_key"]))
    connection.execute("UPDATE stored.loaded SET layout = ? WHERE layout = ?", [new_layout, layout])
    connection.execute(f"DROP TABLE stored.{identifier(layout)}")


def _upgraded(table_name: str, rows: pa.Table) -> pa.Table:
    """Return rows as they are, unless they are estimates of format 1, which gain their columns."""
    if table_name != "estimates" or rows.column_names != _FORMAT_1_ESTIMATES:
        return rows
    texts = (map(str, rows[name].to_pylist()) for name in ("experiment", "item", "metric"))
    found = list(map(functools.cache(format_1_columns), *texts))
    for name, comment in _ADDED_TO_ESTIMATES.items():
        field = pa.field(name, pa.string(), metadata={"comment": comment})
        values = [(columns or {}).get(name) for columns in found]
        rows = rows.append_column(field, pa.array(values, pa.string()))
    return rows


def format_1_columns(experiment: str, item: str, metric: str) -> dict[str, str] | None:
    """Return the columns that an estimate names in its text, or None if its shape is unknown."""
    for item_shape, metric_shape in _format_1_shapes().get(experiment, ()):
        of_item = _match(item_shape, item, _WITHIN_A_PART)
        of_metric = _match(metric_shape, metric, _ANY_TEXT) if metric_shape else {}
        if of_item is not None and of_metric is not None:
            return of_item | of_metric
    return None


@functools.cache
def _format_1_shapes() -> dict[str, list[tuple[str, str]]]:
    """Return the shapes of each experiment's items and metrics, such as ``{leads} / {lead}``."""
    shapes = defaultdict(list)
    for path in sorted(Path(__file__).with_name("format_1_estimates").glob("*.csv")):
        for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
            shapes[row["experiment"]].append((row["item"], row["metric"]))
    return shapes


def _match(shape: str, text: str, placeholder: str) -> dict[str, str] | None:
    found = _pattern(shape, placeholder).fullmatch(text)
    return found and dict(zip(_PLACEHOLDER.findall(shape), found.groups(), strict=True))


@functools.cache
def _pattern(shape: str, placeholder: str) -> re.Pattern[str]:
    """A placeholder that ends a shape takes all the rest, as a class's name may hold a slash."""
    *fixed, last = map(re.escape, _PLACEHOLDER.split(shape)[::2])
    ending = (placeholder if last else _ANY_TEXT) if fixed else ""
    return re.compile(placeholder.join(fixed) + ending + last)
