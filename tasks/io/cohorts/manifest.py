"""A manifest: a table with a recording's path on each line, and what the user knows of it."""

import math
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import compress
from posixpath import normpath
from typing import Any, TypeVar, cast

from leadwise.tasks.errors import InputError, refuse_urls
from leadwise.tasks.io.cohorts.cohort import Detail
from leadwise.tasks.io.cohorts.listing import (
    ListedRecord,
    Listing,
    details_maker,
    pack,
    record_ids,
    share_patients,
    skim_each,
)
from leadwise.tasks.io.cohorts.stacks import picked_from_stacks
from leadwise.tasks.io.delimited import Table, decimal_mark, open_table, parse_number, parse_numbers
from leadwise.tasks.io.formats.text_rows import is_number
from leadwise.tasks.io.labels import named_lead
from leadwise.tasks.io.read import Location, file_at, skim
from leadwise.tasks.io.recording import (
    MAX_HIGH_PASS_HZ,
    MAX_RATE_HZ,
    MIN_RATE_HZ,
    Reading,
    ReadOptions,
)
from leadwise.tasks.leads.names import parse_channels
from leadwise.tasks.terms import Split

_SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_BLANK = re.compile(r"|-|#?n/?a|nan|null|#[\w/]+[!?]", re.IGNORECASE)
# A leading zero, a long run of digits or a letter marks a code, not a quantity.
_CODE = re.compile(r"^[-+]?(?:0\d|\d{7})|(?![eE][-+]\d)[^\W\d]")

Value = TypeVar("Value")

MANIFEST_NAME = "manifest.csv"

_OUR_COLUMNS = {
    *("path", "record_id", "patient_id", "labels", "split", "device"),
    *("rate", "units_per_mv", "synthetic"),
}
_OTHER_NAMES = {
    "label": "labels",
    "recordid": "record_id",
    **dict.fromkeys(["patient", "patientid", "subject_id"], "patient_id"),
    **dict.fromkeys(["rate_hz", "sampling_rate", "sample_rate"], "rate"),
}
_CELLS_SHARED = 2**14
_OR_RENAME = "If the column means something else, rename it."
_NO_PATIENT_IDS = "The manifest has no patient_id column, so each record counts as a patient."


def _read_path(cell: str) -> None:
    try:
        refuse_urls(cell)
    except InputError as error:
        raise InputError(f"must give a path from the manifest's folder. {error}") from None


def read_split(cell: str) -> Split | None:
    split = _SPLIT_NAMES.get(cell.casefold())
    if split is None and not _BLANK.fullmatch(cell):
        raise InputError(f"has the split {cell!r}. Write train, validation or test, or nothing.")
    return split


def read_rate(cell: str) -> float | None:
    """Of the two readings of ``1,000`` or ``500.000``, only one is an ECG's rate."""
    if _BLANK.fullmatch(cell):
        return None
    for mark in ".,":
        with suppress(ValueError):
            if MIN_RATE_HZ <= (rate_hz := parse_number(cell, mark)) <= MAX_RATE_HZ:
                return rate_hz
    raise InputError(f"has the rate {cell!r}. Write a number from {MIN_RATE_HZ} to {MAX_RATE_HZ}.")


def read_units_per_mv(cell: str) -> float | None:
    if _BLANK.fullmatch(cell):
        return None
    with suppress(ValueError):
        if 0 < (units := parse_number(cell, decimal_mark(cell))) < math.inf:
            return units
    raise InputError(
        f"has the units_per_mv {cell!r}. Write a positive number that cannot be read as having "
        "a thousands mark, such as 1, 1000 or 204.8."
    )


def _read_high_pass(cell: str) -> float | None:
    if _BLANK.fullmatch(cell):
        return None
    with suppress(ValueError):
        if 0 <= (cutoff_hz := float(cell.replace(",", "."))) <= MAX_HIGH_PASS_HZ:
            return cutoff_hz
    raise InputError(
        f"has the high_pass_hz {cell!r}. Write a number from 0 to {MAX_HIGH_PASS_HZ}, such as 0.5. "
        f"{_OR_RENAME}"
    )


def read_channels(cell: str) -> tuple[str, ...] | None:
    try:
        return None if _BLANK.fullmatch(cell) else parse_channels(cell)
    except InputError as error:
        raise InputError(f"has the channel {cell[:80]!r}. {error} {_OR_RENAME}") from None


