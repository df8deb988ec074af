"""Task results, by key, in immutable files.

A commit writes one *pack*, a Parquet file with a row for each result. A small value lies in its
row. A large one lies in `values/`, under its digest, and compressed if that pays. A worker that
can reach the store writes and reads those itself.
"""

import contextlib
from collections import OrderedDict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from leadwise.storage.packs import (
    FULL_PACK_BYTES,
    Entry,
    Pack,
    PackIndex,
    file_sizes,
    packed_values,
    write_pack,
)
from leadwise.storage.runs import PARQUET_MAGIC
from leadwise.storage.store import Store, digest, file_digest, write_durably

# A shard's roster, which hundreds of tasks take, is larger, and so does not pass the driver.
LARGEST_PACKED_BYTES = 32 * 1024
_MOST_RECENT_BYTES = 2 * FULL_PACK_BYTES
_COMPRESSED = ".zst"
_N_SAMPLES, _SAMPLE_BYTES = 16, 2**16  # They show whether a long value is worth compressing.
_WORTH_COMPRESSING_TO = 0.85  # Trees and text shrink to a quarter, and signals hardly at all.


class LostResultError(Exception):
    """A result's file has gone, or no longer holds what was written."""


class LargeValue(NamedTuple):
    digest: str
    n_bytes: int  # Of its file.
    file: str


def write_large(store: Store, data: bytes) -> LargeValue:
    """Write a value with no lock. It is no result until a commit names it."""
    value, contents = _as_file(digest(data), data)
    write_durably({store.values / value.file: contents})
    return value


def read_large(store: Store, file: str) -> bytes | None:
    """Return a value, or None if its file is damaged."""
    data = (store.values / file).read_bytes()
    if file.endswith(_COMPRESSED):
        try:
            data = pa.input_stream(pa.py_buffer(data), compression="zstd").read()
        except (OSError, pa.ArrowException):
            return None
    return data if file.partition(".")[0] == digest(data) else None


def _as_file(value_digest: str, data: bytes) -> tuple[LargeValue, bytes]:
    if data.startswith(PARQUET_MAGIC):  # It is compressed within, and DuckDB reads it as it is.
        return LargeValue(value_digest, len(data), f"{value_digest}.parquet"), data
    name = f"{value_digest}.safetensors"
    compress = pa.Codec("zstd", compression_level=1).compress
    step = max(_SAMPLE_BYTES, len(data) // _N_SAMPLES)
    sample = b"".join(data[at : at + _SAMPLE_BYTES] for at in range(0, len(data), step))
    if (compressed := compress(sample)).size < _WORTH_COMPRESSING_TO * len(sample):
        compressed = compressed if len(sample) == len(data) else compress(data)
        name, data = name + _COMPRESSED, compressed.to_pybytes()
    return LargeValue(value_digest, len(data), name), data


class Results:
    """The results that a store held when this was made, and those added since."""

    def __init__(self, store: Store) -> None:
        self.entries: dict[str, Entry] = {}
        self.without_file: dict[str, Entry] = {}  # Freed or lost. Only their digests are known.
        self.index = PackIndex(store)
        self.store = store
        self._pack_of: dict[str, Pack] = {}
        self._pending: dict[str, bytes | None] = {}
        self._pending_bytes = 0
        self._recent: OrderedDict[str, bytes] = OrderedDict()  # Small values, by key.
        self._recent_bytes = 0
        sizes = file_sizes(store.values)
        for pack in self.index.packs:
            for entry in pack.entries:
                if not entry.file or sizes.get(entry.file) == entry.n_bytes:
                    self.entries[entry.key] = entry
                    self._pack_of[entry.key] = pack
                else:
                    self.without_file[entry.key] = entry

    def add(self, entry: Entry, data: bytes | None) -> None:
        """Take a result. It can be read at once, and is durable after the next commit.

        Args:
            data: None if `write_large` has written it.
        """
        if data and len(data) > LARGEST_PACKED_BYTES:
            value, data = _as_file(entry.digest, data)
            entry = entry._replace(n_bytes=value.n_bytes, file=value.file)
        elif data:
            self._remember(entry.key, data)
        self.entries[entry.key] = entry
        self._pending[entry.key] = data
        self._pending_bytes += len(data or b"")
        if self._pending_bytes > FULL_PACK_BYTES:
            self.commit()

    def commit(self) -> None:
        if not self._pending:
            return
        entries = [self.entries[key] for key in self._pending]
        values = [(entry, self._pending[entry.key]) for entry in entries]
        with self.store.lock("results"):
            large = {self.store.values / e.file: data for e, data in values if e.file and data}
            write_durably(large)
            pack = write_pack(self.store, [(e, None if e.file else data) for e, data in values])
        self.index.packs.append(pack)
        self._pack_of.update(dict.fromkeys(self._pending, pack))
        self._pending.clear()
        self._pending_bytes = 0

    def free(self, keys: Collection[str]) -> None:
        """Remove the files that only these results use. Their entries stay, with their digests."""
        files = {self.entries[key].file for key in keys if key in self.entries} - {""}
        if files:
            files -= {entry.file for entry in self.entries.values() if entry.key not in keys}
            with self.store.lock("results"):
                for file in files:
                    (self.store.values / file).unlink(missing_ok=True)

    def read(self, key: str) -> bytes:
        """Return a result's bytes. A damaged file is removed, so that its tasks run again."""
        if key not in self.entries:
            raise LostResultError(key)
        entry = self.entries[key]
        if (pending := self._pending.get(key)) is not None:
            if not entry.file:
                return pending
            self.commit()
        path = self.store.values / entry.file if entry.file else self._pack_of[key].path
        try:
            data = read_large(self.store, entry.file) if entry.file else self._packed(key, path)
        except FileNotFoundError:
            raise LostResultError(key) from None
        if data is None:
            path.unlink(missing_ok=True)
            raise LostResultError(key)
        return data

    def parquet_file(self, key: str) -> Path | None:
        """Return the file of a result that is plain Parquet, once it is found to be whole."""
        entry = self.entries[key]
        path = self.store.values / entry.file
        with contextlib.suppress(FileNotFoundError):  # `read` then tells of the loss.
            if entry.file.endswith(".parquet") and file_digest(bytes(path)) == entry.digest:
                return path
        return None

    def _packed(self, key: str, pack: Path) -> bytes | None:
        if key not in self._recent:
            for other, data in packed_values(pack).items():
                if data and other in self.entries and digest(data) == self.entries[other].digest:
                    self._remember(other, data)
        if key in self._recent:
            self._recent.move_to_end(key)
        return self._recent.get(key)

    def _remember(self, key: str, data: bytes) -> None:
        """Many tasks take each small result, and a pack is slow to open."""
        self._recent_bytes += len(data) - len(self._recent.pop(key, b""))
        self._recent[key] = data
        while self._recent_bytes > _MOST_RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popitem(last=False)[1])
