"""Median beats as a device with few leads would time them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.observe import Observation
from leadwise.tasks.io.pieces import read_opening
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.beats import N_SAMPLES, Beats, Roster
from leadwise.tasks.signal.filtering import filter_signal
from leadwise.tasks.signal.gaps import shared_by
from leadwise.tasks.signal.median import BeatSettings, median_at, median_beat, touched_beats


def realign_block(
    lead_sets: Sequence[Sequence[str]],
    roster: Roster,
    sources: Mapping[str, RecordingSource],
    settings: BeatSettings,
) -> Floats:
    """Return (n_records, n_sets, 12, n_samples), for those of `sources` that a shard has kept."""
    kept = [record_id for record_id in roster.record_id if record_id in sources]
    beat_mv = np.empty((len(kept), len(lead_sets), len(LEADS), N_SAMPLES), np.float32)
    for row, record_id in enumerate(kept):
        beat_mv[row] = realign(read_opening(sources[record_id]), lead_sets, settings)
    return beat_mv


def gather_realigned(place: int, roster: Roster, blocks: Sequence[Floats]) -> Beats:
    """Return a shard's records as the lead set at `place` times them."""
    none = np.empty((0, len(LEADS), N_SAMPLES), np.float32)
    beat_mv = np.concatenate([none, *(block[:, place] for block in blocks)])
    return Beats(split=roster.split, record_id=roster.record_id, beat_mv=beat_mv)


def realign(
    recording: Recording, lead_sets: Sequence[Sequence[str]], settings: BeatSettings
) -> Floats:
    """Return (n_sets, 12, n_samples): a device's own median beat, and the other leads at its times.

    If the device finds no beat, all are flat. The record stays, as lead sets are compared on
    the same records, and a device that sees nothing is not excused from it.
    """
    twelve = Observation(leads=LEADS, signal_mv=recording.signal_mv, rate_hz=recording.rate_hz)
    filtered = filter_signal(twelve, reject_artefacts=settings.reject_artefacts)
    gaps = shared_by(filtered.gaps.values(), 1)
    beat_mv = np.zeros((len(lead_sets), len(LEADS), N_SAMPLES))
    for place, leads in enumerate(lead_sets):
        held = np.array([lead in leads for lead in LEADS])
        seen = replace(recording, signal_mv=np.where(held[:, None], recording.signal_mv, np.nan))
        try:
            own = median_beat(seen, settings)
        except InputError:
            continue
        sound = ~touched_beats(gaps, own.r_samples)
        r_samples = own.r_samples[sound] if sound.any() else own.r_samples
        beat_mv[place] = median_at(filtered.signal_mv, r_samples)
        beat_mv[place, held] = np.nan_to_num(own.beat_mv[held])
    return beat_mv
