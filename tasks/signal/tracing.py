"""What a recording shows before any trained model reads it: as a whole, and window by window."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.leads.names import lead_vectors, lead_weights, undetermined
from leadwise.tasks.leads.sets import Leads
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.diagnostic import (
    DIAGNOSTIC_TIME_MS,
    STEP_MV,
    DiagnosticBeat,
    diagnostic_beat,
    median_of_medians,
)
from leadwise.tasks.signal.kinds import FEW_BEATS
from leadwise.tasks.signal.median import (
    BEAT_S,
    DEFAULT_SETTINGS,
    Complexes,
    MedianBeat,
    find_complexes,
    median_of,
)
from leadwise.tasks.signal.noise import SignalQuality, signal_quality
from leadwise.tasks.signal.rhythm import QrsComplexes, Rhythm, overall_rhythm, rhythm_of
from leadwise.tasks.signal.rr import RR_STATISTICS
from leadwise.tasks.signal.short_arrays import diff

WINDOW_S = 30
MIXED_RHYTHM = "mixed_rhythm"  # The flag's name.
NO_SIGNAL = "it holds no signal"
TOO_FEW_BEATS = "it holds too few whole, conducted beats"

_SHORTEST_WINDOW_S = 5  # A shorter remainder joins the last window. A piece's margin holds it.
_MOST_WINDOWS_IN_MEDIAN = 255
_MOST_NOISY_SHARE = 0.2
_FAST_BPM = 130
_IRREGULAR_CHANGE = 0.08  # The median change between intervals, as a share of the median one.
_MOST_STEPS = 2**29  # Far beyond any ECG, and two such differ by less than 32 bits hold.


@dataclass(frozen=True, kw_only=True)
class Tracing:
    """A recording's diagnostic median beat, its QRS complexes and its rhythm."""

    beat: DiagnosticBeat
    complexes: QrsComplexes
    rhythm: Rhythm
    quality: SignalQuality  # Of a long recording, it is a typical window's.
    # If a long recording holds several rhythms, its beat is of the commonest alone.
    mixed_rhythm: str | None = None  # A sentence that names them.
    beat_rr_ms: float | None = None  # The mean RR interval in that one.
    beat_complexes: QrsComplexes | None = None  # Those of a typical window of it.

    @property
    def rr_ms(self) -> float | None:
        """The mean RR interval of the rhythm that the beat comes from."""
        return self.beat_rr_ms or self.rhythm.rr_mean_ms


@dataclass(frozen=True, kw_only=True)
class PackedTracing:
    """A tracing whose beat is compressed, without loss, to about a seventh."""

    rest: Tracing  # Its beat has only the first sample of each row.
    data: bytes  # How many bytes each change from sample to sample has, and then the changes.

    @staticmethod
    def of(tracing: Tracing) -> "PackedTracing":
        import pyarrow as pa  # Its Zstandard is three times as quick as zlib, but slow to import.

        beat = tracing.beat
        steps = (beat.beat_mv[beat.is_seen] / STEP_MV).clip(-_MOST_STEPS, _MOST_STEPS)
        changes = diff(np.rint(steps).astype("<i4"))
        # With the sign in the lowest bit, nearly every change has only its first byte.
        folded = (changes << 1) ^ (changes >> 31)
        n_bytes = math.ceil(int(folded.view("<u4").max(initial=1)).bit_length() / 8)
        planes = folded.view(np.uint8).reshape(-1, 4).T[:n_bytes]
        first = replace(beat, beat_mv=beat.beat_mv[:, :1].copy())
        data = bytes([n_bytes]) + pa.compress(planes.tobytes(), "zstd", asbytes=True)
        return PackedTracing(rest=replace(tracing, beat=first), data=data)

    def unpacked(self) -> Tracing:
        import pyarrow as pa

        first, n_bytes = self.rest.beat, self.data[0]
        is_seen = first.is_seen
        folded = np.zeros((np.count_nonzero(is_seen), len(DIAGNOSTIC_TIME_MS) - 1), "<i4")
        data = pa.decompress(self.data[1:], n_bytes * folded.size, "zstd", asbytes=True)
        for place, plane in enumerate(np.frombuffer(data, np.uint8).reshape(n_bytes, folded.size)):
            folded.view(np.uint8).ravel()[place::4] = plane
        beat_mv = first.beat_mv.repeat(len(DIAGNOSTIC_TIME_MS), axis=1)
        beat_mv[is_seen, 1:] += ((folded >> 1) ^ -(folded & 1)).cumsum(axis=1) * STEP_MV
        return replace(self.rest, beat=replace(first, beat_mv=beat_mv))


