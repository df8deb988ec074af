"""Download one file: resume it, check it, and only then give it its name."""

import hashlib
import threading
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import requests

from leadwise.tasks.fetch.listing import ListedFile

ATTEMPTS = 5
FIRST_PAUSE_S = 0.25  # It doubles after each failure.
_TIMEOUT_S = 30
_CHUNK_BYTES = 2**14
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}

Result = TypeVar("Result")


class DownloadError(Exception):
    """A file did not arrive whole. The message says why."""


class RefusedError(DownloadError):
    """The server said no, so trying again is useless."""


class Downloader:
    """Fetches from one project for many threads, each of which keeps its connection open."""

    def __init__(self, project_url: str) -> None:
        self._project_url = project_url
        self._sessions: dict[int, requests.Session] = {}
        self._stopped = threading.Event()

    def stop(self) -> None:
        """Make every download give up soon, keeping what it has."""
        self._stopped.set()

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()

    def text(self, remote_path: str) -> str:
        def attempt() -> str:
            with self._get(remote_path) as response:
                _check_status(response)
                return response.content.decode("utf-8-sig", errors="replace")

        return self._retry(attempt)

    def save(self, file: ListedFile) -> bool:
        """Put a verified file at its target. Return False if it was there already."""
        if _is_intact(file.target, file.sha256):
            return False
        file.target.parent.mkdir(parents=True, exist_ok=True)
        if file.partial.is_symlink():
            file.partial.unlink()
        self._retry(lambda: self._complete(file), progress=lambda: _size(file.partial))
        file.partial.replace(file.target)
        return True

    def _complete(self, file: ListedFile) -> None:
        offset = _size(file.partial)
        with self._get(file.remote_path, offset) as response:
            # Nothing lies past the offset: the part is whole, or else the checksum will fail.
            if not (offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
                _check_status(response)
                resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
                with file.partial.open("ab" if resumed else "wb") as partial:
                    for chunk in response.iter_content(_CHUNK_BYTES):
                        partial.write(chunk)
                        if self._stopped.is_set():
                            raise DownloadError("stopped")
        if not _is_intact(file.partial, file.sha256):
            file.partial.unlink()
            raise DownloadError("its checksum is wrong")

    def _get(self, remote_path: str, offset: int = 0) -> requests.Response:
        thread = threading.get_ident()
        if thread not in self._sessions:
            self._sessions[thread] = requests.Session()
        # An offset counts the file's own bytes, so they must not be compressed on the way.
        headers = {"Range": f"bytes={offset}-", "Accept-Encoding": "identity"} if offset else {}
        return self._sessions[thread].get(
            f"{self._project_url}/{quote(remote_path)}",
            headers=headers,
            stream=True,
            timeout=_TIMEOUT_S,
        )

    def _retry(
        self, attempt: Callable[[], Result], progress: Callable[[], int] = lambda: 0
    ) -> Result:
        """Try until `ATTEMPTS` tries have failed without getting further than any before."""
        failures, furthest = 0, progress()
        while True:
            try:
                return attempt()
            except RefusedError:
                raise
            except DownloadError as error:
                reason = str(error)
            except requests.RequestException as error:
                reason = f"the connection failed ({type(error).__name__})"
            if progress() > furthest:
                furthest = progress()
            else:
                failures += 1
            if failures == ATTEMPTS or self._stopped.wait(FIRST_PAUSE_S * (2**failures // 2)):
                raise DownloadError(reason)


def _check_status(response: requests.Response) -> None:
    if not response.ok:
        error = DownloadError if response.status_code in _WORTH_RETRYING else RefusedError
        raise error(f"the server answered {response.status_code}")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_intact(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256
