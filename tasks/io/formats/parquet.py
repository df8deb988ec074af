"""Parquet: a column for each channel, or a column of nested lists with a row for each recording."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.formats.arrays import ArraySource
from leadwise.tasks.io.formats.contents import fact_named
from leadwise.tasks.io.formats.variables import Array, StoredArray, in_memory, sliced
from leadwise.tasks.io.recording import MIB, check_bytes, check_size
from leadwise.tasks.io.source import File, checked_size, open_file, read_bytes

_VALUES_AT_ONCE = 2**20
_SMALL_BYTES = 4 * MIB

# Given a column's name, a first row and the one after the last, it returns an Arrow array.
_ReadRows = Callable[[str, int, int], Any]


class ParquetSource(ArraySource):
    def variables(self) -> Iterator[StoredArray]:
        import pyarrow.parquet as pq

        with open_file(self.file) as stream:
            parquet = pq.ParquetFile(stream)
            metadata, schema = parquet.metadata, parquet.schema_arrow
        check_size(0, metadata.num_columns)
        yield from _facts((), schema.metadata)
        read, groups = _reader(self.file, metadata)
        for field in schema if metadata.num_rows else ():
            yield from _facts((field.name,), field.metadata)
            yield from _column(field, metadata.num_rows, read, max(groups))


def _facts(path: tuple[str, ...], pairs: dict[bytes, bytes] | None) -> Iterator[StoredArray]:
    """Yield what the file's or a column's metadata states, and the `attrs` of a pandas frame."""
    facts: dict[str, Any] = {
        key.decode(errors="replace"): value.decode(errors="replace")
        for key, value in (pairs or {}).items()
    }
    with suppress(ValueError, TypeError, RecursionError):
        facts |= json.loads(facts.get("PANDAS_ATTRS", "{}"))
    for name in filter(fact_named, facts):
        yield in_memory((*path, name), facts[name])


def _reader(file: File, metadata: Any) -> tuple[_ReadRows, list[int]]:
    """Return the way to read rows, and the number of rows in each of the file's groups."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    sizes = [group.num_rows for group in groups]
    starts = [0, *accumulate(sizes)]
    n_values = sum(
        group.column(at).num_values for group in groups for at in range(group.num_columns)
    )
    per_row = math.ceil(n_values / max(metadata.num_rows, 1)) or 1
    check_bytes(8 * per_row)
    n_inflated = sum(group.total_byte_size for group in groups)

    @lru_cache(maxsize=1)
    def whole() -> Any:
        parquet = pq.ParquetFile(pa.BufferReader(read_bytes(file)), metadata=metadata)
        return parquet.read(use_threads=False)

    def read(name: str, first: int, stop: int) -> Any:
        if n_values <= _VALUES_AT_ONCE and max(n_inflated, checked_size(file)) <= _SMALL_BYTES:
            return whole()[name].slice(first, stop - first).combine_chunks()
        wanted = [at for at in range(len(sizes)) if starts[at] < stop and starts[at + 1] > first]
        row, parts = starts[wanted[0]], []
        with open_file(file) as stream:
            parquet = pq.ParquetFile(stream, metadata=metadata, buffer_size=MIB, pre_buffer=False)
            n_rows = max(_VALUES_AT_ONCE // per_row, 1)
            for batch in parquet.iter_batches(n_rows, wanted, [name], use_threads=False):
                if row + len(batch) > first:
                    parts.append(batch[name][max(first - row, 0) : stop - row])
                if (row := row + len(batch)) >= stop:
                    break
        return pa.concat_arrays(parts)

    return read, sizes or [0]


def _column(field: Any, n_rows: int, read: _ReadRows, group_rows: int) -> Iterator[StoredArray]:
    from pyarrow import types

    inner, depth, name = field.type, 0, field.name
    while types.is_list(inner) or types.is_large_list(inner) or types.is_fixed_size_list(inner):
        inner, depth = inner.value_type, depth + 1
    is_time = types.is_timestamp(inner) or types.is_duration(inner)
    is_number = types.is_integer(inner) or types.is_floating(inner) or types.is_decimal(inner)
    if depth > 2 or (depth and not is_number):
        return

    def rows(first: int, stop: int) -> Array:
        values = read(name, first, stop)
        if depth:
            return _padded(
                [_nested(values.slice(at, 1).flatten(), depth) for at in range(len(values))]
            )
        if is_time or is_number:
            return _numbers(values.cast("int64") if is_time else values)
        return np.array(values.to_pylist(), object)

    shape = (n_rows, *rows(0, 1).shape[1:]) if depth else (n_rows,)

    def take(axis: int, first: int, stop: int) -> Array:
        if axis == 0:
            return rows(first, stop)
        check_bytes(8 * math.prod(shape))
        return sliced(rows(0, n_rows), axis, first, stop)

    # Integers stay integers, as a unit means less for them.
    dtype = np.dtype("i8" if types.is_integer(inner) else "f8" if is_number or is_time else "O")
    path = (f"time_{inner.unit}" if is_time else name,)
    yield StoredArray(
        path=path, shape=shape, dtype=dtype, take=take, chunks=(group_rows, *shape[1:])
    )


def _numbers(values: Any) -> Array:
    """`to_numpy` would import pandas, so it is kept for empty cells and decimals."""
    from pyarrow import types

    if values.null_count or types.is_decimal(values.type):
        return np.asarray(values.cast("float64", safe=False).to_numpy(zero_copy_only=False))
    return np.from_dlpack(values)


def _nested(row: Any, depth: int) -> Array:
    """Return one row's list of numbers, or its list of such lists."""
    if depth == 1:
        return _numbers(row)
    lengths = _numbers(row.value_lengths())
    if len(set(lengths.tolist())) > 1:
        raise InputError("the lists in one of its rows differ in length. Save leads of one length.")
    return _numbers(row.flatten()).reshape(len(row), -1 if len(row) else 0)


def _padded(rows: list[Array]) -> Array:
    """Stack recordings of several lengths, with NaN after the shorter."""
    shape = np.max([row.shape for row in rows], axis=0)
    check_bytes(len(rows) * math.prod(shape.tolist()))
    if all(row.shape == rows[0].shape for row in rows):
        return np.stack(rows)
    stacked = np.full((len(rows), *shape), np.nan)
    for into, row in zip(stacked, rows, strict=True):
        into[tuple(map(slice, row.shape))] = row
    return stacked
