"""Calibrate the bands on the user's own twelve-lead recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leadwise.jobs.answers.completion.compute import failure
from leadwise.jobs.answers.completion.usable import usable_leads
from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.open import Input
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.io.pieces import read_opening
from leadwise.tasks.leads.sets import Leads
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.reconstruction.calibration import (
    Calibration,
    Cases,
    calibration_for,
    join_by_signal,
    tighten,
)
from leadwise.tasks.reconstruction.evidence import GroundTruth, gather_cases, joined
from leadwise.tasks.reconstruction.pack import PackedCompleter
from leadwise.tasks.signal.extraction import signal_digest


@dataclass(frozen=True, kw_only=True)
class OwnCases:
    """What a batch of the user's recordings gives."""

    cases: list[list[Cases]]  # For each length of recording, then for each lead set.
    signal_digest: list[tuple[str, str]]  # Each usable recording's patient, and its digest.
    left_out: list[str]  # Each other recording's name, and why.


def gather_own_cases(
    inputs: Sequence[Input],
    *,
    packed: PackedCompleter,
    lead_sets: Sequence[Leads],
) -> OwnCases:
    """Hide all but each set's leads of the recordings that have twelve, and complete them."""
    by_length: defaultdict[int, list[tuple[Input, Floats]]] = defaultdict(list)
    digests, left_out = [], []
    for each in inputs:
        try:
            recording = read_opening(each.source)
            if missing := [lead for lead in LEADS if lead not in recording.leads]:
                raise InputError(f"it has no recorded {', '.join(missing)}.")
            signal_mv = usable_leads(recording, LEADS).longest_sound_mv()
        except (InputError, OSError) as error:
            left_out.append(f"{each.source.file.name}: {failure(each, error).failed_because}")
            continue
        by_length[signal_mv.shape[1]].append((each, signal_mv))
        digests.append((each.patient_id, signal_digest(recording)))
    cases = [
        [gather_cases(packed.completer, packed.moments, known, leads) for leads in lead_sets]
        for known in map(_ground_truth, by_length.values())
    ]
    return OwnCases(cases=cases, signal_digest=digests, left_out=left_out)


def recalibrate(
    batches: Sequence[OwnCases], lead_sets: Sequence[Leads], defaults: Sequence[Calibration]
) -> tuple[Calibration, ...]:
    """Return each set's calibration. Ids that share a signal are one patient."""
    promises = defaults[0].promises
    same_as = join_by_signal([pair for batch in batches for pair in batch.signal_digest])
    if (n_patients := len(set(same_as.values()))) < promises.least_patients:
        left_out = [reason for batch in batches for reason in batch.left_out]
        why = f" {len(left_out):,} cannot be used; the first is {left_out[0]}" if left_out else ""
        raise InputError(
            f"--calibrate needs sound twelve-lead recordings of {promises.least_patients} "
            f"patients at the very least, and better 100, but got those of {n_patients}.{why}"
        )
    calibrations = []
    for index, leads in enumerate(lead_sets):
        cases = joined([group[index] for batch in batches for group in batch.cases])
        patients = tuple(same_as[patient] for patient in cases.patient_id)
        default = calibration_for(defaults, leads)
        calibrations.append(tighten(default, replace(cases, patient_id=patients), leads))
    return tuple(calibrations)


def _ground_truth(group: Sequence[tuple[Input, Floats]]) -> GroundTruth:
    signal_mv = np.array([own_mv for _, own_mv in group])
    return GroundTruth(
        patient_id=tuple(each.patient_id for each, _ in group),
        true_mv=signal_mv,
        recorded_mv=signal_mv,
        patients=tuple(Patient().filled_from(each.details) for each, _ in group),
    )
