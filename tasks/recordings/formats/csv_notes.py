"""What a CSV recording says of its rate and unit: in titles, column names or a time column."""

import re
from collections.abc import Sequence

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.limits import MAX_RATE_HZ, MIN_RATE_HZ
from leadwise.tasks.recordings.numbers import parse_numbers
from leadwise.tasks.recordings.spelling import units_per_mv, units_per_second

_NUMBER = re.compile(r"(?<![\w.])\d+(?:(?:[.,]|[ '’\u00a0\u202f](?=\d{3}))\d+)*(?:e[-+]?\d+)?")
_RATE = re.compile(r"sampl\w*?[ _]?(?:rate|freq)|^\W*(?:fs|rate(?:_hz|\W+hz)?)\b\W*(?=\d)")
_COUNT = r"(?:digit|count|unit|adu|lsb|bit)s?"
_PER = r"[ _-]?(?:/|per)[ _-]?"
# A bare "gain" is not enough: on paper it is 10 mm/mV.
_GAIN = re.compile(rf"{_COUNT}{_PER}(\w+)")
_STEP = re.compile(rf"([^\W\d_]+){_PER}{_COUNT}")
_UNIT = re.compile(r"\bunits?\W+(\w+)\W*$")
_NAME_AND_UNIT = re.compile(r"(.*?)[\s_/,(\[]+(\w+?)[)\]]?")
_TIME_NAME = re.compile(r"t|(?:elapsed[ _]?)?time(?:[ _]?stamp)?|elapsed")
_MAX_NOTE_CHARACTERS = 300
# Spreadsheets round times to the hundredth of a second that they show.
_TIME_ROUNDING_S = 0.01


def split_unit(column: str) -> tuple[str, str]:
    """Return the name and the unit, if any, in a heading such as ``II (mV)`` or ``time_ms``."""
    column = column[:_MAX_NOTE_CHARACTERS].strip("#' ")
    parts = _NAME_AND_UNIT.fullmatch(column)
    if parts and (units_per_mv(parts[2]) or units_per_second(parts[2])):
        return parts[1], parts[2]
    return (column, "") if units_per_second(column) is None else ("time", column)


def is_time(name: str) -> bool:
    return _TIME_NAME.fullmatch(name.casefold()) is not None


def titled_rate_hz(titles: Sequence[str]) -> float | None:
    """Return the rate in a title such as ``Sampling Rate (Hz): 500``."""
    for title in _notes(titles):
        if (found := _RATE.search(title)) and (value := _sole_number(title[found.start() :])):
            return value * 1000 if "khz" in title else value
    return None


def titled_units_per_mv(titles: Sequence[str]) -> float | None:
    """Return the gain in a title such as ``2048 counts/mV``, ``4.88 uV/bit`` or ``Unit: uV``."""
    notes = _notes(titles)
    for title in notes:
        for pattern, power in ((_GAIN, 1), (_STEP, -1)):
            if (found := pattern.search(title)) and (per_mv := units_per_mv(found[1])):
                value = _sole_number(title)
                return value**power * per_mv if value else None
    units = (units_per_mv(found[1]) for title in notes if (found := _UNIT.search(title)))
    return next(filter(None, units), None)


def timed_rate_hz(times: Floats, unit: str) -> float | None:
    """Return the rate of (n_samples,) times, or None if they could be sample numbers."""
    if len(times) < 2 or not np.isfinite(times).all() or times[-1] == times[0]:
        return None
    step = float(times[-1] - times[0]) / (len(times) - 1)
    # Rates span less than a factor of 1000, so at most one unit can fit.
    fitting = (scale for scale in (1, 1e3, 1e6) if MIN_RATE_HZ <= scale / abs(step) <= MAX_RATE_HZ)
    per_second = units_per_second(unit) or (None if step == 1 else next(fitting, None))
    if per_second is None:
        return None
    drift = np.abs(times - np.linspace(times[0], times[-1], len(times))).max()
    if step < 0 or drift > max(step, _TIME_ROUNDING_S * per_second):
        raise InputError(
            "its times do not rise in even steps. Restore the missing rows and their order."
        )
    rate_hz = per_second / step
    # Take the whole number if the rounding of the times explains the difference.
    doubt = 2 * drift / (times[-1] - times[0]) + 1e-9
    return float(round(rate_hz)) if abs(round(rate_hz) / rate_hz - 1) <= doubt else rate_hz


def _notes(titles: Sequence[str]) -> list[str]:
    return [title[:_MAX_NOTE_CHARACTERS].casefold() for title in titles]


def _sole_number(title: str) -> float | None:
    """Return a title's number, unless it has several or one that reads two ways."""
    try:
        (value,) = parse_numbers(_NUMBER.findall(title))
    except ValueError:
        return None
    return float(value)
