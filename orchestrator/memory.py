"""Spares a process the housekeeping of memory that its work does not need."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_SEARCHES = 200_000  # Python's own figure is 700.
_KEPT_BLOCK_BYTES = 33_000_000  # Just under the most that glibc learns from, 32 MiB.


@contextmanager
def rare_collections() -> Iterator[None]:
    """Keep the garbage collector from searching lasting objects, such as imports and graphs."""
    usual = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_SEARCHES, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def keep_freed_memory() -> None:
    """Have glibc reuse freed arrays' pages. Getting new ones takes a sixth of a fit's time.

    Once it has freed a block, it keeps up to twice that size in hand: see mallopt(3).
    """
    bytes(_KEPT_BLOCK_BYTES)
