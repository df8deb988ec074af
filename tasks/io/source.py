"""Where a recording is read from, and by which reader.

Each format subclasses `RecordingSource` in a module of its own, and this one imports none of them.
A key covers the modules of a task's arguments, so it covers only the reader that is used.
"""

import errno
import io
import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import Channel, choose_stretch
from leadwise.tasks.io.recording import MAX_FILE_BYTES, MIB, ReadOptions, Recording, check_bytes

# These come of the file itself, and would come again on another try.
_LASTING_ERRNOS = (errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG)


class RemoteFile(Protocol):
    """One version of a file that lies on a server."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    @property
    def identity(self) -> str:
        """Text that changes when its name or contents do."""

    def download(self, n_bytes: int | None = None, offset: int = 0) -> bytes:
        """Return its contents, or some of them. Any fault is an OSError that will not last."""


File = Path | RemoteFile


@dataclass(frozen=True, kw_only=True)
class RecordingSource:
    """All that a recording's signal depends on."""

    files: tuple[File, ...]  # The one that names it comes first.
    options: ReadOptions

    @property
    def file(self) -> File:
        return self.files[0]

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that lie on this machine."""
        return tuple(file for file in self.files if isinstance(file, Path))

    @property
    def n_bytes(self) -> int:
        """About how much of its files is its signal, by which work is shared out."""
        return sum(map(size_of, self.files))

    def channels(self) -> list[Channel]:
        """Return the leads as the format stores them: as arrays, or as `samples.py` gives them."""
        raise NotImplementedError

    def read(self) -> Recording:
        """Return the twelve leads in millivolts, or raise as `read_recording` does."""
        with faults_of(self.file):
            return choose_stretch(self.channels(), self.options).read_whole()


@contextmanager
def faults_of(file: File) -> Iterator[None]:
    """Turn a failure that the file causes into an InputError that names it.

    Libraries quote a file's contents in their errors and warnings, so neither is passed on.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        # Libraries report damage as an OSError too, but without the system's number.
        if isinstance(error, OSError) and error.errno:
            if error.errno in _LASTING_ERRNOS:
                raise InputError(f"{file.name}: it cannot be read ({error.strerror}).") from None
            raise OSError(error.errno, error.strerror, str(file)) from None
        raise InputError(
            f"{file.name}: the file is damaged or truncated ({type(error).__name__}). "
            "Copy or export it again."
        ) from None


class MissingFileError(InputError):
    """A file does not exist."""


def read_bytes(file: File, limit: int = MAX_FILE_BYTES) -> bytes:
    """Return the contents of an ordinary file that is neither empty nor too large."""
    if not isinstance(file, Path):
        _check_length(file.size, limit)
        return file.download()
    # A pipe or a device has no size to check, and may never end.
    if not file.is_file() and file.exists():
        raise InputError("it is not a file. Check its path.")
    try:
        # Opening even a missing file tells the orchestrator that the result depends on it.
        with file.open("rb") as stream:
            _check_length(os.fstat(stream.fileno()).st_size, limit)
            return stream.read()
    except (FileNotFoundError, NotADirectoryError):
        raise MissingFileError("there is no such file. Check its path.") from None


def read_range(file: File, offset: int, n_bytes: int) -> bytes:
    """Return bytes from within a file of any size. They are fewer if it ends sooner."""
    if not isinstance(file, Path):
        return file.download(n_bytes, offset) if n_bytes and offset < file.size else b""
    with file.open("rb") as stream:
        stream.seek(offset)
        return stream.read(n_bytes)


def open_file(file: File) -> BinaryIO:
    """Return a seekable stream of a file of any size, for a library that reads parts of it."""
    checked_size(file)
    return file.open("rb") if isinstance(file, Path) else io.BufferedReader(_Ranges(file), MIB // 4)


class _Ranges(io.RawIOBase):
    """A remote file, of which only what is read is downloaded."""

    def __init__(self, file: RemoteFile) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._file.size}
        self._at = max(origins[whence] + offset, 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = read_range(self._file, self._at, len(view))
        view[: len(data)] = data
        self._at += len(data)
        return len(data)


def checked_size(file: File) -> int:
    """Return the length in bytes of a file that is read by ranges, or say why it cannot be read."""
    return size_of(file) or len(read_bytes(file))


def _check_length(size: int, limit: int) -> None:
    if size == 0:
        raise InputError("the file is empty. Copy or export it again.")
    check_bytes(size, limit)


def size_of(file: File) -> int:
    """Return a file's length in bytes, or 0 if there is no such file."""
    if isinstance(file, Path):
        try:
            status = file.stat()
        except (OSError, ValueError):
            return 0  # Its reader will say why.
        return status.st_size if stat.S_ISREG(status.st_mode) else 0
    return file.size


def read_start(file: File, n_bytes: int) -> bytes:
    """Return a file's first bytes, or none if it has a fault that its reader will name."""
    if not isinstance(file, Path):
        return file.download(n_bytes) if file.size else b""
    if os.path.isfile(file):  # noqa: PTH113 (it takes any name that cannot exist)
        with suppress(PermissionError), file.open("rb") as stream:
            return stream.read(n_bytes)
    return b""


def decode(data: bytes) -> str:
    """Return a file's text: as its BOM says, or else as UTF-8, or else as Windows-1252."""
    if data.isascii():
        return data.decode("ascii")
    from bs4 import UnicodeDammit  # Every worker would pay for its import.

    encodings = ["utf-8", "windows-1252", "latin-1"]  # The last takes any bytes.
    return UnicodeDammit(data, user_encodings=encodings).unicode_markup or ""
