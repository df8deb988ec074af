"""The numbers in a CSV recording."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.delimited import Table
from leadwise.tasks.recordings.limits import check_size
from leadwise.tasks.recordings.numbers import decimal_mark, parse_number


def read_columns(table: Table, columns: Sequence[int]) -> Floats:
    """Return (len(columns), n_rows) numbers, with NaN for blank cells."""
    check_size(table.body.count("\n"), len(table.columns))
    last_line = table.body[table.body.rfind("\n") + 1 :]
    if is_number(last_line.split(table.delimiter)[0]) and (
        last_line.count(table.delimiter) < max(columns)
    ):
        raise InputError("the file is truncated in its last row. Copy it again.")
    mark = _decimal_mark(table)
    values = _read_plain(table, columns, mark)
    if values is None:
        values = np.fromiter(_parse_cells(table, columns, mark), float).reshape(-1, len(columns)).T
    return values


def is_number(cell: str) -> bool:
    """Return whether a cell is a number, with either decimal mark."""
    return re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?|(?i:nan)", cell) is not None


def _decimal_mark(table: Table) -> str:
    if table.delimiter != ",":
        return decimal_mark(table.body)
    # Between commas, only a quoted number can hold a comma.
    quoted = re.findall(r'"[-+−]?[\d.]*,[\d.,eE+-]+"', table.body) if '"' in table.body else []
    if not quoted:
        return "."
    return decimal_mark("\n".join(" ".join(cells) for _, cells in table.rows()))


def _read_plain(table: Table, columns: Sequence[int], mark: str) -> Floats | None:
    """Read a full grid of plain numbers with Arrow, many times as fast; None for anything else."""
    import pyarrow as pa
    from pyarrow import csv

    names = [str(column) for column in range(len(table.columns))]
    wanted = [names[column] for column in columns]
    try:
        grid = csv.read_csv(
            pa.BufferReader(table.body.encode()),
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=table.delimiter),
            csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.float64()),
                include_columns=wanted,
                null_values=[],
                decimal_point=mark,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return np.array([np.from_dlpack(column.combine_chunks()) for column in grid.columns])


def _parse_cells(table: Table, columns: Sequence[int], mark: str) -> Iterator[float]:
    for line, cells in table.rows():
        if cells[0].startswith("# "):
            continue
        for column in columns:
            try:
                yield parse_number(cells[column], mark)
            except ValueError:
                raise InputError(
                    f"line {line}, column {column + 1} is not a number. Mend or remove it."
                ) from None
