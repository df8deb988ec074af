"""A folder of recordings, labelled if its headers are in the PhysioNet Challenge's style."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from leadwise.tasks.beats.source import Source
from leadwise.tasks.cohorts.cohort import Detail
from leadwise.tasks.cohorts.listing import Entry, Listing, record_ids
from leadwise.tasks.cohorts.manifest import MANIFEST_NAME
from leadwise.tasks.cohorts.ptbxl import CLASSES, LABEL_TABLE
from leadwise.tasks.cohorts.settings import CohortSettings
from leadwise.tasks.cohorts.snomed import snomed_labels
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.read import SUFFIXES, header_comments, is_recording, recording_files

_SEXES = {"m": "male", "male": "male", "f": "female", "female": "female"}
_CODE = re.compile(r"\d{6,18}")
_PHRASE = re.compile(r"[^\W\d][^,;]*")
_HIDDEN = (".", "lost+found", "$RECYCLE.BIN", "System Volume Information")
_NO_PATIENT_IDS = (
    "A folder gives no patient ids, so each record counts as a patient. If some have several "
    "records, list them in a manifest with a patient_id column."
)


def list_folder(folder: Path, settings: CohortSettings) -> Listing:
    """List the recordings in a folder and below it."""
    paths = list(_recordings_under(folder, seen=set()))
    if not paths:
        raise InputError(
            f"{folder} holds no recordings: no file ends in {', '.join(SUFFIXES)}. "
            "Name a folder of them, or a manifest."
        )
    comments = [_comment_fields(path) for path in paths]
    challenge = any("dx" in fields for fields in comments)
    ids = record_ids([path.relative_to(folder) for path in paths], keep_folders=not challenge)
    options = settings.read_options
    entries = []
    for record_id, path, fields in zip(ids, paths, comments, strict=True):
        source = Source(files=recording_files(path), options=options)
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


def _recordings_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follow links, and visit each folder once. One that cannot be listed is an error."""
    seen.add(folder.resolve())
    with os.scandir(folder) as entries:
        is_folder = {entry.name: entry.is_dir() for entry in entries}
    # Read as loose recordings, that cohort would lose its labels and mix its patients.
    if tables := {LABEL_TABLE, MANIFEST_NAME}.intersection(is_folder):
        raise InputError(f"{folder} is a cohort with its own {min(tables)}. Name that folder.")
    for name in sorted(is_folder):
        path = folder / name
        if is_folder[name]:
            if not name.startswith(_HIDDEN) and path.resolve() not in seen:
                yield from _recordings_under(path, seen)
        elif is_recording(path):
            yield path


def _snomed_codes(diagnosis: str) -> list[str]:
    """Pass over any number that follows a word, as it may identify the patient."""
    return list(dict.fromkeys(_CODE.findall(_PHRASE.sub("", diagnosis))))


def _comment_fields(path: Path) -> dict[str, str]:
    comments = header_comments(path) if path.suffix.lower() == ".hea" else ()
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
