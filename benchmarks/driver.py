"""The driver's own CPU time and peak memory in `leadwise run core`, at two sizes of cohort.

    python -m benchmarks.driver [--layout ptbxl|folder|manifest] [--sizes 21799 217990]

The driver is the real one, from listing the cohort to loading DuckDB, and so is Ray. The tasks'
bodies are stood in for: see `driver_worker`. The recordings are hard links to a few files of the
size of PTB-XL's at 100 Hz. Its layout repeats its label table, so that needs `LEADWISE_REAL_DATA`.
"""

import argparse
import atexit
import csv
import math
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COUNTS_VARIABLE = "LEADWISE_BENCHMARK_COUNTS"  # Tells the stand-in how many rows to make.
_TARGETS = 0.2, 1, 1
_SIGNAL_BYTES = 24_000
_LINKS_TO_A_FILE = 1_000
_SHARD_SIZE = 2_048
_HELD_OUT_SHARE = 0.1  # For validation, and again for test.
_CODES = {"NORM": 426783006, "MI": 164865005, "STTC": 164934002, "CD": 59118001}


def write_ptbxl(cohort: Path, n_records: int) -> None:
    from benchmarks.inputs import real_data  # The measured process imports this module too.
    from benchmarks.scale_cohort import repeat_table

    if not (real := real_data()):
        sys.exit("Set LEADWISE_REAL_DATA, or choose another --layout.")
    headers = [header for _, header in repeat_table(real / "ptbxl", cohort, n_records)]
    for index, header in enumerate(headers):
        if place := index % _LINKS_TO_A_FILE:
            _link_record(headers[index - place], header)
        else:
            _write_record(header, "NORM")


def write_folder(cohort: Path, n_records: int) -> None:
    """Write folders of the same thousand headers with SNOMED codes, and a manifest beside them."""
    draw, classes = random.Random(42), list(_CODES)
    rows: list[list[object]] = [["path", "patient_id", "labels", "age", "sex", "site"]]
    for index in range(n_records):
        group, number = divmod(index, _LINKS_TO_A_FILE)
        header, label = cohort / f"{group:04}" / f"A{number:04}.hea", classes[number % 4]
        header.parent.mkdir(parents=True, exist_ok=True)
        if group:
            _link_record(cohort / "0000" / header.name, header)
        else:
            _write_record(header, label)
        details = draw.randrange(18, 90), draw.choice("MF"), draw.randrange(50)
        rows.append([header.relative_to(cohort.parent), f"P{index * 7 // 8}", label, *details])
    with cohort.with_suffix(".csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def _write_record(header: Path, label: str) -> None:
    leads = [f"{header.stem}.dat 16 1000/mV 16 0 0 0 0 V{number}" for number in range(12)]
    comments = ["# Age: 61", "# Sex: Female", f"# Dx: {_CODES[label]}"]
    header.write_text("\n".join([f"{header.stem} 12 100 1000", *leads, *comments]))
    header.with_suffix(".dat").write_bytes(os.urandom(_SIGNAL_BYTES))


def _link_record(original: Path, header: Path) -> None:
    for suffix in (".hea", ".dat"):
        header.with_suffix(suffix).hardlink_to(original.with_suffix(suffix))


def cohort_in(folder: Path, layout: str, n_records: int) -> Path:
    cohort = folder / f"{'linked' if layout == 'ptbxl' else 'folder'}-{n_records}"
    if not cohort.exists():
        (write_ptbxl if layout == "ptbxl" else write_folder)(cohort, n_records)
    return cohort.with_suffix(".csv") if layout == "manifest" else cohort


def run_command() -> None:
    """Run the command line, and at the very end print what this process alone has used."""
    peaks = []

    def note_peak() -> None:
        peaks.append(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)

    atexit.register(lambda: print(time.process_time(), *peaks[-2:]))
    atexit.register(note_peak)
    from leadwise import cli
    from leadwise.orchestrator import run, shipping

    load = run.load_waiting_rows
    run.load_waiting_rows = lambda *arguments: note_peak() or load(*arguments)
    shipping.WORKER_MODULE = "benchmarks.driver_worker"
    cli.main()


def measure(cohort: Path, n_records: int) -> list[float]:
    n_test = round(_HELD_OUT_SHARE * n_records)
    n_shards = sum(math.ceil(n / _SHARD_SIZE) for n in (n_records - 2 * n_test, n_test, n_test))
    shares = [f"--set=cohort.{split}_share={_HELD_OUT_SHARE}" for split in ("validation", "test")]
    with tempfile.TemporaryDirectory(dir=cohort.parent) as store:
        script = "from benchmarks.driver import run_command; run_command()"
        arguments = ["run", "core", "--cohort", cohort, "--store", store, *shares]
        ended = subprocess.run(
            [sys.executable, "-c", script, *arguments],
            env=os.environ | {COUNTS_VARIABLE: f"{n_records // n_shards} {n_test}"},
            capture_output=True,
            text=True,
        )
    if ended.returncode:
        sys.exit(ended.stderr + ended.stdout)
    cpu_s, before_load, peak = map(float, ended.stdout.split()[-3:])
    print(
        f"{n_records:,} records: {cpu_s:.1f} CPU s, and a peak of {peak / 2**20:,.0f} MiB "
        f"({before_load / 2**20:,.0f} MiB until the rows are loaded)",
        flush=True,
    )
    return [1e3 * cpu_s, peak / 1e3, before_load / 1e3]


def main(temporary: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=["ptbxl", "folder", "manifest"], default="ptbxl")
    parser.add_argument("--sizes", type=int, nargs=2, default=[21_799, 217_990])
    parser.add_argument("--keep", type=Path, default=temporary, help="A folder for the cohorts.")
    asked = parser.parse_args()
    small, large = (measure(cohort_in(asked.keep, asked.layout, n), n) for n in asked.sizes)
    n_more = asked.sizes[1] - asked.sizes[0]
    units = "ms of CPU", "kB of memory", "kB until the rows are loaded"
    for what, most, less, more in zip(units, _TARGETS, small, large, strict=True):
        slope = (more - less) / n_more
        verdict = "met" if slope <= most else "MISSED"
        print(f"Each further record: {slope:.3f} {what} (at most {most}, {verdict})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
