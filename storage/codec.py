"""Values to bytes and back: a JSON tree and its arrays, in one safetensors document.

Equal values give equal bytes, so the bytes can be hashed. Decoding calls no constructor.
"""

import dataclasses
import functools
import json
import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from leadwise.storage import frames

# The types in a trained model outlive the code that wrote them, so each has a name of its own.
# Never change a name. When its class moves or is renamed, change the address beside it.
# Any other type goes by its address: its values are found only by keys that cover its module.
STORED_TYPES = {
    "advice": "leadwise.tasks.devices.advice:Advice",
    "amplitude_calibration": "leadwise.tasks.reconstruction.amplitudes:AmplitudeCalibration",
    "amplitude_estimator": "leadwise.tasks.reconstruction.amplitudes:AmplitudeEstimator",
    "analyzer": "leadwise.tasks.surrogate.pack:PackedDipole",
    "beat_settings": "leadwise.tasks.signal.median:BeatSettings",
    "completer": "leadwise.tasks.reconstruction.format_1:Format1Completer",
    "completer_ensemble": "leadwise.tasks.reconstruction.completer:Completer",
    "completer_recipe": "leadwise.tasks.reconstruction.corrector:CompleterRecipe",
    "completion_calibration": "leadwise.tasks.reconstruction.calibration:Calibration",
    "completion_model": "leadwise.tasks.reconstruction.pack:PackedCompleter",
    "delineator": "leadwise.tasks.measurements.delineation:Delineator",
    "device": "leadwise.tasks.devices.device:Device",
    "dipole": "leadwise.tasks.surrogate.dipole:Dipole",
    "dipole_encoder": "leadwise.tasks.surrogate.dipole_encoder:DipoleMlp",
    "electrode_checks": "leadwise.tasks.measurements.electrodes:ElectrodeChecks",
    "error_targets": "leadwise.tasks.reconstruction.calibration:ErrorTargets",
    "evidence_guide": "leadwise.tasks.diagnosis.findings.evidence:EvidenceGuide",
    "findings_ensemble": "leadwise.tasks.diagnosis.findings.predictor:Ensemble",
    "findings_networks": "leadwise.tasks.diagnosis.findings.network:Networks",
    "findings_predictor": "leadwise.tasks.diagnosis.findings.predictor:FindingsPredictor",
    "findings_trees": "leadwise.tasks.diagnosis.findings.trees:FindingTrees",
    "fitted_device": "leadwise.tasks.devices.predictors:FittedDevice",
    "fitted_devices": "leadwise.tasks.devices.predictors:FittedDevices",
    "lead_moments": "leadwise.tasks.surrogate.scaler:LeadMoments",
    "lead_set_table": "leadwise.tasks.diagnosis.findings.calibration:LeadSetTable",
    "normal_call": "leadwise.tasks.diagnosis.findings.calibration:NormalCall",
    "parameter_prior": "leadwise.tasks.surrogate.trained:Prior",
    "reference_limits": "leadwise.tasks.surrogate.pack:ReferenceLimits",
    "resampled": "leadwise.tasks.statistics.bootstrap:Resampled",
    "rhythm_scale": "leadwise.tasks.diagnosis.findings.network:RhythmScale",
    "sampling_errors": "leadwise.tasks.devices.sampling_errors:SamplingErrors",
    "scaler": "leadwise.tasks.surrogate.scaler:Scaler",
    "segment_basis": "leadwise.tasks.reconstruction.bases:Basis",
    "segment_moments": "leadwise.tasks.reconstruction.bases:Moments",
    "set_scores": "leadwise.tasks.devices.advice:SetScores",
    "split_covariances": "leadwise.tasks.devices.advice:Covariances",
    "trained_surrogate": "leadwise.tasks.surrogate.trained:Trained",
}
_NAMES = {address: name for name, address in STORED_TYPES.items()}
# In the order in which safetensors lays arrays out.
_DTYPES = tuple(
    map(np.dtype, ("u8", "i8", "f8", "f4", "u4", "i4", "f2", "u2", "i2", "i1", "u1", "?"))
)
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

    def make(name: str, fields: dict[str, Any]) -> Any:
        return build(find_type(name, local_types), fields)

    return _decode(data, make, frames.put_together, externals)


