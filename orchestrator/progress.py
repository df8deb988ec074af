"""Progress on stderr: live bars on a terminal, and plain lines in a log."""

import time
from collections import Counter
from typing import Protocol

from rich import progress as bars
from rich.console import Console

from leadwise.orchestrator.plan import Plan
from leadwise.orchestrator.terminal import tell
from leadwise.storage.task_log import TaskStatus

_HEARTBEAT_S = 30


class Progress(Protocol):
    def show(self, plan: Plan) -> None: ...

    def close(self) -> None: ...


def start_progress() -> Progress:
    console = Console(stderr=True)
    return _Bars(console) if console.is_terminal or console.is_jupyter else _Lines()


def describe_counts(counts: Counter[TaskStatus]) -> str:
    order: list[TaskStatus] = ["computed", "cached", "failed", "skipped", "pending"]
    return ", ".join(f"{counts[status]:,} {status}" for status in order if counts[status])


class _Lines:
    def __init__(self) -> None:
        self._told: set[str] = set()
        self._started = self._last_line = time.monotonic()

    def show(self, plan: Plan) -> None:
        for name, counts in plan.counts.items():
            if counts.total() == plan.totals[name] and name not in self._told:
                self._told.add(name)
                if counts["cached"] < counts.total():
                    self._line(f"{name}: {describe_counts(counts)}")
        if time.monotonic() - self._last_line > _HEARTBEAT_S:
            done = sum(counts.total() for counts in plan.counts.values())
            self._line(f"{done:,} of {plan.totals.total():,} tasks done")

    def close(self) -> None:
        pass

    def _line(self, text: str) -> None:
        self._last_line = time.monotonic()
        tell(f"[{self._last_line - self._started:5.0f} s] {text}")


class _Bars:
    def __init__(self, console: Console) -> None:
        columns = "{task.description}", bars.BarColumn(), bars.MofNCompleteColumn()
        self._display = bars.Progress(
            *columns,
            bars.TimeElapsedColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,
        )
        self._overall = self._display.add_task("[bold]all tasks")
        self._bars: dict[str, bars.TaskID] = {}
        self._display.start()

    def show(self, plan: Plan) -> None:
        done = {name: counts.total() for name, counts in plan.counts.items()}
        self._display.update(self._overall, completed=sum(done.values()), total=plan.totals.total())

        for name, total in plan.totals.items():
            if name in plan.started and name not in self._bars:
                self._bars[name] = self._display.add_task(name, total=total)
            if name in self._bars:
                self._display.update(
                    self._bars[name], completed=done[name], visible=done[name] < total
                )

    def close(self) -> None:
        self._display.stop()
