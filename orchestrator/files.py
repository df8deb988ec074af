"""Digests of input files, remembered for as long as a file's size and times stay the same."""

import contextlib
import hashlib
import os
import secrets
import stat
import struct
import time
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from leadwise.storage.rows import read_columns
from leadwise.storage.store import Store, digest, file_digest, private_file

# Coarse file systems give a second write within this time the same stamp as the first.
_SETTLED_AFTER_NS = 2_000_000_000
_SCHEMA = pa.schema({"prefix": pa.int64(), "files": pa.binary()})
_PLAIN_PARQUET = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
_BUCKETS_AT_ONCE = 2_048
_LARGEST_HASHED_BYTES = 16 * 2**20  # Of a file that a task opens, which each worker would hash.

# A cohort has millions of files, so each is a few bytes in a bucket, and no Python object: the
# digest of its path, its size, modification and change times, its digest, and who last looked.
_FILE = struct.Struct("<12sQQQ16sI")
_ID_BYTES = 12
_UNSETTLED = 0  # In place of a change time, so that the digest serves only the run that made it.
_NOBODY = 0
_WORD = 2**64
_NOT_A_FILE = "not a file"  # Opening a pipe would hang.

_File = tuple[bytes, int, int, int, bytes, int]

ABSENT = "absent"


def stamp(path: str | Path) -> str:
    """Return what changes when a file or folder does, and is the same on nodes that share it."""
    try:
        status = os.stat(path)  # noqa: PTH116
        if stat.S_ISDIR(status.st_mode):
            members = sorted(Path(path).iterdir())
            return digest(repr([(p.name, stamp(p)) for p in members]).encode())
    except (OSError, ValueError):
        return ABSENT
    return _file_stamp(status) if os.access(path, os.R_OK) else "unreadable"


def hash_files(paths: list[str]) -> bytes:
    """Return what `FileDigests.remember` takes, for the ordinary files that this node can read."""
    found = []
    for path in map(os.fsencode, paths):
        with contextlib.suppress(OSError, ValueError):
            if stat.S_ISREG((status := os.stat(path)).st_mode):  # noqa: PTH116
                found.append(_FILE.pack(_id_of(path), *_read(path, status), _NOBODY))
    return b"".join(found)


