"""What the driver and a worker send each other."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from leadwise.storage.results import LargeValue
from leadwise.storage.rows import RowLayout

if TYPE_CHECKING:
    from leadwise.orchestrator.plan import Plan, Work


class Step(NamedTuple):
    """A task, as a worker needs it."""

    function: str | Callable[..., Any]  # By name, if it can be imported.
    rows: RowLayout | None
    takes_device: bool
    threads: int


class Program(NamedTuple):
    steps: bytes  # With the classes that have no module. Loading them may import the user's code.
    variables: bytes
    libraries: list[dict[str, str]]  # Each step's versions.
    library_paths: dict[str, str]
    users_modules: list[str]
    noticeboard: str | None  # None in the driver's own process.
    run_file: Path | None  # A node that sees it can reach the store.


class Job(NamedTuple):
    """One call."""

    # For each argument: its bytes, and its externals as absolute paths and digests of inputs.
    arguments: dict[str, tuple[bytes, list[str]]]
    folder: str | None  # The working folder, if a user's code takes part.
    items: str | None  # The parameter that is given a block of items, if one is.
    earlier: str | None  # The digest of that block's last result.

    @property
    def externals(self) -> list[str]:
        return [each for _, externals in self.arguments.values() for each in externals]

    @property
    def paths(self) -> list[str]:
        return [each for each in self.externals if each.startswith(os.sep)]


class Request(NamedTuple):
    step: int
    jobs: list[Job]
    small_inputs: dict[str, bytes]
    large_inputs: list[str]  # Their values come through Ray's object store.
    stored_inputs: dict[str, str]  # The files of those that the worker is to read, by digest.
    files: dict[str, tuple[str, str]]  # The stamp and the identity of each path, as keyed.
    flight: int
    device: str
    is_timed: bool


class Done(NamedTuple):
    data: bytes | LargeValue
    types: str
    reads: str
    seconds: float

    def record(self, plan: "Plan", work: "Work", **where: Any) -> None:
        plan.finish(work, self.data, self.types, self.reads, seconds=self.seconds, **where)


class Raised(NamedTuple):
    error: str
    traceback: str
    out_of_memory: bool
    seconds: float

    def record(self, plan: "Plan", work: "Work", **where: Any) -> None:
        plan.fail(work, self.error, traceback=self.traceback, seconds=self.seconds, **where)


class Unseen(NamedTuple):
    """A file is not here, or is not as it was."""

    path: Path

    def record(self, plan: "Plan", work: "Work", **where: Any) -> None:
        plan.fail(work, f"{self.path} changed during the run. Run it again.", **where)


class Unread(NamedTuple):
    """An input could not be read from the store, so the driver must send it."""

    digest: str
    reaches_store: bool


class Reply(NamedTuple):
    node: str
    device: str
    outcomes: list[Done | Raised | Unseen | Unread]
