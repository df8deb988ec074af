"""From a user's file to the beat that is analysed, or to the reason why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from leadwise.tasks.analysis.scatter import median_scatter_mv
from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.dead_leads import dead_leads
from leadwise.tasks.beats.median import MedianBeat
from leadwise.tasks.beats.quality import assess
from leadwise.tasks.beats.rate import heart_rate_bpm
from leadwise.tasks.beats.settings import BeatSettings
from leadwise.tasks.cohorts.inputs import Input
from leadwise.tasks.errors import InputError
from leadwise.tasks.lead_vectors import lead_vectors, undetermined
from leadwise.tasks.leads import DERIVED_LIMB_LEADS, LEADS
from leadwise.tasks.recordings.chosen_leads import keep_leads
from leadwise.tasks.recordings.observe import Observation, observe
from leadwise.tasks.recordings.read import read_recording


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A recording that cannot be analysed."""

    record_id: str
    because: str


@dataclass(frozen=True, kw_only=True)
class ReadBeat:
    """A recording's median beat, in the leads that may be used."""

    record_id: str
    rows: tuple[str, ...]  # The twelve leads, and then any combinations such as V2-V1.
    beat_mv: Floats  # (n_rows, n_samples), float32, NaN in a row that was not seen.
    scatter_mv: Floats  # What `median_scatter_mv` gives.
    leads: tuple[str, ...]  # The rows that were seen.
    sees_all: bool  # Whether those give all twelve leads.
    n_beats: int
    heart_rate_bpm: float | None
    warnings: dict[str, str]  # Each one's sentence, by its name.


def read_beat(
    each: Input, settings: BeatSettings, leads: Sequence[str] | None
) -> ReadBeat | Failure:
    """Make the beat of the named leads, or of all. Missing leads are no fault here."""
    file = Path(each.source.files[0])
    try:
        recording = read_recording(file, each.source.options)
    except InputError as error:
        return Failure(record_id=each.record_id, because=str(error))
    except OSError as error:
        because = f"{file.name}: it cannot be read ({error.strerror})."
        return Failure(record_id=each.record_id, because=because)
    try:
        recording = keep_leads(recording, leads) if leads else recording
    except InputError as error:
        return Failure(record_id=each.record_id, because=f"{file.name}: {error}")

    beat, problems = assess(recording, settings)
    faults = [
        problem for problem in problems if problem.excludes and problem.name != "missing_leads"
    ]
    if beat is None or faults:
        return Failure(record_id=each.record_id, because=f"{file.name}: {faults[0].message}")
    rows = (*LEADS, *recording.combinations_mv)
    held = (*recording.leads, *recording.combinations_mv)
    seen = tuple(compress(rows, np.isfinite(beat.beat_mv[:, 0])))
    warnings = {problem.name: problem.message for problem in problems if not problem.excludes}
    return ReadBeat(
        record_id=each.record_id,
        rows=rows,
        beat_mv=beat.beat_mv.astype(np.float32),
        scatter_mv=median_scatter_mv(beat),
        leads=seen,
        sees_all=seen == LEADS or not undetermined(lead_vectors(seen)).any(),
        n_beats=int(beat.used.sum()),
        heart_rate_bpm=heart_rate_bpm(beat.r_time_s),
        warnings=warnings | _dead(observe(recording, _not_derived(held)), beat, rows),
    )


def _not_derived(leads: tuple[str, ...]) -> tuple[str, ...]:
    """Leave out the limb leads that I and II give, as a live one of those can be all but flat."""
    derived = DERIVED_LIMB_LEADS if {"I", "II"} <= set(leads) else ()
    return tuple(lead for lead in leads if lead not in derived)


def _dead(held: Observation, beat: MedianBeat, rows: Sequence[str]) -> dict[str, str]:
    if names := ", ".join(compress(held.leads, dead_leads(held, beat, rows))):
        why = f"lead {names} shows no heartbeat, or stands still for seconds."
        return {"dead_lead": f"{why} Leave it out with --leads, or record it again."}
    return {}
