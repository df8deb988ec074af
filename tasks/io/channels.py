"""From a file's channels, as stored, to the twelve leads in millivolts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.labels import (
    NO_SAMPLES,
    Label,
    Naming,
    name_channels,
    named_lead,
    plain_label,
)
from leadwise.tasks.io.lead_order import check_order
from leadwise.tasks.io.recording import (
    MAX_HIGH_PASS_HZ,
    MAX_HOURS,
    MAX_SAMPLES,
    MAX_SECONDS,
    ReadOptions,
    Recording,
    Samples,
    check_rate,
)
from leadwise.tasks.leads.names import lead_vectors, undetermined
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, LEADS, TWELVE_FROM_EIGHT

# Keys are case-folded, which turns the micro sign into the Greek letter.
_UNITS_PER_MV = {
    **dict.fromkeys(["v", "volt"], 1e-3),
    **dict.fromkeys(["mv", "millivolt"], 1.0),
    **dict.fromkeys(["uv", "μv", "mcv", "microvolt"], 1e3),
    **dict.fromkeys(["nv", "nanovolt"], 1e6),
}
_UNITS_PER_SECOND = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 1e3),
    **dict.fromkeys(["us", "μs", "microsecond", "microseconds"], 1e6),
    **dict.fromkeys(["ns", "nanosecond", "nanoseconds"], 1e9),
}

MAX_BRIDGED_GAP_MS = 10
NO_RHYTHM = "it holds no rhythm strip, and a median beat is not enough. Export the rhythm too."
MISCOUNTED = "its leads do not hold the samples that it counts. Export it again."
NO_SIGNAL = "every lead is flat or empty. Export the recording again."
_CHOOSE = "Choose a stretch with --start and --duration, in seconds."
_MOST_BRIDGED_SHARE = 0.1
_N_LIMB_LEADS = 6
_FLAT_SHARE = 0.05  # Of another limb lead's swing. It allows for rounding.


@lru_cache(maxsize=64)
def units_per_mv(unit: str) -> float | None:
    """Return how many of a unit make 1 mV, or None if it is not a voltage."""
    return _UNITS_PER_MV.get(plain_label(unit).removesuffix("s"))


def units_per_second(unit: str) -> float | None:
    """Return how many of a unit make 1 s, or None if it is not a time."""
    return _UNITS_PER_SECOND.get(plain_label(unit))


@dataclass(frozen=True, kw_only=True)
class Channel:
    """One channel as a file stores it: mV = (stored − baseline) / units_per_mv."""

    label: Label
    # (n_samples,), NaN where the file marks a sample as invalid. Without any, it is never used.
    stored: Samples = field(default_factory=lambda: np.empty(0))
    rate_hz: float | None = None  # None, here and below, where the file does not say.
    units_per_mv: float | None = None
    baseline: float = 0.0
    high_pass_hz: float | None = None  # The cutoff of a filter that the samples have passed.


def fullest(groups: Iterable[list[Channel]]) -> list[Channel]:
    """Return, of a file's waveform groups, the one with most leads, and of those the longest."""

    def fullness(group: list[Channel]) -> tuple[int, float]:
        n_independent = sum(named_lead(each.label or "") in INDEPENDENT_LEADS for each in group)
        return n_independent, max(len(each.stored) / (each.rate_hz or 1) for each in group)

    return max(filter(None, groups), key=fullness, default=[])


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """The part of a file's leads that the options choose. Its samples are read on demand."""

    by_lead: dict[str, Channel]
    options: ReadOptions
    rate_hz: float
    span: range  # Of the file's samples.
    naming: Naming

    @property
    def seconds(self) -> float:
        return len(self.span) / self.rate_hz

    @property
    def high_pass_hz(self) -> float | None:
        """Of filters in a row, the highest decides what is left of the ST segment."""
        stated = [self.options.high_pass_hz, *(each.high_pass_hz for each in self.by_lead.values())]
        sound = (hz for hz in stated if hz is not None and 0 <= hz <= MAX_HIGH_PASS_HZ)
        return max(sound, default=None)

    def read_whole(self) -> Recording:
        """Return all of it, unless it is too long to hold."""
        most_s = min(MAX_SECONDS, MAX_SAMPLES / self.rate_hz)
        if self.seconds > most_s:
            raise InputError(
                f"it lasts {self.seconds:,.0f} s, and this needs it all in memory, with a limit "
                f"of {most_s:,.0f} s at its rate. {_CHOOSE}"
            )
        # The user's own stretch keeps its times.
        is_chosen = self.options.start_s is not None or self.options.duration_s is not None
        recording = self.read(0, len(self.span), trim=not is_chosen)
        if recording is None:
            raise InputError(NO_SIGNAL)
        return recording

    def read(
        self, first: int, stop: int, *, trim: bool = False, is_opening: bool = True
    ) -> Recording | None:
        """Scale and order some samples, and derive absent limb leads. None if all leads are dead.

        Args:
            trim: Leave out the NaN with which every lead is padded to a fixed length.
            is_opening: Whether no signal has been read yet, so that an assumed order is checked.
        """
        span = slice(self.span.start + first, self.span.start + stop)
        stored = {lead: channel.stored[span] for lead, channel in self.by_lead.items()}
        kept = _span_with_samples(list(stored.values())) if trim else slice(0, stop - first)
        rows = (*LEADS, *(lead for lead in stored if lead not in LEADS))
        signal_mv = np.empty((len(rows), kept.stop - kept.start))
        for lead, out in zip(rows, signal_mv, strict=True):
            if lead in stored:
                self._scale(self.by_lead[lead], stored[lead][kept], out=out)
            else:
                out[:] = np.nan
        live = _live_rows(signal_mv, [*map(rows.index, stored)], self.rate_hz)
        if not live:
            return None
        assumed = tuple(stored) if self.naming.is_order_assumed else ()
        is_doubtful = is_opening and bool(assumed) and check_order(signal_mv, assumed, self.rate_hz)
        _settle_limbs(signal_mv, [lead in stored for lead in LEADS], live)
        return Recording(
            signal_mv=signal_mv[: len(LEADS)],
            rate_hz=self.rate_hz,
            combinations_mv={rows[row]: signal_mv[row] for row in live if row >= len(LEADS)},
            flat_leads=tuple(
                lead for row, lead in enumerate(rows) if lead in stored and row not in live
            ),
            left_out=self.naming.left_out,
            assumed_order=assumed,
            is_order_doubtful=is_doubtful,
            high_pass_hz=self.high_pass_hz,
            is_on_torso=self.naming.is_on_torso,
        )

    def _scale(self, channel: Channel, stored: Floats | Ints, *, out: Floats) -> None:
        out[:] = stored
        if channel.baseline:
            out -= channel.baseline
        if (gain := _units_per_mv(channel, self.options) or math.nan) != 1:
            out /= gain


