"""Rows to Parquet and back. A dataclass is the schema, and its annotations are the comments."""

import dataclasses
import functools
import inspect
import math
import reprlib
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from leadwise.storage import codec
from leadwise.storage.frames import if_imported
from leadwise.storage.runs import PARQUET_MAGIC
from leadwise.storage.views import CONTEXT_COMMENTS

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_INT64 = range(-(2**63), 2**63)
_LARGEST_EXACT_IN_FLOAT = 2**53
_FIXES = {
    int: "Annotate the field as float, or round the value.",
    bool: "Make it True or False, or annotate the field as what it holds.",
    str: "Convert it with str(), or annotate the field as what it holds.",
    float: "Convert it with float(), or annotate the field as what it holds.",
}


@dataclass(frozen=True)
class RowLayout:
    """The columns of a row type, and whether a task returns one row or a list."""

    annotation: Any
    row_type: type
    schema: pa.Schema  # Empty for a DataFrame, whose columns are known only from its value.
    hints: dict[str, Any]

    @staticmethod
    def of(annotation: Any) -> "RowLayout":
        """Read the layout from a return annotation, `Row`, `list[Row]` or `DataFrame`."""
        if _is_frame_type(annotation):
            return RowLayout(annotation, annotation, pa.schema([]), {})
        row_type = _row_type_of(annotation)
        hints = typing.get_type_hints(row_type, include_extras=True)
        columns = [_column(field, hints[field.name]) for field in dataclasses.fields(row_type)]
        docstring = inspect.getdoc(row_type) or ""
        metadata = {
            "type": codec.type_name(row_type),
            "returns": "row" if row_type is annotation else "list",
            # A dataclass without a docstring is given its signature as one.
            "comment": "" if docstring.startswith(f"{row_type.__name__}(") else docstring,
        }
        return RowLayout(
            annotation, row_type, pa.schema(columns, metadata), typing.get_type_hints(row_type)
        )

    def encode(self, value: Any) -> bytes:
        """Return rows' bytes, or raise a TypeError for a value that its column would change."""
        if _is_frame_type(self.row_type):
            if not isinstance(value, self.row_type):
                raise TypeError(f"The task gave a {type(value).__name__}. Return a DataFrame.")
            _frame_table(value)  # So the task fails, and not the loading of its rows.
            return codec.encode(value).data
        rows = [value] if self.annotation is self.row_type else list(value)
        fields, arrays = [], []
        for field in self.schema:
            values = [getattr(row, field.name) for row in rows]
            values = _checked(field.name, self.hints[field.name], values)
            try:
                array = _spread(values) if field.type == pa.null() else pa.array(values, field.type)
            except (pa.ArrowException, OverflowError) as error:
                raise TypeError(
                    f"Column {field.name} does not fit one SQL type: {error}. Convert its values."
                ) from None
            fields.append(field.with_type(array.type))
            arrays.append(array)
        sink = pa.BufferOutputStream()
        table = pa.Table.from_arrays(arrays, schema=pa.schema(fields, self.schema.metadata))
        pq.write_table(table, sink, compression="zstd", write_statistics=False)
        return bytes(sink.getvalue())


def _row_type_of(annotation: Any) -> type:
    row_type = annotation
    if typing.get_origin(annotation) in (list, Sequence):
        (row_type,) = typing.get_args(annotation)
    if not (isinstance(row_type, type) and dataclasses.is_dataclass(row_type)):
        raise TypeError(
            "Annotate its result as Row or list[Row], where Row is a dataclass, "
            "or as pandas.DataFrame."
        )
    return row_type


