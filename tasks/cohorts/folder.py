"""A folder of recordings, labelled if its headers are in the PhysioNet Challenge's style."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from leadwise.tasks.beats.source import Source
from leadwise.tasks.cohorts.cohort import Detail
from leadwise.tasks.cohorts.listing import Entry, Listing, name_within, record_ids
from leadwise.tasks.cohorts.manifest import MANIFEST_NAME
from leadwise.tasks.cohorts.ptbxl import CLASSES, LABEL_TABLE
from leadwise.tasks.cohorts.settings import CohortSettings
from leadwise.tasks.cohorts.snomed import snomed_labels
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.read import SUFFIXES
from leadwise.tasks.recordings.search import recordings_under, skim

_SEXES = {"m": "male", "male": "male", "f": "female", "female": "female"}
_CODE = re.compile(r"\d{6,18}")
_PHRASE = re.compile(r"[^\W\d][^,;]*")
_NO_PATIENT_IDS = (
    "A folder gives no patient ids, so each record counts as a patient. If some have several "
    "records, list them in a manifest with a patient_id column."
)


def list_folder(folder: Path, settings: CohortSettings) -> Listing:
    """List the recordings in a folder and below it."""
    paths = loose_recordings(folder)
    files, comments = [], []
    for path in paths:
        skimmed = skim(path)
        files.append(skimmed.files or (path,))
        comments.append(_fields(skimmed.comments))
    challenge = any("dx" in fields for fields in comments)
    ids = record_ids([name_within(folder, path) for path in paths], keep_folders=not challenge)
    options = settings.read_options
    entries = []
    for record_id, own_files, fields in zip(ids, files, comments, strict=True):
        source = Source(files=own_files, options=options)
        entry = Entry(record_id=record_id, patient_id=record_id, source=source)
        if challenge:
            codes = _snomed_codes(fields.get("dx", ""))
            entry.labels = snomed_labels(codes, settings)
            entry.details = _details(fields) | {"snomed_codes": ",".join(codes) or None}
        entries.append(entry)
    return Listing(
        name=folder.name,
        entries=entries,
        classes=CLASSES if challenge else (),
        synthetic=any("synthetic" in fields for fields in comments),
        notes=(_NO_PATIENT_IDS,),
    )


def loose_recordings(folder: Path) -> list[Path]:
    """Return the recordings under a folder that has no table of its own."""
    paths = list(recordings_under(folder))
    # Read as loose recordings, that cohort would lose its labels and mix its patients.
    if table := next((path for path in paths if path.name in (LABEL_TABLE, MANIFEST_NAME)), None):
        raise InputError(f"{table.parent} is a cohort with its own {table.name}. Name that folder.")
    if not paths:
        raise InputError(
            f"{folder} holds no recordings: no file ends in {', '.join(SUFFIXES)}. "
            "Name a folder of them, or a manifest."
        )
    return paths


def _snomed_codes(diagnosis: str) -> list[str]:
    """Pass over any number that follows a word, as it may identify the patient."""
    return list(dict.fromkeys(_CODE.findall(_PHRASE.sub("", diagnosis))))


def _fields(comments: Sequence[str]) -> dict[str, str]:
    pairs = (comment.partition(":") for comment in comments)
    return {name.strip().casefold(): value.strip() for name, _, value in pairs}


def _details(fields: dict[str, str]) -> dict[str, Detail]:
    """Take age and sex only: other comments may name the patient."""
    try:
        age = float(fields.get("age", ""))
    except ValueError:
        age = math.nan
    return {
        "age": age if 0 <= age < 130 else None,
        "sex": _SEXES.get(fields.get("sex", "").lower()),
    }
