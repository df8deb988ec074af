"""Open a cohort of any kind, or find the recordings for an answer, without reading a signal."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from leadwise.tasks.errors import InputError, refuse_urls, url_scheme
from leadwise.tasks.io.cohorts.cohort import Cohort, CohortSettings, Detail, Record, sole_class
from leadwise.tasks.io.cohorts.folder import (
    header_details,
    list_folder,
    list_own_table,
    loose_recordings,
    name_within,
)
from leadwise.tasks.io.cohorts.listing import (
    ListedRecord,
    ListedSource,
    Listing,
    record_ids,
    unpack,
    without_file,
)
from leadwise.tasks.io.cohorts.manifest import list_manifest
from leadwise.tasks.io.cohorts.stacks import is_stacked, list_stack, unstacked
from leadwise.tasks.io.read import ARRAY_SUFFIXES, Location, skim, skim_found
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.io.s3 import s3_path
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.seeding import stream_seed
from leadwise.tasks.terms import SPLITS, Split

_USUAL_REFERENCES = ("norm", "normal", "healthy", "control", "nsr", "sinus rhythm", "sinus")
_USUAL_TARGETS = ("mi",)
_MOST_LABELS_SHOWN = 10


def choose_classes(
    listing: Listing, n_alone: Counter[str], labels: Collection[str], settings: CohortSettings
) -> tuple[str, ...]:
    """Return two classes or more, or none.

    Args:
        n_alone: The training records that have each label and no other.
        labels: Every label in the cohort.
    """
    for name in settings.classes:
        _require("classes", name, sorted(labels), "labels")
    usual = [name for name in listing.classes if name in n_alone]
    named = {*settings.label_map.values(), settings.reference_class, settings.target_class}
    others = {name for name in n_alone if not listing.classes or name in named} - {*usual}
    normal_first = sorted(others, key=lambda name: (name.casefold() not in _USUAL_REFERENCES, name))
    classes = settings.classes or (*usual, *normal_first)
    return classes if len(classes) > 1 else ()


def choose_roles(
    classes: Sequence[str], n_alone: Counter[str], settings: CohortSettings
) -> tuple[str | None, str | None]:
    """Return the reference class and the target class."""
    reference, target = settings.reference_class, settings.target_class
    for setting, name in (("reference_class", reference), ("target_class", target)):
        if name is not None:
            _require(setting, name, classes, "classes")

    def likeliest(usual: Sequence[str], taken: str | None) -> str | None:
        free = [name for name in classes if name != taken]
        return max(free, key=lambda name: (name.casefold() in usual, n_alone[name]), default=None)

    reference = reference or likeliest(_USUAL_REFERENCES, taken=target)
    return reference, target or likeliest(_USUAL_TARGETS, taken=reference)


def _require(setting: str, name: str, known: Sequence[str], what: str) -> None:
    if name not in known:
        fix = f"Choose from {', '.join(known)}" if known else "It has none: leave the setting out"
        raise InputError(f"{setting} names {name}, which is not among the cohort's {what}. {fix}.")


def split_by_patient(entries: Sequence[ListedRecord], settings: CohortSettings) -> list[Split]:
    """Return each entry's split: the one stated for its patient, or else a seeded one."""
    splits = _given_splits(entries)
    for patient_id in {entry.patient_id for entry in entries} - splits.keys():
        splits[patient_id] = _seeded_split(patient_id, settings)
    return [splits[entry.patient_id] for entry in entries]


def _given_splits(entries: Iterable[ListedRecord]) -> dict[str, Split]:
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


def open_cohort(path: str | Path, settings: CohortSettings) -> Cohort:
    """Open a PTB-XL folder, a Challenge folder, a plain folder, an array or a manifest."""
    location = _locate(path)
    with _reading(location):
        listing = _list(location.resolve(), settings)
    entries = listing.entries
    splits = split_by_patient(entries, settings)
    labels = _mapped_labels(entries, settings.label_map)
    misses, label_map_notes = _check_label_map(entries, settings.label_map)
    n_alone = _count_lone_labels(splits, labels)
    # Test records have no say in what is fitted, unless the cohort has no others.
    n_train = n_alone["train"] or n_alone["validation"] + n_alone["test"]
    classes = choose_classes(listing, n_train, set().union(*set(labels)), settings)
    reference_class, target_class = choose_roles(classes, n_train, settings)
    listed = [
        Record(
            record_id=entry.record_id,
            patient_id=entry.patient_id,
            split=split,
            labels=own,
            label=sole_class(own, classes),
            device=entry.device,
            details=entry.details,
        )
        for entry, split, own in zip(entries, splits, labels, strict=True)
    ]
    sources = listing.sources()
    records = tuple(record for record in listed if record.record_id in sources)
    unmarked = listing.synthetic and "synthetic" not in listing.name.casefold()
    return Cohort(
        name=f"{listing.name} (synthetic)" if unmarked else listing.name,
        records=records,
        sources=sources,
        classes=classes,
        reference_class=reference_class,
        target_class=target_class,
        n_listed={split: {name: n_alone[split][name] for name in classes} for split in SPLITS},
        synthetic=listing.synthetic,
        notes=(
            *listing.about_reading,
            *listing.notes,
            *label_map_notes,
            *filter(None, [without_file(entries)]),
            *_notes(records, classes),
        ),
        without_file=tuple(record for record in listed if record.record_id not in sources),
        label_map_misses=misses,
    )


