"""CSV, TSV and plain text recordings: a column for each channel, and a row for each sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise, product

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import Channel, units_per_mv
from leadwise.tasks.io.delimited import (
    DELIMITERS,
    MAX_LINE_CHARACTERS,
    MAX_TITLE_LINES,
    Table,
    find_table,
    is_blank,
    line_too_long,
    parse_numbers,
    split_cells,
    with_line_feeds,
)
from leadwise.tasks.io.formats.columns import (
    Heading,
    channels_of_columns,
    is_signal_table,
    plain_note,
    refuse_many_recordings,
    split_unit,
)
from leadwise.tasks.io.formats.text_rows import is_number, open_text
from leadwise.tasks.io.labels import named_lead
from leadwise.tasks.io.recording import MAX_CHANNELS
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS

_NUMBER = r"(?<![\w.])\d+(?:(?:[.,]|[ '’](?=\d{3}))\d+)*(?:e[-+]?\d+)?"
# A bare "rate" may be the heart's, and a bare "gain" that of the paper: 10 mm/mV.
_RATE = re.compile(
    r"(?:sampl\w*?[ _]?(?:rate|freq[a-z]*)|\bfs|^\W*rate(?=.*hz))"
    rf"[\W_]*(?:in )?(?P<before>k?hz)?\W*(?P<value>{_NUMBER})\W*(?P<after>khz)?"
)
_COUNT = r"(?:digit|count|unit|adu|lsb|bit)s?"
_PER = r"[ _-]?(?:/|per)[ _-]?"
_UNIT = r"(?P<unit>[^\W\d_]+)"
# Each ratio has its number before or after it, and a power that turns it into counts a unit.
_GAINS = [
    (re.compile(pattern), power)
    for ratio, power in ((_COUNT + _PER + _UNIT, 1), (_UNIT + _PER + _COUNT, -1))
    for pattern in (rf"{ratio}\W*(?P<value>{_NUMBER})", rf"(?P<value>{_NUMBER}) ?{ratio}")
]
_UNIT_TITLE = re.compile(rf"\bunits?\W+{_UNIT}\W*$")
# As in "Lead: II", or BioSPPy's "# Labels:= ECG".
_LABELS_TITLE = re.compile(r"\W*(?:lead|label|channel)s?\b\W+(.*\w)\W*")
_CLOCK = re.compile(r"\d[:/-]\d|\d\.\d+\.\d")
# A spreadsheet's error, or a number with a slip in it; but no date, time or rate.
_DAMAGED = re.compile(
    r"#[\w/]+[!?]|[-+−]?(?:inf|[.,]?\d[\d.,]*(?!hz)[^\s\d.,:/-]{1,2}\d*)", re.IGNORECASE
)
_CHANNEL_NUMBER = re.compile(r"\d\d?")

_LAYOUT = f"Give each lead a column, under a row of names such as {','.join(LEADS)}."
_LINES_ABOVE_NUMBERS = re.compile(rf"(?:(?![^\w\n]*\d).*\n){{1,{MAX_TITLE_LINES}}}")
_START_CHARACTERS = 2**17  # In which the first rows of numbers are looked for.
_FIRST_ROWS = 50
_PLAINLY_DECIMAL = re.compile(r"^-0,|,0\d", re.MULTILINE)


class CsvSource(RecordingSource):
    """A table of samples, with or without titles, names and a row of units."""

    def channels(self) -> list[Channel]:
        text = open_text(self.file)
        table, headings = _with_headings(_find_samples(text.text))
        refuse_many_recordings(headings, lambda column: text.ends(table, column))
        is_timed = any(each.is_time and each.holds_numbers for each in headings)
        return channels_of_columns(
            headings,
            lambda columns: text.columns(table, columns, is_timed=is_timed),
            self.options,
            stated_hz=_titled_rate_hz(table.titles),
            stated_units_per_mv=_titled_units_per_mv(table.titles),
        )


def holds_samples(start: str) -> bool:
    """Return whether a text starts as a recording does, and not as prose or a table of labels."""
    try:
        table, headings = _with_headings(_find_samples(start[: max(map(start.rfind, "\r\n")) + 1]))
        first_cells = [cells[0] for _, cells in islice(table.rows(), _FIRST_ROWS)]
    except InputError:
        return find_table(start, _names_leads) is not None
    # PhysioNet's list of records may be a column of rising numbers.
    if headings == [Heading("")] and all(map(str.isdecimal, first_cells)):
        return not all(int(a) < int(b) for a, b in pairwise(first_cells))
    return is_signal_table(headings)


def _titled_rate_hz(titles: Sequence[str]) -> float | None:
    """Return the rate in a title such as ``Sampling Rate (Hz): 500``."""
    for found in filter(None, (_RATE.search(plain_note(title)) for title in titles)):
        if value := _value(found):
            return value * 1000 if "khz" in (found["before"], found["after"]) else value
    return None


def _titled_units_per_mv(titles: Sequence[str]) -> float | None:
    """Return the gain in a title such as ``2048 counts/mV``, ``4.88 uV/bit`` or ``Unit: uV``."""
    notes = [plain_note(title) for title in titles]
    for note, (pattern, power) in product(notes, _GAINS):
        if (found := pattern.search(note)) and (per_mv := units_per_mv(found["unit"])):
            value = _value(found)
            return value**power * per_mv if value else None
    units = (found["unit"] for found in map(_UNIT_TITLE.search, notes) if found)
    return next(filter(None, map(units_per_mv, units)), None)


def _value(found: re.Match[str]) -> float | None:
    """Return a title's number, unless it reads two ways, as 1,024 does."""
    try:
        return float(parse_numbers([found["value"]])[0])
    except InputError:
        return None


