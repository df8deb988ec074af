"""Keeps Python's garbage collector from searching, again and again, objects that are to last."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_SEARCHES = 200_000  # Python's own figure is 700.


@contextmanager
def rare_collections() -> Iterator[None]:
    """Use it around large imports, and around building a graph."""
    usual = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_SEARCHES, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
