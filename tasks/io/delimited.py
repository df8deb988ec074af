"""Tables as spreadsheets save them: their delimiters, title lines and numbers."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.recording import MIB
from leadwise.tasks.io.source import File, decode, read_bytes, size_of

BLANKS = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_START, _END = r"(?<![\d.,:])", r"(?![\d.,])"
# A mark that cannot be grouping thousands: 0,123 or 1,23 or 1234,567 or 1.234,567.
_DECIMAL = re.compile(
    rf"{_START}(?:(?:0|\d{{4,}})?([.,])\d+|\d+([.,])(?:\d\d?|\d{{4,}}|\d+(?=[eE]))"
    rf"|\d+(?:\.\d{{3}})+(,)\d+|\d+(?:,\d{{3}})+(\.)\d+){_END}"
)
_EITHER = re.compile(rf"{_START}\d{{1,3}}([.,])\d{{3}}{_END}")
_SMALL_WHOLE = re.compile(rf"{_START}\d{{1,3}}{_END}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[,'’\s]\d{3})+(?:\.\d*)?")
_SWAP_MARKS = str.maketrans(".,", ",.")
_CONVINCING_COUNT = 100

MAX_TITLE_LINES = 200
MAX_LINE_CHARACTERS = 100_000
_LINE = re.compile(r".*\n|.+")
# A last line that only an unclosed quote can swallow, which `csv` would otherwise pass over.
_LAST_CELL = "\uffff"
# Tab comes first for a lone column, whose cells may hold any of the others.
DELIMITERS = "\t;,|"

_MAX_TABLE_BYTES = 512 * MIB  # A million rows of PTB-XL's table take 290 MiB.


def decimal_mark(text: str) -> str:
    """Return the decimal mark of all the numbers in `text`, which commas must not separate."""
    if "." not in text and "," not in text:
        return "."
    if decimal := _DECIMAL.search(text):
        return decimal[decimal.lastindex or 0]
    either = _EITHER.search(text)
    if either is None:
        return "."
    # Many bare numbers under 1000, and no fraction under 1: the marked ones are thousands.
    if len(list(islice(_SMALL_WHOLE.finditer(text), _CONVINCING_COUNT))) == _CONVINCING_COUNT:
        return either[1].translate(_SWAP_MARKS)
    raise InputError(
        f"{either[0]} could be thousands or a decimal. Save the numbers without a thousands "
        "mark, and with other than three decimals."
    )


def is_blank(cell: str) -> bool:
    """Return whether a cell is empty, or says that it has no value."""
    return cell.casefold() in BLANKS


def parse_number(cell: str, mark: str) -> float:
    """Return a cell's number, or NaN if it is blank. Raise ValueError if it is neither."""
    cell = cell.strip().replace("−", "-")
    if is_blank(cell):
        return math.nan
    if "_" in cell:  # Python reads 1_0 as ten.
        raise ValueError("not a number")
    if mark == ",":
        cell = cell.translate(_SWAP_MARKS)
    return float(re.sub(r"[,'’\s]", "", cell) if _GROUPED.fullmatch(cell) else cell)


def parse_numbers(cells: Sequence[str]) -> Floats:
    """Return (n_cells,) numbers from cells that share a decimal mark, with NaN for blanks."""
    mark = decimal_mark("\n".join(cells))
    try:
        return np.array([parse_number(cell, mark) for cell in cells])
    except ValueError:
        raise InputError("a cell holds something other than a number. Mend or empty it.") from None


