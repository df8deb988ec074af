"""What a Ray worker does with a batch of calls. It touches no store."""

import importlib.metadata
import os
import pickle
import pkgutil
import sys
import time
import traceback
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ray
from threadpoolctl import threadpool_limits

from leadwise.orchestrator.files import stamp
from leadwise.orchestrator.memory import keep_freed_memory, rare_collections
from leadwise.orchestrator.modules import library_version
from leadwise.orchestrator.task import Task
from leadwise.storage import codec
from leadwise.storage.rows import RowLayout, decode_result


class Step(NamedTuple):
    """A task, as a worker needs it."""

    function: str | Callable[..., Any]  # By name, if it can be imported.
    rows: RowLayout | None
    takes_device: bool
    threads: int
    libraries: dict[str, str]


class Program(NamedTuple):
    steps: list[Step]
    local_types: dict[str, type]


class Request(NamedTuple):
    step: int
    # For each call and argument: its bytes, and its externals as paths and digests of inputs.
    calls: list[dict[str, tuple[bytes, list[Path | str]]]]
    small_inputs: dict[str, bytes]
    large_inputs: list[str]  # Their values come through Ray's object store.
    stamps: dict[Path, str]


class Done(NamedTuple):
    data: bytes
    types: str
    seconds: float


class Raised(NamedTuple):
    error: str
    traceback: str
    out_of_memory: bool
    seconds: float


class Unseen(NamedTuple):
    """A file is not here, or is not as the driver saw it."""

    path: Path


class Reply(NamedTuple):
    node: str
    device: str
    outcomes: list[Done | Raised | Unseen]


class Worker:
    def __init__(self, program: bytes) -> None:
        self._steps, self._local_types = pickle.loads(program)
        self._node = ray.get_runtime_context().get_node_id()
        self._loaded: dict[int, tuple[Callable[..., Any], RowLayout | None]] = {}
        self._threads = 0
        keep_freed_memory()

    def run(self, message: bytes, large_inputs: Sequence[Any]) -> bytes:
        request: Request = pickle.loads(message)
        step = self._steps[request.step]
        inputs = request.small_inputs | dict(zip(request.large_inputs, large_inputs, strict=True))
        device = "cpu"
        outcomes: list[Done | Raised | Unseen] = []
        for call in request.calls:
            start = time.perf_counter()
            paths = [item for _, items in call.values() for item in items if isinstance(item, Path)]
            outcome: Done | Raised | Unseen | None = _first_unseen(paths, request.stamps)
            try:
                if outcome is None:
                    function, rows = self._prepare(request.step)
                    start = time.perf_counter()
                    device = _device() if step.takes_device else "cpu"
                    arguments = self._decode(call, inputs)
                    arguments |= {"device": device} if step.takes_device else {}
                    data, types = self._encode(rows, function(**arguments))
                    outcome = Done(data, types, time.perf_counter() - start)
            except (Exception, SystemExit) as error:
                outcome = _raised(error, time.perf_counter() - start)
            # A file that changed while it was read must not give a result under its old digest.
            outcomes.append(_first_unseen(paths, request.stamps) or outcome)
        return pickle.dumps(Reply(self._node, device, outcomes))

    def _prepare(self, index: int) -> tuple[Callable[..., Any], RowLayout | None]:
        step = self._steps[index]
        is_new = index not in self._loaded
        if is_new:
            _check_libraries(step.libraries)
            _limit_threads(step.threads)  # Libraries read the limit as they are imported.
            with rare_collections():
                self._loaded[index] = _load(step)
        if is_new or self._threads != step.threads:
            self._threads = step.threads
            _limit_threads(step.threads)
        return self._loaded[index]

    def _decode(
        self, call: dict[str, tuple[bytes, list[Path | str]]], inputs: dict[str, Any]
    ) -> dict[str, Any]:
        """Decode afresh for each call, so that none sees what another did to its arguments."""

        def external(item: Path | str) -> Any:
            if isinstance(item, Path):
                return item
            return decode_result(bytes(inputs[item]), self._local_types)

        return {
            name: codec.decode(data, self._local_types, [external(item) for item in externals])
            for name, (data, externals) in call.items()
        }

    def _encode(self, rows: RowLayout | None, value: object) -> tuple[bytes, str]:
        if rows:
            return rows.encode(value), codec.type_name(rows.row_type)
        data, types, _ = codec.encode(value)
        for cls in types:
            if not codec.is_importable(cls) and codec.type_name(cls) not in self._local_types:
                raise TypeError(f"Cannot store a {cls.__name__}. Define it outside the task.")
        return data, " ".join(sorted(map(codec.type_name, types)))


def _load(step: Step) -> tuple[Callable[..., Any], RowLayout | None]:
    """Return a step's function and columns as the keyed source has them.

    The driver may be a notebook that still holds a module as it was before an edit.
    """
    function, rows = step.function, step.rows
    if isinstance(function, str):
        found = pkgutil.resolve_name(function)
        loaded: Callable[..., Any] = found.function if isinstance(found, Task) else found
        return loaded, rows and RowLayout.of(typing.get_type_hints(loaded)["return"])
    is_from_module = rows and codec.is_importable(rows.row_type)
    return function, RowLayout.of(rows.annotation) if rows and is_from_module else rows


def _first_unseen(paths: list[Path], stamps: dict[Path, str]) -> Unseen | None:
    return next((Unseen(path) for path in paths if stamp(path) != stamps[path]), None)


def _raised(error: BaseException, seconds: float) -> Raised:
    inside_task = error.__traceback__ and error.__traceback__.tb_next
    text = "".join(traceback.format_exception(type(error), error, inside_task))
    return Raised(f"{type(error).__name__}: {error}", text, isinstance(error, MemoryError), seconds)


def _device() -> str:
    """Take a GPU only if Ray lent one, and PyTorch, where the task uses it, can drive it."""
    torch = sys.modules.get("torch")
    return "cuda" if ray.get_gpu_ids() and (not torch or torch.cuda.is_available()) else "cpu"


def _limit_threads(threads: int) -> None:
    """Sums round differently with each thread count, so the count belongs to the task."""
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    threadpool_limits(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)


def _check_libraries(versions: dict[str, str]) -> None:
    for name, expected in versions.items():
        try:
            found = library_version(name)
        except importlib.metadata.PackageNotFoundError:
            continue  # Importing it will say so, if the task comes to need it.
        if found != expected:
            raise RuntimeError(
                f"This node has {name} {found}, and the driver has {expected}. "
                "Install the same version on every node."
            )
