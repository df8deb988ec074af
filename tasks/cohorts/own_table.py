"""A cohort that brings its own table: a manifest, or PTB-XL's."""

from pathlib import Path

from leadwise.tasks.cohorts.listing import Listing
from leadwise.tasks.cohorts.manifest import MANIFEST_NAME, list_manifest
from leadwise.tasks.cohorts.ptbxl import LABEL_TABLE, list_ptbxl
from leadwise.tasks.recordings.recording import ReadOptions


def list_own_table(path: Path, options: ReadOptions) -> Listing | None:
    """List the table that `path` is or holds, if it goes by its usual name."""
    if path.name == MANIFEST_NAME:
        return list_manifest(path, options)
    folder = path.parent if path.name == LABEL_TABLE else path
    if (folder / MANIFEST_NAME).is_file():
        return list_manifest(folder / MANIFEST_NAME, options)
    return list_ptbxl(folder, options) if (folder / LABEL_TABLE).is_file() else None
