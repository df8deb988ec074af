"""Fetch a cohort, several files at a time, and tell the user how it goes."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from rich.console import Console
from rich.filesize import decimal
from rich.progress import MofNCompleteColumn, Progress

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.download import Downloader, DownloadError, ServerGoneError
from leadwise.tasks.io.physionet import (
    CHECKSUMS_NAME,
    PHYSIONET_CITATION,
    ListedFile,
    PhysioNetCohort,
    list_files,
)

CONNECTIONS = 16  # The files are small, so each connection mostly waits for an answer.
# So many failures in a row mean that the mirror is wrong, not that some files are bad.
MAX_FAILURES_IN_A_ROW = 32
_FAILURES_SHOWN = 10
_LINE_EVERY_S = 10


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function to call with the number of files done, and the number in all."""
    console = Console(stderr=True)
    if console.is_terminal:
        with Progress(
            *Progress.get_default_columns(), MofNCompleteColumn(), console=console
        ) as bar:
            task = bar.add_task(title, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return

    next_line_at = time.monotonic()

    def print_line(done: int, total: int) -> None:
        nonlocal next_line_at
        if done == total or time.monotonic() >= next_line_at:
            _tell(f"{title}: {done:,} of {total:,} files")
            next_line_at = time.monotonic() + _LINE_EVERY_S

    yield print_line


def _tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@dataclass(kw_only=True)
class Fetched:
    """How far a download got."""

    source: PhysioNetCohort
    folder: Path
    n_listed: int
    n_downloaded: int = 0
    n_present: int = 0
    failures: dict[str, str] = field(default_factory=dict)  # The reason, by path.

    @property
    def n_verified(self) -> int:
        return self.n_downloaded + self.n_present

    def summary(self) -> str:
        citations = (*self.source.citations, PHYSIONET_CITATION)
        return "\n".join(
            [
                f"{self.source.title}: {self.n_verified:,} of {self.n_listed:,} files are in "
                f"{self.folder} ({self.n_downloaded:,} downloaded, {self.n_present:,} there "
                "already).",
                f"Licence: https://physionet.org/content/{self.source.project}/",
                "Please cite:",
                *(f"  {citation}" for citation in citations),
            ]
        )

    def complaint(self) -> str:
        shown = sorted(self.failures.items())[:_FAILURES_SHOWN]
        return "\n".join(
            [
                *(f"{path}: {reason}." for path, reason in shown),
                f"Files still to fetch: {self.n_listed - self.n_verified:,}. Run the same command "
                "to resume, or name another mirror with --base-url.",
            ]
        )


def fetch_cohort(
    source: PhysioNetCohort, folder: Path, base_url: str, on_progress: Callable[[int, int], None]
) -> Fetched:
    """Bring `folder` up to date, calling `on_progress` with the files verified and listed."""
    project_url = f"{_checked_url(base_url)}/{source.project}"
    with closing(Downloader(project_url, _tell)) as downloader:
        try:
            files = list_files(downloader.text(CHECKSUMS_NAME), source, folder)
        except DownloadError as error:
            raise InputError(
                f"Cannot get {source.project}/{CHECKSUMS_NAME}: {error}. Check the network, or "
                f"pass as --base-url the part of a mirror's address before /{source.project}."
            ) from None
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make {folder}: {error.strerror}. Name another.") from None
        _tell(_about_size(source, files))
        fetched = Fetched(source=source, folder=folder, n_listed=len(files))
        _save_all(downloader, files, fetched, on_progress)
    return fetched


def _about_size(source: PhysioNetCohort, files: list[ListedFile]) -> str:
    absent = [file.remote_path for file in files if not file.target.exists()]
    n_bytes = source.estimate_bytes(absent)
    size = f", about {decimal(n_bytes)}" if n_bytes else ""
    there = len(files) - len(absent)
    to_check = f" The {there:,} already there will be checked." if there else ""
    return f"{source.title}: {len(absent):,} of {len(files):,} files to fetch{size}.{to_check}"


def _checked_url(base_url: str) -> str:
    try:
        parts = urlsplit(base_url)
        usable = parts.scheme in ("http", "https") and parts.hostname
    except ValueError:
        usable = False
    if not usable:
        raise InputError("--base-url must be an address that starts with https:// or http://.")
    return base_url.rstrip("/")


def _save_all(
    downloader: Downloader,
    files: list[ListedFile],
    fetched: Fetched,
    on_progress: Callable[[int, int], None],
) -> None:
    pool = ThreadPoolExecutor(CONNECTIONS)
    failures_in_a_row = 0
    try:
        on_progress(0, len(files))
        paths = {pool.submit(downloader.save, file): file.remote_path for file in files}
        for future in as_completed(paths):
            try:
                downloaded = future.result()
            except (DownloadError, OSError) as error:
                fetched.failures[paths[future]] = str(error)
                failures_in_a_row += 1
                if failures_in_a_row == MAX_FAILURES_IN_A_ROW or isinstance(error, ServerGoneError):
                    return
            else:
                fetched.n_downloaded += downloaded
                fetched.n_present += not downloaded
                if downloaded:
                    failures_in_a_row = 0
                on_progress(fetched.n_verified, len(files))
    finally:
        downloader.stop()
        pool.shutdown(cancel_futures=True)