def decode_named(data: bytes) -> Any:
    """Decode a value that another person or version wrote, importing only `STORED_TYPES`.

    A field that its class has gained since then takes its default.

    Raises:
        TypeError: If one of its classes is not there, or no longer has such fields.
    """

    def make(name: str, fields: dict[str, Any]) -> Any:
        if name not in STORED_TYPES:
            raise TypeError(f"There is no stored type {name}.")
        cls = find_type(name, {})
        defaults = {f.name: f.default for f in dataclasses.fields(cls)}
        whole = defaults | fields
        if len(whole) > len(defaults) or any(v is dataclasses.MISSING for v in whole.values()):
            raise TypeError(f"The stored {name} has other fields than {cls.__name__}.")
        return build(cls, whole)

    def refuse(kind: str, *_: object) -> None:
        raise TypeError(f"A model holds no {kind}.")

    return _decode(data, make, refuse, ())


def upgrade(
    data: bytes,
    types: Mapping[str, str],
    dropped: Mapping[str, Collection[str]],
    added: Mapping[str, Mapping[str, object]],
) -> bytes:
    """Return an older value's bytes as they would be written today. It imports nothing.

    Args:
        types: Today's names, by the older ones.
        dropped: By today's type, the fields that it has lost.
        added: By today's type, its further fields. They may hold no array.
    """

    def upgraded(node: Any) -> Any:
        match node:
            case "object", str(old), dict(parts):
                name = types.get(old, old)
                gone = dropped.get(name, ())
                kept = {key: upgraded(part) for key, part in parts.items() if key not in gone}
                new = {key: _Writer(()).write(part) for key, part in added.get(name, {}).items()}
                return "object", name, kept | new
            case list():
                return [upgraded(item) for item in node]
        return node

    arrays = safetensors.numpy.load(data)
    return _document(_to_json(upgraded(json.loads(arrays.pop("tree").tobytes()))).encode(), arrays)


def _decode(
    data: bytes,
    make: Callable[[str, dict[str, Any]], Any],
    put_together: Callable[..., Any],
    externals: Sequence[object],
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
            case "parts", parts:
                return put_together(*map(read, parts))
            case "external", index:
                return externals[index]
        _, name, fields = node
        return make(name, {k: read(v) for k, v in fields.items()})

    return read(json.loads(arrays["tree"].tobytes()))


def is_importable(definition: Any) -> bool:
    """Whether a class or function can be found by name, unlike one from a notebook or a closure."""
    return definition.__module__ != "__main__" and "<" not in definition.__qualname__


def type_name(cls: type) -> str:
    """Return a class's address, as `module:name`."""
    return f"{cls.__module__}:{cls.__qualname__.rpartition('<locals>.')[2]}"


def find_type(name: str, local_types: Mapping[str, type]) -> type:
    cls: type = local_types.get(name) or pkgutil.resolve_name(STORED_TYPES.get(name, name))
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
    """Return what `safetensors.numpy.save` would. That holds every array twice on the way."""
    named = sorted({"tree": np.frombuffer(tree, np.uint8), **arrays}.items())
    named.sort(key=lambda pair: _DTYPES.index(pair[1].dtype))
    header, start = {}, 0
    for name, array in named:
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        span = start, (start := start + array.nbytes)
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": span}
    text = _to_json(header).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(8, "little"), text, *(array for _, array in named)])


@functools.lru_cache(maxsize=1024)
def _header(n_bytes: int) -> bytes:
    """Return what precedes a tree with no arrays. Writing it is most of a small value's cost."""
    return _document(bytes(n_bytes), {})[:-n_bytes]


@functools.cache
def _layout(cls: Any) -> tuple[str, tuple[str, ...]]:
    address = type_name(cls)
    return _NAMES.get(address, address), tuple(field.name for field in dataclasses.fields(cls))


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
        if isinstance(value, np.generic):
            return self.write(value.item())
        if cls is not dict and cls is not np.ndarray and (parts := frames.take_apart(value)):
            return "parts", self._write_each(parts)
        if isinstance(value, dict):
            return "dict", self._write_each(value), self._write_each(value.values())
        if cls is np.ndarray and value.dtype.kind in "biuf" and value.itemsize <= 8:
            return "array", self._keep(np.asarray(value, value.dtype.newbyteorder("<"), order="C"))
        if cls is np.ndarray and value.dtype.kind == "U":
            return "strings", value.tolist()
        if isinstance(value, bytes | bytearray):
            return "bytes", self._keep(np.frombuffer(value, np.uint8))
        what = f"an array of {value.dtype}" if cls is np.ndarray else f"a {cls.__qualname__}"
        raise TypeError(
            f"Cannot store {what}. Use None, bool, int, float, str, bytes, NumPy arrays of numbers "
            "or text, DataFrames, Series, tensors, and tuples, lists, dicts and dataclasses of "
            "those."
        )

    def _write_each(self, items: Iterable[Any]) -> list[Any]:
        return [item if type(item) in _PLAIN else self.write(item) for item in items]

    def _keep(self, array: Any) -> str:
        name = str(len(self.arrays))
        self.arrays[name] = array
        return name
