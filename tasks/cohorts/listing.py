"""What a cohort's reader finds, before splits and classes are settled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath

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


def record_ids(paths: Sequence[PurePath], *, keep_folders: bool) -> list[str]:
    """Name each file by its stem or its relative path, and more fully where those clash."""
    ids = [
        (path.parent / path.stem).as_posix() if keep_folders and _is_inside(path) else path.stem
        for path in paths
    ]
    uses = Counter(ids)
    seen: Counter[str] = Counter()
    for index, path in enumerate(paths):
        if uses[ids[index]] > 1:
            name = path.as_posix() if _is_inside(path) else f"{path.parent.name}/{path.name}"
            seen[name] += 1
            ids[index] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return ids


def _is_inside(path: PurePath) -> bool:
    return not path.is_absolute() and ".." not in path.parts
