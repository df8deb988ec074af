"""A cohort's records as its table or folder lists them, before splits and classes are set."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from posixpath import basename, splitext
from typing import NamedTuple

from leadwise.tasks.io.cohorts.cohort import Detail
from leadwise.tasks.io.formats.arrays import ArraySource
from leadwise.tasks.io.read import Location, Skimmed, file_at, for_each
from leadwise.tasks.io.recording import ReadOptions
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.terms import Split

_SKIMMED_AT_ONCE = 2_048


class Place(NamedTuple):
    """What many sources share: all but the stem of their files' names."""

    format: type[RecordingSource]
    options: ReadOptions
    folder: Location
    endings: tuple[str, ...]


class PackedSource(NamedTuple):
    """A source in a tenth of the memory. Its paths would take more than all else of a record."""

    place: Place
    stem: str

    @property
    def options(self) -> ReadOptions:
        return self.place.options


ListedSource = RecordingSource | PackedSource


def pack(skimmed: Skimmed, options: ReadOptions) -> ListedSource:
    """Return a source, packed if its files lie side by side on this machine and share a stem."""
    if isinstance(skimmed.files[0], Path) and not issubclass(skimmed.format, ArraySource):
        paths = list(map(str, skimmed.files))
        start = splitext(paths[0])[0]
        endings = tuple([path.removeprefix(start) for path in paths])
        if os.path.isabs(start) and os.sep not in "".join(endings):  # noqa: PTH117
            folder, _, stem = start.rpartition(os.sep)
            place = _shared_place(skimmed.format, options, folder, endings)  # type: ignore[arg-type]
            return PackedSource(place, stem)
    return skimmed.source(options)


@lru_cache(maxsize=4_096)
def _shared_place(
    reader: type[RecordingSource], options: ReadOptions, folder: str, endings: tuple[str, ...]
) -> Place:
    return Place(reader, options, Path(folder + os.sep), endings)


def unpack(source: ListedSource) -> RecordingSource:
    if not isinstance(source, PackedSource):
        return source
    (reader, options, folder, endings), stem = source
    files = tuple([file_at(folder / (stem + ending)) for ending in endings])
    return reader(files=files, options=options)


def skim_each(skim: Callable[[Location], Skimmed], paths: Iterator[Location]) -> Iterator[Skimmed]:
    """Skim some paths at a time, so that a large cohort's are never all held."""
    while some := list(islice(paths, _SKIMMED_AT_ONCE)):
        yield from for_each(skim, some)


def details_maker(names: Sequence[str]) -> Callable[[Iterable[Detail]], dict[str, Detail]]:
    """Return a function from a record's cells to its details, in half of a plain dict's memory."""
    shape = type("Details", (), {})  # The attributes of one class's instances share their keys.

    def make(cells: Iterable[Detail]) -> dict[str, Detail]:
        details: dict[str, Detail] = vars(shape())
        details.update(zip(names, cells, strict=True))
        return details

    return make


class Sources(Mapping[str, RecordingSource]):
    """Sources by record id, each made when it is asked for."""

    def __init__(self, listed: dict[str, ListedSource]) -> None:
        self.listed = listed

    def __getitem__(self, record_id: str) -> RecordingSource:
        return unpack(self.listed[record_id])

    def __contains__(self, record_id: object) -> bool:
        return record_id in self.listed

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed)

    def __len__(self) -> int:
        return len(self.listed)


def file_names(sources: Mapping[str, RecordingSource]) -> Iterator[str]:
    """Yield the absolute path of each file on this machine, and the identity of any other."""
    for source in (sources.listed if isinstance(sources, Sources) else sources).values():
        if isinstance(source, PackedSource) and isinstance(source.place.folder, Path):
            start = f"{str(source.place.folder).rstrip(os.sep)}{os.sep}{source.stem}"
            yield from [start + ending for ending in source.place.endings]
        else:
            for file in unpack(source).files:
                yield str(file.absolute()) if isinstance(file, Path) else file.identity


@dataclass(kw_only=True, slots=True)
class ListedRecord:
    """One record, as its table or header gives it."""

    record_id: str
    source: ListedSource | None  # None if its file is missing.
    patient_id: str
    split: Split | None = None
    labels: tuple[str, ...] = ()
    device: str | None = None
    details: dict[str, Detail] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A cohort's entries, and what its kind implies."""

    name: str
    entries: list[ListedRecord]
    classes: tuple[str, ...] = ()  # The usual ones for this kind of cohort, in order.
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    about_reading: tuple[str, ...] = ()  # Notes that matter to an answer as well as to a study.

    def sources(self) -> Sources:
        """Return the source of each record that has a file."""
        return Sources({entry.record_id: entry.source for entry in self.entries if entry.source})


def without_file(entries: Sequence[ListedRecord]) -> str | None:
    """Return a sentence on the entries that have no file, if there are any."""
    if absent := [entry.record_id for entry in entries if not entry.source]:
        return (
            f"{len(absent):,} of the table's {len(entries):,} records have no file "
            f"(the first is {absent[0]}), and are left out."
        )
    return None


def share_patients(entries: Sequence[ListedRecord]) -> bool:
    """Return whether any patient is known to have several records."""
    return len({entry.patient_id for entry in entries}) < len(entries)


def record_ids(paths: Sequence[str], *, keep_folders: bool) -> list[str]:
    """Name each file by its stem or its relative path, and more fully where those clash."""
    names = (path if keep_folders and _is_inside(path) else basename(path) for path in paths)
    ids = [splitext(name)[0] for name in names]
    uses = Counter(ids)
    seen: Counter[str] = Counter()
    for index, path in enumerate(paths):
        if uses[ids[index]] > 1:
            name = path if _is_inside(path) else "/".join(path.split("/")[-2:])
            seen[name] += 1
            ids[index] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return ids


def _is_inside(path: str) -> bool:
    return not path.startswith("/") and "/../" not in f"/{path}"
