"""Holds large arguments in little memory: a graph has a copy of all that a cohort lists."""

import json
import weakref
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa

from leadwise.storage.store import digest

_LEAST_BYTES = 1_024
_TEXTS_IN_A_PIECE = 4_096
_CODEC = pa.Codec("zstd", compression_level=1)


class Compressed:
    __slots__ = ("__weakref__", "data", "n_bytes")

    def __init__(self, data: bytes) -> None:
        self.n_bytes = len(data)
        self.data = _CODEC.compress(data).to_pybytes()

    def __bytes__(self) -> bytes:
        data: bytes = _CODEC.decompress(self.data, self.n_bytes, asbytes=True)
        return data


_by_digest: weakref.WeakValueDictionary[str, Compressed] = weakref.WeakValueDictionary()


def compact(data: bytes) -> tuple[bytes | Compressed, str]:
    """Return what gives the bytes back through `bytes`, and their digest. Equal ones are shared."""
    name = digest(data)
    if len(data) < _LEAST_BYTES:
        return data, name
    return _by_digest.get(name) or _by_digest.setdefault(name, Compressed(data)), name


class CompactTexts:
    """Many strings in a few compressed pieces."""

    def __init__(self, texts: Iterator[str]) -> None:
        self._pieces = []
        while some := list(islice(texts, _TEXTS_IN_A_PIECE)):
            self._pieces.append(Compressed(json.dumps(some).encode()))

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(json.loads(bytes(piece)) for piece in self._pieces)
