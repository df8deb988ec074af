"""Many trivial tasks, with keys, durable results and their log in DuckDB, beside two peers."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import joblib

import leadwise
from benchmarks.timing import best_seconds, report, report_overhead
from leadwise.orchestrator.local_ray import connect

N_TASKS = 5_000
N_CORES = 2
SLOW_FSYNC_S = 0.005


def increment(value: int) -> int:
    return value + 1


def run_ours(store: Path, n_tasks: int = N_TASKS) -> None:
    step = leadwise.task(increment)
    leadwise.run(lambda: [step(value) for value in range(n_tasks)], store=store)


def run_joblib(folder: Path) -> None:
    """It batches calls and keeps each result, though it syncs no file and logs nothing."""
    cached = joblib.Memory(folder, verbose=0).cache(increment)
    joblib.Parallel(N_CORES)(joblib.delayed(cached)(value) for value in range(N_TASKS))


def rerun_joblib(folder: Path) -> None:
    """With every result there, one process is the faster."""
    list(map(joblib.Memory(folder, verbose=0).cache(increment), range(N_TASKS)))


def main(folder: Path) -> None:
    connect(local_cpus=N_CORES)
    import ray

    bare, fsync = ray.remote(increment), os.fsync
    stores = (folder / str(index) for index in range(100))

    def slow_fsync(descriptor: int) -> None:
        time.sleep(SLOW_FSYNC_S)
        fsync(descriptor)

    def seconds(run: Callable[[Path], None]) -> float:
        return best_seconds(lambda: run(next(stores)), repeats=2)

    run_ours(folder / "ours")  # These also start the workers.
    run_joblib(folder / "joblib")
    ours_s, what = seconds(run_ours), f"{N_TASKS:,} tasks"
    bare_s = seconds(lambda _: ray.get([bare.remote(value) for value in range(N_TASKS)]))
    report(what, ours_s=ours_s, peer="joblib's Memory", peer_s=seconds(run_joblib), target=2)
    report(what, ours_s=ours_s, peer="bare Ray, which keeps nothing", peer_s=bare_s, target=2)
    report(
        "All cached",
        ours_s=seconds(lambda _: run_ours(folder / "ours")),
        peer="joblib's Memory",
        peer_s=seconds(lambda _: rerun_joblib(folder / "joblib")),
        target=2,
    )
    with mock.patch("os.fsync", slow_fsync):
        slow_s = seconds(run_ours)
    report_overhead("With 5 ms added to each fsync", ours_s=slow_s, floor="without", floor_s=ours_s)
    many_s = best_seconds(lambda: run_ours(next(stores), 10 * N_TASKS), repeats=1)
    report_overhead(f"A tenth of {10 * N_TASKS:,}", ours_s=many_s / 10, floor=what, floor_s=ours_s)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
