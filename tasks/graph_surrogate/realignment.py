"""Median beats as a device with few leads would time them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.artefacts import remove_artefacts
from leadwise.tasks.beats.averaging import cut_beats, pointwise_median
from leadwise.tasks.beats.filtering import band_pass, resample
from leadwise.tasks.beats.median import median_beat
from leadwise.tasks.beats.settings import BeatSettings
from leadwise.tasks.beats.shard import Beats
from leadwise.tasks.beats.source import Source
from leadwise.tasks.beats.window import N_SAMPLES, RATE_HZ
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recordings.read import read_recording
from leadwise.tasks.recordings.recording import Recording


def realign_shard(
    leads: Sequence[str], beats: Beats, sources: Mapping[str, Source], settings: BeatSettings
) -> Beats:
    """Return a shard's records again, each with its beats found on `leads` alone."""
    beat_mv = np.empty_like(beats.beat_mv)
    for row, record_id in enumerate(beats.record_id):
        source = sources[record_id]
        beat_mv[row] = realign(read_recording(source.files[0], source.options), leads, settings)
    return replace(beats, beat_mv=beat_mv)


def realign(recording: Recording, leads: Sequence[str], settings: BeatSettings) -> Floats:
    """Return (12, n_samples): the device's own median beat, and the other leads at its times.

    If the device finds no beat, all are flat. The record stays, as lead sets are compared on
    the same records, and a device that sees nothing is not excused from it.
    """
    held = np.isin(LEADS, leads)
    seen = replace(recording, signal_mv=np.where(held[:, None], recording.signal_mv, np.nan))
    try:
        own = median_beat(seen, settings)
    except InputError:
        return np.zeros((len(LEADS), N_SAMPLES))
    signal_mv = recording.signal_mv
    if settings.reject_artefacts:
        signal_mv, _ = remove_artefacts(signal_mv, recording.rate_hz)
    filtered_mv = band_pass(resample(signal_mv, recording.rate_hz))
    beat_mv = pointwise_median(cut_beats(filtered_mv, own.r_time_s[own.used] * RATE_HZ))
    return np.where(held[:, None], np.nan_to_num(own.beat_mv), beat_mv)
