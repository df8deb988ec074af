"""`core` on two cores beside one, each from a cold store, through the command line."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.inputs import cohort_folder
from benchmarks.timing import best_seconds, report


def seconds_on(n_cores: int, cohort: Path, store: Path) -> float:
    cores = sorted(os.sched_getaffinity(0))[:n_cores]
    command = [sys.executable, "-m", "leadwise", "run", "core", "--set", "size=quick"]
    command += ["--cohort", str(cohort), "--store", str(store)]
    return best_seconds(
        lambda: subprocess.run(
            command,
            check=True,
            capture_output=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        ),
        repeats=1,
    )


def main() -> None:
    with cohort_folder(1_600) as cohort, tempfile.TemporaryDirectory() as stores:
        one, two = (seconds_on(n, cohort, Path(stores, str(n))) for n in (1, 2))
    report("core on two cores", ours_s=two, peer="one core", peer_s=one, target=1.7)


if __name__ == "__main__":
    main()
