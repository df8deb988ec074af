"""CSV and TSV recordings: a column for each lead, and a row for each sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recordings.channels import LEAD_ORDERS, Channel
from leadwise.tasks.recordings.delimited import DELIMITERS, MAX_TITLE_LINES, Table, find_table
from leadwise.tasks.recordings.formats import csv_notes
from leadwise.tasks.recordings.formats.csv_samples import is_number, read_columns
from leadwise.tasks.recordings.limits import MAX_CHANNELS, read_bytes
from leadwise.tasks.recordings.spelling import named_lead, units_per_mv
from leadwise.tasks.recordings.text import decode

_LAYOUT = f"Give each lead a column, under a row of names such as {','.join(LEADS)}."
_LINES_ABOVE_NUMBERS = re.compile(rf"(?:(?![^\w\n]*\d).*\n){{1,{MAX_TITLE_LINES}}}")


def read_csv(path: Path) -> list[Channel]:
    table, headings = _with_units(_find_samples(decode(read_bytes(path))))
    leads = {at: lead for at, (name, _) in enumerate(headings) if (lead := named_lead(name))}
    values = read_columns(table, list(leads))
    rate_hz = _rate_hz(table, headings)
    titled_gain = csv_notes.titled_units_per_mv(table.titles)
    return [
        Channel(
            lead=lead,
            stored=stored,
            rate_hz=rate_hz,
            units_per_mv=units_per_mv(headings[column][1]) or titled_gain,
        )
        for (column, lead), stored in zip(leads.items(), values, strict=True)
    ]


def _find_samples(text: str) -> Table:
    # A title may name one lead, so a row that names several is tried first.
    table = (
        _find_named(text)
        or _find_spaced(text)
        or find_table(text, lambda cells: _count_leads(cells) == 1)
        or _find_unnamed(text)
    )
    if len(table.columns) > MAX_CHANNELS:
        raise InputError(f"it has more than the limit of {MAX_CHANNELS} columns. {_LAYOUT}")
    return table


def _count_leads(cells: Sequence[str]) -> int:
    names = (csv_notes.split_unit(cell)[0] for cell in cells[:MAX_CHANNELS])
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
    if table is None:
        return None
    table = replace(table, columns=tuple(name for name in table.columns if name not in ("#", "")))
    if not all(next(table.rows(), (0, []))[1]):
        raise InputError("its names and columns do not pair up. Separate them with commas or tabs.")
    return table


def _find_unnamed(text: str) -> Table:
    """Take 12 or 8 bare columns in the standard order, as for an array."""
    table = find_table(text, lambda cells: bool(_bare_row(cells)), DELIMITERS + " ")
    table = table and replace(table, columns=_bare_row(table.columns))
    # Columns under names that we do not know could be in any order.
    if table is None or any(
        len(list(filter(None, title.split(table.delimiter)))) == len(table.columns)
        for title in table.titles
    ):
        raise InputError(f"no column is named as a standard lead. {_LAYOUT}")
    named = replace(table, columns=LEAD_ORDERS[len(table.columns)])
    if table.columns == tuple(map(str, range(len(table.columns)))):  # As pandas numbers them.
        return named
    first_row = table.delimiter.join(f'"{cell}"' for cell in table.columns)
    return replace(named, body=f"{first_row}\n{table.body}", first_line=table.first_line - 1)


def _bare_row(cells: Sequence[str]) -> tuple[str, ...]:
    """Return a row's cells if they are a number for each lead. Its line may end in a delimiter."""
    numbers = tuple(cells if all(cells[-1:]) else cells[:-1])
    return numbers if len(numbers) in LEAD_ORDERS and all(map(is_number, numbers)) else ()


def _with_units(table: Table) -> tuple[Table, list[tuple[str, str]]]:
    """Return each column's name and unit, and the table without its row of units, if it has one."""
    headings = [csv_notes.split_unit(column) for column in table.columns]
    line, cells = next(table.rows(), (0, []))
    units = [cell.strip("'()[]") for cell in cells]
    if not cells or any(map(_may_be_sample, cells)):
        return table, headings
    body = "".join(table.body.split("\n", line - table.first_line + 1)[-1:])
    return (
        replace(table, body=body, first_line=line + 1),
        [(name, unit or below) for (name, unit), below in zip(headings, units, strict=True)],
    )


def _may_be_sample(cell: str) -> bool:
    return cell.casefold() == "nan" or cell.lstrip("-+−.,")[:1].isdigit()


def _rate_hz(table: Table, headings: list[tuple[str, str]]) -> float | None:
    titled_hz = csv_notes.titled_rate_hz(table.titles)
    _, first_row = next(table.rows(), (0, []))
    for column, ((name, unit), cell) in enumerate(zip(headings, first_row, strict=False)):
        if csv_notes.counts_time(name, cell):
            timed_hz = csv_notes.timed_rate_hz(read_columns(table, [column])[0], unit)
            if titled_hz and timed_hz and abs(timed_hz / titled_hz - 1) > 0.01:
                raise InputError(
                    f"its title says {titled_hz:g} Hz, but its times say {timed_hz:g} Hz. "
                    "Remove the one that is wrong."
                )
            return titled_hz or timed_hz
    return titled_hz
