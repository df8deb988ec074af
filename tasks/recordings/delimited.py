"""Delimited text as spreadsheets save it: any delimiter, title lines and empty rows."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from leadwise.tasks.errors import InputError

MAX_TITLE_LINES = 200
MAX_LINE_CHARACTERS = 100_000
_LINE = re.compile(r".*\n|.+")
# A last line that only an unclosed quote can swallow, which `csv` would otherwise pass over.
_END = "\uffff"
# Tab comes first for a lone column, whose cells may hold any of the others.
DELIMITERS = "\t;,|"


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
        for line, raw in self._records():
            cells = list(map(str.strip, raw))
            if any(cells[width:]):
                raise InputError(
                    f"line {line} has more cells than the header's {width}. Name every "
                    f"column, and put quotes around a cell that holds {self.delimiter!r}."
                )
            if any(cells):
                yield line, cells[:width] + [""] * (width - len(cells))

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(self._lines(), delimiter=self.delimiter, skipinitialspace=True)
        line = self.first_line
        with suppress(csv.Error):
            for cells in reader:
                if cells == [_END]:
                    return
                if cells and cells[-1].endswith(_END):
                    break
                yield line, cells
                line = self.first_line + reader.line_num
        raise InputError(f"line {line} opens a quote that never ends. Close it.")

    def _lines(self) -> Iterator[str]:
        for number, line in enumerate(_LINE.finditer(self.body), self.first_line):
            if line.end() - line.start() > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"line {number} is too long: the limit is {MAX_LINE_CHARACTERS:,} characters. "
                    "Put each row on a line of its own."
                )
            yield line[0]
        yield _END


def find_table(
    text: str, is_header: Callable[[Sequence[str]], bool], delimiters: str = DELIMITERS
) -> Table | None:
    """Return the table under the first line whose cells `is_header` accepts, if there is one."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    titles: list[str] = []
    for line in islice(_LINE.finditer(text), MAX_TITLE_LINES + 1):
        splits = {delimiter: _cells(line[0], delimiter) for delimiter in delimiters}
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


def _cells(line: str, delimiter: str) -> tuple[str, ...]:
    if len(line) > MAX_LINE_CHARACTERS:
        return ()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return tuple(cell.strip() for cell in cells)
