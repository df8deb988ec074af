"""Every QRS complex of a recording with its kind, and the rhythm that they make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.signal.atrial import ATRIAL_MEASURES, atrial_activity
from leadwise.tasks.signal.beats import RATE_HZ
from leadwise.tasks.signal.gaps import touches
from leadwise.tasks.signal.kinds import (
    ATRIAL_SPIKE_S,
    ECTOPIC,
    NOISY,
    PACED,
    VENTRICULAR_SPIKE_S,
    follows_spike,
    measured_beats,
)
from leadwise.tasks.signal.median import Complexes, in_rows, touched_beats
from leadwise.tasks.signal.rr import RR_STATISTICS, interval_statistics
from leadwise.tasks.signal.short_arrays import diff

# Noise has spikes too, but few of them fall just before a complex.
_LEAST_ATRIAL_PACING = 0.5


@dataclass(frozen=True, kw_only=True)
class QrsComplexes:
    time_s: Floats  # (n_complexes,), from the start of the recording.
    kind: Ints  # (n_complexes,): places in `QRS_KINDS`.


@dataclass(frozen=True, kw_only=True)
class Rhythm:
    """What the sequence of beats shows. A value is None if too few beats were found."""

    heart_rate_bpm: float | None
    rr_mean_ms: float | None
    rr_irregularity: float | None  # RMS change between successive RR intervals, over their mean.
    ectopic_share: float  # Of the complexes, as are the next two. 0 if there is none.
    paced_share: float
    noisy_share: float
    is_paced: bool  # Whether a pacemaker drives any ventricular beat, or most atrial ones.
    rr_statistics: Floats  # (n_statistics,), as in `RR_STATISTICS`. NaN if unknown.
    atrial_activity: Floats  # (n_rows, n_measures), as in `ATRIAL_MEASURES`. NaN in a missing lead.
    # The longest stretch with a signal and no QRS, be it between two or at either end.
    pause_s: float = 0.0
    pause_start_s: float = 0.0


def rhythm_of(found: Complexes, start_s: float = 0, stop_s: float = math.inf) -> Rhythm:
    """Return the rhythm of a recording, or of the complexes between two of its times."""
    span_s = max(start_s, 0), min(stop_s, found.seconds)
    part = slice(*found.r_time_s.searchsorted(span_s))
    first, stop = (round(at_s * RATE_HZ) for at_s in span_s)
    r_samples = found.r_time_s[part] * RATE_HZ
    sound = np.ones((len(found.leads), len(r_samples)), dtype=bool)
    for lead, gaps in found.gaps.items():
        sound[found.leads.index(lead)] = ~touched_beats(gaps, r_samples)
    activity = atrial_activity(
        found.filtered_mv[:, first:stop], r_samples - first, measured_beats(found.kind[part]), sound
    )
    return _rhythm(found, span_s, in_rows(activity, found.leads, found.rows))


def overall_rhythm(found: Complexes, windows: Sequence[Rhythm]) -> Rhythm:
    """Return the rhythm of a long recording, whose atrial activity is the median of its windows'.

    Args:
        found: Its complexes. The signal is not read.
        windows: Those that have other rows than `found` are passed over.
    """
    shape = (len(found.rows), len(ATRIAL_MEASURES))
    each = [one.atrial_activity for one in windows if one.atrial_activity.shape == shape]
    ordered = np.sort([*each, np.full(shape, np.nan, np.float32)], axis=0)
    middle = np.isfinite(ordered).sum(axis=0, keepdims=True) // 2
    return _rhythm(found, (0, found.seconds), np.take_along_axis(ordered, middle, axis=0)[0])


def _rhythm(found: Complexes, span_s: tuple[float, float], activity: Floats) -> Rhythm:
    part = slice(*found.r_time_s.searchsorted(span_s))
    r_time_s, kind = found.r_time_s[part], found.kind[part]
    rr_s = found.rr_s(part)
    known_s, changes_s = (each[np.isfinite(each)] for each in (rr_s, diff(rr_s)))
    mean_s = float(known_s.sum()) / len(known_s) if len(known_s) else None
    counted = {
        "ectopic_share": kind == ECTOPIC,
        "paced_share": kind == PACED,
        "noisy_share": kind == NOISY,
        "ventricular_spike_share": follows_spike(r_time_s, found.spike_s, VENTRICULAR_SPIKE_S),
        "atrial_spike_share": follows_spike(r_time_s, found.spike_s, ATRIAL_SPIKE_S),
    }
    shares = {
        name: int(np.count_nonzero(holds)) / max(len(kind), 1) for name, holds in counted.items()
    }
    statistics = interval_statistics(rr_s, kind) | shares
    rms_change_s = math.sqrt(changes_s @ changes_s / max(len(changes_s), 1))
    edges_s = np.concatenate([span_s[:1], r_time_s, span_s[1:]])
    pause_s, pause_start_s = _longest_pause(found, edges_s)
    return Rhythm(
        heart_rate_bpm=mean_s and 60 / mean_s,
        rr_mean_ms=mean_s and 1000 * mean_s,
        rr_irregularity=rms_change_s / mean_s if mean_s and len(changes_s) else None,
        ectopic_share=shares["ectopic_share"],
        paced_share=shares["paced_share"],
        noisy_share=shares["noisy_share"],
        is_paced=shares["paced_share"] > 0 or shares["atrial_spike_share"] > _LEAST_ATRIAL_PACING,
        rr_statistics=np.array([statistics.get(name, np.nan) for name in RR_STATISTICS]),
        atrial_activity=activity,
        pause_s=pause_s,
        pause_start_s=pause_start_s,
    )


def _longest_pause(found: Complexes, edges_s: Floats) -> tuple[float, float]:
    """Return the length and the start of the longest step between some times that has no gap."""
    lengths_s = diff(edges_s)
    if found.gaps:
        lengths_s[touches(found.blind(), edges_s[:-1], edges_s[1:])] = 0
    return float(lengths_s.max()), float(edges_s[lengths_s.argmax()])
