"""The files of an answer, each whole or absent."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, TextIO

from leadwise.storage.store import PARTIAL_SUFFIX
from leadwise.tasks.errors import InputError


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
