"""What a manifest's cells mean: splits, lists of labels, numbers, or just text."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from leadwise.tasks.cohorts.cohort import Detail
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.limits import MAX_RATE_HZ, MIN_RATE_HZ
from leadwise.tasks.recordings.numbers import decimal_mark, parse_number, parse_numbers
from leadwise.tasks.terms import Split

_SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_BLANK = re.compile(r"|-|#?n/?a|nan|null|#[\w/]+[!?]", re.IGNORECASE)
# A leading zero, a long run of digits or a letter marks a code, not a quantity.
_CODE = re.compile(r"^[-+]?(?:0\d|\d{7})|(?![eE][-+]\d)[^\W\d]")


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
