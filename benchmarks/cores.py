"""`core` on two cores beside one, each from a cold store, through the command line."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import best_seconds, report
from leadwise.tasks.synthetic.cohort import write_synthetic_cohort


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


def main(folder: Path) -> None:
    if real_data := os.environ.get("LEADWISE_REAL_DATA"):
        cohort = Path(real_data, "ptbxl")
    else:
        cohort = folder / "cohort"
        write_synthetic_cohort(cohort, 1_600, seed=42)
    one, two = (seconds_on(n, cohort, folder / f"store-{n}") for n in (1, 2))
    report("core on two cores", ours_s=two, peer="one core", peer_s=one, target=1.7)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
