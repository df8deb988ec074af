"""What a Ray worker does with a batch of calls. Of the store, it touches only large values."""

import bdb
import contextlib
import copy
import functools
import os
import pickle
import pkgutil
import sys
import threading
import time
import traceback
import typing
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import ray
from threadpoolctl import threadpool_limits

from leadwise.orchestrator import opened_files, variables
from leadwise.orchestrator.blocks import Block, fill_block
from leadwise.orchestrator.files import FileDigests, stamp
from leadwise.orchestrator.libraries import version_here
from leadwise.orchestrator.memory import keep_freed_memory, rare_collections
from leadwise.orchestrator.messages import (
    Done,
    Job,
    Program,
    Raised,
    Reply,
    Request,
    Step,
    Unread,
    Unseen,
)
from leadwise.orchestrator.reach import Inputs, StoreAccess, UnreadError
from leadwise.orchestrator.task import Task
from leadwise.storage import codec
from leadwise.storage.frames import if_imported
from leadwise.storage.rows import RowLayout, decode_result
from leadwise.storage.store import digest

_SLOW_CALL_S = 1.0
_MOST_REMEMBERED_FILES = 256


class Worker:
    """On a GPU, several threads call `run` at once. None of them then runs a user's code."""

    def __init__(self, program: bytes) -> None:
        self._program: Program = pickle.loads(program)
        board = self._program.noticeboard
        self._node = ray.get_runtime_context().get_node_id() if board else "driver"
        self._reporter = _Reporter(board)
        self._files = FileDigests(None)
        self._store = StoreAccess(self._program.run_file)
        self._lock = threading.Lock()
        self._steps: list[Step] = []
        self._local_types: dict[str, type] = {}
        self._loaded: dict[int, tuple[Callable[..., Any], RowLayout | None]] = {}
        self._checked: set[str] = set()
        self._has_variables = False
        self._memories: dict[int, Callable[[], object]] = {}
        # Files read as a module was imported or a cache was filled. Any later call may use them.
        self._remembered_files: dict[str, str] = {}
        self._n_files_of_imports = 0
        self._threads = threading.local()
        for folder in self._program.library_paths.values():
            if folder not in sys.path and Path(folder).is_dir():  # The driver's code added it.
                sys.path.append(folder)
        keep_freed_memory()

    def close(self) -> None:
        self._reporter.close()

    def run(self, message: bytes, large_inputs: Sequence[Any]) -> bytes:
        request: Request = pickle.loads(message)
        sent = request.small_inputs | dict(zip(request.large_inputs, large_inputs, strict=True))
        uses = [each for job in request.jobs for each in job.externals]
        inputs = Inputs(self._store, sent, request.stored_inputs, uses)
        outcomes: list[Done | Raised | Unseen | Unread] = []
        for index, job in enumerate(request.jobs):
            start, paths = time.perf_counter(), job.paths
            outcome: Done | Raised | Unseen | Unread | None = _first_unseen(paths, request.files)
            try:
                if outcome is None:
                    with _working_in(job.folder):
                        outcome = self._compute(request, index, inputs)
            except UnreadError as error:
                outcome = Unread(error.digest, self._store.is_reached)
            except bdb.BdbQuit:
                raise KeyboardInterrupt from None
            except (Exception, SystemExit) as error:
                outcome = _raised(error, time.perf_counter() - start)
            finally:
                self._reporter.end(request.flight)
            # A file that changed while it was read must not give a result under its old digest.
            outcomes.append(_first_unseen(paths, request.files) or outcome)
        return pickle.dumps(Reply(self._node, request.device, outcomes))

    def _compute(self, request: Request, index: int, inputs: Inputs) -> Done | Unseen:
        job, step = request.jobs[index], request.step
        if not request.is_timed:
            self._reporter.begin(request.flight, index)
        with self._lock:
            self._check_libraries(step)
            function, rows = (
                self._prepare(step) if job.folder is None else self._prepare_users(step)
            )
        if request.is_timed:  # Imports are not held against it.
            self._reporter.post(request.flight, index, 0.0)
        start = time.perf_counter()
        arguments = self._decode(job, inputs)
        arguments |= {"device": request.device} if self._steps[step].takes_device else {}
        if job.items:
            earlier = (
                decode_result(inputs.read(job.earlier), self._local_types) if job.earlier else None
            )
            function = functools.partial(_map_block, function, job.items, request.files, earlier)
        if job.folder is None:
            value = function(**arguments)
            with self._lock:  # Arrow imports pandas at its first use, and is not safe meanwhile.
                data, types = self._encode(rows, value)
            return Done(self._store.keep(data), types, "", time.perf_counter() - start)
        places, remembered = opened_files.anchors(job.folder, job.paths), self._remembered_files
        opened = opened_files.OpenedFiles(job.paths, self._program.library_paths)
        before = self._memory(step)
        try:
            with opened.watching():
                value = function(**arguments)
        finally:
            contents = opened.contents(places, self._files) | remembered
            if contents and self._memory(step) != before:
                remembered |= contents
        if changed := opened.changed():
            return Unseen(changed)
        reads = opened_files.describe(contents, places)
        data, types = self._encode(rows, value)
        return Done(self._store.keep(data), types, reads, time.perf_counter() - start)

    def _check_libraries(self, step: int) -> None:
        for name in self._program.libraries[step].keys() - self._checked:
            # If it is absent, importing it will say so, should the task come to need it.
            expected = self._program.libraries[step][name]
            if (found := version_here(name)) not in (expected, None):
                raise RuntimeError(
                    f"This node has {name} {found}, and the driver has {expected}. "
                    "Install the same version on every node."
                )
            self._checked.add(name)

    def _memory(self, step: int) -> object:
        return self._memories[step](), [name in sys.modules for name in self._program.users_modules]

    def _prepare_users(self, index: int) -> tuple[Callable[..., Any], RowLayout | None]:
        if len(self._remembered_files) > self._n_files_of_imports + _MOST_REMEMBERED_FILES:
            self._forget_users_code()  # A cache with a file for each call would list them all.
        if index not in self._memories:
            opened = opened_files.OpenedFiles([], self._program.library_paths)
            with opened.watching():
                function, _ = self._prepare(index)
                if not self._has_variables:
                    variables.assign(pickle.loads(self._program.variables))
            contents = opened.contents([os.getcwd()], self._files)  # noqa: PTH109
            self._remembered_files |= contents
            self._n_files_of_imports += len(contents)
            self._has_variables, self._memories[index] = True, variables.memory_of(function)
        return self._prepare(index)

    def _forget_users_code(self) -> None:
        for name in self._program.users_modules:
            sys.modules.pop(name, None)
        self._steps, self._has_variables, self._n_files_of_imports = [], False, 0
        for held in (self._loaded, self._memories, self._remembered_files):
            held.clear()

    def _prepare(self, index: int) -> tuple[Callable[..., Any], RowLayout | None]:
        if not self._steps:
            self._steps, self._local_types = pickle.loads(self._program.steps)
        step = self._steps[index]
        if index not in self._loaded:
            self._limit_threads(step.threads)  # Libraries read the limit as they are imported.
            with rare_collections():
                self._loaded[index] = _load(step)
        self._limit_threads(step.threads)
        return self._loaded[index]

    def _limit_threads(self, threads: int) -> None:
        """Finding the libraries takes longer than most calls, so it waits for a new import."""
        if getattr(self._threads, "limited", None) != (state := (threads, len(sys.modules))):
            self._threads.limited = state  # OpenMP keeps a limit for each thread.
            _limit_threads(threads)
        elif (torch := if_imported("torch")) and torch.get_num_threads() != threads:
            torch.set_num_threads(threads)  # An earlier task changed it.

    def _decode(self, job: Job, inputs: Inputs) -> dict[str, Any]:
        """Decode afresh for each call, so that none sees what another did to its arguments."""

        def external(item: str) -> Any:
            if item.startswith(os.sep):
                return Path(item)
            return decode_result(inputs.read(item), self._local_types)

        return {
            name: codec.decode(data, self._local_types, [external(item) for item in externals])
            for name, (data, externals) in job.arguments.items()
        }

    def _encode(self, rows: RowLayout | None, value: object) -> tuple[bytes, str]:
        if rows:
            return rows.encode(value), codec.type_name(rows.row_type)
        data, types, _ = codec.encode(value)
        for cls in types:
            if not codec.is_importable(cls) and codec.type_name(cls) not in self._local_types:
                raise TypeError(f"Cannot store a {cls.__name__}. Define it outside the task.")
        return data, " ".join(sorted(map(codec.type_name, types)))


