"""The beats and the problems of a recording of any length, found piece by piece."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.observe import keep_leads, observe
from leadwise.tasks.io.pieces import Piece, read_pieces
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.signal.gaps import NO_GAPS, close_up
from leadwise.tasks.signal.median import (
    BEAT_S,
    DEFAULT_SETTINGS,
    BeatSettings,
    Complexes,
    MedianBeat,
    find_complexes,
    in_rows,
    median_of,
)
from leadwise.tasks.signal.quality import Problem, about_gaps, assess, assess_complexes
from leadwise.tasks.signal.tracing import (
    NO_SIGNAL,
    Tracing,
    Window,
    sum_up,
    trace_whole,
    trace_window,
    window_spans,
)

# The median of so many beats has under 2% of one beat's noise, and they take 20 MB.
MOST_BEATS = 4_096
_MOST_THREADS = 4  # Each holds a piece several times over.
_SAME_QRS_S = 0.1  # Two pieces time a complex at their cut a little differently.

_NO_TRACING = Problem(
    name="no_beat",
    message="it holds no run of whole, conducted beats to measure. Check that it is an ECG.",
    excludes=True,
)


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What a pass over a recording finds."""

    opening: Recording  # All of a short one, or the first piece of a long one that has a signal.
    opening_s: float  # When that starts.
    seconds: float
    leads: tuple[str, ...]  # Those that hold a signal at some time, combinations too.
    beat: MedianBeat | None
    problems: tuple[Problem, ...]
    tracing: Tracing | None = None  # None only with a problem that excludes it.
    windows: tuple[Window, ...] = ()  # One for every 30 s, if it lasts over a minute.

    @property
    def faults(self) -> list[Problem]:
        """The problems that forbid an analysis. Missing leads do not."""
        return [each for each in self.problems if each.excludes and each.name != "missing_leads"]

    def about_use(self) -> list[str]:
        """Return sentences on how much of it the median beat rests on, if that is not all."""
        if self.beat is None:
            return []
        sentences = about_gaps(self.beat, self.seconds)
        if self.seconds > self.opening.seconds and len(self.beat.used) > MOST_BEATS:
            sentences.append(
                f"The median is of {self.beat.used.sum():,} beats, drawn from all along the "
                f"recording. The rate is the mean over {len(self.beat.used):,}."
            )
        return sentences


def survey(
    source: RecordingSource,
    settings: BeatSettings,
    leads: Sequence[str] | None = None,
    *,
    visit: Callable[[Recording], None] = lambda _: None,
    n_threads: int = 1,
) -> Survey:
    """Read a recording once, and judge it. The number of threads changes nothing but the time.

    Args:
        leads: Those to use; by default, all.
        visit: Is called with each piece's signal in turn, margins included.

    Raises:
        InputError: If the file cannot be read, or lacks one of `leads`. It names the file.
    """
    pieces = _with_leads(read_pieces(source), leads, visit, source.file.name)
    first, opening = next((piece, piece.recording) for piece in pieces if piece.recording)
    if first.is_whole:
        return survey_recording(opening, settings)
    find = partial(_find_in_piece, settings=settings)
    parts = list(_in_threads(find, chain([first], pieces), n_threads))
    found = _join([(part.start_s, part.found) for part in parts], first.total_s)
    beat, problems = assess_complexes(found, settings)
    traced = {window.start_s: window for part in parts for window in part.windows}
    windows = tuple(
        traced.get(start_s) or Window(start_s=start_s, stop_s=stop_s, no_beat_because=NO_SIGNAL)
        for start_s, stop_s in _spans(first.total_s)
    )
    tracing = None
    if beat:
        own = found
        if not settings.finds_default_beats:
            own = _join([(part.start_s, part.ours) for part in parts], first.total_s)
        tracing = sum_up(own, beat, windows)
    return Survey(
        opening=opening,
        opening_s=first.offset_s,
        seconds=first.total_s,
        leads=found.leads,
        beat=beat,
        problems=(_NO_TRACING, *problems) if beat and not tracing else problems,
        tracing=tracing,
        windows=windows if window_spans(first.total_s) else (),
    )


