"""The files of a cohort, from its project's list of checksums."""

import re
from dataclasses import dataclass
from pathlib import Path

from leadwise.tasks.errors import InputError
from leadwise.tasks.fetch.sources import PublicCohort

CHECKSUMS_NAME = "SHA256SUMS.txt"
_LINE = re.compile(r"(?P<sha256>[0-9a-fA-F]{64}) [ *]?(?:\./)?(?P<path>.+)")
# Names that step out of a folder, here or on Windows, and characters that drive a terminal.
_UNSAFE_PART = re.compile(r"[. ]*|.*[\\:\x00-\x1f].*")


@dataclass(frozen=True, kw_only=True)
class ListedFile:
    remote_path: str  # Within the project.
    target: Path
    sha256: str

    @property
    def partial(self) -> Path:
        """Where the file grows until its checksum is right."""
        return self.target.with_name(f".{self.target.name}.part")


def list_files(checksums: str, source: PublicCohort, folder: Path) -> list[ListedFile]:
    """Return a cohort's files. A list with any path that could leave `folder` is refused whole."""
    files = {}
    for number, line in enumerate(checksums.splitlines(), start=1):
        if not line.strip():
            continue
        entry = _LINE.fullmatch(line)
        if entry is None or any(map(_UNSAFE_PART.fullmatch, entry["path"].split("/"))):
            raise InputError(
                f"Line {number} of {CHECKSUMS_NAME} is not a checksum and a safe path: "
                f"{line[:160]!r}. Nothing was downloaded. Check --base-url."
            )
        path = entry["path"]
        wanted = path.startswith(source.subfolder) and not path.startswith(source.left_out)
        if wanted and path != CHECKSUMS_NAME:
            files[path] = ListedFile(
                remote_path=path,
                target=folder / path.removeprefix(source.subfolder),
                sha256=entry["sha256"].lower(),
            )
    if not files:
        raise InputError(f"{CHECKSUMS_NAME} lists no file of {source.title}. Check --base-url.")
    _refuse_links_out_of(folder, list(files.values()))
    return list(files.values())


def _refuse_links_out_of(folder: Path, files: list[ListedFile]) -> None:
    root = folder.resolve()
    for parent in {file.target.parent for file in files}:
        if not parent.resolve().is_relative_to(root):
            raise InputError(f"{parent} is a link out of {folder}. Remove it, or fetch elsewhere.")
