"""The files of an answer: each whole or absent, and never in the place of a recording."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, TextIO

from leadwise.storage.store import PARTIAL_SUFFIX
from leadwise.tasks.cohorts.inputs import Input
from leadwise.tasks.errors import InputError

_MARKED_BYTES = 2**16


def refuse_losing(paths: Iterable[Path], marks: Mapping[str, bytes], answer: str) -> None:
    """Raise an InputError if an output would replace anything but an earlier `answer`.

    Args:
        marks: What such a file holds near its start, by its suffix.
    """
    for path in paths:
        # If it cannot be read, it is absent or the write will say what is wrong.
        with suppress(OSError), path.open("rb") as file:
            if marks[path.suffix] not in file.read(_MARKED_BYTES):
                raise InputError(
                    f"{path} is no earlier {answer}. Move it, or choose another --out."
                )


def refuse_overwriting(paths: Iterable[Path], inputs: Iterable[Input]) -> None:
    """Raise an InputError if one of `paths` is a file of the recordings, by any name."""
    taken = {identity: path for path in paths if (identity := _identity(path))}
    for file in (file for each in inputs for file in each.source.files) if taken else ():
        if path := taken.get(_identity(file)):
            raise InputError(f"{path} is a recording, and would be replaced. Choose another --out.")


@contextmanager
def written(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an error."""
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        # Answers describe patients, so other accounts get no access unless it is given.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def written_text(path: Path) -> Iterator[TextIO]:
    """Yield such a file for UTF-8 text. Bytes of a file's name that are not UTF-8 are spelt out."""
    with (
        written(path) as file,
        TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="") as text,
    ):
        yield text


def _identity(path: str | Path) -> tuple[int, ...]:
    """Return what all names of one file share, or nothing if there is no such file."""
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_dev, status.st_ino
    return ()
