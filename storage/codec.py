"""Values to bytes and back: a JSON tree and its arrays, in one safetensors document.

Equal values give equal bytes, so the bytes can be hashed. Decoding calls no constructor.
"""

import contextlib
import dataclasses
import functools
import json
import pkgutil
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

_PLAIN = frozenset({type(None), bool, int, float, str})
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Encoded(NamedTuple):
    data: bytes
    types: tuple[type, ...]  # The dataclasses inside.
    externals: tuple[Any, ...]  # What was left out, for `decode` to put back.


def encode(value: object, external: tuple[type, ...] = ()) -> Encoded:
    """Encode `value`, leaving a numbered hole for each instance of an `external` type."""
    writer = _Writer(external)
    tree = _to_json(writer.write(value)).encode()
    data = _document(tree, writer.arrays) if writer.arrays else _header(len(tree)) + tree
    return Encoded(data, tuple(writer.types), tuple(writer.externals))


def decode(data: bytes, local_types: Mapping[str, type], externals: Sequence[object] = ()) -> Any:
    """Decode a value. `local_types` holds, by `type_name`, classes that cannot be imported."""
    return _decode(data, lambda name, _: find_type(name, local_types), externals)


def decode_within(data: bytes, *, package: str) -> Any:
    """Decode a value that another person or version wrote, importing only from `package`.

    Raises:
        TypeError: If one of its classes is not there, or now has other fields.
    """

    def unchanged_type(name: str, fields: Iterable[str]) -> type:
        if re.fullmatch(rf"{re.escape(package)}[.\w]*:\w+", name):
            with contextlib.suppress(ImportError, AttributeError):
                cls = find_type(name, {})
                if _layout(cls) == (name, tuple(fields)):
                    return cls
        raise TypeError(f"{package} has no class like the stored {name}.")

    return _decode(data, unchanged_type, ())


def _decode(
    data: bytes, type_of: Callable[[str, Iterable[str]], type], externals: Sequence[object]
) -> Any:
    arrays = safetensors.numpy.load(data)

    def read(node: Any) -> Any:
        if type(node) is not list:
            return node
        match node:
            case "list", items:
                return [read(item) for item in items]
            case "tuple", items:
                return tuple([read(item) for item in items])
            case "dict", keys, values:
                return dict(zip(map(read, keys), map(read, values), strict=True))
            case "array", name:
                return arrays[name]
            case "bytes", name:
                return arrays[name].tobytes()
            case "strings", items:
                return np.array(items, dtype=str)
            case "external", index:
                return externals[index]
        _, name, fields = node
        return build(type_of(name, fields), {k: read(v) for k, v in fields.items()})

    return read(json.loads(arrays["tree"].tobytes()))


def is_importable(definition: Any) -> bool:
    """Whether a class or function can be found by name, unlike one from a notebook or a closure."""
    return definition.__module__ != "__main__" and "<" not in definition.__qualname__


def type_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__.rpartition('<locals>.')[2]}"


def find_type(name: str, local_types: Mapping[str, type]) -> type:
    cls: type = local_types.get(name) or pkgutil.resolve_name(name)
    if not dataclasses.is_dataclass(cls):
        raise TypeError(f"A stored value names {name}, which is not a dataclass.")
    return cls


def build(cls: type, fields: Mapping[str, object]) -> Any:
    """Make a dataclass instance from fields that were checked when it was first made."""
    instance: object = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def _document(tree: bytes, arrays: dict[str, Any]) -> bytes:
    return safetensors.numpy.save({"tree": np.frombuffer(tree, np.uint8), **arrays})


@functools.lru_cache(maxsize=1024)
def _header(n_bytes: int) -> bytes:
    """Return what precedes a tree with no arrays. Writing it is most of a small value's cost."""
    return _document(bytes(n_bytes), {})[:-n_bytes]


@functools.cache
def _layout(cls: Any) -> tuple[str, tuple[str, ...]]:
    return type_name(cls), tuple(field.name for field in dataclasses.fields(cls))


class _Writer:
    def __init__(self, external: tuple[type, ...]) -> None:
        self.external = external
        self.arrays: dict[str, Any] = {}
        self.types: dict[type, None] = {}
        self.externals: list[object] = []

    def write(self, value: Any) -> Any:
        cls = type(value)
        if cls in _PLAIN:
            return value
        if isinstance(value, self.external):
            self.externals.append(value)
            return "external", len(self.externals) - 1
        if cls is tuple or isinstance(value, list):
            return "tuple" if cls is tuple else "list", self._write_each(value)
        if dataclasses.is_dataclass(cls):
            self.types[cls] = None
            name, fields = _layout(cls)
            return (
                "object",
                name,
                {
                    field: item
                    if type(item := getattr(value, field)) in _PLAIN
                    else self.write(item)
                    for field in fields
                },
            )
        if isinstance(value, dict):
            return "dict", self._write_each(value), self._write_each(value.values())
        if cls is np.ndarray and value.dtype.kind in "biuf":
            return "array", self._keep(np.asarray(value, value.dtype.newbyteorder("="), order="C"))
        if cls is np.ndarray and value.dtype.kind == "U":
            return "strings", value.tolist()
        if isinstance(value, np.generic):
            return self.write(value.item())
        if isinstance(value, bytes | bytearray):
            return "bytes", self._keep(np.frombuffer(value, np.uint8))
        what = f"an array of {value.dtype}" if cls is np.ndarray else f"a {cls.__qualname__}"
        raise TypeError(
            f"Cannot store {what}. Use None, bool, int, float, str, bytes, NumPy arrays of numbers "
            "or text, and tuples, lists, dicts and dataclasses of those."
        )

    def _write_each(self, items: Iterable[Any]) -> list[Any]:
        return [item if type(item) in _PLAIN else self.write(item) for item in items]

    def _keep(self, array: Any) -> str:
        name = str(len(self.arrays))
        self.arrays[name] = array
        return name