@dataclass(frozen=True, kw_only=True)
class Table:
    """A header, and the text around it. Cells stay text, less the white space at their ends."""

    titles: tuple[str, ...]  # Every line above the header.
    columns: tuple[str, ...]
    delimiter: str
    body: str  # Every line below the header.
    first_line: int  # The number of the body's first line in the file.

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells, one for each column, of each row that has any."""
        width = len(self.columns)
        for line, cells in self._records():
            if any(cells[width:]):
                raise InputError(
                    f"line {line} has more cells than the header's {width}. Name every "
                    f"column, and put quotes around a cell that holds {self.delimiter!r}."
                )
            yield line, cells[:width] + [""] * (width - len(cells))

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is neither empty nor a comment, with its first line's number."""
        body, at, next_line = self.body, 0, self.first_line
        mark, has_comments = re.escape(self.delimiter), len(self.columns) > 1
        comment = rf"|(?<=\n)# [^\n{mark}]*+(?=\n)" * has_comments
        skipped = re.compile(rf'(?:[ \t\n{mark}]++|""{comment})*+')

        def lines() -> Iterator[str]:
            nonlocal at, next_line
            while at < len(body):
                start, at = at, body.find("\n", at) + 1 or len(body)
                if at - start > MAX_LINE_CHARACTERS:
                    raise line_too_long(next_line)
                next_line += 1
                yield body[start:at]
            yield _LAST_CELL

        line = next_line
        with suppress(csv.Error):
            for raw in csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=True):
                if raw == [_LAST_CELL]:
                    return
                if raw and raw[-1].endswith(_LAST_CELL):
                    break
                is_comment = has_comments and len(raw) == 1 and raw[0].startswith("# ")
                if not is_comment and any(cells := list(map(str.strip, raw))):
                    yield line, cells
                elif run := skipped.match(body, at):  # Millions may follow, so they go in one step.
                    start, at = at, body.rfind("\n", at, run.end()) + 1 or at
                    next_line += body.count("\n", start, at)
                line = next_line
        raise InputError(f"line {line} opens a quote that never ends. Close it.")


def line_too_long(number: int) -> InputError:
    return InputError(
        f"line {number} is too long: the limit is {MAX_LINE_CHARACTERS:,} characters. "
        "Put each row on a line of its own."
    )


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def find_table(
    text: str, is_header: Callable[[Sequence[str]], bool], delimiters: str = DELIMITERS
) -> Table | None:
    """Return the table under the first line whose cells `is_header` accepts, if there is one."""
    text = with_line_feeds(text)
    titles: list[str] = []
    for line in islice(_LINE.finditer(text), MAX_TITLE_LINES + 1):
        if line.start() > MAX_LINE_CHARACTERS:
            break
        splits = {delimiter: split_cells(line[0], delimiter) for delimiter in delimiters}
        fitting = [delimiter for delimiter, cells in splits.items() if is_header(cells)]
        if fitting:
            delimiter = max(fitting, key=lambda delimiter: len(splits[delimiter]))
            return Table(
                titles=tuple(titles),
                columns=splits[delimiter],
                delimiter=delimiter,
                body=text[line.end() :],
                first_line=len(titles) + 2,
            )
        titles.append(line[0].rstrip("\n"))
    return None


def split_cells(line: str, delimiter: str) -> tuple[str, ...]:
    """Return one line's cells, or none if it is too long."""
    if len(line) > MAX_LINE_CHARACTERS:
        return ()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return tuple(cell.strip() for cell in cells)


@contextmanager
def open_table(file: File, required: Sequence[str]) -> Iterator[Table]:
    """Yield a cohort's table, its columns in snake case. Errors in the block get its name."""
    try:
        table = find_table(_text(file), lambda cells: set(required) <= set(map(column_name, cells)))
        if table is None:
            raise InputError(
                f"it has no header with {', '.join(required)}. Save it as CSV, with that line."
            )
        yield replace(table, columns=tuple(map(column_name, table.columns)))
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None


def _text(file: File) -> str:
    if size_of(file) > _MAX_TABLE_BYTES:
        limit = f"{_MAX_TABLE_BYTES // MIB} MiB"
        raise InputError(f"it is over the limit of {limit}. Remove columns that you do not need.")
    return decode(read_bytes(file, _MAX_TABLE_BYTES))


def column_name(heading: str) -> str:
    return re.sub(r"\W+", "_", heading).strip("_").casefold()
