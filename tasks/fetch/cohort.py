"""Download a whole cohort, several files at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from leadwise.tasks.errors import InputError
from leadwise.tasks.fetch.download import Downloader, DownloadError
from leadwise.tasks.fetch.listing import CHECKSUMS_NAME, ListedFile, list_files
from leadwise.tasks.fetch.sources import PHYSIONET_CITATION, PublicCohort

CONNECTIONS = 8
# So many failures in a row mean that the server has gone, not that some files are bad.
MAX_FAILURES_IN_A_ROW = 32
_FAILURES_SHOWN = 10


@dataclass(kw_only=True)
class Fetched:
    """How far a download got."""

    source: PublicCohort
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
    source: PublicCohort, folder: Path, base_url: str, on_progress: Callable[[int, int], None]
) -> Fetched:
    """Bring `folder` up to date, calling `on_progress` with the files verified and listed."""
    project_url = f"{_checked_url(base_url)}/{source.project}"
    with closing(Downloader(project_url)) as downloader:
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
        fetched = Fetched(source=source, folder=folder, n_listed=len(files))
        _save_all(downloader, files, fetched, on_progress)
    return fetched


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
                if failures_in_a_row == MAX_FAILURES_IN_A_ROW:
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
