"""From recordings' files to strips, and the settings of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.io.pieces import read_opening
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.reconstruction.strips import Pairing, Strips
from leadwise.tasks.signal.beats import RATE_HZ, Roster
from leadwise.tasks.signal.filtering import band_pass, resample
from leadwise.tasks.terms import Protocol


@dataclass(frozen=True, kw_only=True)
class StripSettings:
    """How a cohort's recordings become the samples that experiments fit on and score."""

    seconds: Annotated[int, "Seconds taken from each recording; a shorter one is left out"] = 10
    filtered: Annotated[bool, "Keep 0.5 to 40 Hz only, which removes baseline wander"] = True
    artefact_mv: Annotated[
        float | None, "Samples beyond this magnitude are left out of bases and linear fits"
    ] = 10.0
    marks: Annotated[
        Literal["twelve_leads", "lead_ii"],
        "`twelve_leads` are our fiducial points, which no reconstructor sees; "
        "`lead_ii` are NeuroKit2's, which reconstructors get even where lead II is hidden",
    ] = "twelve_leads"
    pairing: Annotated[
        Pairing, "A segment ends at its own beat's fiducial point, or at the next that was found"
    ] = "within_beat"
    classes: Annotated[
        Literal["all", "reference"], "Fit on all records, or on the reference class alone"
    ] = "all"
    tuning_share: Annotated[float, "The share of training patients set aside for tuning"] = 0.125
    seed: Annotated[int, "Seeds the order in which records are drawn"] = 42

    def __post_init__(self) -> None:
        if self.seconds < 3:
            raise InputError(f"strips.seconds is {self.seconds}. Make it 3 or more.")
        if self.artefact_mv is not None and not self.artefact_mv > 0:
            raise InputError(f"strips.artefact_mv is {self.artefact_mv}. Make it positive.")
        if not 0 < self.tuning_share < 1:
            raise InputError(f"tuning_share is {self.tuning_share}. Put it between 0 and 1.")


def strip_settings(protocol: Protocol) -> StripSettings:
    if protocol == "published":
        return StripSettings(
            filtered=False,
            artefact_mv=None,
            marks="lead_ii",
            pairing="next_mark",
            classes="reference",
        )
    return StripSettings()


def read_strip(source: RecordingSource, *, seconds: int, filtered: bool) -> Floats | None:
    """Return a recording's first seconds, (12, n_samples), or None if it has no such strip.

    Each lead is treated on its own, so that a hidden lead leaves no trace in an observed one.
    """
    try:
        recording = read_opening(source)
    except InputError:
        return None  # The `records` table says why.
    n_samples = seconds * RATE_HZ
    n_sound = np.append(np.isnan(recording.signal_mv).any(axis=0), True).argmax()
    if n_sound < 2:
        return None
    signal_mv = resample(recording.signal_mv[:, :n_sound], recording.rate_hz)
    if signal_mv.shape[1] < n_samples:
        return None
    return (band_pass(signal_mv) if filtered else signal_mv)[:, :n_samples].astype(np.float32)


def read_strips(
    sources: Mapping[str, RecordingSource], *, seconds: int, filtered: bool
) -> dict[str, Floats]:
    """Return, by record id, the strip of each recording that has one."""
    read = {i: read_strip(each, seconds=seconds, filtered=filtered) for i, each in sources.items()}
    return {i: strip_mv for i, strip_mv in read.items() if strip_mv is not None}


def gather_strips(
    device_by_id: dict[str, str | None],
    blocks: Sequence[dict[str, Floats]],
    rosters: Sequence[Roster],
    *,
    at_most: int,
    seconds: int,
    artefact_mv: float | None = Strips.artefact_mv,
    patient_by_id: Mapping[str, Patient] | None = None,
) -> Strips:
    """Stack the first candidates that have a strip and that the cohort has not excluded."""
    usable = {
        record_id: (patient_id, label)
        for roster in rosters
        for record_id, patient_id, label in zip(
            roster.record_id, roster.patient_id, roster.label, strict=True
        )
    }
    signal_by_id = {i: strip_mv for block in blocks for i, strip_mv in block.items()}
    ids = [i for i in signal_by_id if i in usable][:at_most]
    signal_mv = np.array([signal_by_id[i] for i in ids], dtype=np.float32)
    return Strips(
        record_id=tuple(ids),
        patient_id=tuple(usable[i][0] for i in ids),
        label=tuple(usable[i][1] for i in ids),
        device=tuple(device_by_id[i] for i in ids),
        signal_mv=signal_mv.reshape(-1, len(LEADS), seconds * RATE_HZ),
        artefact_mv=artefact_mv,
        patients=tuple(patient_by_id[i] for i in ids) if patient_by_id else (),
    )