class _Reporter:
    """Posts each call that has run for a second, from a thread, so that quick ones cost nothing."""

    def __init__(self, noticeboard: str | None) -> None:
        self._name = noticeboard
        self._board: Any = None
        self._running: dict[int, tuple[int, float]] = {}
        self._closed = threading.Event()
        if noticeboard:
            threading.Thread(target=self._watch, daemon=True).start()

    def begin(self, flight: int, call: int) -> None:
        self._running[flight] = call, time.monotonic()

    def end(self, flight: int) -> None:
        self._running.pop(flight, None)

    def post(self, flight: int, call: int, seconds: float) -> None:
        if self._name:
            self._board = self._board or ray.get_actor(self._name)
            self._board.post.remote(flight, call, seconds)

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        posted: set[tuple[int, int]] = set()
        while not self._closed.wait(_SLOW_CALL_S / 2):
            for flight, (call, began) in self._running.copy().items():
                if (flight, call) not in posted and time.monotonic() - began > _SLOW_CALL_S:
                    with contextlib.suppress(ValueError):  # The driver has not opened it yet.
                        self.post(flight, call, time.monotonic() - began)
                        posted.add((flight, call))


def device_fault() -> str | None:
    """Return why PyTorch cannot compute on this process's GPU, or None if it can."""
    import torch

    try:
        torch.ones(1, device="cuda").add(1).item()
    except Exception as error:  # A build without CUDA raises an AssertionError.
        return f"PyTorch {torch.__version__} cannot drive it: {str(error).strip().rstrip('.')}"
    return None