def read_table(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


def decode_result(data: bytes, local_types: Mapping[str, type]) -> Any:
    """Decode what a task returned, be it rows or any other value."""
    if not data.startswith(PARQUET_MAGIC):
        return codec.decode(data, local_types)
    table = read_table(data)
    row_type = codec.find_type(table.schema.metadata[b"type"].decode(), local_types)
    columns = [_values(column) for column in table.columns]
    names = table.column_names
    rows = [
        codec.build(row_type, dict(zip(names, row, strict=True)))
        for row in zip(*columns, strict=True)
    ]
    return rows[0] if table.schema.metadata[b"returns"] == b"row" else rows


def flat_table(data: bytes) -> pa.Table:
    """Return stored rows as SQL shows them, with each key of a dict field as a column."""
    if not data.startswith(PARQUET_MAGIC):
        return _frame_table(codec.decode(data, {}))
    table = read_table(data)
    flat, places = flat_schema(table.schema.serialize().to_pybytes())
    members = functools.cache(lambda at: table[at].flatten())
    columns = [table[at] if member is None else members(at)[member] for at, member in places]
    return pa.Table.from_arrays(columns, schema=flat)


@functools.lru_cache(maxsize=64)  # Thousands of results have the same columns.
def flat_schema(serialized: bytes) -> tuple[pa.Schema, list[tuple[int, int | None]]]:
    """Return the columns as SQL shows them, and each one's place: a field, and its member."""
    schema = pa.ipc.read_schema(pa.py_buffer(serialized))
    named = [field.with_name(column_name(field)) for field in schema]
    taken = {name.casefold() for name in (*(field.name for field in named), *CONTEXT_COMMENTS)}
    fields: dict[tuple[int, int | None], pa.Field] = {
        (at, None): field
        for at, field in enumerate(named)
        if field.type != pa.null() and not pa.types.is_struct(field.type)
    }
    for at, field in enumerate(named):
        for index, member in enumerate(field.type if pa.types.is_struct(field.type) else ()):
            name = member.name
            while not name or name.casefold() in taken:
                name = f"{field.name}_{name}"
            taken.add(name.casefold())
            if member.type != pa.null():
                fields[at, index] = field.with_name(name).with_type(member.type)
    return pa.schema(fields.values(), schema.metadata), list(fields)


def _column(field: dataclasses.Field[Any], hint: Any) -> pa.Field:
    name = field.name
    if name.casefold() in CONTEXT_COMMENTS:
        raise TypeError(f"The store adds a column called {name} to every table. Rename the field.")
    comment = _as_comment(name)
    if typing.get_origin(hint) is Annotated:
        hint, *extras = typing.get_args(hint)
        comment = next((extra for extra in extras if isinstance(extra, str)), comment)
    # The null type stands for a dict, whose columns are known only once there are rows.
    arrow_type = pa.null() if typing.get_origin(hint) is dict else _arrow_type(name, hint)
    renamed = {"column": field.metadata["column"]} if "column" in field.metadata else {}
    return pa.field(name, arrow_type, metadata={"comment": comment} | renamed)


def column_name(field: pa.Field) -> str:
    """Return a field's name in SQL, which may be a word that Python reserves."""
    name: str = field.metadata.get(b"column", b"").decode() or field.name
    return name


def _arrow_type(name: str, hint: Any) -> pa.DataType:
    origin = typing.get_origin(hint)
    parts = [part for part in typing.get_args(hint) if part not in (types.NoneType, None, ...)]
    if origin in (types.UnionType, typing.Union) and len(parts) == 1:
        return _arrow_type(name, parts[0])
    if origin in (tuple, list) and len(set(parts)) == 1:
        return pa.list_(_arrow_type(name, parts[0]))
    if origin is Literal and len(set(map(type, parts))) == 1:
        return _arrow_type(name, type(parts[0]))
    if hint not in _ARROW_TYPES:
        raise TypeError(
            f"Field {name} is {hint}. A column is str, int, float, bool, a Literal, "
            "tuple[one of those, ...] or any of these | None."
        )
    return _ARROW_TYPES[hint]


def _checked(column: str, hint: Any, values: list[Any]) -> list[Any]:
    """Return values as their annotation has them. Arrow would cut 2.7 to 2, and "MI" to M and I."""
    origin, kinds = typing.get_origin(hint), set(map(type, values)) - {types.NoneType}
    parts = [part for part in typing.get_args(hint) if part not in (types.NoneType, None, ...)]
    if origin in (types.UnionType, typing.Union) and len(parts) == 1:
        return _checked(column, parts[0], values)
    if origin is Literal:
        values = _checked(column, type(parts[0]), values)
        for other in set(values) - {*parts, None}:
            allowed = ", ".join(map(repr, parts))
            raise _misfit(column, f"one of {allowed}", other, "Add it to the Literal, or mend it.")
        return values
    if origin is dict:
        return [_checked_dict(column, parts[-1], value) for value in values]
    if origin in (tuple, list):
        return [_checked_list(column, parts[0], value) for value in values]
    if hint not in _ARROW_TYPES:  # The values of a dict may be of any type.
        return list(map(_plain, values))
    if (kinds <= {hint} and hint is not int) or (hint is float and kinds <= {float, np.float64}):
        return values
    return [_checked_scalar(column, hint, _plain(value)) for value in values]


def _checked_dict(column: str, hint: Any, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping | None) or not all(isinstance(k, str) for k in value or ()):
        raise _misfit(column, "a dict whose keys are text", value, "Each key names a column.")
    return {key: _checked(key, hint, [each])[0] for key, each in (value or {}).items()}


def _checked_list(column: str, hint: Any, value: Any) -> list[Any] | None:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, str | bytes | Mapping | AbstractSet) or not isinstance(
        value, Iterable | None
    ):
        raise _misfit(column, "a tuple or a list", value, "Give even one item as (item,).")
    return None if value is None else _checked(column, hint, list(value))


