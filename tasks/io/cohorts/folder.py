"""A folder of recordings, labelled by a table of its own or by SNOMED codes in its headers."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.cohort import CohortSettings, Detail
from leadwise.tasks.io.cohorts.listing import (
    ListedRecord,
    Listing,
    pack,
    record_ids,
    share_patients,
    skim_each,
)
from leadwise.tasks.io.cohorts.manifest import MANIFEST_NAME, list_manifest
from leadwise.tasks.io.cohorts.ptbxl import CLASSES, LABEL_TABLE, list_ptbxl
from leadwise.tasks.io.cohorts.stacks import unstacked
from leadwise.tasks.io.read import SUFFIXES, Location, recordings_under, skim_found
from leadwise.tasks.io.recording import ReadOptions

OTHER = "Other"

_PUBLISHED_CODES = {
    "NORM": "426783006",
    "MI": "164865005",
    "STTC": "164934002 59931005 428750005 164930006 429622005 164931005 413444003",
    "CD": "270492004 195042002 27885002 233917008 59118001 713426002 713427006 164909002 "
    "251120003 445118002 445211001 6374002 698252002 426664006",
    "HYP": "164873001 89792004 266249003",
}
_PUBLISHED = {code: name for name, codes in _PUBLISHED_CODES.items() for code in codes.split()}
# Each has the class that PTB-XL's own table gives it.
_DEFAULT = (
    _PUBLISHED
    | dict.fromkeys(["426177001", "427084000", "427393009"], "NORM")  # Slow, fast or uneven sinus.
    | dict.fromkeys(["57054005", "54329005"], "MI")  # Acute; anterior.
    | dict.fromkeys(["425623009", "425419005", "426434006"], "STTC")  # Regional ischaemia.
    | dict.fromkeys(["55930002", "111975006"], "STTC")  # ST changes; long QT.
    | dict.fromkeys(["733534002", "74390002"], "CD")  # Complete left bundle branch block; WPW.
    | dict.fromkeys(["54016002", "426183003"], "CD")  # Mobitz I and II.
    | {"426664006": OTHER}  # Accelerated junctional rhythm is a rhythm.
)

_SEXES = {"m": "male", "male": "male", "f": "female", "female": "female"}
_CODE = re.compile(r"\d{6,18}")
_PHRASE = re.compile(r"[^\W\d][^,;]*")
_NO_PATIENT_IDS = (
    "A folder gives no patient ids, so each record counts as a patient. If some have several "
    "records, list them in a manifest with a patient_id column."
)


class _Comments(NamedTuple):
    """All that is taken from a header's comments. The others may name the patient."""

    dx: str | None
    age: str
    sex: str
    is_synthetic: bool

    @staticmethod
    def of(comments: Sequence[str]) -> "_Comments":
        pairs = (comment.partition(":") for comment in comments)
        cells = {name.strip().casefold(): value.strip() for name, _, value in pairs}
        age, sex = cells.get("age", ""), cells.get("sex", "")
        return _Comments(cells.get("dx"), age, sex, "synthetic" in cells)

    def details(self) -> dict[str, Detail]:
        try:
            age = float(self.age)
        except ValueError:
            age = math.nan
        return {"age": age if 0 <= age < 130 else None, "sex": _SEXES.get(self.sex.lower())}


def snomed_labels(codes: Iterable[str], settings: CohortSettings) -> tuple[str, ...]:
    """Return a record's labels. A code that the user's `label_map` names is left for that."""
    table = _PUBLISHED if settings.snomed_map == "published" else _DEFAULT
    labels = {code if code in settings.label_map else table.get(code, OTHER) for code in codes}
    findings = {label for label in labels - {"NORM"} if settings.label_map.get(label, label)}
    if settings.snomed_map == "default" and findings:
        # These codes describe the rhythm only, so they do not contradict a finding.
        labels.discard("NORM")
    return tuple(labels)


def list_own_table(
    path: Location, options: ReadOptions, ptbxl_rate_hz: int = 500
) -> Listing | None:
    """List the table that `path` is or holds, if it goes by its usual name."""
    if path.name.casefold() == MANIFEST_NAME:
        return list_manifest(path, options)
    folder = path.parent if path.name == LABEL_TABLE else path
    if (folder / MANIFEST_NAME).is_file():
        return list_manifest(folder / MANIFEST_NAME, options)
    return list_ptbxl(folder, options, ptbxl_rate_hz) if (folder / LABEL_TABLE).is_file() else None


def list_folder(folder: Location, settings: CohortSettings) -> Listing:
    """List the recordings in a folder and below it."""
    paths, options = loose_recordings(folder), settings.read_options
    names = [name_within(folder, path) for path in paths]
    paths.reverse()  # Each is dropped as it is skimmed.
    shared = cache(lambda comments: comments)
    sources, comments = [], []
    for skimmed in skim_each(skim_found, (paths.pop() for _ in names)):
        sources.append(pack(skimmed, options))
        comments.append(shared(_Comments.of(skimmed.comments)))
    challenge = any(each.dx is not None for each in comments)

    @cache
    def describe(own: _Comments) -> tuple[tuple[str, ...], dict[str, Detail]]:
        codes = _snomed_codes(own.dx or "")
        details = own.details() | {"snomed_codes": ",".join(codes) or None}
        return (snomed_labels(codes, settings), details) if challenge else ((), {})

    entries = []
    names = record_ids(names, keep_folders=not challenge)
    for name, source, own in zip(names, sources, comments, strict=True):
        labels, details = describe(own)
        entry = ListedRecord(record_id=name, patient_id=name, source=source, labels=labels)
        entry.details |= details
        entries.append(entry)
    entries = unstacked(entries)
    return Listing(
        name=folder.name,
        entries=entries,
        classes=CLASSES if challenge else (),
        synthetic=any(each.is_synthetic for each in comments),
        notes=() if share_patients(entries) else (_NO_PATIENT_IDS,),
    )


def name_within(folder: Location, path: Location) -> str:
    """Return a file's path from `folder`, or its whole path if it lies elsewhere."""
    return path.as_posix().removeprefix(f"{folder.as_posix().rstrip('/')}/")


def loose_recordings(folder: Location) -> list[Location]:
    """Return the recordings under a folder that has no table of its own."""
    paths = recordings_under(folder, also=(LABEL_TABLE, MANIFEST_NAME))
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


def header_details(comments: Sequence[str]) -> dict[str, Detail]:
    """Return the age and the sex, where a header's comments give them."""
    details = _Comments.of(comments).details()
    return {name: cell for name, cell in details.items() if cell is not None}
