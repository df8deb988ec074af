"""Find the recordings in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from leadwise.tasks.recordings.read import is_recording

_HIDDEN = (".", "lost+found", "$RECYCLE.BIN", "System Volume Information")


def recordings_under(folder: Path) -> Iterator[Path]:
    """Follow links, and visit each folder once. One that cannot be listed is an error."""
    return _walk(folder, seen=set())


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    with os.scandir(folder) as entries:
        is_folder = {entry.name: entry.is_dir() for entry in entries}
    for name in sorted(is_folder):
        path = folder / name
        if is_folder[name]:
            if not name.startswith(_HIDDEN) and path.resolve() not in seen:
                yield from _walk(path, seen)
        elif is_recording(path):
            yield path
