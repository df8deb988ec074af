"""The named arrays in a file, each left there until a part of it is wanted."""

import math
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.recording import MIB, check_bytes
from leadwise.tasks.io.source import File, checked_size, read_range

MAX_ARRAYS = 50_000
MAX_DEPTH = 64
TRUNCATED = "the file is truncated. Copy it again."

_WINDOW_BYTES = 4096  # Small reads, as of headers, are served from one of this size.
_TAG_BYTES = 64  # A read this small is of a tag or a name.
_STEP_BYTES = MIB // 4
_SLAB_BYTES = 4 * MIB

Array = NDArray[Any]
# Given an offset and a count, it returns just those bytes, or says that the file is truncated.
ReadBytes = Callable[[int, int], bytes]


@dataclass(frozen=True, kw_only=True)
class StoredArray:
    """An array of numbers or of text."""

    path: tuple[str, ...]  # Its groups or structs, then its name. An attribute lies in its array.
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    # Given an axis, a first index and the one after the last, it returns that slice.
    take: Callable[[int, int, int], Array]
    # Along each axis, how many indices cost no more to read than one does.
    chunks: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def holds_numbers(self) -> bool:
        return self.dtype.kind in "iuf"

    def whole(self) -> Array:
        check_bytes(self.size * self.dtype.itemsize)
        return self.take(0, 0, self.shape[0])

    def transposed(self) -> "StoredArray":
        def take(axis: int, first: int, stop: int) -> Array:
            return self.take(len(self.shape) - 1 - axis, first, stop).T

        return replace(self, shape=self.shape[::-1], chunks=self.chunks[::-1], take=take)

    def fields(self) -> list["StoredArray"]:
        """Return each field of a structured array, or else the array itself."""
        shared = lru_cache(maxsize=1)(self.take)

        def field(name: str) -> StoredArray:
            dtype = self.dtype[name]
            return StoredArray(
                path=(*self.path, name),
                shape=self.shape + dtype.shape,
                dtype=dtype.base,
                take=lambda axis, first, stop: (
                    shared(axis, first, stop)[name]
                    if axis < len(self.shape)
                    else sliced(self.whole()[name], axis, first, stop)
                ),
                chunks=self.chunks + dtype.shape,
            )

        return list(map(field, self.dtype.names)) if self.dtype.names else [self]


def sliced(array: Any, axis: int, first: int, stop: int) -> Array:
    """Return a range along one axis of a NumPy or HDF5 array."""
    return np.asarray(array[(*[slice(None)] * axis, slice(first, stop))])


def in_memory(path: tuple[str, ...], values: Any) -> StoredArray:
    array = np.atleast_1d(values)
    return StoredArray(
        path=path,
        shape=array.shape,
        dtype=array.dtype,
        take=lambda axis, first, stop: sliced(array, axis, first, stop),
        chunks=array.shape,
    )


