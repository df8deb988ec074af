"""The numbers in a text file's rows: read at once, or block by block if the file is long."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.delimited import (
    BLANKS,
    DELIMITERS,
    Table,
    decimal_mark,
    line_too_long,
    parse_number,
    split_cells,
)
from leadwise.tasks.io.formats.foreign import foreign_cause
from leadwise.tasks.io.labels import NO_SAMPLES
from leadwise.tasks.io.recording import MIB, Samples, check_bytes, check_size
from leadwise.tasks.io.samples import rows_on_demand
from leadwise.tasks.io.source import File, checked_size, decode, read_bytes, read_range, read_start

BLOCK_BYTES = 4 * MIB
MAX_TEXT_BYTES = 8192 * MIB  # Two days of twelve leads at 500 Hz take about 7 GiB.
_START_BYTES = 16 * 1024
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_EMPTY_START = re.compile(rf'\n(?:[\n{DELIMITERS}]|"")')
_COMMENTS = re.compile(r"(?:\n# .*+)++")
_BLANK_CELLS = sorted({spelt for cell in BLANKS for spelt in (cell, cell.upper(), cell.title())})
_LINE_END = re.compile(rb"\r\n?|\n")
_NUMBER = re.compile(r"[-+−]?[.,]?\d(?:[\d.,]|[\s'’](?=\d{3}))*(?:[eE][-+]?\d+)?|(?i:nan)")


def is_number(cell: str) -> bool:
    """Return whether a cell is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


@dataclass(frozen=True)
class TextFile:
    """A file's text, or only its first block if it is long."""

    file: File
    text: str
    first_block: bytes | None = None

    def ends(self, table: Table, column: int) -> list[str]:
        """Return a column's first two cells and its last, each empty if there is none."""
        end = table.body[-_START_BYTES:]
        if self.first_block is not None:
            end = decode(
                read_range(self.file, checked_size(self.file) - _START_BYTES, _START_BYTES)
            )
        line = end.rstrip(f"{DELIMITERS}\r\n ").rpartition("\n")[2]
        rows = [
            *(cells for _, cells in islice(table.rows(), 2)),
            split_cells(line, table.delimiter),
        ]
        return [*(cells[column] if column < len(cells) else "" for cells in rows), "", ""][:3]

    def columns(self, table: Table, columns: Sequence[int], *, is_timed: bool) -> Sequence[Samples]:
        """Return the numbers in some columns of a table that was found in `text`.

        Args:
            is_timed: Whether one of them is of times. Those then show the gaps, not empty rows.
        """
        if table.body and not any(table.rows()):
            raise InputError(NO_SAMPLES)
        mark = _decimal_mark(table)

        def parse(body: str, first_line: int, is_last: bool) -> Floats:
            part = replace(table, body=body, first_line=first_line)
            part = _without_empty_end(part) if is_last else part
            return _read_columns(part, columns, mark, has_gaps=not is_timed)

        if self.first_block is None:
            return list(parse(table.body, table.first_line, True))
        ends = islice(_LINE_END.finditer(self.first_block), table.first_line - 1)
        offset = max((end.end() for end in ends), default=0)
        return _in_blocks(self.file, offset, table.first_line, parse, len(columns))


def open_text(file: File) -> TextFile:
    size = checked_size(file)
    start = read_range(file, 0, BLOCK_BYTES) if size > 2 * BLOCK_BYTES else read_bytes(file)
    if b"\0" in start[:_START_BYTES] and (cause := foreign_cause(start)):
        raise InputError(cause)
    # Only a line feed of one byte lets the file be cut into blocks.
    if len(start) < size and b"\n" in start and not start.startswith(_UTF16_MARKS):
        check_bytes(size, MAX_TEXT_BYTES)
        start = start[: start.rfind(b"\n") + 1]
        return TextFile(file, decode(start), start)
    return TextFile(file, decode(read_bytes(file) if len(start) < size else start))


def text_start(file: File) -> str:
    """Return the first lines of a file, which are enough to tell its format."""
    start = read_start(file, _START_BYTES)
    # Half of a character would make the whole pass for another encoding.
    is_cut = len(start) == _START_BYTES and not start.startswith(_UTF16_MARKS)
    return decode(start[: start.rfind(b"\n") + 1] or start if is_cut else start)


def _in_blocks(
    file: File, offset: int, line: int, parse: Callable[[str, int, bool], Floats], n_columns: int
) -> list[Samples]:
    """Count each block's rows in one pass, so that any stretch can then be found."""
    size = checked_size(file)
    blocks: list[tuple[int, int, int]] = []

    @lru_cache(maxsize=4)
    def block(at: int) -> Floats:
        offset, n_bytes, line = blocks[at]
        text = decode(read_range(file, offset, n_bytes))
        return parse(
            text.replace("\r", "") if "\r" in text else text, line, offset + n_bytes >= size
        )

    starts = [0]
    while offset < size:
        data = read_range(file, offset, BLOCK_BYTES)
        is_last = offset + len(data) >= size
        n_bytes = len(data) if is_last else data.rfind(b"\n") + 1
        if not n_bytes:
            raise line_too_long(line)
        blocks.append((offset, n_bytes, line))
        n_lines, is_each_a_row = _count_lines(data, n_bytes)
        n_rows = n_lines if is_each_a_row and not is_last else block(len(blocks) - 1).shape[1]
        starts.append(starts[-1] + n_rows)
        if not starts[-1]:
            raise InputError(NO_SAMPLES)
        offset, line = offset + n_bytes, line + n_lines

    def read(first: int, stop: int) -> Floats:
        values = np.empty((n_columns, max(stop - first, 0)))
        for at in range(bisect_right(starts, first) - 1, bisect_right(starts, stop - 1)):
            low, high = max(first, starts[at]), min(stop, starts[at + 1])
            values[:, low - first : high - first] = block(at)[
                :, low - starts[at] : high - starts[at]
            ]
        return values

    return rows_on_demand(read, n_columns, starts[-1])


