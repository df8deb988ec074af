"""The file that `leadwise export` writes: safetensors, with each model's bytes as one tensor."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from leadwise.jobs.answers.writing import written
from leadwise.storage.digests import digest
from leadwise.storage.errors import UsageError

FORMAT_VERSION = "1"
MAX_MODEL_BYTES = 2**30

_FORMAT_KEY = "leadwise-models"


class Packed(NamedTuple):
    data: bytes  # As the store's codec wrote it.
    origin: str


def write_model_file(path: Path, models: Mapping[str, Packed]) -> None:
    """Write models by the names of their steps. Only an earlier export is ever replaced."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file, such as {path / 'models.leadwise'}.")
    if path.is_file() and path.stat().st_size and _FORMAT_KEY not in _metadata(path):
        raise UsageError(f"{path} exists, and is not an earlier export. Choose another name.")
    tensors = {step: np.frombuffer(packed.data, np.uint8) for step, packed in models.items()}
    metadata = {step: json.dumps([digest(data), origin]) for step, (data, origin) in models.items()}
    data = safetensors.numpy.save(tensors, metadata | {_FORMAT_KEY: FORMAT_VERSION})
    with written(path) as file:
        file.write(data)


def read_model_file(path: Path) -> dict[str, Packed]:
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Make one with `leadwise export`.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise UsageError(f"{path} is over the limit of 1 GiB for a model file. Check its name.")
    damaged = UsageError(
        f"{path} is damaged, or did not come from `leadwise export`. Copy or export it again."
    )
    metadata = _metadata(path)
    if (version := metadata.pop(_FORMAT_KEY, None)) is None:
        raise damaged
    if version != FORMAT_VERSION:
        raise UsageError(f"{path} is in a newer format than this Leadwise reads. Upgrade Leadwise.")
    try:
        tensors = safetensors.numpy.load_file(path)
        stated = {step: json.loads(text) for step, text in metadata.items()}
        models = {step: Packed(tensors[step].tobytes(), stated[step][1]) for step in stated}
    except (KeyError, ValueError):
        raise damaged from None
    if any(digest(packed.data) != stated[step][0] for step, packed in models.items()):
        raise damaged
    return models


def _metadata(path: Path) -> dict[str, str]:
    """Return a safetensors file's notes, or none for any other file."""
    try:
        with safe_open(path, "numpy") as file:
            return dict(file.metadata() or {})
    except SafetensorError:
        return {}
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error}") from None