def choose_stretch(channels: Sequence[Channel], options: ReadOptions) -> Stretch:
    """Name a file's channels and apply `start_s` and `duration_s`, without reading a sample."""
    naming = name_channels([channel.label for channel in channels], options)
    named = zip(naming.leads, channels, strict=True)
    by_lead = {lead: channel for lead, channel in named if lead and len(channel.stored)}
    by_lead = _without_needless_combinations(by_lead)
    clocks = {(channel.rate_hz, len(channel.stored)) for channel in by_lead.values()}
    if all(n_samples < 2 for _, n_samples in clocks):
        raise InputError(NO_SAMPLES)
    _require_rate_and_units(by_lead.values(), options)
    if len(clocks) > 1:
        raise InputError("its leads differ in rate or length. Export them over one span and rate.")
    stated_hz, n_samples = clocks.pop()
    rate_hz = float(stated_hz or options.rate_hz or 0)
    check_rate(rate_hz)
    return Stretch(
        by_lead=by_lead,
        options=options,
        rate_hz=rate_hz,
        span=_chosen_span(n_samples, rate_hz, options),
        naming=naming,
    )


def _chosen_span(n_samples: int, rate_hz: float, options: ReadOptions) -> range:
    seconds, start_s, duration_s = n_samples / rate_hz, options.start_s or 0, options.duration_s
    lasts = f"it lasts {seconds:,.8g} s"
    if start_s >= seconds:
        raise InputError(f"{lasts}, so --start {start_s:.8g} is past its end. Start earlier.")
    if duration_s and start_s + duration_s > seconds + 1 / rate_hz:
        raise InputError(
            f"{lasts}, and the stretch would end at {start_s + duration_s:,.8g} s. "
            f"Give a --duration of at most {seconds - start_s:.8g}, or none."
        )
    first = round(start_s * rate_hz)
    span = range(n_samples)[first:][: None if duration_s is None else round(duration_s * rate_hz)]
    if len(span) < 2:
        raise InputError(f"{lasts}, and the stretch holds under two samples. Choose a longer one.")
    if (hours := (len(span) - 1) / rate_hz / 3_600) > MAX_HOURS:
        raise InputError(f"{hours:,.1f} hours are over the limit of {MAX_HOURS} hours. {_CHOOSE}")
    return span