def survey_recording(recording: Recording, settings: BeatSettings) -> Survey:
    """Judge a recording that is all in memory."""
    tracing, windows = None, list[Window]()
    try:
        found = find_complexes(recording, settings)
    except InputError:
        beat, problems = assess(recording, settings)
    else:
        beat, problems = assess_complexes(found, settings)
    if beat:
        with suppress(InputError):
            own, own_beat = found, beat
            if not settings.finds_default_beats:
                own = find_complexes(recording, DEFAULT_SETTINGS)
                own_beat = median_of(own, DEFAULT_SETTINGS)
            tracing, windows = trace_whole(recording, own, own_beat)
    return Survey(
        opening=recording,
        opening_s=0,
        seconds=recording.seconds,
        leads=(*recording.leads, *recording.combinations_mv),
        beat=beat,
        problems=(_NO_TRACING, *problems) if beat and not tracing else problems,
        tracing=tracing,
        windows=tuple(windows),
    )


def _spans(total_s: float) -> list[tuple[float, float]]:
    """At a very high rate even a minute comes in pieces, and its beat then comes from windows."""
    return window_spans(total_s, longest_without_s=0)


def usable_threads() -> int:
    """Return how many threads to give a long recording that has this machine to itself."""
    return min(os.cpu_count() or 1, _MOST_THREADS)


def _with_leads(
    pieces: Iterable[Piece],
    leads: Sequence[str] | None,
    visit: Callable[[Recording], None],
    name: str,
) -> Iterator[Piece]:
    """Yield each piece with those of `leads` that it holds. The rest are gaps there."""
    fault, seen = None, set[str]()
    for piece in pieces:
        if (recording := piece.recording) is None:
            continue
        if leads:
            held = leads if piece.is_whole else held_leads(recording, leads)
            try:
                recording = keep_leads(recording, held or leads)
            except InputError as error:
                fault = fault or str(error)
                continue
            seen.update(held)
        visit(recording)
        yield replace(piece, recording=recording)
    if never := [lead for lead in leads or () if lead not in seen]:
        fault = f"lead {never[0]} is missing or flat. Leave it out of --leads." if seen else fault
        raise InputError(f"{name}: {fault}")


def held_leads(recording: Recording, leads: Sequence[str]) -> tuple[str, ...]:
    """Return those of `leads` that a recording holds or gives by arithmetic."""
    held, standard = list[str](), recording.leads
    for lead in leads:
        with suppress(InputError):
            held += [lead] if lead in standard else observe(recording, [lead]).leads
    return tuple(held)


class _Part(NamedTuple):
    """What is kept of a piece. Its times count from the start of the recording."""

    start_s: float
    found: Complexes
    ours: Complexes  # By the default settings.
    windows: list[Window]


