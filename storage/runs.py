"""Each run's own account of itself: `runs/ID.json`, and its tasks in `runs/ID.parquet`."""

import dataclasses
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from leadwise.storage.errors import UsageError
from leadwise.storage.store import Store

if TYPE_CHECKING:
    from filelock import BaseFileLock

RunStatus = Literal["running", "finished", "failed", "interrupted"]


@dataclass(frozen=True, kw_only=True)
class RunLabel:
    """What a run is of. The store keeps these words and groups runs by them."""

    study: str
    cohort: str | None = None
    cohort_digest: str | None = None
    synthetic: bool = False
    n_training_patients: int | None = None
    protocol: str = "default"
    size: str = "full"
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    variants: dict[str, dict[str, str]] = field(default_factory=dict)  # Name, setting, value.


@dataclass(frozen=True, kw_only=True)
class Run(RunLabel):
    run_id: str
    started_at: str
    status: RunStatus = "running"
    seconds: float = 0.0
    revision: int = 0
    code_versions: dict[str, str] = field(default_factory=dict)
    library_versions: dict[str, str] = field(default_factory=dict)
    step_codes: list[str] = field(default_factory=list)  # Tells `gc` what a live run may reuse.
    # The result's digest for each task that was called just once, such as a trained model.
    sole_results: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def begin(label: RunLabel, **versions: Any) -> "Run":
        now = datetime.now(UTC).replace(tzinfo=None)
        run_id = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(2)}"
        return Run(**vars(label), **versions, run_id=run_id, started_at=now.isoformat())

    def to_json(self) -> bytes:
        return json.dumps(vars(self), default=str).encode()


def run_file(store: Store, run_id: str) -> Path:
    return store.runs / f"{run_id}.json"


def tasks_file(store: Store, run_id: str) -> Path:
    return store.runs / f"{run_id}.parquet"


def alive_lock(store: Store, run_id: str) -> "BaseFileLock":
    """Return the lock that a run holds for as long as its driver lives."""
    return store.lock(f"run-{run_id}")


def list_runs(store: Store) -> list[Run]:
    """Return the runs, oldest first. One whose driver died is `interrupted`."""
    runs = (_read_run(store, path) for path in sorted(store.runs.glob("*.json")))
    return [run for run in runs if run]


def match_run_id(ids: Sequence[str], text: str | None) -> str:
    """Return the one id that starts or ends with `text`, or else the last."""
    if not ids:
        raise UsageError("The store has no runs. Start one with `leadwise run`.")
    text = text or ids[-1]
    matches = [id_ for id_ in ids if id_.startswith(text) or id_.endswith(text)]
    if len(matches) != 1:
        problem = f"{len(matches)} runs match {text!r}" if matches else f"There is no run {text!r}"
        raise UsageError(f"{problem}. The latest are: {', '.join((matches or ids)[-5:])}.")
    return matches[0]


def _read_run(store: Store, path: Path) -> Run | None:
    try:
        run = Run(**json.loads(path.read_bytes()))
    except ValueError:  # Damaged. Its results are still found by key, and its rows stay loaded.
        return None
    if run.status != "running" or (lock := alive_lock(store, run.run_id)).is_locked:
        return run
    try:
        with lock.acquire(blocking=False):
            run = Run(**json.loads(path.read_bytes()))  # It may have ended just now.
    except TimeoutError:
        return run
    if run.status == "running":
        return dataclasses.replace(run, status="interrupted", revision=run.revision + 1)
    return run