def packed(
    path: tuple[str, ...], shape: Sequence[int], dtype: np.dtype[Any], read: ReadBytes, offset: int
) -> StoredArray:
    """Return an array whose values lie one after another from `offset`, the last axis fastest."""
    shape = tuple(shape) or (1,)

    def take(axis: int, first: int, stop: int) -> Array:
        n_rows, unit = math.prod(shape[:axis]), math.prod(shape[axis + 1 :]) * dtype.itemsize
        row_bytes, wanted = shape[axis] * unit, (stop - first) * unit
        taken = (*shape[:axis], stop - first, *shape[axis + 1 :])
        if not n_rows * wanted:
            return np.empty(taken, dtype)
        if n_rows == 1 or wanted == row_bytes:
            return np.ndarray(taken, dtype, read(offset + first * unit, n_rows * wanted))
        # A short way between rows is read through, and a long one is skipped.
        at_once = max(_SLAB_BYTES // row_bytes, 1) if row_bytes - wanted < _STEP_BYTES else 1
        rows = np.empty((n_rows, wanted), np.uint8)
        for row in range(0, n_rows, at_once):
            part = rows[row : row + at_once]
            data = read(
                offset + row * row_bytes + first * unit, (len(part) - 1) * row_bytes + wanted
            )
            part[:] = np.ndarray(part.shape, np.uint8, data, strides=(row_bytes, 1))
        return rows.view(dtype).reshape(taken)

    # Only along the first axis that has a length is a slice one run of bytes.
    chunks = tuple(size if math.prod(shape[:axis]) > 1 else 1 for axis, size in enumerate(shape))
    return StoredArray(path=path, shape=shape, dtype=dtype, take=take, chunks=chunks)


def limited(variables: Iterable[StoredArray]) -> list[StoredArray]:
    """Return a file's arrays, unless they are too many."""
    found = list(islice(variables, MAX_ARRAYS + 1))
    check_structure(n_arrays=len(found))
    return found


def check_structure(*, n_arrays: int = 0, depth: int = 0) -> None:
    if n_arrays > MAX_ARRAYS or depth > MAX_DEPTH:
        raise InputError(
            f"it is over the limit of {MAX_ARRAYS:,} arrays or {MAX_DEPTH} levels. "
            "Save the ECG alone."
        )


def cell_array(path: tuple[str, ...], cells: list[StoredArray]) -> list[StoredArray]:
    """Return the cells of a MATLAB cell array, as one array if each is a piece of text."""
    if cells and all(cell.dtype.kind == "U" and cell.size == 1 for cell in cells):
        return [in_memory(path, [cell.whole()[0] for cell in cells])]
    return cells


def matlab_text(path: tuple[str, ...], codes: Array) -> StoredArray:
    """Return the rows of a MATLAB matrix of characters."""
    return in_memory(path, ["".join(map(chr, row.ravel().tolist())) for row in codes])


def reader_of(file: File) -> ReadBytes:
    size = checked_size(file)
    window = lru_cache(maxsize=1)(lambda at: read_range(file, at * _WINDOW_BYTES, _WINDOW_BYTES))

    def read(offset: int, n_bytes: int) -> bytes:
        if not 0 <= offset <= offset + n_bytes <= size:
            raise InputError(TRUNCATED)
        at, within = divmod(offset, _WINDOW_BYTES)
        if within + n_bytes <= _WINDOW_BYTES:
            return window(at)[within : within + n_bytes]
        return read_range(file, offset, n_bytes)

    return read


class _Progress(NamedTuple):
    n_out: int
    n_in: int
    state: "zlib._Decompress"


class Inflated:
    """Deflated bytes that can be read anywhere.

    The decompressor's state is kept every few MiB, so no read starts again from the beginning.
    """

    def __init__(self, read: ReadBytes, offset: int, n_bytes: int, *, has_header: bool) -> None:
        self._read, self._offset, self._n_bytes = read, offset, n_bytes
        self._wbits = zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS
        self._kept: list[_Progress] = []
        self._latest: _Progress | None = None

    def __call__(self, offset: int, n_bytes: int) -> bytes:
        n_out, n_in, state = self._start_for(offset)
        parts = []
        while n_out < offset + n_bytes:
            data = state.unconsumed_tail
            if not data:
                if n_out >= (self._kept[-1].n_out if self._kept else 0) + _SLAB_BYTES:
                    self._kept.append(_Progress(n_out, n_in, state.copy()))
                # A header at the start needs little, and a listing reads many.
                step = min(_STEP_BYTES if n_in else _STEP_BYTES // 256, self._n_bytes - n_in)
                data = self._read(self._offset + n_in, step)
                n_in += step
            is_wanted = n_out >= offset
            part = state.decompress(data, min(offset + n_bytes * is_wanted - n_out, _SLAB_BYTES))
            if not part and (state.eof or not data):
                raise InputError(TRUNCATED)
            n_out += len(part)
            if is_wanted:
                parts.append(part)
        if self._wbits > 0 and n_in == self._n_bytes and n_bytes > _TAG_BYTES:
            state.copy().decompress(state.unconsumed_tail, _STEP_BYTES)  # It tests the checksum.
        self._latest = _Progress(n_out, n_in, state)
        return b"".join(parts)

    def _start_for(self, offset: int) -> _Progress:
        latest, self._latest = self._latest, None
        at = bisect_right(self._kept, offset, key=lambda kept: kept.n_out)
        kept = self._kept[at - 1] if at else None
        if latest and (kept.n_out if kept else 0) <= latest.n_out <= offset:
            return latest
        if kept:
            return kept._replace(state=kept.state.copy())
        return _Progress(0, 0, zlib.decompressobj(self._wbits))