class FileDigests:
    """Each file's digest, as it was when this run first asked.

    Paths are text, since a cohort has many, and a `Path` is slow and large.
    """

    def __init__(self, store: Store | None) -> None:
        """With no store, as on a worker, nothing outlasts this object."""
        self._buckets: dict[int, bytearray] = defaultdict(bytearray)
        self._looked = 2 + 2 * secrets.randbits(30)
        self._claimed = self._looked + 1
        self._others: dict[str, tuple[str, str]] = {}  # Folders, and what cannot be read.
        self._contents_by_path: dict[str, str] = {}
        self._file = store and store.folder / "file-digests.parquet"
        self._learnt = False
        if self._file:
            with contextlib.suppress(OSError):
                numbers, buckets = read_columns(self._file, _SCHEMA.names)
                while numbers:
                    self._buckets[numbers.pop()] += buckets.pop()

    def as_keyed(self, path: str) -> tuple[str, str]:
        """Return a file's or a folder's stamp and identity."""
        if path in self._others:
            return self._others[path]
        encoded, name = os.fsencode(path), path.rpartition(os.sep)[2]
        file = self._find(file_id := _id_of(encoded))
        if not file or file[-1] != self._looked:
            try:
                status = os.stat(encoded)  # noqa: PTH116 (twice as fast)
                if not stat.S_ISREG(status.st_mode):
                    return self._others.setdefault(path, self._look_at_other(path, status))
                file = self._refresh(file_id, file, encoded, status)
            except OSError as error:
                return self._others.setdefault(path, (stamp(path), f"{error.strerror} {name!r}"))
        return f"{file[1]} {file[2]}", f"{file[4].hex()} {name!r}"

    def identity(self, path: str | Path) -> str:
        """Return a digest of a file's name and contents, or of all that a folder holds."""
        return self.as_keyed(str(path))[1]

    def contents(self, path: str, *, afresh: bool = False) -> str:
        """Return a digest of a file that a task opened, or of the names in a folder it listed.

        A folder whose path ends in a slash goes by the stamps of all that it holds.
        """
        if afresh or path not in self._contents_by_path:
            self._contents_by_path[path] = self._opened(os.fsencode(path))
        return self._contents_by_path[path]

    def is_as_keyed(self, path: str | Path) -> bool:
        return stamp(path) == self.as_keyed(str(path))[0]

    def claim(self, path: str) -> bool:
        """Return True, just once, for a path of which no digest is remembered."""
        file = self._find(file_id := _id_of(os.fsencode(path)))
        if file and (file[3] != _UNSETTLED or file[-1] in (self._claimed, self._looked)):
            return False
        self._put((file_id, 0, 0, _UNSETTLED, b"", self._claimed))
        return True

    def remember(self, hashed: bytes) -> None:
        for file in _FILE.iter_unpack(hashed):
            self._put(file)
        self._learnt = True

    def save(self) -> None:
        """Write the digests in pieces, and unsynced: a file that is lost only costs time."""
        if self._learnt and self._file:
            prefixes, self._learnt = list(self._buckets), False
            with (
                contextlib.suppress(OSError),
                private_file(self._file) as file,
                pq.ParquetWriter(file, _SCHEMA, **_PLAIN_PARQUET) as writer,
            ):
                for start in range(0, len(prefixes), _BUCKETS_AT_ONCE):
                    some = prefixes[start : start + _BUCKETS_AT_ONCE]
                    writer.write(
                        pa.table([some, [self._buckets[at] for at in some]], schema=_SCHEMA)
                    )

    def _look_at_other(self, path: str, status: os.stat_result) -> tuple[str, str]:
        before = stamp(path)  # First, so that a change while a folder is being read shows later.
        if not stat.S_ISDIR(status.st_mode):
            return before, f"{_NOT_A_FILE} {Path(path).name!r}"
        members = [(p.name, self.identity(p)) for p in sorted(Path(path).iterdir())]
        return before, digest(repr(members).encode())

    def _opened(self, path: bytes) -> str:
        if path.endswith(os.sep.encode()):
            return stamp(os.fsdecode(path))
        try:
            status = os.stat(path)  # noqa: PTH116
            if stat.S_ISDIR(status.st_mode):
                return digest(b"/".join(sorted(os.listdir(path))))  # noqa: PTH208
            if status.st_size > _LARGEST_HASHED_BYTES:
                return f"{_file_stamp(status)} {status.st_ctime_ns}"
            if not stat.S_ISREG(status.st_mode):
                return _NOT_A_FILE
            file_id = _id_of(b"opened " + path)  # A later look must not change what was keyed.
            return self._refresh(file_id, self._find(file_id), path, status)[4].hex()
        except (OSError, ValueError):
            return ABSENT

    def _refresh(
        self, file_id: bytes, known: _File | None, path: bytes, status: os.stat_result
    ) -> _File:
        if known and known[3] != _UNSETTLED and known[1:4] == _version(status):
            file = (*known[:-1], self._looked)
        else:
            file = (file_id, *_read(path, status), self._looked)
            self._learnt |= file[3] != _UNSETTLED
        self._put(file)
        return file

    def _find(self, file_id: bytes) -> _File | None:
        bucket = self._buckets[int.from_bytes(file_id[:2])]
        at = bucket.find(file_id)
        return _FILE.unpack_from(bucket, at) if at >= 0 else None

    def _put(self, file: _File) -> None:
        bucket = self._buckets[int.from_bytes(file[0][:2])]
        if (at := bucket.find(file[0])) >= 0:
            _FILE.pack_into(bucket, at, *file)
        else:
            bucket += _FILE.pack(*file)


def _id_of(path: bytes) -> bytes:
    return hashlib.blake2s(path, digest_size=_ID_BYTES).digest()


def _read(path: bytes, status: os.stat_result) -> tuple[int, int, int, bytes]:
    size, modified, changed = _version(status)
    is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_AFTER_NS
    return size, modified, changed if is_settled else _UNSETTLED, bytes.fromhex(file_digest(path))


def _version(status: os.stat_result) -> tuple[int, int, int]:
    """The change time catches an edit whose writer put the modification time back."""
    return status.st_size, status.st_mtime_ns % _WORD, status.st_ctime_ns % _WORD


def _file_stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns % _WORD}"
