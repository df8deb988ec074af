"""What a CSV recording says of its rate and unit: in titles, column names or a time column."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from unicodedata import normalize

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.limits import MAX_RATE_HZ, MIN_RATE_HZ
from leadwise.tasks.recordings.numbers import parse_numbers
from leadwise.tasks.recordings.spelling import units_per_mv, units_per_second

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
_BRACKETED_UNIT = re.compile(r"(.+?)[(\[](.*)[)\]]")
_JOINED_UNIT = re.compile(r"(.+)[\s_/,](\w+)")
_TIME_NAME = re.compile(r"t|(?:elapsed[ _]?)?time(?:[ _]?stamp)?|elapsed")
_MAX_NOTE_CHARACTERS = 300
# Spreadsheets round times to the hundredth of a second that they show.
_TIME_ROUNDING_S = 0.01


@lru_cache(maxsize=256)
def split_unit(column: str) -> tuple[str, str]:
    """Return the name and the unit, if any, in a heading such as ``II (mV)`` or ``time_ms``."""
    column = _note(column).strip("#' ")
    if parts := _BRACKETED_UNIT.fullmatch(column):
        return parts[1].strip(), parts[2]
    parts = _JOINED_UNIT.fullmatch(column)
    if parts and (units_per_mv(parts[2]) or units_per_second(parts[2])):
        return parts[1], parts[2]
    return ("time", column) if units_per_second(column) else (column, "")


def counts_time(name: str, first_cell: str) -> bool:
    """Return whether a column holds times as plain numbers, and not as clock times or dates."""
    return bool(_TIME_NAME.fullmatch(name)) and not re.search(r"\d[:/-]\d", first_cell)


def titled_rate_hz(titles: Sequence[str]) -> float | None:
    """Return the rate in a title such as ``Sampling Rate (Hz): 500``."""
    for found in filter(None, (_RATE.search(_note(title)) for title in titles)):
        if value := _value(found):
            return value * 1000 if "khz" in (found["before"], found["after"]) else value
    return None


def titled_units_per_mv(titles: Sequence[str]) -> float | None:
    """Return the gain in a title such as ``2048 counts/mV``, ``4.88 uV/bit`` or ``Unit: uV``."""
    notes = [_note(title) for title in titles]
    for note, (pattern, power) in product(notes, _GAINS):
        if (found := pattern.search(note)) and (per_mv := units_per_mv(found["unit"])):
            value = _value(found)
            return value**power * per_mv if value else None
    units = (found["unit"] for found in map(_UNIT_TITLE.search, notes) if found)
    return next(filter(None, map(units_per_mv, units)), None)


def timed_rate_hz(times: Floats, unit: str) -> float | None:
    """Return the rate of (n_samples,) times, or None if they could be sample numbers or minutes."""
    rows = np.flatnonzero(np.isfinite(times))
    times = times[rows]
    if len(times) < 2 or times[-1] == times[0]:
        return None
    step = float((times[-1] - times[0]) / (rows[-1] - rows[0]))
    # Rates span less than a factor of 1000, so at most one unit can fit.
    fitting = (scale for scale in (1, 1e3, 1e6) if MIN_RATE_HZ <= scale / abs(step) <= MAX_RATE_HZ)
    per_second = units_per_second(unit) if unit or step == 1 else next(fitting, None)
    if per_second is None:
        return None
    drift = np.abs(times - times[0] - step * (rows - rows[0])).max()
    if step < 0 or drift > max(step, _TIME_ROUNDING_S * per_second):
        raise InputError(
            "its times do not rise in even steps. Restore the missing rows and their order."
        )
    rate_hz = per_second / step
    # Take the whole number if the rounding of the times explains the difference.
    doubt = 2 * drift / (times[-1] - times[0]) + 1e-9
    return float(round(rate_hz)) if abs(round(rate_hz) / rate_hz - 1) <= doubt else rate_hz


def _note(text: str) -> str:
    return normalize("NFKC", text[:_MAX_NOTE_CHARACTERS]).casefold()


def _value(found: re.Match[str]) -> float | None:
    """Return a title's number, unless it reads two ways, as 1,024 does."""
    try:
        return float(parse_numbers([found["value"]])[0])
    except InputError:
        return None
