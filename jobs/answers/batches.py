"""Answers for many recordings: in this process for a little signal, and also on Ray for much."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from threadpoolctl import threadpool_limits

from leadwise.orchestrator.memory import keep_freed_memory
from leadwise.tasks.io.cohorts.open import Input
from leadwise.tasks.signal.survey import usable_threads

Answer = TypeVar("Answer")

BATCH_SIZE = 64
# Of files. A long recording's answer can be seventy times its size.
_BATCH_BYTES = 4 * 2**20
# Ray and a worker's imports cost a core some 4 s, so less work than this ends too soon to gain.
FAN_OUT_SECONDS = 7.0
_SECONDS_A_WORKER = 3.0  # The least work for which one more is started.
_IMPORT_SECONDS = 0.6  # What the first batch spends on loading libraries.
_SECONDS_A_BYTE = 2e-8  # Of a long recording, on one core.
_BYTES_A_SECOND = 24_000  # Twelve leads of 16 bits at 1,000 Hz.
_QUIET_SECONDS = 2.0  # A shorter wait shows no progress.


class Batches:
    """Some recordings, divided by their sizes alone, so that Ray changes no answer."""

    def __init__(self, inputs: Sequence[Input], seconds_each: float) -> None:
        """`seconds_each` is about how long a recording of 10 s takes on one core."""
        self._batches: list[list[Input]] = []
        self._seconds: list[float] = []  # As each batch's size suggests.
        n_bytes = math.inf
        for each in inputs:
            own_bytes = _n_bytes(each)
            if n_bytes + own_bytes > _BATCH_BYTES or len(self._batches[-1]) == BATCH_SIZE:
                self._batches.append([])
                self._seconds.append(0)
                n_bytes = 0
            self._batches[-1].append(each)
            self._seconds[-1] += max(seconds_each, own_bytes * _SECONDS_A_BYTE)
            n_bytes += own_bytes

    def __len__(self) -> int:
        return len(self._batches)

    @property
    def n_threads(self) -> int:
        """How many a long recording may use. On Ray, the other cores have other recordings."""
        return 1 if _ray_pays(len(self), sum(self._seconds)) else usable_threads()

    def map(
        self, function: Callable[..., Answer], title: str, /, **shared: object
    ) -> Generator[tuple[list[Input], Answer], None, None]:
        """Yield each batch with `function(batch, **shared)`, in order, and show the progress."""
        keep_freed_memory()
        with (
            threadpool_limits(1),  # As in a task.
            _progress(title, sum(map(len, self._batches))) as advance,
            closing(self._answers(partial(function, **shared))) as answers,
        ):
            for batch, answer in zip(self._batches, answers, strict=True):
                yield batch, answer
                advance(len(batch))

    def _answers(self, compute: Callable[[list[Input]], Answer]) -> Generator[Answer, None, None]:
        """Turn to Ray at once, or when the pace shows that the sizes promised too little work."""
        began, slowness = time.process_time(), 1.0
        done_s, left_s = 0.0, sum(self._seconds)
        for at, (batch, seconds) in enumerate(zip(self._batches, self._seconds, strict=True)):
            if _ray_pays(len(self) - at, slowness * left_s):
                from leadwise.orchestrator.actors import share_with_actors

                most_actors = math.ceil(slowness * left_s / _SECONDS_A_WORKER)
                yield from share_with_actors(compute, self._batches[at:], _paths, most_actors)
                return
            yield compute(batch)
            done_s, left_s = done_s + seconds, left_s - seconds
            slowness = (time.process_time() - began - _IMPORT_SECONDS) / done_s


def _n_bytes(each: Input) -> float:
    """Return about how much of a recording's files is read."""
    duration_s = each.source.options.duration_s
    return min(each.source.n_bytes, (duration_s or math.inf) * _BYTES_A_SECOND)


def _paths(batch: list[Input]) -> set[Path]:
    return {path for each in batch for path in each.source.paths}


def _ray_pays(n_batches: int, seconds: float) -> bool:
    return n_batches > 1 and seconds >= FAN_OUT_SECONDS and _has_other_cores()


def _has_other_cores() -> bool:
    from joblib import cpu_count

    from leadwise.orchestrator.local_ray import has_cluster

    return has_cluster() or cpu_count() > 1


@contextmanager
def _progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each number of recordings that are done."""
    n_done, show, shown_from = 0, None, time.monotonic() + _QUIET_SECONDS

    def advance(n_more: int) -> None:
        nonlocal n_done, show
        n_done += n_more
        if not show and n_done < total and time.monotonic() > shown_from:
            from leadwise.tasks.io.fetch import show_progress

            show = stack.enter_context(show_progress(title))
        if show:
            show(n_done, total)

    with ExitStack() as stack:
        yield advance
