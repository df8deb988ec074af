"""HDF5 files, MATLAB's among them. Links and arrays that lead to other files are not followed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np

from leadwise.tasks.io.formats.arrays import ArraySource
from leadwise.tasks.io.formats.contents import fact_named
from leadwise.tasks.io.formats.variables import (
    Array,
    StoredArray,
    cell_array,
    check_structure,
    in_memory,
    limited,
    matlab_text,
    packed,
    reader_of,
    sliced,
)
from leadwise.tasks.io.recording import MIB, check_bytes
from leadwise.tasks.io.source import File, open_file

_MATLAB_S_OWN = (b"#refs#", b"#subsystem#")
_MATLAB_NUMBERS = ("double", "single", "int", "uint")


class Hdf5Source(ArraySource):
    def variables(self) -> list[StoredArray]:
        return hdf5_variables(self.file)


def hdf5_variables(file: File) -> list[StoredArray]:
    with _opened(file) as root:
        return limited(_Tree(file, root).node(root, ()))


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    import h5py

    with open_file(file) as stream, h5py.File(stream, "r") as root:
        yield root


class _Tree:
    """Walks one open file."""

    def __init__(self, file: File, root: Any) -> None:
        self._file, self._root, self._read, self._counter = file, root, reader_of(file), count()

    def node(self, node: Any, path: tuple[str, ...]) -> Iterator[StoredArray]:
        import h5py

        check_structure(n_arrays=next(self._counter), depth=len(path))
        attributes = list(node.attrs)
        for name in filter(fact_named, attributes):
            yield in_memory((*path, name), node.attrs[name])
        if isinstance(node, h5py.Group):
            for name in node.id:
                is_here = node.id.links.get_info(name).type == h5py.h5l.TYPE_HARD
                if is_here and name not in _MATLAB_S_OWN:
                    yield from self.node(node[name], (*path, name.decode(errors="replace")))
        elif (
            isinstance(node, h5py.Dataset) and node.size and not (node.is_virtual or node.external)
        ):
            if "MATLAB_class" not in attributes:
                yield from self._array(node, path).fields()
            elif "MATLAB_empty" not in attributes:
                yield from self._matlab(node, path)

    def _matlab(self, node: Any, path: tuple[str, ...]) -> Iterator[StoredArray]:
        """MATLAB stores the transpose, with text as numbers and cells as references."""
        kind = np.array(node.attrs["MATLAB_class"]).astype(str).item()
        if kind == "cell":
            check_structure(n_arrays=node.size)
            cells = [
                variable
                for at, reference in enumerate(node[()].ravel())
                for variable in self.node(self._root[reference], (*path, str(at + 1)))
            ]
            yield from cell_array(path, cells)
        elif kind == "char" and node.size <= MIB:
            yield matlab_text(path, node[()].T)
        elif kind.startswith(_MATLAB_NUMBERS) and not node.dtype.names:
            yield self._array(node, path).transposed()

    def _array(self, node: Any, path: tuple[str, ...]) -> StoredArray:
        import h5py

        file, name, shape, dtype = self._file, node.name, node.shape, node.dtype
        offset = node.id.get_offset()
        # Plain numbers in one run are read without opening the file as HDF5 again.
        if offset and dtype.kind in "iuf" and node.id.get_type() == h5py.h5t.py_create(dtype):
            return packed(path, shape, dtype, self._read, offset)
        if not shape:
            check_bytes(dtype.itemsize)
            return in_memory(path, node[()])
        chunks = node.chunks or (1,) * len(shape)

        def take(axis: int, first: int, stop: int) -> Array:
            check_bytes(math.prod(chunks) * dtype.itemsize)  # A chunk is inflated whole.
            with _opened(file) as root:
                return sliced(root[name], axis, first, stop)

        return StoredArray(path=path, shape=shape, dtype=dtype, take=take, chunks=chunks)
