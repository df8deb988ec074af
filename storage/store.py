"""A store's folder: its format, its locks, and the one way in which files are written."""

import errno
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from leadwise.storage.errors import StoreError, UsageError

if TYPE_CHECKING:
    from filelock import BaseFileLock

DEFAULT_STORE = Path("leadwise-store")
FORMAT_VERSION = 1
PARTIAL_SUFFIX = ".partial"


@dataclass(frozen=True)
class Store:
    folder: Path

    def __post_init__(self) -> None:
        # `Path.expanduser` would raise for a folder that is really called `~old`.
        object.__setattr__(self, "folder", Path(os.path.expanduser(self.folder)).absolute())  # noqa: PTH111

    @staticmethod
    def open(folder: Path) -> "Store":
        """Return the store that is in `folder`."""
        store = Store(folder)
        if not store.exists:
            raise UsageError(
                f"There is no store in {folder}. Name one with --store, "
                "or make one with `leadwise run`."
            )
        version = store._format_file.read_text(encoding="utf-8").strip()
        if version != str(FORMAT_VERSION):
            raise UsageError(
                f"The store in {folder} has format {version or 'unknown'}, and this Leadwise "
                f"reads format {FORMAT_VERSION}. Upgrade Leadwise to open a newer store."
            )
        return store

    @staticmethod
    def create(folder: Path) -> "Store":
        """Return the store that is in `folder`, making it if need be."""
        store = Store(folder)
        # Looked for first: another run may be making this store, and writes its format first.
        in_the_way = [
            p for p in (store.database, store.packs, store.values, store.runs) if p.exists()
        ]
        if not store.exists:
            if in_the_way:
                raise UsageError(
                    f"{folder} is not a store, and a store would take over its "
                    f"{in_the_way[0].name}. Choose another --store."
                )
            try:
                # Results describe patients, so other accounts get no access unless it is given.
                store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise UsageError(
                    f"Cannot make a store in {folder}: {error.strerror}. Choose another --store."
                ) from None
            write_durably({store._format_file: f"{FORMAT_VERSION}\n".encode()})
        return Store.open(folder)

    @property
    def exists(self) -> bool:
        return self._format_file.is_file()

    @property
    def database(self) -> Path:
        return self.folder / "results.duckdb"

    @property
    def packs(self) -> Path:
        return self.folder / "packs"

    @property
    def values(self) -> Path:
        return self.folder / "values"

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    @property
    def _format_file(self) -> Path:
        return self.folder / "store-format"

    def lock(self, name: str) -> "BaseFileLock":
        """Return a lock that the system releases when its holder dies."""
        from filelock import FileLock  # It brings asyncio, and a query needs no lock.

        return FileLock(self.folder / "locks" / name, is_singleton=True)


def write_durably(files: Mapping[Path, bytes]) -> None:
    """Write files so that each is whole or absent, and all outlast a power cut on return."""
    for path, data in files.items():
        partial = path.with_name(f"{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
        try:
            path.parent.mkdir(exist_ok=True)
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            fix = "Free some space (`leadwise gc` may help)" if full else "Mend that"
            raise StoreError(
                f"Cannot write in {path.parent}: {error.strerror}. "
                f"{fix}, and the same command will resume."
            ) from error
        finally:
            partial.unlink(missing_ok=True)
    for folder in {path.parent for path in files}:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
