"""What tables and arrays share: headings, a column of times, and the layout of a printed page."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import Channel, units_per_mv, units_per_second
from leadwise.tasks.io.delimited import is_blank
from leadwise.tasks.io.labels import Label, name_channels, named_lead
from leadwise.tasks.io.recording import (
    MAX_RATE_HZ,
    MIN_RATE_HZ,
    ReadOptions,
    Samples,
    check_length,
)

_BRACKETED_UNIT = re.compile(r"(.+?)[(\[](.*)[)\]]")
_JOINED_UNIT = re.compile(r"(.+)[\s_/,](\w+)")
_TIME_NAME = re.compile(
    r"t|(?:elapsed[ _]?)?times?|(?:\w+[ _])?time[ _]?stamps?|elapsed|zeit|temps|tiempo|tempo|tijd"
)
_COUNTER_NAME = re.compile(
    r"index|idx|n|nseq|unnamed: 0|__index_level_0__|samples?(?:[ _]?(?:no\.?|number|index))?"
)
ECG_NAME = re.compile(r"(?<![a-z])e[ck]g(?![a-z]|.?id)")
# Columns that a table of patients, beats or movements has.
_OTHER_SUBJECT = re.compile(
    r"(?<![a-z])(?:id|age|sex|label|class|record|patient|subject|fold|count|code|snomed"
    r"|rr|hr|bpm|mg|ambient)s?(?![a-z])"
)
_ID_NAME = re.compile(
    r"id|e[ck]g[ _]?id"
    r"|(?:record|recording|exam|study|patient|subject|file)[ _]?(?:id|no\.?|number|name)?"
)
_LEAD_COLUMN = re.compile(r"(?:lead|channel)(?:[ _]?name)?|variable")
_MAX_NOTE_CHARACTERS = 300

# Spreadsheets round times to the hundredth of a second that they show.
_TIME_ROUNDING_S = 0.01
_CLOCK_WANDER = 1e-3  # Of the time elapsed. A sensor's rate moves with its temperature.
_MOST_JUMPS = 0.05  # Of the rows.
_FIRST_TIMES = 1000  # From which the usual step is taken.
_TIMES_AT_ONCE = 2**19
_LONGEST_PAGE_S = 30


class Heading(NamedTuple):
    name: str  # Empty for a column that has none.
    unit: str = ""
    holds_numbers: bool = True

    @property
    def is_time(self) -> bool:
        return bool(_TIME_NAME.fullmatch(self.name))


def plain_note(text: str) -> str:
    """Return the start of a title or heading, in lower case and the usual letters."""
    return normalize("NFKC", text[:_MAX_NOTE_CHARACTERS]).casefold()


@lru_cache(maxsize=256)
def split_unit(column: str) -> Heading:
    """Return the name and the unit, if any, in a heading such as ``II (mV)`` or ``time_ms``."""
    column = plain_note(column).strip("#' ")
    if parts := _BRACKETED_UNIT.fullmatch(column):
        return Heading(parts[1].strip(), parts[2])
    parts = _JOINED_UNIT.fullmatch(column)
    if parts and (units_per_mv(parts[2]) or units_per_second(parts[2])):
        return Heading(parts[1], parts[2])
    if units_per_second(column):
        return Heading("time", column)
    return Heading(column, column if units_per_mv(column) else "")


def is_signal_table(headings: Sequence[Heading]) -> bool:
    """Return whether columns look like samples, and not like a table of labels or results."""
    names = [each.name for each in headings if each.holds_numbers]
    if sum(named_lead(name) is not None for name in names) > 1:
        return True
    if any(name in ("ecg", "ekg") or named_lead(name) for name in names):
        return True
    return all(
        each.holds_numbers or each.is_time or not each.name for each in headings
    ) and not any(_OTHER_SUBJECT.search(f"{each.name} {each.unit}") for each in headings)


def refuse_many_recordings(
    headings: Sequence[Heading], ends: Callable[[int], Sequence[object]]
) -> None:
    """Refuse recordings or leads that lie one under another, and would be read as one.

    Args:
        ends: Gives a column's first two cells and its last.
    """
    for at in (at for at, each in enumerate(headings) if _LEAD_COLUMN.fullmatch(each.name)):
        if len({named_lead(str(cell)) for cell in ends(at)} - {None}) > 1:
            raise InputError(
                f"its leads lie one under another, as column {at + 1} names several. "
                "Give each lead a column of its own."
            )
    for at in (at for at, each in enumerate(headings) if _ID_NAME.fullmatch(each.name)):
        first, second, last = map(str, ends(at))
        # An id that changes with every row counts the samples.
        if first == second != last and not (is_blank(last) or last == "nan"):
            raise InputError(
                f"it holds several recordings, as the id in column {at + 1} changes. Save each "
                "in a file of its own, or all as one array of records by leads by samples."
            )


def channels_of_columns(
    headings: Sequence[Heading],
    read: Callable[[list[int]], Sequence[Samples]],
    options: ReadOptions,
    *,
    stated_hz: float | None,
    stated_units_per_mv: float | None,
) -> list[Channel]:
    """Return a channel for each column. `read` is asked only for those of leads and of times."""
    labels = _labels(headings)
    used = [at for at, lead in enumerate(name_channels(labels, options).leads) if lead]
    clocks = [at for at, each in enumerate(headings) if each.is_time and each.holds_numbers][:1]
    columns = list(read(used + clocks))
    clock = _read_clock(columns.pop(), headings[clocks[0]].unit) if clocks else None
    if clock and stated_hz and abs(clock.rate_hz / stated_hz - 1) > 0.01:
        raise InputError(
            f"its title says {stated_hz:g} Hz, but its times say {clock.rate_hz:g} Hz. "
            "Remove the one that is wrong."
        )
    rate_hz = stated_hz or (clock.rate_hz if clock else None)
    _refuse_paper_layout(columns, rate_hz or options.rate_hz or MIN_RATE_HZ)
    channels = [Channel(label=label) for label in labels]
    for at, stored in zip(used, columns, strict=True):
        channels[at] = Channel(
            label=labels[at],
            stored=_WithGaps(stored, clock) if clock and len(clock.starts) > 1 else stored,
            rate_hz=rate_hz,
            units_per_mv=units_per_mv(headings[at].unit) or stated_units_per_mv,
        )
    return channels


def _is_counter_or_id(name: str) -> bool:
    return bool(_COUNTER_NAME.fullmatch(name) or _ID_NAME.fullmatch(name))


def _labels(headings: Sequence[Heading]) -> list[Label]:
    labels = [each.name if each.holds_numbers and not each.is_time else None for each in headings]
    signals = [None if label and _is_counter_or_id(label) else label for label in labels]
    labels = signals if any(label is not None for label in signals) else labels
    return [label or None for label in labels] if any(labels) else labels


@dataclass(frozen=True)
class _Clock:
    """A rate, and the runs of rows between which the times jump."""

    rate_hz: float
    starts: Ints  # (n_runs,), each run's first row.
    n_lost: Ints  # (n_runs,), the samples lost before it, in all.


@dataclass(frozen=True)
class _WithGaps:
    """A column with NaN for the rows that its times show to be lost."""

    stored: Samples
    clock: _Clock

    def __len__(self) -> int:
        return len(self.stored) + int(self.clock.n_lost[-1])

    def __getitem__(self, span: slice, /) -> Floats:
        starts, n_lost = self.clock.starts, self.clock.n_lost
        places = np.arange(*span.indices(len(self)))
        runs = np.searchsorted(starts + n_lost, places, side="right") - 1
        rows = places - n_lost[runs]
        held = rows < np.append(starts[1:], len(self.stored))[runs]
        values = np.full(len(places), np.nan)
        if held.any():
            values[held] = self.stored[int(rows[held][0]) : int(rows[held][-1]) + 1]
        return values


def _read_clock(column: Samples, unit: str) -> _Clock | None:
    """Return None if the times could be sample numbers or minutes, or are those of packets."""
    rows, times = _finite_times(column, 0)
    if len(times) < 2 or times[-1] == times[0]:
        return None
    mean_step = (times[-1] - times[0]) / (rows[-1] - rows[0])
    usual = abs(
        float(np.median(np.diff(times[:_FIRST_TIMES]) / np.diff(rows[:_FIRST_TIMES])) or mean_step)
    )
    # Rates span less than a factor of 1000, so at most one unit can fit.
    fitting = (each for each in (1, 1e3, 1e6, 1e9) if MIN_RATE_HZ <= each / usual <= MAX_RATE_HZ)
    per_second = units_per_second(unit) if unit or usual == 1 else next(fitting, None)
    if per_second is None:
        return None
    rounding = _TIME_ROUNDING_S * per_second
    rows, times, is_jump = _outline(column, usual, slack=max(usual / 2, 1.5 * rounding - usual))
    n_rows, elapsed = np.diff(rows), np.diff(times)
    step = float(elapsed[~is_jump].sum() / max(n_rows[~is_jump].sum(), 1))
    if is_jump.any() and not is_jump.all() and 0 <= step * MAX_RATE_HZ < per_second:
        return None
    drift = np.abs(np.cumsum((elapsed - step * n_rows) * ~is_jump)).max()
    span = step * n_rows[~is_jump].sum()
    if (
        step <= 0
        or is_jump.sum() > _MOST_JUMPS * len(column)
        or drift > max(step, rounding, _CLOCK_WANDER * span)
    ):
        raise InputError(
            "its times do not rise in even steps. Restore the missing rows and their order, or "
            "remove the times and pass --rate."
        )
    rate_hz = per_second / step
    # Take the whole number if the rounding of the times explains the difference.
    if abs(round(rate_hz) / rate_hz - 1) <= 2 * min(drift, rounding) / span + 1e-9:
        rate_hz = float(round(rate_hz))
    n_lost = np.cumsum(np.append(0, np.round(elapsed / step - n_rows)[is_jump].clip(0)))
    check_length(len(column) + int(n_lost[-1]), 1)
    return _Clock(rate_hz, np.append(0, rows[1:][is_jump]), n_lost.astype(np.int64))


def _finite_times(column: Samples, first: int) -> tuple[Ints, Floats]:
    times = np.asarray(column[first : first + _TIMES_AT_ONCE + 1], float)
    is_finite = np.isfinite(times)
    rows = np.arange(first, first + len(times))
    return (rows, times) if is_finite.all() else (rows[is_finite], times[is_finite])


def _outline(column: Samples, step: float, slack: float) -> tuple[Ints, Floats, Bools]:
    """Return rows, their times, and where those jump. Of a long column, few other rows are kept."""
    kept = []
    for first in range(0, len(column) - 1, _TIMES_AT_ONCE):
        rows, times = _finite_times(column, first)
        jumps = np.zeros(len(rows), bool)
        jumps[1:] = np.diff(times) - step * np.diff(rows) > slack
        if len(column) <= _TIMES_AT_ONCE:
            return rows, times, jumps[1:]
        keep = jumps | np.roll(jumps, -1)
        keep[:: len(column) // _TIMES_AT_ONCE + 1] = keep[-1:] = True
        kept.append((rows[keep], times[keep], jumps[keep]))
    rows, times, jumps = map(np.concatenate, zip(*kept, strict=True))
    return rows, times, jumps[1:]


def _refuse_paper_layout(leads: Sequence[Samples], rate_hz: float) -> None:
    """On a page each column of leads shows another moment, and is blank or level at the others."""
    n_samples = len(leads[0])
    if len(leads) < 4 or not 8 <= n_samples <= _LONGEST_PAGE_S * rate_hz:
        return
    spans: list[tuple[float, float]] = []
    for n_seen, lead in enumerate(leads):
        if 2 * (n_seen - len(spans)) >= len(leads):
            return
        values = lead[:]
        if _moves(values[: n_samples // 8]) and _moves(values[-n_samples // 8 :]):
            continue
        changes = np.flatnonzero(np.abs(np.diff(values.astype(float))) > 0) / n_samples
        if len(changes) and 0.1 < changes[-1] - changes[0] < 0.55:
            spans.append((changes[0], changes[-1]))
    if 2 * len(spans) > len(leads):
        starts, ends = zip(*spans, strict=True)
        if max(starts) > min(ends) - 0.02:
            raise InputError(
                "its leads were not recorded at the same time: each covers only a part of the "
                "recording, as on a printed 3×4 or 6×2 page. Export the whole signal of every "
                "lead, or keep only the rows and the leads of one part."
            )


def _moves(values: Floats | Ints) -> bool:
    return bool(values[0] < values[-1] or values[0] > values[-1] or values.min() < values.max())
