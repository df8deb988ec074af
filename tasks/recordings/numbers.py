"""Numbers as spreadsheets write them, with decimal commas or thousands marks."""

import math
import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError

_BLANKS = {"", "-", "na", "n/a", "#n/a", "null", "none"}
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


def parse_number(cell: str, mark: str) -> float:
    """Return a cell's number, or NaN if it is blank. Raise ValueError if it is neither."""
    cell = cell.strip().replace("−", "-")
    if cell.casefold() in _BLANKS:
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
