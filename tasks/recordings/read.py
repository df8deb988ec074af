"""Read a recording in any format that we know."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.channels import Channel, assemble
from leadwise.tasks.recordings.formats.wfdb_header import read_comments, read_header
from leadwise.tasks.recordings.formats.wfdb_record import read_wfdb
from leadwise.tasks.recordings.recording import ReadOptions, Recording

_READERS: dict[str, Callable[[Path], list[Channel]]] = {
    ".hea": read_wfdb,
}


def read_recording(path: Path, options: ReadOptions) -> Recording:
    """Return a file's twelve leads in millivolts.

    Raises:
        InputError: For any fault. It names the file, and quotes no text from inside it.
    """
    with _faults_of(path):
        return assemble(_READERS[path.suffix.lower()](path), options)


def is_recording(path: Path) -> bool:
    """Return whether a file in a folder should be listed as a recording, sound or not."""
    return path.suffix.lower() in _READERS and not path.name.startswith(".")


def recording_files(path: Path) -> tuple[Path, ...]:
    """Return the existing files that a recording's content depends on, `path` first."""
    files = [path]
    with suppress(InputError), _faults_of(path):
        if path.suffix.lower() == ".hea":
            files += [path.parent / name for name in read_header(path).ecg_files]
    return tuple(file for file in files if file.is_file())


def header_comments(path: Path) -> tuple[str, ...]:
    """Return a WFDB header's comments, such as ``Dx: 426783006``; none if it cannot be read."""
    with suppress(InputError), _faults_of(path):
        return read_comments(path)
    return ()


@contextmanager
def _faults_of(path: Path) -> Iterator[None]:
    """Turn any failure into an InputError that names the file.

    Libraries quote a file's contents in their errors and warnings, so neither is passed on.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except OSError as error:
        raise InputError(f"{path.name}: it cannot be read ({error.strerror}).") from None
    except Exception as error:
        raise InputError(
            f"{path.name}: the file is damaged or truncated ({type(error).__name__}). "
            "Copy or export it again."
        ) from None
