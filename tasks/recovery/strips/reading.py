"""From recordings' files to strips."""

from collections.abc import Sequence

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.filtering import band_pass, resample
from leadwise.tasks.beats.shard import Roster
from leadwise.tasks.beats.source import Source
from leadwise.tasks.beats.window import RATE_HZ
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recordings.read import read_recording
from leadwise.tasks.recovery.strips.strips import Strips


def read_strip(source: Source, *, seconds: int, filtered: bool) -> Floats | None:
    """Return a recording's first seconds, (12, n_samples), or None if it has no such strip.

    Each lead is treated on its own, so that a hidden lead leaves no trace in an observed one.
    """
    try:
        recording = read_recording(source.files[0], source.options)
    except InputError:
        return None  # The `records` table says why.
    n_samples = seconds * RATE_HZ
    signal_mv = resample(recording.signal_mv, recording.rate_hz)
    if recording.leads != LEADS or signal_mv.shape[1] < n_samples:
        return None
    return (band_pass(signal_mv) if filtered else signal_mv)[:, :n_samples].astype(np.float32)


def gather_strips(
    device_by_id: dict[str, str | None],
    signals_mv: Sequence[Floats | None],
    rosters: Sequence[Roster],
    *,
    at_most: int,
    seconds: int,
    artefact_mv: float | None = Strips.artefact_mv,
) -> Strips:
    """Stack the first candidates that have a strip and that the cohort has not excluded."""
    usable = {
        record_id: (patient_id, label)
        for roster in rosters
        for record_id, patient_id, label in zip(
            roster.record_id, roster.patient_id, roster.label, strict=True
        )
    }
    signal_by_id = dict(zip(device_by_id, signals_mv, strict=True))
    ids = [i for i, signal in signal_by_id.items() if i in usable and signal is not None][:at_most]
    signal_mv = np.array([signal_by_id[i] for i in ids], dtype=np.float32)
    return Strips(
        record_id=tuple(ids),
        patient_id=tuple(usable[i][0] for i in ids),
        label=tuple(usable[i][1] for i in ids),
        device=tuple(device_by_id[i] for i in ids),
        signal_mv=signal_mv.reshape(-1, len(LEADS), seconds * RATE_HZ),
        artefact_mv=artefact_mv,
    )