def _find_samples(text: str) -> Table:
    text = with_line_feeds(text)
    by_numbers = _find_by_numbers(text)
    # Leads are not sought among the numbers, as that is slow. A title may name one lead.
    is_narrow = by_numbers and len(by_numbers.columns) == 1
    above = text[: len(text) - len(by_numbers.body)] if by_numbers else text
    table = (
        (not is_narrow and find_table(above, _names_leads) and _find_named(text))
        or (not is_narrow and find_table(above, _names_leads, " ") and _find_spaced(text))
        or by_numbers
        or find_table(text, lambda cells: _count_leads(cells) == 1)
    )
    if table is None:
        raise InputError(f"it holds no columns of samples. {_LAYOUT}")
    if len(table.columns) > MAX_CHANNELS:
        raise InputError(f"it has more than the limit of {MAX_CHANNELS} columns. {_LAYOUT}")
    return table


def _count_leads(cells: Sequence[str]) -> int:
    names = (split_unit(cell).name for cell in cells[:MAX_CHANNELS] if not is_number(cell))
    return sum(named_lead(name) is not None for name in names)


def _names_leads(cells: Sequence[str]) -> bool:
    return _count_leads(cells) > 1


def _find_named(text: str) -> Table | None:
    """Of two rows of names above the numbers, the first is a title that lists the leads."""
    table = find_table(text, _names_leads)
    if table is None or not (preamble := _LINES_ABOVE_NUMBERS.match(table.body)):
        return table
    lower = find_table(preamble[0], _names_leads)
    if lower is None:
        return table
    return replace(
        lower,
        titles=table.titles + lower.titles,
        body=lower.body + table.body[preamble.end() :],
        first_line=table.first_line - 1 + lower.first_line,
    )


def _find_spaced(text: str) -> Table | None:
    """Find columns that only spaces separate, as `numpy.savetxt` writes them."""
    table = find_table(text, _names_leads, " ")
    if table is None or (
        _LABELS_TITLE.fullmatch(plain_note(" ".join(table.columns)))
        and (table.columns[0].casefold() != "lead")
    ):
        return None
    table = replace(table, columns=tuple(name for name in table.columns if name not in ("#", "")))
    if not all(next(table.rows(), (0, []))[1]):
        raise InputError("its names and columns do not pair up. Separate them with commas or tabs.")
    return table


