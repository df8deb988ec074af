"""Find the stretches that hold no ECG: dropouts, flat lines, padding and calibration pulses.

A gap is a start and a stop in seconds. Gaps come as (n_gaps, 2), in order and not overlapping.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.leads.standard import (
    DERIVED_LIMB_LEADS,
    INDEPENDENT_LEADS,
    LEADS,
    TWELVE_FROM_EIGHT,
)
from leadwise.tasks.signal.short_arrays import diff

NO_GAPS = np.empty((0, 2))

_LEAST_FLAT_S = 0.2
_LEAST_FLAT_TOGETHER_S = 0.05  # Where three leads or more all stand still.
_QUIET_BASELINE_S = 0.6  # A live lead can keep one value for nearly this long between beats.
_ALWAYS_FLAT_S = 2
# A simulator's or a coarse converter's baseline stands still in every beat, so at least this often.
_HABIT_S = 4
_SILENT_SHARE = 0.05  # Of the swing of I and II.
_LEVEL_S = 0.5  # The baseline beside a gap is the median of this much.

_EDGE_S = 0.02  # The longest that a pulse takes to rise or fall.
_LEAST_STILL_S = 0.08
_PULSE_REACH_S = 1.5  # From one edge to the next.
_PLATEAU_S = 0.04
_LEAST_PULSE_MV = 0.3  # Like those below, this is a mean over the leads.
_DITHER_MV = 0.015
_RIPPLE_SHARE = 0.1  # Of a pulse's height.


def runs(mask: Bools) -> Ints:
    """Return (n_runs, 2): where each run of True starts, and the index after its end."""
    padded = np.zeros(len(mask) + 2, dtype=bool)
    padded[1:-1] = mask
    return np.nonzero(padded[1:] != padded[:-1])[0].reshape(-1, 2)


def shared_by(each_gaps: Iterable[Floats], n_leads: int) -> Floats:
    """Return the stretches in which at least `n_leads` leads have a gap."""
    each = [own for own in each_gaps if len(own)]
    if len(each) < max(n_leads, 1):
        return NO_GAPS
    if all(own is each[0] for own in each):  # As padding is.
        return each[0]
    gaps = np.concatenate(each)
    times_s, at = np.unique(gaps.ravel(), return_inverse=True)
    depth = np.bincount(at, np.resize([1, -1], len(at))).cumsum()
    return np.asarray(times_s[runs(depth >= n_leads)])


def close_up(gaps: Floats, within_s: float) -> Floats:
    """Join gaps that lie less than `within_s` apart."""
    if len(gaps) < 2:
        return gaps
    apart = gaps[1:, 0] - gaps[:-1, 1] >= within_s
    return np.column_stack([gaps[np.append(True, apart), 0], gaps[np.append(apart, True), 1]])


def without_brief_ends(gaps: Floats, seconds: float) -> Floats:
    """Leave out a moment's stillness at an end, which is as likely a filter's doing as padding."""
    at_end = (gaps[:, 0] == 0) | (gaps[:, 1] >= seconds)
    return np.asarray(gaps[~at_end | (np.diff(gaps)[:, 0] >= _LEAST_FLAT_S)])


def touches(gaps: Floats, start_s: Floats, stop_s: Floats) -> Bools:
    """Tell which of some stretches overlap a gap."""
    return gaps[:, 0].searchsorted(stop_s) > gaps[:, 1].searchsorted(start_s, "right")


def as_mask(gaps: Floats, rate_hz: float, n_samples: int) -> Bools:
    """Tell which samples lie in a gap, or next to its end."""
    start_s = (np.arange(n_samples) + 1e-6) / rate_hz
    return touches(gaps, start_s, start_s + (1 - 2e-6) / rate_hz)


def bridge(signal_mv: Floats, lost: Bools, rate_hz: float) -> Floats:
    """Return (n_leads, n_samples) with a line through each gap, so that it can be filtered.

    The line joins baselines: from the top of a wave, it would set the high-pass filter swinging.
    """
    bridged_mv, n_level = signal_mv.copy(), round(_LEVEL_S * rate_hz)
    for row in np.flatnonzero(lost.any(axis=1)):
        lead_mv, kept = bridged_mv[row], np.flatnonzero(~lost[row])
        if not len(kept):
            lead_mv[:] = 0
            continue
        kept_mv = lead_mv[kept]
        lead_mv[lost[row]] = np.interp(np.flatnonzero(lost[row]), kept, kept_mv)
        found = runs(lost[row])
        for first, stop in found[np.diff(found)[:, 0] > _LEAST_STILL_S * rate_hz]:
            at = int(np.searchsorted(kept, first))
            sides = kept_mv[max(at - n_level, 0) : at], kept_mv[at : at + n_level]
            levels_mv = [np.median(side) for side in sides if len(side)]
            lead_mv[first:stop] = np.linspace(levels_mv[0], levels_mv[-1], stop - first)
    return bridged_mv


def draw_lines(signal_mv: Floats, lost: Bools) -> None:
    """Join in place the neighbours of some of (n_samples,), in every lead. An end stays level."""
    at, kept = lost.nonzero()[0], (~lost).nonzero()[0]
    place = at - np.arange(len(at))
    before, after = kept.take(place - 1, mode="clip"), kept.take(place, mode="clip")
    along = ((at - before) / np.maximum(after - before, 1)).astype(signal_mv.dtype)
    before_mv = signal_mv[:, before]
    signal_mv[:, at] = before_mv + along * (signal_mv[:, after] - before_mv)


def find_flat(signal_mv: Floats, step_mv: Floats, rate_hz: float, leads: Sequence[str]) -> Bools:
    """Tell in which of (n_leads, n_samples) a lead keeps one value, as when an electrode is off.

    Args:
        step_mv: (n_samples - 1,): how far the leads move to the next sample, on average.
    """
    flat = np.zeros(signal_mv.shape, dtype=bool)
    if len(leads) >= 3 and not step_mv.all():
        for first, stop in _still_runs(step_mv == 0, rate_hz, _LEAST_FLAT_TOGETHER_S):
            # A few leads of a smooth, quiet baseline do stand still, but they never jump.
            is_brief = stop - first < _LEAST_FLAT_S * rate_hz and 0 < first < stop <= len(step_mv)
            is_quiet = is_brief and step_mv[[first - 1, stop - 1]].max() < _DITHER_MV
            flat[:, first:stop] = len(leads) >= len(INDEPENDENT_LEADS) or not is_quiet
    # Any flat stretch holds two whole blocks, and comparing the blocks' ends is quick.
    n_block = int(_LEAST_FLAT_S * rate_hz / 3)
    same = diff(signal_mv[:, ::n_block]) == 0
    rows, blocks = (same[:, 1:] & same[:, :-1]).nonzero()
    if not len(rows):
        return flat
    both_mv = signal_mv[rows[:, None], n_block * blocks[:, None] + np.arange(2 * n_block)]
    for row in set(rows[(both_mv == both_mv[:, :1]).all(axis=1)].tolist()):
        for first, stop in _still_runs(diff(signal_mv[row]) == 0, rate_hz, _LEAST_FLAT_S):
            if stop - first >= _QUIET_BASELINE_S * rate_hz or _holds_qrs(step_mv, first, stop):
                flat[row, first:stop] |= not _is_silent(signal_mv[:, first:stop], leads, row)
    return flat


def _still_runs(still: Bools, rate_hz: float, least_s: float) -> Ints:
    """Return the samples of each standstill that is long, and unlike the signal's habit."""
    found = runs(still)
    found[:, 1] += 1
    lengths_s = (found[:, 1] - found[:, 0]) / rate_hz
    if lengths_s.max(initial=0) < least_s:
        return found[:0]
    brief_s = np.sort(lengths_s[lengths_s < _ALWAYS_FLAT_S])
    found, lengths_s = found[lengths_s >= least_s], lengths_s[lengths_s >= least_s]
    n_alike = len(brief_s) - np.searchsorted(brief_s, lengths_s / 2) - 1
    rest_s = len(still) / rate_hz - lengths_s[lengths_s >= _ALWAYS_FLAT_S].sum()
    return np.asarray(found[(lengths_s >= _ALWAYS_FLAT_S) | (n_alike < rest_s / _HABIT_S)])


