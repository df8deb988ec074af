"""Splits by patient."""

from collections.abc import Iterable, Sequence

from leadwise.tasks.cohorts.listing import Entry
from leadwise.tasks.cohorts.settings import CohortSettings
from leadwise.tasks.errors import InputError
from leadwise.tasks.seeding import stream_seed
from leadwise.tasks.terms import Split


def split_by_patient(entries: Sequence[Entry], settings: CohortSettings) -> list[Split]:
    """Return each entry's split: the one stated for its patient, or else a seeded one."""
    splits = _given_splits(entries)
    for patient_id in {entry.patient_id for entry in entries} - splits.keys():
        splits[patient_id] = _seeded_split(patient_id, settings)
    return [splits[entry.patient_id] for entry in entries]


def _given_splits(entries: Iterable[Entry]) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for entry in entries:
        if entry.split and splits.setdefault(entry.patient_id, entry.split) != entry.split:
            raise InputError(
                f"Patient {entry.patient_id} is in both the {splits[entry.patient_id]} and the "
                f"{entry.split} split. Put all of a patient's records in one."
            )
    return splits


def _seeded_split(patient_id: str, settings: CohortSettings) -> Split:
    """Draw a split from the id and the seed alone, so that new records move no patient."""
    draw = stream_seed(settings.split_seed, "split", patient_id) / 2**63
    if draw < settings.test_share:
        return "test"
    return "validation" if draw < settings.test_share + settings.validation_share else "train"
