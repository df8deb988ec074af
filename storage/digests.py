"""The one hash by which contents are named."""

import hashlib

_LENGTH = 32
_BLOCK_BYTES = 64 * 1024


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_LENGTH]


def file_digest(path: bytes) -> str:
    """Not `hashlib.file_digest`, whose large buffer takes longer to clear than an ECG to read."""
    contents = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (the path is bytes)
        while block := file.read(_BLOCK_BYTES):
            contents.update(block)
    return contents.hexdigest()[:_LENGTH]
