"""Find the recordings in a folder, and the files of each, without reading a signal."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.formats.wfdb_header import skim_header
from leadwise.tasks.recordings.read import SIGNAL_SUFFIXES, SUFFIXES, header_for, is_dicom

_HIDDEN = (".", "lost+found", "$RECYCLE.BIN", "System Volume Information")


class Skimmed(NamedTuple):
    files: tuple[Path, ...]  # The existing ones that its content depends on; its own path first.
    comments: Sequence[str]  # Those of a WFDB header, such as ``Dx: 426783006``.


def skim(path: Path) -> Skimmed:
    """Return what can be known of a recording at little cost. Faults are left to its reader."""
    header = header_for(path)
    if not os.path.isfile(header or path):  # noqa: PTH113 (it takes any name that cannot exist)
        return Skimmed((), ())
    if header is None:
        return Skimmed((path,), ())
    try:
        names, comments = skim_header(header)
    except (InputError, PermissionError):
        names, comments = [], []
    except OSError as error:  # A failed read does not say of which file.
        raise OSError(error.errno, error.strerror, str(header)) from None
    beside = [header.with_name(name) for name in names if name.strip(".")]
    files = list(filter(os.path.isfile, beside))
    if header is path:
        return Skimmed((header, *files), comments)
    own = [path] if path.is_file() else []
    return Skimmed(tuple(dict.fromkeys([*own, header, *files])), comments)


def is_recording(path: Path) -> bool:
    """Return whether a file in a folder should be listed as a recording, sound or not."""
    name, suffix = path.name, path.suffix.lower()
    if name.startswith(".") or name == "DICOMDIR":
        return False
    if suffix in SUFFIXES:
        return True
    # Archives name DICOM files by a number, or with no suffix.
    if suffix in (".dicom", ".ima") or not suffix[1:].isalpha():
        with suppress(PermissionError):
            return path.is_file() and is_dicom(path)
    return False


def recordings_under(folder: Path) -> Iterator[Path]:
    """Follow links, and visit each folder once. One that cannot be listed is an error."""
    return _walk(folder, seen=set())


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    with os.scandir(folder) as entries:
        is_folder = {entry.name: entry.is_dir() for entry in entries}
    for name in sorted(is_folder):
        if is_folder[name]:
            if not name.startswith(_HIDDEN) and (folder / name).resolve() not in seen:
                yield from _walk(folder / name, seen)
        # Signal files are half of a WFDB folder, and a path is slow to make.
        elif not name.endswith(SIGNAL_SUFFIXES) and is_recording(path := folder / name):
            yield path
