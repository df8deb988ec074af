"""What answers print and write. A file is whole or absent, and replaces only an earlier answer."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import StringIO, TextIOWrapper
from pathlib import Path
from typing import BinaryIO, TextIO

from leadwise.jobs.reporting.text_tables import write_aligned
from leadwise.jobs.reporting.words import listed
from leadwise.orchestrator.terminal import printable
from leadwise.storage.store import private_file
from leadwise.tasks.errors import InputError

RESEARCH_ONLY = "For research, not diagnosis."
MOST_SHOWN = 3

_SIGNED_BYTES = 2**16


def wrapped(*paragraphs: str) -> str:
    """Return paragraphs in lines of 100 characters, with control characters spelt out."""
    return "\n".join(
        textwrap.fill(printable(text), 100, break_long_words=False, break_on_hyphens=False)
        for text in paragraphs
    )


def aligned(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    write_aligned(columns, rows, text := StringIO())
    return text.getvalue().rstrip()


def about_written(files: Sequence[Path]) -> str:
    return f"Wrote {listed(path.name for path in files)} in {files[0].parent}."


def some(kind: str, texts: Mapping[str, str], *, every: bool = False) -> Iterator[str]:
    """Yield the first few records' texts, by their ids, and how many more there are."""
    for record_id, text in list(texts.items())[: None if every else MOST_SHOWN]:
        yield f"{kind}: {record_id}: {text}"
    if len(texts) > MOST_SHOWN and not every:
        yield f"{kind}: {len(texts) - MOST_SHOWN:,} more."


@contextmanager
def written(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an error."""
    try:
        with private_file(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


@contextmanager
def written_text(path: Path) -> Iterator[TextIO]:
    """Yield such a file for UTF-8 text. Bytes of a file's name that are not UTF-8 are spelt out."""
    with (
        written(path) as file,
        TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="") as text,
    ):
        yield text


def refuse_losing(signatures: Mapping[Path, bytes], answer: str) -> None:
    """Raise an InputError if an output would replace anything but an earlier `answer`.

    Args:
        signatures: What each such file holds near its start.
    """
    for path, signature in signatures.items():
        # If it cannot be read, it is absent or the write will say what is wrong.
        with suppress(OSError), path.open("rb") as file:
            if signature not in file.read(_SIGNED_BYTES):
                raise InputError(
                    f"{path} is no earlier {answer}. Move it, or choose another --out."
                )


def refuse_overwriting(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise an InputError if one of `paths` is among the files `inputs`, by any name."""
    taken = {identity: path for path in paths if (identity := _identity(path))}
    for file in inputs if taken else ():
        if path := taken.get(_identity(file)):
            raise InputError(f"{path} is a recording, and would be replaced. Choose another --out.")


def _identity(path: str | Path) -> tuple[int, ...]:
    """Return what all names of one file share, or nothing if there is no such file."""
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_dev, status.st_ino
    return ()