def _checked_scalar(column: str, hint: type, value: Any) -> Any:
    is_whole = type(value) is not bool and isinstance(value, int | float) and value % 1 == 0
    if hint is int and is_whole:
        if int(value) not in _INT64:
            raise _misfit(column, "an int of 64 bits", value, "Annotate the field as float or str.")
        return int(value)
    if value is None or (hint is not int and isinstance(value, hint)):
        return value
    if hint is float and isinstance(value, int) and abs(value) <= _LARGEST_EXACT_IN_FLOAT:
        return float(value)
    is_gap = isinstance(value, float) and math.isnan(value)
    fix = "Give None for no value." if is_gap else _FIXES[hint]
    raise _misfit(column, hint.__name__, value, fix)


def _plain(value: Any) -> Any:
    """Return a NumPy scalar, or an array or tensor with no dimensions, as a Python value."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _misfit(column: str, expected: str, value: object, fix: str) -> TypeError:
    return TypeError(f"Column {column} is {expected}, and cannot hold {reprlib.repr(value)}. {fix}")


def _spread(mappings: list[dict[str, object]]) -> pa.Array:
    return pa.array(mappings) if any(mappings) else pa.nulls(len(mappings))


def _values(column: pa.ChunkedArray) -> list[Any]:
    values: list[Any] = column.to_pylist()
    if pa.types.is_list(column.type):
        return [None if value is None else tuple(value) for value in values]
    return [{} for _ in values] if column.type == pa.null() else values


def _is_frame_type(cls: object) -> bool:
    return cls is getattr(if_imported("pandas"), "DataFrame", NotImplemented)


def _frame_columns(frame: Any) -> list[tuple[str, pa.Array]]:
    """Return a DataFrame as SQL shows it: its index, unless that only counts rows, and columns."""
    pandas = if_imported("pandas")
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    is_count = len(levels) == 1 and levels[0].name is None and levels[0].dtype.kind in "iu"
    named = [
        (level.name or (f"level_{number}" if levels[1:] else "index"), pandas.Series(level))
        for number, level in enumerate([] if is_count else levels)
        if not any(
            level.name == name and level.equals(pandas.Index(c)) for name, c in frame.items()
        )
    ]
    columns = []
    for label, column in (*named, *frame.items()):
        parts = label if isinstance(label, tuple) else (label,)
        name = "_".join(str(part) for part in parts if part != "")
        try:
            columns.append((name, _sql_column(pandas, column)))
        except (pa.ArrowException, OverflowError) as error:
            raise TypeError(
                f"Column {name} does not fit one SQL type: {error}. Convert it with astype."
            ) from None
    return columns


def _sql_column(pandas: Any, column: Any) -> pa.Array:
    if isinstance(column.dtype, pandas.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        categories = _sql_column(pandas, pandas.Series(column.cat.categories))
        return categories.take(pa.array(codes, mask=codes < 0))
    if isinstance(column.dtype, pandas.IntervalDtype | pandas.PeriodDtype):
        return pa.array(list(map(str, column)), pa.string(), mask=column.isna().to_numpy())
    array = pa.array(column, from_pandas=True)
    if pa.types.is_timestamp(array.type):  # In UTC, like the store's own times.
        return array.cast(pa.timestamp("us"), safe=False)
    # Tasks whose frames differ only in the width of a number then fill one table alike.
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return array.cast(pa.int64() if pa.types.is_integer(array.type) else pa.float64())
    return array


def _frame_table(frame: Any) -> pa.Table:
    columns, taken = _frame_columns(frame), set(CONTEXT_COMMENTS)
    for name, _ in columns:
        if not name or name.casefold() in taken:
            raise TypeError(
                f"A column cannot be called {name!r}. Rename it: each needs a name of its own, and "
                f"the store adds {', '.join(CONTEXT_COMMENTS)} to every table."
            )
        taken.add(name.casefold())
    fields = [
        pa.field(name, c.type, metadata={"comment": _as_comment(name)}) for name, c in columns
    ]
    return pa.table([array for _, array in columns], schema=pa.schema(fields, {"comment": ""}))


def _as_comment(name: str) -> str:
    return name.replace("_", " ").capitalize()


def encode_columns(
    columns: Mapping[str, Sequence[object]], schema: pa.Schema | None = None
) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, schema=schema),
        sink,
        use_dictionary=False,
        write_statistics=False,
        write_page_checksum=True,
    )
    return bytes(sink.getvalue())


def read_arrow(path: Path, names: Sequence[str]) -> pa.Table | None:
    """Return some columns of a file, or None if it is damaged."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read(names, use_threads=False).select(names)
    except (pa.ArrowException, KeyError, UnicodeDecodeError):
        return None
    except OSError as error:
        if error.errno:  # The disk failed, which says nothing of the file.
            raise
        return None


def read_columns(path: Path, names: Sequence[str]) -> list[list[Any]]:
    """Return some columns of a file as lists, which are empty if it is damaged."""
    table = read_arrow(path, names)
    return [[] if table is None else table[name].to_pylist() for name in names]