def _find_by_numbers(text: str) -> Table | None:
    """Find where the rows of numbers start, and take the line above for their names, if it fits."""
    lines = text[:_START_CHARACTERS].split("\n", MAX_TITLE_LINES + _FIRST_ROWS)
    lines = lines[:-1] if len(lines) > 1 else lines
    for first, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        if line.lstrip("\"' \t,;|-+−.")[:1].isdigit() or _may_be_sample(line[:3]):
            if len(line) > MAX_LINE_CHARACTERS:
                raise line_too_long(first + 1)
            rows = list(filter(_has_cells, lines[first : first + _FIRST_ROWS]))
            if layout := _layout(rows, lines[:first]):
                return _under_names(text, lines, _first_sample(lines, first, *layout), *layout)
    return None


def _first_sample(lines: Sequence[str], first: int, delimiter: str, width: int) -> int:
    """Go back over rows with a blank or a damaged sample, which must not pass for titles."""

    def is_sample(line: str) -> bool:
        cells = _trimmed(split_cells(plain_note(line) if width == 1 else line, delimiter))
        if len(cells) != width:
            return False
        if width == 1:
            return _is_number_or_blank(cells[0]) or bool(_DAMAGED.fullmatch(cells[0]))
        numbers = list(filter(is_number, cells))
        # Channels may be named by their numbers.
        return 2 * len(numbers) > width and not all(map(_CHANNEL_NUMBER.fullmatch, numbers))

    while first and (
        is_sample(lines[first - 1])
        or (first > 2 and all(map(is_number, lines[first - 3 : first - 1])) and lines[first - 1])
    ):
        first -= 1
    return first


def _has_cells(line: str) -> bool:
    return bool(line.strip(f'{DELIMITERS}" '))


def _layout(rows: Sequence[str], above: Sequence[str]) -> tuple[str, int] | None:
    """Return the delimiter and the number of columns, if the first rows are of samples."""
    header = next(filter(_has_cells, reversed(above)), "")
    for delimiter in f"{DELIMITERS} ":
        if delimiter not in rows[0].strip(" "):
            continue
        cells = [split_cells(row, delimiter) for row in rows[:3]]
        if not all(map(_is_row_of_samples, cells)) or len(cells[0]) == 1:
            continue
        width = max(len(_trimmed(row)) for row in cells)
        if _is_header(header, delimiter, len(cells[0])):  # The last columns may start empty.
            width = len(cells[0])
        if any(len(row) < width for row in cells[:2]):
            continue
        if delimiter == "," and width == 2 and _is_one_column(rows, header):
            break
        return (delimiter, width) if delimiter != " " or width > 1 else ("\t", 1)
    lone = [row.strip('" ') for row in rows[:3]]
    return ("\t", 1) if is_number(lone[0]) and all(map(_is_number_or_blank, lone)) else None


def _is_number_or_blank(cell: str) -> bool:
    return is_number(cell) or is_blank(cell)


def _is_row_of_samples(cells: Sequence[str]) -> bool:
    """Times and remarks may stand beside the numbers, but a row does not start with a word."""
    first = next(filter(None, cells), "")
    return any(map(is_number, cells)) and bool(_is_number_or_blank(first) or _CLOCK.search(first))


def _trimmed(cells: Sequence[str]) -> Sequence[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)]


def _is_one_column(rows: Sequence[str], header: str) -> bool:
    """Return whether the comma in rows such as ``-34,023`` is a decimal mark."""
    if not all(is_number(row.strip()) for row in rows) or any("." in row for row in rows):
        return False
    if _PLAINLY_DECIMAL.search("\n".join(rows)):
        return True
    return _is_header(header, "\t", 1) and "," not in header


