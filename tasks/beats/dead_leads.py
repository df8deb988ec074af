"""Leads that hold something, but no heartbeat, as when an electrode has come off."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Bools
from leadwise.tasks.beats.averaging import cut_beats
from leadwise.tasks.beats.median import MedianBeat
from leadwise.tasks.beats.window import R_SAMPLE, RATE_HZ
from leadwise.tasks.recordings.observe import Observation

_QRS = slice(R_SAMPLE - 8, R_SAMPLE + 9)
_LEAST_BEATS_TO_JUDGE = 4
# A live lead's complexes repeat, or are steeper than the rest. Noise gives about 1 for both.
_LEAST_CONTRAST = 3
_LONGEST_STILL_S = 2


def dead_leads(held: Observation, beat: MedianBeat | None, rows: Sequence[str]) -> Bools:
    """Tell which of the held leads are dead, given their beat, if any, and its rows' names."""
    still = _stands_still(held)
    return still | _shows_no_beat(beat, held, rows) if beat else still


def _stands_still(held: Observation) -> Bools:
    """Tell which leads keep one value for long, as when an electrode is off."""
    n_samples = round(_LONGEST_STILL_S * held.rate_hz)
    moves = np.diff(held.signal_mv) != 0
    first, last = np.flatnonzero(moves.any(axis=0))[[0, -1]]
    # Where all leads stand still at an end, the file is only padded, and may step into that.
    moves = moves[:, first : last + 1]
    gaps = (np.diff(np.flatnonzero(row), prepend=-1, append=len(row)) for row in moves)
    return np.array([gap.max() > n_samples for gap in gaps])


def _shows_no_beat(beat: MedianBeat, held: Observation, rows: Sequence[str]) -> Bools:
    """Tell which leads hold only noise, hum or drift at the times of the QRS complexes."""
    # A combination that the standard leads give has no row, and lives or dies with them.
    judged = [rows.index(lead) for lead in held.leads if lead in rows]
    dead = np.isnan(beat.beat_mv[judged, 0])
    if (n_beats := beat.used.sum()) >= _LEAST_BEATS_TO_JUDGE:
        beats_mv = cut_beats(beat.filtered_mv[judged], beat.r_time_s[beat.used] * RATE_HZ)
        steps_mv = np.diff(beats_mv)
        at_qrs_mv, energy = steps_mv[..., _QRS], np.square(steps_mv).mean(axis=0)
        shared = n_beats * np.square(at_qrs_mv.mean(axis=0)).sum(axis=1)
        repeats = shared > _LEAST_CONTRAST * at_qrs_mv.var(axis=0, ddof=1).sum(axis=1)
        stands_out = energy[:, _QRS].mean(axis=1) > _LEAST_CONTRAST * np.median(energy, axis=1)
        dead |= ~(repeats | stands_out)
    return np.isin(held.leads, [rows[row] for row in compress(judged, dead)])