def _in_threads(
    find: Callable[[Piece], _Part], pieces: Iterable[Piece], n_threads: int
) -> Iterator[_Part]:
    """Search pieces while the next is read, and read no further ahead than that."""
    if n_threads == 1:
        yield from map(find, pieces)
        return
    waiting: deque[Future[_Part]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for piece in pieces:
            waiting.append(pool.submit(find, piece))
            if len(waiting) > n_threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _find_in_piece(piece: Piece, settings: BeatSettings) -> _Part:
    assert piece.recording
    found = find_complexes(piece.recording, settings)
    ours = (
        found if settings.finds_default_beats else find_complexes(piece.recording, DEFAULT_SETTINGS)
    )
    windows = [
        trace_window(piece.recording, ours, span_s, piece.offset_s)
        for span_s in _spans(piece.total_s)
        if piece.start_s <= span_s[0] < piece.stop_s
    ]
    kept = _between_cuts(found, piece)
    return _Part(
        piece.start_s, kept, kept if ours is found else _between_cuts(ours, piece), windows
    )


def _between_cuts(found: Complexes, piece: Piece) -> Complexes:
    """Keep what lies between a piece's cuts, and its share of the beats for the median."""
    start_s, stop_s, r_time_s = piece.start_s, piece.stop_s, found.r_time_s + piece.offset_s
    first, stop = np.searchsorted(r_time_s, [start_s - _SAME_QRS_S / 2, stop_s + _SAME_QRS_S / 2])
    inside = (r_time_s[found.cut] >= start_s + _SAME_QRS_S) & (r_time_s[found.cut] < stop_s)
    candidates = np.flatnonzero(inside & ~np.isnan(found.beats_mv[..., 0]).all(axis=1))
    # Every nth beat of a bigeminy could be an ectopic one.
    shuffled = random_stream(round(start_s), "beats of a piece").permutation(candidates)
    taken = np.sort(shuffled[: math.ceil(MOST_BEATS * (stop_s - start_s) / piece.total_s)])
    gaps = {lead: (own + piece.offset_s).clip(start_s, stop_s) for lead, own in found.gaps.items()}
    spike_s = found.spike_s + piece.offset_s
    return replace(
        found,
        seconds=stop_s - start_s,
        r_time_s=r_time_s[first:stop],
        kind=found.kind[first:stop],
        spike_s=spike_s[(spike_s >= start_s) & (spike_s < stop_s)],
        clean_mv=np.empty((len(found.leads), 0)),
        filtered_mv=np.empty((len(found.leads), 0)),
        cut=found.cut[taken] - first,
        beats_mv=found.beats_mv[taken].astype(np.float32),
        gaps={lead: own[own[:, 0] < own[:, 1]] for lead, own in gaps.items()},
    )


def _join(parts: Sequence[tuple[float, Complexes]], total_s: float) -> Complexes:
    """Lay the pieces end to end. A lead has a gap wherever no piece holds it."""
    each = [found for _, found in parts]
    held = dict.fromkeys(lead for found in each for lead in found.leads)
    leads = (*(lead for lead in LEADS if lead in held), *(n for n in held if n not in LEADS))
    gaps: defaultdict[str, list[Floats]] = defaultdict(list)
    held_until_s = dict.fromkeys(leads, 0.0)
    for start_s, found in parts:
        for lead in found.leads:
            gaps[lead] += np.array([[held_until_s[lead], start_s]]), found.gaps.get(lead, NO_GAPS)
            held_until_s[lead] = start_s + found.seconds
    joined = {lead: np.vstack([*gaps[lead], [held_until_s[lead], total_s]]) for lead in leads}
    joined = {lead: close_up(own[own[:, 0] < own[:, 1]], BEAT_S) for lead, own in joined.items()}

    r_time_s = np.concatenate([found.r_time_s for found in each])
    firsts = np.cumsum([0, *(len(found.r_time_s) for found in each)])
    cut = np.concatenate([found.cut + at for found, at in zip(each, firsts, strict=False)])
    is_new = np.diff(r_time_s, prepend=-np.inf) > _SAME_QRS_S
    return Complexes(
        leads=leads,
        seconds=total_s,
        r_time_s=r_time_s[is_new],
        kind=np.concatenate([found.kind for found in each])[is_new],
        spike_s=np.concatenate([found.spike_s for found in each]),
        cut=is_new.cumsum()[cut] - 1,
        beats_mv=np.concatenate([in_rows(found.beats_mv, found.leads, leads) for found in each]),
        gaps={lead: own for lead, own in joined.items() if len(own)},
        peak_mv=max(found.peak_mv for found in each),
        is_order_doubtful=any(found.is_order_doubtful for found in each),
        rate_hz=each[0].rate_hz,
        clean_mv=np.empty((len(leads), 0)),
        filtered_mv=np.empty((len(leads), 0)),
    )