def _is_header(line: str, delimiter: str, width: int) -> bool:
    """Return whether a line has a name for each column, and is no title."""
    cells = _trimmed(split_cells(line.removeprefix("#"), delimiter))
    is_title = ":" in line.replace("Unnamed:", "") or "=" in line or _titled_rate_hz([line])
    is_title = is_title or _titled_units_per_mv([line])
    return len(cells) == width > 0 and not is_title and all(cells[1:])


def _under_names(text: str, lines: Sequence[str], first: int, delimiter: str, width: int) -> Table:
    def names_in(at: int) -> tuple[str, ...]:
        return tuple(split_cells(lines[at].removeprefix("#"), delimiter)[:width])

    above = [at for at in range(first) if _has_cells(lines[at])][-2:]
    above = [at for at in above if _is_header(lines[at], delimiter, width) or at == above[-1]]
    if len(above) == 2 and all(map(_is_unit, names_in(above[1]))):
        above.pop()
    numbered = [name for name in names_in(first) if name]
    has_index = names_in(first)[0] == ""
    # pandas numbers its columns from 0, and people from 1.
    start = int(width > 2 and numbered[:1] == ["1"])
    if width > 1 and numbered == list(map(str, range(start, start + width - has_index))):
        columns, first = ("index",) * has_index + ("",) * len(numbered), first + 1
    elif above and _is_header(lines[above[-1]], delimiter, width):
        columns, first = names_in(above[-1]), above[-1] + 1
    else:
        columns = _titled_labels(lines[:first], width)
    return Table(
        titles=tuple(lines[:first]),
        columns=columns,
        delimiter=delimiter,
        body=text[sum(map(len, lines[:first])) + first :],
        first_line=first + 1,
    )


def _is_unit(cell: str) -> bool:
    return is_blank(cell) or (bool(split_unit(cell.strip("'()[]")).unit) and len(cell.split()) == 1)


def _titled_labels(titles: Sequence[str], width: int) -> tuple[str, ...]:
    for found in filter(None, (_LABELS_TITLE.fullmatch(plain_note(title)) for title in titles)):
        names = [found[1]] if width == 1 else re.split(r"[\s,;]+", found[1])
        if len(names) == width:
            return tuple(names)
    return ("",) * width


def _with_headings(table: Table) -> tuple[Table, list[Heading]]:
    """Return the table from its first sample on, and each column's name, unit and kind."""
    headings = [split_unit(column) for column in table.columns]
    rows = table.rows()
    line, cells = next(rows, (table.first_line, [""] * len(headings)))
    if any(table.columns) and any(cells) and not any(map(_may_be_sample, cells)):
        headings = [
            each._replace(unit=each.unit or below.strip("'()[]"))
            for each, below in zip(headings, cells, strict=True)
        ]
        line, cells = next(rows, (line + 1, [""] * len(headings)))
    if line > table.first_line:
        above = re.match(rf"(?:.*+\n?){{{line - table.first_line}}}+", table.body)
        table = replace(table, body=table.body[above.end() if above else 0 :], first_line=line)
    first_rows = [cells, *(cells for _, cells in islice(rows, 2))]
    return table, [
        each._replace(holds_numbers=_holds_numbers(each, column))
        for each, column in zip(headings, zip(*first_rows, strict=True), strict=True)
    ]


def _holds_numbers(heading: Heading, cells: Sequence[str]) -> bool:
    """A column that is named as an ECG is read whatever it holds, so that a fault is told."""
    if heading.name in ("ecg", "ekg") or named_lead(heading.name):
        return True
    return all(map(is_blank, cells)) or any(
        is_number(cell) and not _CLOCK.search(cell) for cell in cells
    )


def _may_be_sample(cell: str) -> bool:
    return cell.casefold() == "nan" or cell.lstrip("-+−.,")[:1].isdigit()
