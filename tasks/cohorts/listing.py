"""What a cohort's reader finds, before splits and classes are settled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import basename, splitext

from leadwise.tasks.beats.source import Source
from leadwise.tasks.cohorts.cohort import Detail
from leadwise.tasks.errors import InputError
from leadwise.tasks.terms import Split


@dataclass(kw_only=True)
class Entry:
    """One record, as its table or header gives it."""

    record_id: str
    source: Source | None  # None if its file is missing.
    patient_id: str
    split: Split | None = None
    labels: tuple[str, ...] = ()
    device: str | None = None
    details: dict[str, Detail] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A cohort's entries, and what its kind implies."""

    name: str
    entries: list[Entry]
    classes: tuple[str, ...] = ()  # The usual ones for this kind of cohort, in order.
    synthetic: bool = False
    notes: tuple[str, ...] = ()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Tell a folder or a table that cannot be read as the user's to mend."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def name_within(folder: Path, path: Path) -> str:
    """Return a file's path from `folder`, or its whole path if it lies elsewhere."""
    return path.as_posix().removeprefix(f"{folder.as_posix().rstrip('/')}/")


def without_file(entries: Sequence[Entry]) -> str | None:
    """Return a sentence on the entries that have no file, if there are any."""
    if absent := [entry.record_id for entry in entries if not entry.source]:
        return (
            f"{len(absent):,} of the table's {len(entries):,} records have no file "
            f"(the first is {absent[0]}), and are left out."
        )
    return None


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