def read_seconds(cell: str) -> float | None:
    if _BLANK.fullmatch(cell):
        return None
    with suppress(ValueError):
        if 0 <= (seconds := parse_number(cell, decimal_mark(cell))) < math.inf:
            return seconds
    raise InputError(
        f"has the start or duration {cell!r}. Write a number of seconds, such as 90 or 2.5. "
        f"{_OR_RENAME}"
    )


def _read_duration(cell: str) -> float | None:
    if (seconds := read_seconds(cell)) == 0:
        raise InputError("has a duration of 0. Leave it empty to read to the end.")
    return seconds


def read_labels(cells: Sequence[str]) -> list[tuple[str, ...]]:
    """Split each cell into labels. Those that differ only in case take the commonest spelling."""
    lists = {cell: _split_labels(cell) for cell in set(cells)}
    spellings: dict[str, str] = {}
    for label, _ in Counter(label for cell in cells for label in lists[cell]).most_common():
        spellings.setdefault(_folded(label), label)
    lists = {cell: tuple(spellings[_folded(label)] for label in lists[cell]) for cell in lists}
    return [lists[cell] for cell in cells]


def _split_labels(cell: str) -> tuple[str, ...]:
    if cell.startswith("[") and cell.endswith("]"):  # A list, as pandas writes one.
        cell = re.sub(r"""['"]""", "", cell[1:-1])
    labels = (label.strip() for label in re.split(r"[;,|\n]", cell))
    return tuple(label for label in labels if not _BLANK.fullmatch(label))


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def read_details(name: str, cells: Sequence[str]) -> Sequence[Detail]:
    """Return a column of the user's own as numbers if it surely is, and otherwise as text."""
    values = sorted(cell for cell in set(cells) if not _BLANK.fullmatch(cell))
    if values and name.split("_")[-1] != "id" and not any(map(_CODE.search, values)):
        with suppress(InputError):
            numbers = parse_numbers(values).tolist()
            kind = int if all(number.is_integer() for number in numbers) else float
            number_of = dict(zip(values, map(kind, numbers), strict=True))
            return [number_of.get(cell) for cell in cells]
    return [cell or None for cell in cells]


@dataclass(frozen=True)
class _Columns:
    """A manifest's cells by column. A column that it lacks reads as empty cells."""

    lines: Sequence[int]
    by_name: dict[str, list[str]]

    def __getitem__(self, name: str) -> list[str]:
        return self.by_name.get(name) or [""] * len(self.lines)

    def read(self, name: str, read_cell: Callable[[str], Value]) -> list[Value]:
        values = {}
        for line, cell in zip(self.lines, self[name], strict=True):
            try:
                if cell not in values:
                    values[cell] = read_cell(cell)
            except InputError as error:
                raise InputError(f"line {line} {error}") from None
        return [values[cell] for cell in self[name]]


def list_manifest(path: Location, options: ReadOptions) -> Listing:
    """List a manifest's rows. Relative paths start at its folder."""
    with open_table(file_at(path), ["path"]) as table:
        columns = _columns(table)
        cells = zip(columns["record"], columns["record_id"], columns["patient_id"], strict=True)
        ours, about_reading = _reading_columns(columns)
        entries = picked_from_stacks(_entries(path.parent, columns, ours, options), cells)
    return Listing(
        name=path.parent.name if path.stem.casefold() == "manifest" else path.stem,
        entries=entries,
        synthetic=any(cell.casefold() in ("true", "yes", "1") for cell in columns["synthetic"]),
        notes=()
        if "patient_id" in columns.by_name or share_patients(entries)
        else (_NO_PATIENT_IDS,),
        about_reading=about_reading,
    )


