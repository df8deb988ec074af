"""All that differs on a GPU, where tasks run side by side as threads of one process.

Each task has a CUDA stream to itself, and never waits for the whole device: that would break
another task's capture of a CUDA graph.
"""

import threading
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

# Torch's kernels and AdamW set themselves up in their first calls, which cannot be captured.
_WARM_UP_STEPS = 2

_one_at_a_time = threading.Lock()  # Torch allows one capture at a time in a process.
# Torch hands out 32 streams in turn, so a new one may be a stream that a long task still holds.
_idle_streams: list[torch.cuda.Stream] = []
_constants: dict[Hashable, Tensor] = {}


def on_gpu(device: str | torch.device) -> bool:
    return torch.device(device).type != "cpu"


def constant(values: ArrayLike, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Return fixed values on the device of `like`, and in its type unless `dtype` is given.

    They are copied there once in a process, so that a training step may use them.
    """
    array, dtype = np.asarray(values), dtype or like.dtype
    key = (array.tobytes(), array.dtype, array.shape, like.device, dtype)
    if key not in _constants:
        with torch.inference_mode(False):
            _constants.setdefault(key, torch.tensor(array, dtype=dtype, device=like.device))
    return _constants[key]


def take_leads(signal: Tensor, rows: Sequence[int]) -> Tensor:
    """Return ``signal[:, rows]``, without the copy of `rows` from the host that this makes."""
    return signal.index_select(1, constant(rows, signal, torch.long))


@contextmanager
def own_stream(device: str) -> Iterator[None]:
    """Queue this thread's GPU work on a stream that no other task uses, and wait for it."""
    if not on_gpu(device):
        yield
        return
    with _one_at_a_time:
        stream = _idle_streams.pop() if _idle_streams else _new_stream(device)
    try:
        # Otherwise one thread of torch's would run every task's backward passes in turn.
        with torch.cuda.stream(stream), torch.autograd.set_multithreading_enabled(False):
            yield
    finally:
        stream.synchronize()
        _idle_streams.append(stream)


def _new_stream(device: str) -> torch.cuda.Stream:
    stream = torch.cuda.Stream()
    # MAGMA, the other choice, does not keep to one stream.
    with warnings.catch_warnings(action="ignore"):  # It says that the choice is experimental.
        torch.backends.cuda.preferred_linalg_library("cusolver")
    # Torch loads its solvers at their first use, which fails if two threads get there at once.
    with torch.cuda.stream(stream):
        torch.linalg.cholesky(torch.eye(2, device=device))
    return stream


class ReplayedStep:
    """Calls a step. On a GPU it is soon captured as a CUDA graph, and from then on replayed.

    The step must not copy from the host, read a value back or draw random numbers. Whatever
    changes between calls must be in its inputs. Use this within `own_stream`, and close it.
    """

    def __init__(self, step: Callable[[Sequence[Tensor]], None], device: str | torch.device):
        self._step, self._on_gpu = step, on_gpu(device)
        self._n_calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def __call__(self, inputs: Sequence[Tensor], variant: Hashable) -> None:
        """Take one step. Each `variant` of it, and each shape of inputs, has its own graph."""
        key = (variant, *(each.shape for each in inputs))
        self._n_calls[key] += 1
        # The warm-up steps are real ones, and a capture computes nothing, so none is taken twice.
        if not self._on_gpu or self._n_calls[key] <= _WARM_UP_STEPS:
            self._step(inputs)
            return
        if key not in self._graphs:
            self._capture(key, [each.clone() for each in inputs])
        graph, fixed_inputs = self._graphs[key]
        for fixed, given in zip(fixed_inputs, inputs, strict=True):
            fixed.copy_(given)
        graph.replay()

    def close(self) -> None:
        """Free all graphs together: freeing one takes cuBLAS's workspace from its whole stream."""
        if self._graphs:
            torch.cuda.current_stream().synchronize()
            with _one_at_a_time:
                while self._graphs:
                    self._graphs.popitem()[1][0].reset()

    def _capture(self, key: Hashable, fixed_inputs: list[Tensor]) -> None:
        # `torch.cuda.graph` would wait for the whole device and empty its cache every time.
        with _one_at_a_time:
            free_bytes, total_bytes = torch.cuda.mem_get_info()
            if free_bytes < total_bytes / 2:
                torch.cuda.empty_cache()  # A capture cannot reclaim what freed graphs held.
            graph = torch.cuda.CUDAGraph()
            self._graphs[key] = graph, fixed_inputs
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._step(fixed_inputs)
            finally:
                graph.capture_end()