@contextmanager
def _reading(path: Location) -> Iterator[None]:
    """Tell a folder or a table that cannot be read as the user's to mend."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def _locate(path: str | Path) -> Location:
    if url_scheme(path) == "s3":
        return s3_path(str(path))
    refuse_urls(path)
    return Path(path).expanduser()


def _list(path: Location, settings: CohortSettings) -> Listing:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a folder of recordings, or a manifest.")
    options = settings.read_options
    if listing := list_own_table(path, options, settings.ptbxl_rate_hz):
        return listing
    if path.is_dir():
        return list_folder(path, settings)
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return list_stack(path.stem, skim_found(path).source(options))
    return list_manifest(path, options)


def _mapped_labels(
    entries: Sequence[ListedRecord], label_map: dict[str, str]
) -> list[tuple[str, ...]]:
    mapped = {
        labels: tuple(sorted({label_map.get(label, label) for label in labels} - {""}))
        for labels in {entry.labels for entry in entries}
    }
    return [mapped[entry.labels] for entry in entries]


def _check_label_map(
    entries: Sequence[ListedRecord], label_map: dict[str, str]
) -> tuple[str | None, list[str]]:
    """Return why the map matches nothing, if so, or else a note on the names that it misses."""
    labels = Counter(label for entry in entries for label in entry.labels)
    if not (idle := ", ".join(name for name in label_map if name not in labels)):
        return None, []
    if any(name in labels for name in label_map):
        return None, [f"label_map names {idle}, which no record has."]
    commonest = ", ".join(label for label, _ in labels.most_common(_MOST_LABELS_SHOWN))
    fix = f"Map from labels such as {commonest}" if labels else "It has no labels: drop the map"
    return f"label_map names {idle}, and no record has such a label or code. {fix}.", []


def _count_lone_labels(
    splits: Sequence[Split], labels: Sequence[tuple[str, ...]]
) -> dict[Split, Counter[str]]:
    counts: dict[Split, Counter[str]] = {split: Counter() for split in SPLITS}
    for split, own in zip(splits, labels, strict=True):
        if len(own) == 1:
            counts[split][own[0]] += 1
    return counts


def _notes(records: Sequence[Record], classes: Sequence[str]) -> Iterator[str]:
    for split in SPLITS:
        if records and not any(record.split == split for record in records):
            yield f"The {split} split has no records, so statistics that need it are NULL."
    if not classes:
        yield (
            "Fewer than two labels occur alone in the training split, so there are no classes."
            if any(record.labels for record in records)
            else "The records have no labels, so there are no classes."
        )
    elif n_unclassed := sum(record.label is None for record in records):
        yield (
            f"{n_unclassed:,} of {len(records):,} records do not have exactly one label from "
            f"{', '.join(classes)}. They get a beat, but no class."
        )


@dataclass(frozen=True, kw_only=True)
class Input:
    # The file's name without its extension, or its path where two clash; or its id in a stack.
    record_id: str
    patient_id: str  # As the cohort's table gives it, or else the `record_id`.
    source: RecordingSource
    # Its other cells in that table, or the age and sex in its header.
    details: dict[str, Detail] = field(default_factory=dict)


def find_recordings(
    path: Path,
    options: ReadOptions,
    *,
    without: Container[Path] = (),
    tell: Callable[[str], None] = lambda _: None,
) -> list[Input]:
    """Return one recording, those under a folder, or those that a cohort's own table lists.

    Args:
        without: Resolved paths of files and folders to pass over, such as earlier answers.
        tell: Receives a sentence if a table lists files that are not there.
    """
    path = Path(os.path.abspath(path.expanduser()))  # noqa: PTH100 (a link keeps its own name)
    with _reading(path):
        found = _find(path, options, without, tell)
    if not found:
        raise InputError(f"{path} holds no recordings. Name a recording, or a folder of them.")
    return [
        Input(
            record_id=each.record_id,
            patient_id=each.patient_id,
            source=unpack(each.source),
            details=each.details,
        )
        for each in found
        if each.source
    ]


def _table_cells(entry: ListedRecord) -> dict[str, Detail]:
    """Return what a cohort's table says of a record, beyond where and how to read it."""
    cells = {
        "patient_id": entry.patient_id != entry.record_id and entry.patient_id,
        "labels": ",".join(entry.labels),
        "split": entry.split,
        "device": entry.device,
    }
    return {name: cell for name, cell in cells.items() if cell} | entry.details


def _file_ids(folder: Path, sources: Iterable[ListedSource | None]) -> list[str]:
    names = [name_within(folder, unpack(source).paths[0]) for source in sources if source]
    return record_ids(names, keep_folders=False)


def _find(
    path: Path, options: ReadOptions, without: Container[Path], tell: Callable[[str], None]
) -> list[ListedRecord]:
    if listing := list_own_table(path, options):
        for note in filter(None, (without_file(listing.entries), *listing.about_reading)):
            tell(note)
        for entry in listing.entries:
            entry.details = _table_cells(entry) if entry.source else {}
        whole = [each for each in listing.entries if each.source and not is_stacked(each.source)]
        for entry, name in zip(whole, _file_ids(path, (e.source for e in whole)), strict=True):
            if entry.record_id.rpartition("/")[2] != name.rpartition("/")[2]:
                entry.details = {"record_id": entry.record_id} | entry.details
            entry.record_id = name
        return listing.entries
    if path.is_dir():
        real = path.resolve()
        below = (Path(name_within(path, file)) for file in loose_recordings(path))
        paths = [
            path / file
            for file in below
            if not any(real / part in without for part in (file, *file.parents[:-1]))
        ]
    elif skim(path).files:
        paths = [path]
    else:
        raise InputError(f"There is no file or folder {path}. Check its path.")
    skimmed = list(map(skim_found, paths))
    sources = [each.source(options) for each in skimmed]
    entries = [
        ListedRecord(
            record_id=name, patient_id=name, source=source, details=header_details(each.comments)
        )
        for name, source, each in zip(_file_ids(path, sources), sources, skimmed, strict=True)
    ]
    return unstacked(entries)
