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
# Ray and a worker's imports cost a core some 5 s, so less work than this ends too soon to gain.
FAN_OUT_SECONDS = 8.0
_SECONDS_A_WORKER = 3.0  # The least work for which one more is started.
_SECONDS_A_BYTE = 2e-8  # Of a long recording, on one core.
_BYTES_A_SECOND = 24_000  # Twelve leads of 16 bits at 1,000 Hz.
_QUIET_SECONDS = 2.0  # A shorter wait shows no progress.


class Batches:
    """Some recordings, divided by their sizes alone, so that Ray changes no answer."""

    def __init__(self, inputs: Sequence[Input], seconds_each: float) -> None:
        """`seconds_each` is about how long a recording of 10 s takes on one core."""
        self._batches: list[list[Input]] = []
        self._seconds, n_bytes = 0.0, math.inf
        for each in inputs:
            own_bytes = _n_bytes(each)
            if n_bytes + own_bytes > _BATCH_BYTES or len(self._batches[-1]) == BATCH_SIZE:
                self._batches.append([])
                n_bytes = 0
            self._batches[-1].append(each)
            n_bytes += own_bytes
            self._seconds += max(seconds_each, own_bytes * _SECONDS_A_BYTE)
        self.fan_out = (
            len(self._batches) > 1 and self._seconds >= FAN_OUT_SECONDS and _has_other_cores()
        )

    @property
    def n_threads(self) -> int:
        """How many a long recording may use. On Ray, the other cores have other recordings."""
        return 1 if self.fan_out else usable_threads()

    def map(
        self, function: Callable[..., Answer], title: str, /, **shared: object
    ) -> Generator[tuple[list[Input], Answer], None, None]:
        """Yield each batch with `function(batch, **shared)`, in order, and show the progress."""
        compute = partial(function, **shared)
        answers: Iterator[Answer] = (compute(batch) for batch in self._batches)
        keep_freed_memory()
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))  # As in a task.
            advance = stack.enter_context(_progress(title, sum(map(len, self._batches))))
            if self.fan_out:
                from leadwise.orchestrator.actors import share_with_actors

                most_actors = math.ceil(self._seconds / _SECONDS_A_WORKER)
                shared_out = share_with_actors(compute, self._batches, _paths, most_actors)
                answers = stack.enter_context(closing(shared_out))
            for batch, answer in zip(self._batches, answers, strict=True):
                yield batch, answer
                advance(len(batch))


def _n_bytes(each: Input) -> float:
    """Return about how much of a recording's files is read."""
    duration_s = each.source.options.duration_s
    return min(each.source.n_bytes, (duration_s or math.inf) * _BYTES_A_SECOND)


def _paths(batch: list[Input]) -> set[Path]:
    return {path for each in batch for path in each.source.paths}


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
