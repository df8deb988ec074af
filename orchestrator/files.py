"""Digests of input files, remembered for as long as a file's size and times stay the same."""

import contextlib
import hashlib
import os
import stat
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from leadwise.storage.digests import digest
from leadwise.storage.store import Store, write_durably

# Coarse file systems give a second write within this time the same stamp as the first.
_SETTLED_AFTER_NS = 2_000_000_000


def stamp(path: Path) -> str:
    """Return what changes when a file or folder does, and is the same on nodes that share it."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            return digest(repr([(p.name, stamp(p)) for p in sorted(path.iterdir())]).encode())
    except OSError:
        return "absent"
    return _file_stamp(status) if os.access(path, os.R_OK) else "unreadable"


class FileDigests:
    """Each file's digest, as it was when this run first asked."""

    def __init__(self, store: Store) -> None:
        self.stamps: dict[Path, str] = {}
        self._digests: dict[Path, str] = {}
        self._file = store.folder / "file-digests.parquet"
        self._remembered: dict[str, tuple[str, str]] = {}
        self._learnt = False
        with contextlib.suppress(OSError, pa.ArrowInvalid):
            with pq.ParquetFile(self._file, page_checksum_verification=True) as file:
                paths, *rest = (column.to_pylist() for column in file.read().columns)
            self._remembered = dict(
                zip(map(os.fsdecode, paths), zip(*rest, strict=True), strict=True)
            )

    def identity(self, path: Path) -> str:
        """Return a digest of a file's name and contents, or of all that a folder holds."""
        if path not in self._digests:
            self.stamps[path], self._digests[path] = self._look_at(path)
        return self._digests[path]

    def save(self) -> None:
        if self._learnt:
            versions, digests = zip(*self._remembered.values(), strict=True)
            paths = list(map(os.fsencode, self._remembered))
            table = pa.table({"path": paths, "version": versions, "digest": digests})
            sink = pa.BufferOutputStream()
            pq.write_table(table, sink, use_dictionary=False, write_page_checksum=True)
            write_durably({self._file: bytes(sink.getvalue())})
            self._learnt = False

    def _look_at(self, path: Path) -> tuple[str, str]:
        try:
            status = path.stat()
            if stat.S_ISDIR(status.st_mode):
                members = [(p.name, self.identity(p)) for p in sorted(path.iterdir())]
                return stamp(path), digest(repr(members).encode())
            return _file_stamp(status), f"{self._contents(path, status)} {path.name!r}"
        except OSError as error:
            return stamp(path), f"{error.strerror} {path.name!r}"

    def _contents(self, path: Path, status: os.stat_result) -> str:
        if not stat.S_ISREG(status.st_mode):
            return "not a file"  # Opening a pipe would hang.
        # The change time catches an edit whose writer put the modification time back.
        version = f"{_file_stamp(status)} {status.st_ctime_ns}"
        remembered_version, contents = self._remembered.get(str(path), ("", ""))
        if remembered_version != version:
            with path.open("rb", buffering=0) as file:
                contents = hashlib.file_digest(file, "sha256").hexdigest()[:32]
            if time.time_ns() - status.st_ctime_ns > _SETTLED_AFTER_NS:
                self._remembered[str(path)] = version, contents
                self._learnt = True
        return contents


def _file_stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"