def _holds_qrs(step_mv: Floats, first: int, stop: int) -> bool:
    """Return whether the leads move about as fast between two samples as they ever do."""
    return bool(step_mv[first : stop - 1].max() > np.quantile(step_mv, 0.99) / 2)


def _is_silent(signal_mv: Floats, leads: Sequence[str], row: int) -> bool:
    """Return whether I and II bear out that a limb lead is all but flat, as a live one can be."""
    if leads[row] not in DERIVED_LIMB_LEADS or not {"I", "II"} <= set(leads):
        return False
    sources_mv = signal_mv[[leads.index("I"), leads.index("II")]]
    derived_mv = TWELVE_FROM_EIGHT[LEADS.index(leads[row]), :2] @ sources_mv
    return bool(np.ptp(derived_mv) < max(_SILENT_SHARE * np.ptp(sources_mv, 1).max(), _DITHER_MV))


def padding(signal_mv: Floats, step_mv: Floats, rate_hz: float) -> int:
    """Count the leading samples that are padding or calibration pulses."""
    n_still = _exactly_still(step_mv, rate_hz)
    return n_still + _pulses(signal_mv[:, n_still:], rate_hz)


def _exactly_still(step_mv: Floats, rate_hz: float) -> int:
    """Count the leading samples in which every lead stands still, but for a pulse's edges."""
    n_edge, n_still = max(2, round(_EDGE_S * rate_hz)), _LEAST_STILL_S * rate_hz
    if step_mv[: math.ceil(n_still)].any():
        return 0
    moved = np.flatnonzero(step_mv)
    # An ECG goes on moving for longer than a pulse's edge, without standing still in between.
    bursts = np.flatnonzero(diff(np.concatenate([[-np.inf], moved, [np.inf]])) > n_still)
    first, last = moved[bursts[:-1]], moved[bursts[1:] - 1]
    begins = first[last - first > n_edge]
    return int(begins[0]) + 1 if len(begins) else 0