def _count_lines(data: bytes, n_bytes: int) -> tuple[int, bool]:
    """Also return whether each starts as a number does, and so is one row without being parsed."""
    codes = np.frombuffer(data, np.uint8, n_bytes)
    ends = np.flatnonzero(codes == ord("\n"))
    firsts = codes[np.append(0, ends[:-1] + 1)].tobytes()
    return len(ends), b'"' not in data and not firsts.translate(None, b"-0123456789")


def _without_empty_end(table: Table) -> Table:
    end = table.body.find("\n", len(table.body.rstrip(f'{DELIMITERS}\n" ')))
    return table if end in (-1, len(table.body) - 1) else replace(table, body=table.body[: end + 1])


def _without_empty_rows(table: Table, *, as_gaps: bool) -> Table:
    """A row of empty cells is spacing if it stands alone. Several together are a gap."""
    width, delimiter = len(table.columns), re.escape(table.delimiter)
    if table.delimiter == " " or not (
        _EMPTY_START.search(table.body) or _EMPTY_START.match("\n" + table.body[:2])
    ):
        return table
    row = rf'[" {DELIMITERS}]*\n' if width == 1 else rf'[" ]*{delimiter}[" {delimiter}]*\n'
    gap = table.delimiter.join(["nan"] * width) + "\n"

    def fill(rows: re.Match[str]) -> str:
        n_rows = rows[0].count("\n")
        return (gap if as_gaps and n_rows > 1 else "\n") * n_rows

    return replace(table, body=re.sub(rf"(?m)^(?:{row})++", fill, table.body))


def _read_columns(table: Table, columns: Sequence[int], mark: str, *, has_gaps: bool) -> Floats:
    """Return (len(columns), n_rows) numbers, with NaN for blank cells."""
    if len(table.body) > 2 * BLOCK_BYTES:
        check_size(table.body.count("\n"))
    last_line = table.body[table.body.rfind("\n") + 1 :]
    if is_number(last_line.split(table.delimiter)[0]) and (
        last_line.count(table.delimiter) < max(columns)
    ):
        raise InputError("the file is truncated in its last row. Copy it again.")
    layout = table.delimiter, len(table.columns), columns, mark
    # Arrow finds the empty rows sooner than a search for them does, and few files have any.
    values = read_plain(table.body, *layout, skip_blank_lines=False)
    if values is None or np.isnan(values[0]).any():
        table = _without_comments(_without_empty_rows(table, as_gaps=has_gaps))
        values = read_plain(table.body, *layout)
    if values is None:
        values = np.fromiter(_parse_cells(table, columns, mark), float).reshape(-1, len(columns)).T
    return values


def _without_comments(table: Table) -> Table:
    if "#" not in table.body:
        return table
    body = _COMMENTS.sub(lambda lines: "\n" * lines[0].count("\n"), f"\n{table.body}")
    return replace(table, body=body[1:])


def _decimal_mark(table: Table) -> str:
    if table.delimiter != ",":
        return decimal_mark(table.body)
    # Between commas, only a quoted number can hold a comma.
    if '"' not in table.body or not re.search(r'"[-+−]?[\d.]*,[\d.,eE+-]+"', table.body):
        return "."
    return decimal_mark("\n".join("|".join(cells) for _, cells in table.rows()))


def read_plain(
    body: str,
    delimiter: str,
    width: int,
    columns: Sequence[int],
    mark: str,
    *,
    skip_blank_lines: bool = True,
) -> Floats | None:
    """Read a full grid of plain numbers with Arrow, many times as fast; None for anything else."""
    import pyarrow as pa
    from pyarrow import csv

    names = [str(column) for column in range(width)]
    wanted = [names[column] for column in columns]
    # Loggers end every row with a delimiter, and not always the header. That column must be empty.
    spare = ["spare"] * (body.count(delimiter, 0, body.find("\n")) == width)
    try:
        grid = csv.read_csv(
            pa.BufferReader(body.encode()),
            csv.ReadOptions(column_names=names + spare, use_threads=False),
            csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=skip_blank_lines),
            csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.float64()) | dict.fromkeys(spare, pa.null()),
                include_columns=wanted + spare,
                null_values=_BLANK_CELLS,
                decimal_point=mark,
            ),
        )
    except pa.ArrowInvalid:
        return None
    values = np.empty((len(wanted), grid.num_rows))
    for row, column in zip(values, grid.columns, strict=False):
        # `to_numpy` would import pandas, so it is kept for columns with empty cells.
        np.concatenate(
            [column.to_numpy()] if column.null_count else [*map(np.from_dlpack, column.chunks), []],
            out=row,
        )
    return values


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
