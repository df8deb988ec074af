"""Read the leads of a user's recording that are to be completed, or say why they cannot be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.dead_leads import dead_leads
from leadwise.tasks.beats.filtering import band_pass, resample
from leadwise.tasks.beats.median import MedianBeat
from leadwise.tasks.beats.quality import assess
from leadwise.tasks.beats.settings import BeatSettings
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS, TWELVE_FROM_EIGHT
from leadwise.tasks.recordings.chosen_leads import keep_leads
from leadwise.tasks.recordings.observe import observe
from leadwise.tasks.recordings.recording import Recording
from leadwise.tasks.recovery.lead_sets import LIMB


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
    held, kept = observe(recording, leads), keep_leads(recording, leads) if leads else recording
    beat, problems = assess(kept, BeatSettings())
    problems = tuple(problem for problem in problems if problem.name != "missing_leads")
    used = observe(recording, leads or _without_derived(recording))
    if dead := list(compress(held.leads, dead_leads(held, beat, (*LEADS, *kept.combinations_mv)))):
        names, live = ", ".join(dead), [lead for lead in used.leads if lead not in dead]
        # Other limb leads may have been derived from a dead one, and would pass for sound.
        if leads or not live or set(dead) & set(LIMB):
            raise InputError(
                f"lead {names} is dead: it shows no heartbeat, or stands still for seconds. "
                "Name only sound leads with --leads, or record it again."
            )
        rest = usable_leads(recording, live)
        return replace(rest, warnings=(f"lead {names} is dead, and was not used.", *rest.warnings))
    if beat is None or any(problem.excludes for problem in problems):
        raise InputError(next(problem.message for problem in problems if problem.excludes))
    return Usable(
        leads=used.leads,
        signal_mv=band_pass(resample(used.signal_mv, used.rate_hz)).astype(np.float32),
        beat=beat,
        warnings=tuple(problem.message for problem in problems),
    )


def _without_derived(recording: Recording) -> tuple[str, ...]:
    """Return the leads held, less those that are mere arithmetic on I and II, as a reader's are."""
    limbs_mv = recording.signal_mv[:6]
    gap_mv = np.abs(limbs_mv - TWELVE_FROM_EIGHT[:6, :2] @ limbs_mv[:2]).max(axis=1)
    derived = set(compress(LEADS[2:], gap_mv[2:] < 1e-9))
    return (*(lead for lead in recording.leads if lead not in derived), *recording.combinations_mv)
