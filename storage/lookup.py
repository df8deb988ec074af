"""One result by its digest, without the cost of indexing the store."""

import contextlib

from leadwise.storage.digests import digest
from leadwise.storage.store import Store


def read_by_digest(store: Store, wanted: str) -> bytes | None:
    """Return a result's bytes, or None if `gc` has freed them or they are damaged."""
    with contextlib.suppress(FileNotFoundError):
        data = (store.values / f"{wanted}.safetensors").read_bytes()
        return data if digest(data) == wanted else None

    from leadwise.storage.results import LostResultError, Results  # A small value needs Arrow.

    results = Results(store)
    for key in [key for key, entry in results.entries.items() if entry.digest == wanted]:
        with contextlib.suppress(LostResultError):
            return results.read(key)
    return None
