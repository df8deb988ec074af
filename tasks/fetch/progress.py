"""A download's progress on stderr: a live bar on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_LINE_EVERY_S = 10


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function to call with the number of files done, and the number in all."""
    console = Console(stderr=True)
    if console.is_terminal:
        with Progress(
            *Progress.get_default_columns(), MofNCompleteColumn(), console=console
        ) as bar:
            task = bar.add_task(title, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return

    next_line_at = time.monotonic()

    def print_line(done: int, total: int) -> None:
        nonlocal next_line_at
        if done == total or time.monotonic() >= next_line_at:
            print(f"{title}: {done:,} of {total:,} files", file=sys.stderr, flush=True)
            next_line_at = time.monotonic() + _LINE_EVERY_S

    yield print_line
