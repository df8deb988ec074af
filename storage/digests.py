"""The one hash by which contents are named."""

import hashlib


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