@dataclass(frozen=True, kw_only=True)
class Window:
    """A part of a long recording. Its times count from the start of the whole."""

    start_s: float
    stop_s: float
    rhythm: Rhythm | None = None  # None if it holds no signal.
    packed: PackedTracing | None = None
    no_beat_because: str | None = None

    def tracing(self) -> Tracing | None:
        """Unpack its tracing, if it has a median beat."""
        return self.packed.unpacked() if self.packed else None


@dataclass(frozen=True, kw_only=True)
class Tracings:
    """A shard's tracings, in the order of its `Beats`. Each is unpacked when it is read."""

    record_id: tuple[str, ...]
    packed: tuple[PackedTracing, ...]
    windows: dict[str, tuple[Window, ...]] = field(default_factory=dict)  # Of long recordings.

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, index: int) -> Tracing:
        return self.packed[index].unpacked()

    def __iter__(self) -> Iterator[Tracing]:
        return (each.unpacked() for each in self.packed)


def trace_recording(recording: Recording) -> Tracing:
    """Return the tracing of the leads that a recording holds, as `survey` would give it.

    Raises:
        InputError: If it holds no whole beat.
    """
    found = find_complexes(recording, DEFAULT_SETTINGS)
    return trace_whole(recording, found, median_of(found, DEFAULT_SETTINGS))[0]


def trace_whole(
    recording: Recording, found: Complexes, beat: MedianBeat
) -> tuple[Tracing, list[Window]]:
    """Return the tracing and the windows of a recording that is all in memory."""
    windows = [trace_window(recording, found, span_s) for span_s in window_spans(found.seconds)]
    tracing = (sum_up(found, beat, windows) if windows else None) or Tracing(
        beat=diagnostic_beat(found, beat, recording),
        complexes=QrsComplexes(time_s=found.r_time_s, kind=found.kind),
        rhythm=rhythm_of(found),
        quality=signal_quality(recording, beat),
    )
    return tracing, windows


def window_spans(total_s: float, longest_without_s: float = 60) -> list[tuple[float, float]]:
    """Return each window's start and stop. A recording of a minute or less has none."""
    if total_s <= longest_without_s:
        return []
    starts_s = [
        float(at) for at in range(0, math.floor(total_s - _SHORTEST_WINDOW_S) + 1, WINDOW_S)
    ]
    return list(zip(starts_s, [*starts_s[1:], total_s], strict=True))


def trace_window(
    piece: Recording, found: Complexes, span_s: tuple[float, float], offset_s: float = 0
) -> Window:
    """Return a window, given a piece whose first sample is at `offset_s`, and its complexes."""
    start_s, stop_s = span_s
    first, stop = np.searchsorted(found.r_time_s, [start_s - offset_s, stop_s - offset_s])
    rhythm = rhythm_of(found, start_s - offset_s, stop_s - offset_s)
    rhythm = replace(rhythm, pause_start_s=rhythm.pause_start_s + offset_s)
    blind = found.blind() + offset_s
    if np.diff(blind.clip(start_s, stop_s)).sum() > stop_s - start_s - BEAT_S:
        return Window(start_s=start_s, stop_s=stop_s, no_beat_because=NO_SIGNAL)
    window = Window(start_s=start_s, stop_s=stop_s, rhythm=rhythm, no_beat_because=TOO_FEW_BEATS)
    inside = slice(*np.searchsorted(found.cut, [first, stop]))
    own = replace(found, cut=found.cut[inside], beats_mv=found.beats_mv[inside])
    try:
        beat = median_of(own, DEFAULT_SETTINGS)
    except InputError:
        return window
    if beat.used.sum() < FEW_BEATS or not np.isfinite(beat.beat_mv).any():
        return window
    span = slice(*(round((at_s - offset_s) * piece.rate_hz) for at_s in span_s))
    combinations_mv = {lead: lead_mv[span] for lead, lead_mv in piece.combinations_mv.items()}
    part = replace(piece, signal_mv=piece.signal_mv[:, span], combinations_mv=combinations_mv)
    tracing = Tracing(
        beat=diagnostic_beat(own, beat, piece),
        complexes=QrsComplexes(
            time_s=found.r_time_s[first:stop] + offset_s, kind=found.kind[first:stop].copy()
        ),
        rhythm=rhythm,
        quality=signal_quality(part, beat, start_s - offset_s),
    )
    return replace(window, packed=PackedTracing.of(tracing), no_beat_because=None)


