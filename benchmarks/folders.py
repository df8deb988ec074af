"""Folders of any size for the answers, and an answer on two cores beside one."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.inputs import SEED, real_data
from benchmarks.timing import best_seconds, report
from leadwise.tasks.signal.synthetic import write_synthetic_cohort

N_DISTINCT = 300
N_ON_TWO_CORES = 8_000


def link_recordings(folder: Path, n_records: int, rate_hz: int = 500) -> Path:
    """Fill a folder with WFDB recordings, real ones at `rate_hz` if there are some, and repeats."""
    if real := real_data():
        found = sorted((real / "ptbxl-large").rglob("*.hea"))
        at_rate = (path for path in found if path.read_text().split()[2] == str(rate_hz))
        headers = list(islice(at_rate, n_records))
    else:
        cohort = folder.with_name(f"{folder.name}-synthetic")
        write_synthetic_cohort(cohort, min(n_records, N_DISTINCT), SEED)
        headers = sorted(cohort.rglob("*.hea"))
    folder.mkdir()
    for number, header in enumerate(islice(cycle(headers), n_records)):
        name = f"r{number:06}"
        (folder / f"{name}.hea").write_text(header.read_text().replace(header.stem, name))
        (folder / f"{name}.dat").symlink_to(header.with_suffix(".dat"))
    return folder


def two_cores_beside_one(command: str, *options: str) -> None:
    """Time the whole command by the clock: its imports, and Ray's start and end."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, seconds = link_recordings(Path(scratch, "in"), N_ON_TWO_CORES), []
        for n_cores in (1, 2):
            places = folder, "--out", Path(scratch, "out"), "--store", Path(scratch, "none")
            run = partial(
                subprocess.run,
                [sys.executable, "-m", "leadwise", command, *places, *options],
                check=True,
                capture_output=True,
                preexec_fn=partial(
                    os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:n_cores]
                ),
            )
            seconds.append(best_seconds(run, repeats=1))
            shutil.rmtree(Path(scratch, "out"))
    what = f"{N_ON_TWO_CORES:,} recordings on two cores, in a new process"
    report(what, ours_s=seconds[1], peer="one core", peer_s=seconds[0], target=1.7)
