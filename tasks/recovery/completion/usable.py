"""Read the leads of a user's recording that are to be completed, or say why they cannot be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.beats.averaging import cut_beats
from leadwise.tasks.beats.filtering import band_pass, resample
from leadwise.tasks.beats.median import MedianBeat
from leadwise.tasks.beats.quality import assess
from leadwise.tasks.beats.settings import BeatSettings
from leadwise.tasks.beats.window import R_SAMPLE, RATE_HZ
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS, TWELVE_FROM_EIGHT
from leadwise.tasks.recordings.chosen_leads import keep_leads
from leadwise.tasks.recordings.observe import Observation, observe
from leadwise.tasks.recordings.recording import Recording

_QRS = slice(R_SAMPLE - 8, R_SAMPLE + 9)
_LEAST_BEATS_TO_JUDGE = 4
# A live lead's complexes repeat, or are steeper than the rest. Noise gives about 1 for both.
_LEAST_CONTRAST = 3
_LONGEST_STILL_S = 2


@dataclass(frozen=True, kw_only=True)
class Usable:
    """Some live leads of a recording. Its other leads had no part in any of this."""

    leads: tuple[str, ...]
    signal_mv: Floats  # (n_leads, n_samples), float32, at 100 Hz and 0.5 to 40 Hz.
    beat: MedianBeat
    warnings: tuple[str, ...]


def usable_leads(recording: Recording, leads: Sequence[str] | None) -> Usable:
    """Return the named leads, or else all the live ones that the recording holds.

    Raises:
        InputError: If a named lead is missing or dead, or if these leads are no sound ECG.
    """
    held = observe(recording, leads or _without_derived(recording))
    kept = keep_leads(recording, held.leads)
    beat, problems = assess(kept, BeatSettings())
    problems = tuple(problem for problem in problems if problem.name != "missing_leads")
    dead = _stands_still(held)
    if beat:
        dead |= _shows_no_beat(beat, held, (*LEADS, *kept.combinations_mv))
    if dead.any():
        names, live = ", ".join(compress(held.leads, dead)), tuple(compress(held.leads, ~dead))
        if leads or not live:
            raise InputError(
                f"lead {names} is dead: it shows no heartbeat, or stands still for seconds. "
                "Leave it out of --leads, or record it again."
            )
        rest = usable_leads(recording, live)
        return replace(rest, warnings=(f"lead {names} is dead, and was not used.", *rest.warnings))
    if beat is None or any(problem.excludes for problem in problems):
        raise InputError(next(problem.message for problem in problems if problem.excludes))
    return Usable(
        leads=held.leads,
        signal_mv=band_pass(resample(held.signal_mv, held.rate_hz)).astype(np.float32),
        beat=beat,
        warnings=tuple(problem.message for problem in problems),
    )


def _without_derived(recording: Recording) -> tuple[str, ...]:
    """Return the leads held, less those that are mere arithmetic on I and II, as a reader's are."""
    limbs_mv = recording.signal_mv[:6]
    gap_mv = np.abs(limbs_mv - TWELVE_FROM_EIGHT[:6, :2] @ limbs_mv[:2]).max(axis=1)
    derived = set(compress(LEADS[2:], gap_mv[2:] < 1e-9))
    return (*(lead for lead in recording.leads if lead not in derived), *recording.combinations_mv)


def _stands_still(held: Observation) -> Bools:
    """Tell which leads keep one value for long while another moves, as when an electrode is off."""
    n_samples = round(_LONGEST_STILL_S * held.rate_hz)
    moves = np.diff(held.signal_mv) != 0
    moves = moves[:, moves.any(axis=0)]  # Where all leads stand still, the file is only padded.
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