def _reading_columns(columns: _Columns) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return the heading of each option's column, and notes on those that mean something else.

    These names are common, and a manifest may have had them before they meant anything to us.
    """

    def is_ours(heading: str, fits: Callable[[str], object]) -> bool:
        cells = {cell for cell in columns[heading] if not _BLANK.fullmatch(cell)}
        return heading in columns.by_name and (not cells or any(map(fits, cells)))

    channel = "channel" if "channel" in columns.by_name else "channels"
    ours = {}
    if is_ours(channel, _mentions_lead):
        ours["channels"] = channel
    if is_ours("start_s", is_number):
        ours |= {"start_s": "start_s", "duration_s": "duration_s"}
    why = {
        channel: "it names no lead",
        "start_s": "it holds no number of seconds",
        "duration_s": "a stretch needs the column start_s too",
    }
    return ours, tuple(
        f"The manifest's column {heading} does not change how files are read, as {reason}."
        for heading, reason in why.items()
        if heading in columns.by_name and heading not in ours.values()
    )


def _mentions_lead(cell: str) -> bool:
    return "=" in cell or any(map(named_lead, re.findall(r"\w+(?:-\w+)?", cell[:200])))


def _columns(table: Table) -> _Columns:
    lines, columns = array("L"), [list[str]() for _ in table.columns]
    shared = lru_cache(maxsize=_CELLS_SHARED)(str)  # Most columns repeat a few values.
    for line, cells in table.rows():
        lines.append(line)
        for column, cell in zip(columns, cells, strict=True):
            column.append(shared(cell))
    if not lines:
        raise InputError("it lists no recordings. Add a line for each.")
    by_name: dict[str, list[str]] = {}
    for heading, texts in zip(table.columns, columns, strict=True):
        usual = _OTHER_NAMES.get(heading, heading)
        name = heading if usual in table.columns or usual in by_name else usual
        if name in by_name:
            raise InputError(f"two columns are named {name}. Rename or remove one.")
        if name == "path":
            by_name[name] = [text.replace("\\", "/") for text in texts]
        elif name:
            # An accent has two encodings, which must not make two patients of one.
            by_name[name] = [unicodedata.normalize("NFC", text).strip("\0") for text in texts]
    return _Columns(lines, by_name)


def _entries(
    folder: Location, columns: _Columns, ours: dict[str, str], options: ReadOptions
) -> list[ListedRecord]:
    paths = columns["path"]
    columns.read("path", _read_path)
    ids, found = _ids(columns), skim_each(skim, (folder / path for path in paths if path))
    sources = [
        pack(skimmed, own) if path and (skimmed := next(found)).files else None
        for path, own in zip(paths, _options(columns, ours, options), strict=True)
    ]
    if not any(sources):
        raise InputError(
            f"none of its files exists, such as {folder / paths[0]}. "
            "Give each path in full, or from the manifest's folder."
        )
    entries = [
        ListedRecord(
            record_id=record_id,
            source=source,
            patient_id=patient_id or record_id,
            split=split,
            labels=labels,
            device=device or None,
        )
        for record_id, source, patient_id, split, labels, device in zip(
            ids,
            sources,
            columns["patient_id"],
            columns.read("split", read_split),
            read_labels(columns["labels"]),
            columns["device"],
            strict=True,
        )
    ]
    # Rows without a file, such as one of units or totals, have no say in a column's type.
    names = [name for name in columns.by_name if name not in {*_OUR_COLUMNS, *ours.values()}]
    details = [read_details(name, list(compress(columns[name], sources))) for name in names]
    make_details = details_maker(names)
    for entry, *cells in zip(compress(entries, sources), *details, strict=True):
        entry.details = make_details(cells)
    return entries


def _options(columns: _Columns, ours: dict[str, str], options: ReadOptions) -> list[ReadOptions]:
    @cache
    def fill(*values: Any) -> ReadOptions:
        return options.updated(cast(Reading, dict(zip(by_option, values, strict=True))))

    readers: dict[str, Callable[[str], object]] = {
        "channels": read_channels,
        "start_s": read_seconds,
        "duration_s": _read_duration,
    }
    by_option: dict[str, Sequence[object]] = {
        "rate_hz": columns.read("rate", read_rate),
        "units_per_mv": columns.read("units_per_mv", read_units_per_mv),
        "high_pass_hz": columns.read("high_pass_hz", _read_high_pass),
        **{option: columns.read(heading, readers[option]) for option, heading in ours.items()},
        "array": [cell or None for cell in columns["array"]],
    }
    return list(map(fill, *by_option.values()))


def _ids(columns: _Columns) -> list[str]:
    first_line: dict[str, int] = {}
    paths = [path and normpath(path) for path in columns["path"]]
    for line, path, own, from_path in zip(
        columns.lines,
        paths,
        columns["record_id"],
        record_ids(paths, keep_folders=True),
        strict=True,
    ):
        record_id = own or (from_path if path else f"line {line}")
        if first_line.setdefault(record_id, line) != line:
            raise InputError(
                f"lines {first_line[record_id]} and {line} both have the record_id {record_id}. "
                "Give each record its own."
            )
    return list(first_line)