def _pulses(signal_mv: Floats, rate_hz: float) -> int:
    """Count the leading samples that only jump from level to level, with some noise or rounding.

    A heart may jump to a plateau, under a raised ST segment, but never jumps off it again.
    """
    n_edge, n_plateau = max(2, round(_EDGE_S * rate_hz)), round(_PLATEAU_S * rate_hz)
    at = n_counted = n_edges = 0
    while (part_mv := signal_mv[:, at : at + round(_PULSE_REACH_S * rate_hz)]).size:
        away_mv = np.abs(part_mv - part_mv[:, :1]).sum(axis=0) / len(part_mv)
        if n_counted:  # The pulse's baseline goes too, with the step from it to the ECG.
            n_counted = at + int((away_mv > _DITHER_MV).argmax())
        middle = int((away_mv > _LEAST_PULSE_MV).argmax())
        before, after = middle - n_edge // 2, middle + n_edge
        if before < n_plateau // 2 or after + n_plateau > len(away_mv):
            break
        ripple_mv, noise_mv = _RIPPLE_SHARE * away_mv[after], away_mv[:before].max()
        if noise_mv > ripple_mv:
            break
        # The ECG may start at once where a pulse falls.
        if n_edges % 2 == 0 and np.ptp(part_mv[:, after : after + n_plateau], 1).mean() > ripple_mv:
            break
        at, n_edges = at + after, n_edges + 1
        if n_edges > 1 or noise_mv < _DITHER_MV:
            n_counted = at
    return n_counted
