"""What the orchestrator adds to a trivial task: keys, durable results and rows in DuckDB."""

import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import leadwise
from benchmarks.timing import best_seconds
from leadwise.orchestrator.local_ray import connect

N_TASKS = 10_000
SLOW_FSYNC_S = 0.005


def increment(value: int) -> int:
    return value + 1


def run_ours(store: Path, n_tasks: int = N_TASKS) -> None:
    step = leadwise.task(increment)
    # Separate calls, each a Ray task of its own: `map` would batch them.
    leadwise.run(lambda: [step(value) for value in range(n_tasks)], store=store)


def report_cost(what: str, seconds: float, peer: str, peer_s: float, most: float) -> None:
    ratio = seconds / peer_s
    verdict = "met" if ratio <= most else "MISSED"
    print(
        f"{what}: {1e3 * seconds:.3f} ms a task; {peer}: {1e3 * peer_s:.3f} ms; "
        f"{ratio:.2f} times the cost (at most {most}, {verdict})",
        flush=True,
    )


def main(folder: Path) -> None:
    connect(local_cpus=2)
    import ray

    bare = ray.remote(increment)
    stores = (folder / str(index) for index in range(100))
    fsync = os.fsync

    def run_bare() -> None:
        ray.get([bare.remote(value) for value in range(N_TASKS)])

    def slow_fsync(descriptor: int) -> None:
        time.sleep(SLOW_FSYNC_S)
        fsync(descriptor)

    bare_s = best_seconds(run_bare) / N_TASKS
    ours_s = best_seconds(lambda: run_ours(next(stores))) / N_TASKS
    report_cost("10,000 tasks", ours_s, "bare Ray", bare_s, 2)
    with mock.patch("os.fsync", slow_fsync):
        slow_s = best_seconds(lambda: run_ours(next(stores)), repeats=2) / N_TASKS
    report_cost("With 5 ms added to each fsync", slow_s, "bare Ray", bare_s, 3)
    report_cost(
        "Cached", best_seconds(lambda: run_ours(folder / "0")) / N_TASKS, "bare Ray", bare_s, 0.3
    )
    many_s = best_seconds(lambda: run_ours(next(stores), 10 * N_TASKS), repeats=1) / (10 * N_TASKS)
    report_cost("100,000 tasks", many_s, "10,000 tasks", ours_s, 1.25)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