@contextlib.contextmanager
def _working_in(folder: str | None) -> Iterator[None]:
    """A node that lacks the driver's folder keeps its own, which for a job is a copy of it."""
    if folder is None:
        yield
    else:
        with contextlib.chdir(folder if os.path.isdir(folder) else "."):  # noqa: PTH112
            yield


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


def _map_block(
    function: Callable[..., Any],
    parameter: str,
    files: dict[str, tuple[str, str]],
    earlier: Block[Any] | None,
    /,
    **arguments: Any,
) -> Block[Any]:
    items, keys = arguments.pop(parameter), []
    for data, _, paths in (codec.encode(item, (Path,)) for item in items):
        keys.append(digest(repr([files[str(path)][1] for path in paths]).encode() + data))

    def compute(item: Any) -> Any:
        # No item sees what another did to the shared arguments.
        return function(**copy.deepcopy(arguments), **{parameter: item})

    return fill_block(compute, items, keys, earlier)


def _first_unseen(paths: list[str], files: dict[str, tuple[str, str]]) -> Unseen | None:
    return next((Unseen(Path(path)) for path in paths if stamp(path) != files[path][0]), None)


def _raised(error: BaseException, seconds: float) -> Raised:
    inside_task = error.__traceback__
    while inside_task and inside_task.tb_next and inside_task.tb_frame.f_globals is globals():
        inside_task = inside_task.tb_next
    text = "".join(traceback.format_exception(type(error), error, inside_task))
    out_of_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return Raised(f"{type(error).__name__}: {error}", text, out_of_memory, seconds)


def _limit_threads(threads: int) -> None:
    """Sums round differently with each thread count, so the count belongs to the task."""
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    threadpool_limits(threads)
    if torch := if_imported("torch"):
        torch.set_num_threads(threads)