def rhythm_name(rhythm: Rhythm) -> str | None:
    """Name a window's rhythm coarsely, by its beats alone. None if it is too noisy to tell."""
    if rhythm.heart_rate_bpm is None or rhythm.noisy_share > _MOST_NOISY_SHARE:
        return None
    if rhythm.paced_share > 1 / 2:
        return "paced"
    if rhythm.ectopic_share > 2 / 3:
        return "mostly ectopic"
    statistics = dict(zip(RR_STATISTICS, rhythm.rr_statistics, strict=True))
    if min(statistics["nn_change_median"], statistics["rr_pattern_change"]) > _IRREGULAR_CHANGE:
        return "irregular"
    return "regular and fast" if rhythm.heart_rate_bpm > _FAST_BPM else "regular"


def sum_up(found: Complexes, beat: MedianBeat, windows: Sequence[Window]) -> Tracing | None:
    """Return a long recording's tracing: all its complexes, and the beat of its commonest rhythm.

    Args:
        found: Its complexes. The signal is not read.
        beat: Its median beat, whose leads are those that are sound for enough of the time.

    Returns:
        None if no window has a beat in any of those leads.
    """
    leads = list(compress(beat.rows, np.isfinite(beat.beat_mv[:, 0])))
    by_name: dict[str | None, list[Window]] = defaultdict(list)
    for window in windows:
        by_name[rhythm_name(window.rhythm) if window.rhythm else None].append(window)
    packed = {
        name: [w.packed for w in own if w.packed and {*w.packed.rest.beat.leads} & {*leads}]
        for name, own in by_name.items()
    }
    chosen = max(packed, key=lambda name: (bool(name and packed[name]), len(packed[name])))
    if not packed[chosen]:
        return None
    named = {name: own for name, own in by_name.items() if name}
    rr_ms = [rr for each in packed[chosen] if (rr := each.rest.rhythm.rr_mean_ms)]
    is_mixed = len(named) > 1
    taken = packed[chosen][:: math.ceil(len(packed[chosen]) / _MOST_WINDOWS_IN_MEDIAN)]
    by_noise = sorted(
        (each.rest for each in taken),
        key=lambda each: (len(each.quality.dead_leads), np.nansum(each.beat.noise_mv)),
    )
    typical = by_noise[len(by_noise) // 2]
    return Tracing(
        beat=median_of_medians([each.unpacked().beat for each in taken], found.rows, leads),
        complexes=QrsComplexes(time_s=found.r_time_s, kind=found.kind),
        rhythm=overall_rhythm(found, [window.rhythm for window in windows if window.rhythm]),
        quality=typical.quality,
        mixed_rhythm=_about_rhythms(named, chosen or "noisy") if is_mixed else None,
        beat_rr_ms=float(np.mean(rr_ms)) if is_mixed and rr_ms else None,
        beat_complexes=typical.complexes if is_mixed else None,
    )


def _about_rhythms(by_name: dict[str, list[Window]], chosen: str) -> str:
    minutes = {name: sum(w.stop_s - w.start_s for w in own) / 60 for name, own in by_name.items()}
    parts = [
        f"{name} for {round(length, 1):g} min"
        for name, length in sorted(minutes.items(), key=lambda item: -item[1])
    ]
    return (
        f"its rhythm changes: it is {', '.join(parts[:-1])} and {parts[-1]}. The beat that is "
        f"measured is of the {chosen} part alone. Read its windows."
    )


def with_only(tracing: Tracing, leads: Leads) -> Tracing:
    """Return a twelve-lead tracing whose beat holds only what these leads give, to delineate it."""
    rows, weights, hidden = _views(leads)
    beat_mv = weights @ tracing.beat.beat_mv[: len(LEADS)]
    beat_mv[hidden] = np.nan
    return replace(tracing, beat=replace(tracing.beat, rows=rows, beat_mv=beat_mv))


@lru_cache(maxsize=256)
def _views(leads: Leads) -> tuple[Leads, Floats, list[int]]:
    rows = (*LEADS, *(lead for lead in leads if lead not in LEADS))
    weights = np.array([lead_weights(lead) for lead in rows], np.float32)
    return rows, weights, np.flatnonzero(undetermined(lead_vectors(leads))).tolist()
