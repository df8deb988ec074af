"""Puts results' rows into DuckDB's tables, in bounded memory."""

import glob
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from leadwise.storage import views
from leadwise.storage.rows import flat_schema
from leadwise.storage.store import digest
from leadwise.storage.views import identifier

_BYTES_PER_INSERT = 8 * 2**20
_LEAST_MB, _MB_PER_COLUMN = 160, 1
# Each thread needs a share of the memory. Trying FSST on text costs a tenth of a load.
_SETTINGS = """
    SET threads = 1; SET write_buffer_row_group_count = 1; SET enable_external_file_cache = false;
    SET disabled_compression_methods = 'fsst'
"""


class Part(NamedTuple):
    """One result's rows, in memory or in a file that DuckDB reads for itself."""

    key: str
    schema: pa.Schema  # As SQL shows them.
    rows: pa.Table | Path
    file_schema: bytes = b""

    @staticmethod
    def in_file(key: str, path: Path) -> "Part":
        stored = pq.read_schema(path).serialize().to_pybytes()
        return Part(key, flat_schema(stored)[0], path, stored)


class Inserter:
    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection, self._limit_mb = connection, 0
        self._created: set[str] = set()
        pa.default_memory_pool().release_unused()
        connection.execute(_SETTINGS)
        self._make_room(0)

    def insert(self, table: str, parts: Iterable[Part], held: Container[str]) -> dict[str, str]:
        """Add results' rows, in place of those that are `held`. Return each key's layout."""
        layouts: dict[str, str] = {}
        for batch in _batches(parts):
            _unload(self._connection, [part.key for part in batch if part.key in held])
            for (layout, file_schema), alike in _grouped(table, batch).items():
                if file_schema:
                    self._insert_files(layout, alike)
                else:
                    tables: list[pa.Table] = [part.rows for part in alike]
                    pairs = zip(alike, tables, strict=True)
                    keys = pa.concat_arrays([pa.repeat(part.key, len(own)) for part, own in pairs])
                    rows = pa.concat_tables(tables)
                    self.insert_rows(layout, rows.append_column("task_key", keys))
                layouts.update((part.key, layout) for part in alike)
        return layouts

    def insert_rows(self, layout: str, rows: pa.Table) -> None:
        """Add rows whose last column is `task_key`."""
        name, columns = self._prepare(layout, rows.schema.remove(rows.num_columns - 1))
        # Not through a view, which would hold its rows until the transaction ends.
        self._connection.from_arrow(rows).project(f"{columns}task_key").insert_into(name)

    def _insert_files(self, layout: str, parts: list[Part]) -> None:
        schema, places = flat_schema(parts[0].file_schema)
        name, columns = self._prepare(layout, schema)
        flat = ", ".join(
            (f"#{at + 1}" if member is None else f"struct_extract_at(#{at + 1}, {member + 1})")
            + f" AS {identifier(field.name)}"
            for field, (at, member) in zip(schema, places, strict=True)
        )
        keys, files = [part.key for part in parts], [str(part.rows) for part in parts]
        self._connection.execute(
            f"INSERT INTO {name} SELECT {columns}$keys[list_position($files, task_key)] "
            f"FROM (SELECT {flat}, task_key "
            "FROM read_parquet($patterns, filename = 'task_key', hive_partitioning = false))",
            {"keys": keys, "files": files, "patterns": list(map(glob.escape, files))},
        )

    def _prepare(self, layout: str, schema: pa.Schema) -> tuple[str, str]:
        """Make sure of a layout's table. Return its name, and SQL for its columns as stored."""
        name = f"stored.{identifier(layout)}"
        if layout not in self._created:
            self._created.add(layout)
            self._make_room(len(schema))
            empty = schema.append(pa.field("task_key", pa.string())).empty_table()
            self._connection.register("incoming", empty)
            comments = {field.name: field.metadata[b"comment"].decode() for field in schema}
            self._connection.execute(
                f"CREATE TABLE IF NOT EXISTS {name} AS FROM incoming;"
                + views.comment_on("TABLE", name, schema.metadata[b"comment"].decode(), comments)
            )
        return name, "".join(f"{_as_stored(field)}, " for field in schema)

    def _make_room(self, n_columns: int) -> None:
        """With no limit, DuckDB keeps in memory all that it has written."""
        self._limit_mb = max(self._limit_mb, _LEAST_MB, _MB_PER_COLUMN * n_columns)
        self._connection.execute(f"SET memory_limit = '{self._limit_mb}MB'")


def _batches(parts: Iterable[Part]) -> Iterator[list[Part]]:
    batch, n_bytes = [], 0
    for part in parts:
        batch.append(part)
        n_bytes += 0 if isinstance(part.rows, Path) else part.rows.get_total_buffer_size()
        if n_bytes >= _BYTES_PER_INSERT:
            yield batch
            batch, n_bytes = [], 0
    if batch:
        yield batch


def _grouped(table: str, parts: list[Part]) -> dict[tuple[str, bytes], list[Part]]:
    grouped, schema, layout = defaultdict(list), None, ""
    for part in parts:
        if schema is None or not part.schema.equals(schema, check_metadata=True):
            schema, layout = part.schema, layout_of(table, part.schema)
        grouped[layout, part.file_schema].append(part)
    return grouped


def _unload(connection: DuckDBPyConnection, keys: list[str]) -> None:
    if not keys:
        return
    among_keys = "task_key IN (SELECT unnest(?))"
    found = connection.execute(
        f"DELETE FROM stored.loaded WHERE {among_keys} RETURNING layout", [keys]
    )
    for (layout,) in set(found.fetchall()):
        connection.execute(f"DELETE FROM stored.{identifier(layout)} WHERE {among_keys}", [keys])


def layout_of(table_name: str, schema: pa.Schema) -> str:
    """Return the name, in the schema `stored`, of the table for rows with these columns."""
    columns = repr([(field.name, str(field.type), field.metadata) for field in schema])
    return f"{table_name}_{digest(columns.encode())[:8]}"


def _as_stored(field: pa.Field) -> str:
    """Return a column with NaN and infinities as NULL, since they poison `avg` and pass `>`."""
    name = identifier(field.name)
    if pa.types.is_floating(field.type):
        return f"CASE WHEN isfinite({name}) THEN {name} END"
    if pa.types.is_list(field.type) and pa.types.is_floating(field.type.value_type):
        name = f"[CASE WHEN isfinite(x) THEN x END FOR x IN {name}]"
    return views.padded(name) if pa.types.is_list(field.type) else name
