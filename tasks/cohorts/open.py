"""Open a cohort of any kind, without reading a signal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from leadwise.tasks.cohorts.classes import choose_classes, choose_roles
from leadwise.tasks.cohorts.cohort import Cohort, Record, sole_class
from leadwise.tasks.cohorts.folder import list_folder
from leadwise.tasks.cohorts.listing import Entry, Listing, reading, without_file
from leadwise.tasks.cohorts.manifest import list_manifest
from leadwise.tasks.cohorts.own_table import list_own_table
from leadwise.tasks.cohorts.settings import CohortSettings
from leadwise.tasks.cohorts.splits import split_by_patient
from leadwise.tasks.errors import InputError
from leadwise.tasks.terms import SPLITS, Split


def open_cohort(path: Path, settings: CohortSettings) -> Cohort:
    """Open a PTB-XL folder, a Challenge folder, a plain folder of recordings, or a manifest."""
    with reading(path):
        listing = _list(path.expanduser().resolve(), settings)
    entries = listing.entries
    splits = split_by_patient(entries, settings)
    labels = _mapped_labels(entries, settings.label_map)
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
    sources = {entry.record_id: entry.source for entry in entries if entry.source}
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
        notes=(*listing.notes, *_notes(entries, records, classes)),
        without_file=tuple(record for record in listed if record.record_id not in sources),
    )


def _list(path: Path, settings: CohortSettings) -> Listing:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a folder of recordings, or a manifest.")
    options = settings.read_options
    if listing := list_own_table(path, options):
        return listing
    return list_folder(path, settings) if path.is_dir() else list_manifest(path, options)


def _mapped_labels(entries: Sequence[Entry], label_map: dict[str, str]) -> list[tuple[str, ...]]:
    mapped = {
        labels: tuple(sorted({label_map.get(label, label) for label in labels} - {""}))
        for labels in {entry.labels for entry in entries}
    }
    return [mapped[entry.labels] for entry in entries]


def _count_lone_labels(
    splits: Sequence[Split], labels: Sequence[tuple[str, ...]]
) -> dict[Split, Counter[str]]:
    counts: dict[Split, Counter[str]] = {split: Counter() for split in SPLITS}
    for split, own in zip(splits, labels, strict=True):
        if len(own) == 1:
            counts[split][own[0]] += 1
    return counts


def _notes(
    entries: Sequence[Entry], records: Sequence[Record], classes: Sequence[str]
) -> Iterator[str]:
    if note := without_file(entries):
        yield note
    for split in SPLITS:
        if records and not any(record.split == split for record in records):
            yield f"The {split} split has no records, so figures that need it are NULL."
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
