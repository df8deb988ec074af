"""Task results, by key, in immutable files.

A commit writes one *pack*, a Parquet file with a row for each result. A small value lies in its
row. A large one lies in `values/`, under its digest.
"""

import contextlib
import functools
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from leadwise.storage.digests import digest
from leadwise.storage.rows import PARQUET_MAGIC
from leadwise.storage.store import Store, write_durably

LARGEST_PACKED_BYTES = 64 * 1024
FULL_PACK_BYTES = 8 * 1024 * 1024


class Entry(NamedTuple):
    """What is known of a result without reading it."""

    key: str
    digest: str
    n_bytes: int
    types: str  # The dataclasses in the value, separated by spaces.
    step: str
    code: str  # Digest of the step's code.
    arguments: str  # Digest of the arguments, less the contents of inputs and files.
    run_id: str
    file: str = ""  # Its name in `values/`, if it is large.


class LostResultError(Exception):
    """A result's file has gone, or no longer holds what was written."""


class Results:
    """The results that a store held when this was made, and those added since."""

    def __init__(self, store: Store) -> None:
        self.entries: dict[str, Entry] = {}
        self.packs: dict[Path, list[Entry]] = {}
        self.store = store
        self._pack_of: dict[str, Path] = {}
        self._pending: dict[str, bytes] = {}
        self._pending_bytes = 0
        self._read_pack = functools.lru_cache(maxsize=16)(_packed_values)
        sizes = {path.name: _size(path) for path in store.values.glob("*")}
        for pack in sorted(store.packs.glob("*.parquet")):
            self._index(pack, sizes)

    def add(self, entry: Entry, data: bytes) -> Entry:
        """Take a result. It can be read at once, and is durable after the next commit."""
        if len(data) > LARGEST_PACKED_BYTES:
            suffix = "parquet" if data.startswith(PARQUET_MAGIC) else "safetensors"
            entry = entry._replace(file=f"{entry.digest}.{suffix}")
        self.entries[entry.key] = entry
        self._pending[entry.key] = data
        self._pending_bytes += len(data)
        if self._pending_bytes > FULL_PACK_BYTES:
            self.commit()
        return entry

    def commit(self) -> None:
        if not self._pending:
            return
        entries = [self.entries[key] for key in self._pending]
        values = [(entry, self._pending[entry.key]) for entry in entries]
        with self.store.lock("results"):
            write_durably({self.store.values / e.file: data for e, data in values if e.file})
            pack = self.write_pack((e, None if e.file else data) for e, data in values)
        self._pack_of.update(dict.fromkeys(self._pending, pack))
        self._pending.clear()
        self._pending_bytes = 0

    def write_pack(self, results: Iterable[tuple[Entry, bytes | None]]) -> Path:
        entries, values = zip(*results, strict=True)
        columns = [*map(pa.array, zip(*entries, strict=True)), pa.array(values, pa.binary())]
        sink = pa.BufferOutputStream()
        pq.write_table(
            pa.Table.from_arrays(columns, [*Entry._fields, "value"]),
            sink,
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        )
        data = bytes(sink.getvalue())
        pack = self.store.packs / f"{time.time_ns()}-{digest(data)[:8]}.parquet"
        write_durably({pack: data})
        return pack

    def read(self, key: str) -> bytes:
        """Return a result's bytes. A damaged file is removed, so that its tasks run again."""
        if key in self._pending:
            return self._pending[key]
        if key not in self.entries:
            raise LostResultError(key)
        entry = self.entries[key]
        path = self.store.values / entry.file if entry.file else self._pack_of[key]
        try:
            data = path.read_bytes() if entry.file else self._read_pack(path).get(key, b"")
        except FileNotFoundError:
            raise LostResultError(key) from None
        if digest(data) != entry.digest:
            path.unlink(missing_ok=True)
            raise LostResultError(key)
        return data

    def _index(self, pack: Path, sizes: dict[str, int]) -> None:
        columns: list[list[Any]] = []
        with contextlib.suppress(FileNotFoundError):
            columns = _read_columns(pack, Entry._fields)
        self.packs[pack] = list(map(Entry._make, zip(*columns, strict=True)))
        for entry in self.packs[pack]:
            if not entry.file or sizes.get(entry.file) == entry.n_bytes:
                self.entries[entry.key] = entry
                self._pack_of[entry.key] = pack


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:  # Another run has just renamed it.
        return -1


def _packed_values(pack: Path) -> dict[str, bytes]:
    return dict(zip(*_read_columns(pack, ("key", "value")), strict=True))


def _read_columns(pack: Path, names: tuple[str, ...]) -> list[list[Any]]:
    """Return some columns of a pack, or none if it is damaged."""
    try:
        with pq.ParquetFile(pack, page_checksum_verification=True) as file:
            table = file.read(names, use_threads=False)
        return [table[name].to_pylist() for name in names]
    except (pa.ArrowException, KeyError, UnicodeDecodeError):
        return []
    except OSError as error:
        if error.errno:  # The disk failed, which says nothing of the file.
            raise
        return []