def _live_rows(signal_mv: Floats, rows: list[int], rate_hz: float) -> list[int]:
    """Return the rows that hold a signal, and bridge their brief gaps. The rest become NaN."""
    first = min(rows)
    among_mv = signal_mv[first : max(rows) + 1]
    swings_mv, live = (among_mv.max(axis=1) - among_mv.min(axis=1)).tolist(), []
    for row in sorted(rows):
        swing_mv = swings_mv[row - first]
        if not math.isfinite(swing_mv) and _bridge_brief_gaps(signal_mv[row], rate_hz):
            swing_mv = _swing(signal_mv[row])
        if 0 < swing_mv < math.inf:
            live.append(row)
        else:
            signal_mv[row] = np.nan
    return live


def _settle_limbs(signal_mv: Floats, is_stored: list[bool], live: list[int]) -> None:
    """Derive the absent limb leads in place, as any two give the rest.

    A device derives them too, even from a dead lead. They then all repeat one, and only it is kept.
    """
    sources = [row for row in live if row < _N_LIMB_LEADS][:2]
    lacking = [row for row in range(_N_LIMB_LEADS) if row not in live]
    if len(sources) < 2 or not lacking:
        return
    limb_field = TWELVE_FROM_EIGHT[:_N_LIMB_LEADS, :2]
    derived_mv = limb_field[lacking] @ np.linalg.inv(limb_field[sources]) @ signal_mv[sources]
    flat_mv = _FLAT_SHARE * _swing(signal_mv[sources[0]])
    for row, lead_mv in zip(lacking, derived_mv, strict=True):
        if not is_stored[row]:
            signal_mv[row] = lead_mv
        elif _swing(lead_mv) < flat_mv:
            signal_mv[:_N_LIMB_LEADS][np.arange(_N_LIMB_LEADS) != sources[0]] = np.nan
            return


def _swing(lead_mv: Floats) -> float:
    """Return the range of the samples that are not NaN."""
    return float(np.fmax.reduce(lead_mv) - np.fmin.reduce(lead_mv))


def _without_needless_combinations(by_lead: dict[str, Channel]) -> dict[str, Channel]:
    """Drop channels such as V2-V1 where the standard ones give them."""
    standard = [lead for lead in by_lead if lead in LEADS]
    if len(standard) in (0, len(by_lead)):
        return by_lead
    adds = undetermined(lead_vectors(standard), lead_vectors(list(by_lead)))
    pairs = zip(by_lead.items(), adds, strict=True)
    return {lead: channel for (lead, channel), is_new in pairs if is_new or lead in LEADS}


def _require_rate_and_units(channels: Iterable[Channel], options: ReadOptions) -> None:
    """Name every option that is needed at once, so that one more try is enough."""
    lacking = {}
    for channel in channels:
        if channel.rate_hz is None and options.rate_hz is None:
            lacking["sampling rate"] = "--rate (samples a second)"
        if _units_per_mv(channel, options) is None:
            lacking["unit"] = "--units-per-mv (1 if the values are in mV, 1000 if in µV)"
    if lacking:
        raise InputError(
            f"the file gives no {' and no '.join(lacking)}. Pass {' and '.join(lacking.values())}."
        )


def _span_with_samples(leads: Sequence[Floats | Ints]) -> slice:
    if any(math.isfinite(stored[0]) and math.isfinite(stored[-1]) for stored in leads):
        return slice(0, len(leads[0]))
    blank = np.logical_and.reduce([np.isnan(stored) for stored in leads])
    return slice(blank.argmin(), len(blank) - blank[::-1].argmin())


def _units_per_mv(channel: Channel, options: ReadOptions) -> float | None:
    return options.override_units_per_mv or channel.units_per_mv or options.units_per_mv


def _bridge_brief_gaps(lead_mv: Floats, rate_hz: float) -> bool:
    """Interpolate over brief runs of invalid samples in place, unless they are too many.

    Longer runs become NaN.
    """
    lost = ~np.isfinite(lead_mv)
    valid, invalid = np.flatnonzero(~lost), np.flatnonzero(lost)
    lengths = np.diff(valid, prepend=-1, append=len(lead_mv)) - 1
    brief = invalid[np.repeat(lengths, lengths) <= MAX_BRIDGED_GAP_MS * rate_hz / 1000]
    if not len(valid) or len(brief) > _MOST_BRIDGED_SHARE * (len(brief) + len(valid)):
        return False
    lead_mv[invalid] = np.nan
    lead_mv[brief] = np.interp(brief, valid, lead_mv[valid])
    return True
