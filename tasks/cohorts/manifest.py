"""A manifest: a table with a recording's path on each line, and what the user knows of it."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from leadwise.tasks.beats.source import Source
from leadwise.tasks.cohorts.cohort import Detail
from leadwise.tasks.cohorts.listing import Entry, Listing, record_ids
from leadwise.tasks.cohorts.tables import open_table
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.delimited import Table
from leadwise.tasks.recordings.numbers import decimal_mark, parse_number, parse_numbers
from leadwise.tasks.recordings.read import recording_files
from leadwise.tasks.recordings.recording import ReadOptions
from leadwise.tasks.terms import Split

MANIFEST_NAME = "manifest.csv"

_COLUMNS = (
    *("path", "record_id", "patient_id", "labels", "split", "device"),
    *("rate", "units_per_mv", "synthetic"),
)
_OTHER_NAMES = {"label": "labels", "patient": "patient_id", "rate_hz": "rate"}
_SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_NO_VALUE = {"", "-", "n/a", "#n/a", "na", "nan", "null"}
# A leading zero, a letter or a long run of digits marks a code, not a quantity.
_CODE = re.compile(r"^[-+]?0\d|\d{7}[.,]|^\d{7}|[^\W\d]|_")

Columns = dict[str, list[str]]


def list_manifest(path: Path, options: ReadOptions) -> Listing:
    """List a manifest's rows. Relative paths start at its folder."""
    with open_table(path, ["path"]) as table:
        lines, given = _read_columns(table)
        entries = _entries(path.parent, lines, given, options)
    note = "The manifest has no patient_id column, so each record counts as a patient."
    return Listing(
        name=path.parent.name if path.stem.casefold() == "manifest" else path.stem,
        entries=entries,
        synthetic=any(
            cell.casefold() in ("true", "yes", "1") for cell in given.get("synthetic", ())
        ),
        notes=() if "patient_id" in given else (note,),
    )


def _read_columns(table: Table) -> tuple[list[int], Columns]:
    """Return each row's line number, and each named column's cells."""
    rows = dict(table.rows())
    if not rows:
        raise InputError("it lists no recordings. Add a line for each.")
    columns: Columns = {}
    for heading, cells in zip(table.columns, zip(*rows.values(), strict=True), strict=True):
        usual = _OTHER_NAMES.get(heading, heading)
        name = heading if usual in table.columns else usual
        if name in columns:
            raise InputError(f"two columns are named {name}. Rename or remove one.")
        if name:
            columns[name] = list(cells)
    return list(rows), columns


def _entries(folder: Path, lines: list[int], given: Columns, options: ReadOptions) -> list[Entry]:
    cells = {name: given.get(name, [""] * len(lines)) for name in _COLUMNS}
    details = {name: _typed(name, given[name]) for name in given if name not in _COLUMNS}
    paths = [Path(cell.replace("\\", "/")) for cell in cells["path"]]
    ids = _ids(lines, paths, cells["record_id"])
    rates_hz = _positive_numbers("rate", lines, cells["rate"])
    units_per_mv = _positive_numbers("units_per_mv", lines, cells["units_per_mv"])
    entries = []
    for row, line in enumerate(lines):
        files = recording_files(folder / paths[row]) if cells["path"][row] else ()
        own_options = replace(
            options,
            rate_hz=rates_hz[row] or options.rate_hz,
            units_per_mv=units_per_mv[row] or options.units_per_mv,
        )
        entries.append(
            Entry(
                record_id=ids[row],
                source=Source(files=files, options=own_options) if files else None,
                patient_id=cells["patient_id"][row] or ids[row],
                split=_split(line, cells["split"][row]),
                labels=_labels(cells["labels"][row]),
                device=cells["device"][row] or None,
                details={name: values[row] for name, values in details.items()},
            )
        )
    if not any(entry.source for entry in entries):
        raise InputError(
            f"none of its files exists, such as {folder / paths[0]}. "
            "Give each path in full, or from the manifest's folder."
        )
    return entries


def _ids(lines: Sequence[int], paths: Sequence[Path], given: Sequence[str]) -> list[str]:
    first_line: dict[str, int] = {}
    named = record_ids(paths, keep_folders=True)
    for line, path, own, derived in zip(lines, paths, given, named, strict=True):
        record_id = own or (derived if path.name else f"line {line}")
        if first_line.setdefault(record_id, line) != line:
            raise InputError(
                f"lines {first_line[record_id]} and {line} both have the record_id {record_id}. "
                "Give each record its own."
            )
    return list(first_line)


def _split(line: int, cell: str) -> Split | None:
    if cell.casefold() not in _SPLIT_NAMES and cell.casefold() not in _NO_VALUE:
        raise InputError(
            f"line {line} has the split {cell!r}. Write train, validation or test, or nothing."
        )
    return _SPLIT_NAMES.get(cell.casefold())


@lru_cache(maxsize=4096)
def _labels(cell: str) -> tuple[str, ...]:
    if cell.startswith("[") and cell.endswith("]"):  # A list, as pandas writes one.
        cell = re.sub(r"""['"]""", "", cell[1:-1])
    labels = (label.strip() for label in re.split(r"[;,|\n]", cell))
    return tuple(label for label in labels if label.casefold() not in _NO_VALUE)


def _positive_numbers(name: str, lines: Sequence[int], cells: Sequence[str]) -> list[float | None]:
    try:
        mark = decimal_mark("\n".join(cells))
    except InputError as error:
        raise InputError(f"in the column {name}, {error}") from None
    numbers: list[float | None] = []
    for line, cell in zip(lines, cells, strict=True):
        try:
            number = parse_number(cell, mark)
        except ValueError:
            number = 0
        if number <= 0 or math.isinf(number):
            raise InputError(f"line {line} has the {name} {cell!r}. Write a positive number.")
        numbers.append(None if math.isnan(number) else number)
    return numbers


def _typed(name: str, cells: Sequence[str]) -> Sequence[Detail]:
    """Return a column of the user's own as numbers if it surely is, and otherwise as text."""
    text = [cell or None for cell in cells]
    values = {cell for cell in cells if cell.casefold() not in _NO_VALUE}
    if not values or name.split("_")[-1] == "id" or any(map(_CODE.search, values)):
        return text
    try:
        numbers = parse_numbers(cells).tolist()
    except InputError:
        return text
    kind = int if all(math.isnan(number) or number.is_integer() for number in numbers) else float
    return [None if math.isnan(number) else kind(number) for number in numbers]
