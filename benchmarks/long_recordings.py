"""Peak memory and time of the commands on Holter files, each in a new process.

The files take 7 GB for a moment.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from leadwise.tasks.leads.standard import LEADS
from tests.support.ecgs import ecg

HOLTERS = [(48, ("II", "V1", "V5"), 250), (24, LEADS, 500)]  # Hours, leads and rate.
TARGET_MB = 1000


def write_holter(header: Path, hours: int, leads: tuple[str, ...], rate_hz: int) -> None:
    """Repeat a minute, with a dropout of 3 s in each hour."""
    minute_mv = ecg(rate_hz=rate_hz, seconds=60).signal_mv[[LEADS.index(lead) for lead in leads]]
    minute = np.rint(minute_mv.T * 1000).astype("<i2")
    with_dropout = minute.copy()
    with_dropout[20 * rate_hz : 23 * rate_hz] = np.iinfo(np.int16).min
    with header.with_suffix(".dat").open("wb") as file:
        for at in range(60 * hours):
            file.write((minute if at % 60 else with_dropout).tobytes())
    lines = [f"{header.stem} {len(leads)} {rate_hz} {60 * hours * len(minute)}"]
    lines += [f"{header.stem}.dat 16 1000/mV 16 0 0 0 0 {lead}" for lead in leads]
    header.write_text("\n".join(lines) + "\n")


def measure(what: str, *arguments: object) -> None:
    start = time.perf_counter()
    command = [sys.executable, "-m", "leadwise", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{what} failed.")
    peak_mb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(
        f"{what}: {time.perf_counter() - start:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of "
        f"CPU; {peak_mb:.0f} MB (target {TARGET_MB}, {'met' if peak_mb < TARGET_MB else 'MISSED'})",
        flush=True,
    )


def main() -> None:
    for hours, leads, rate_hz in HOLTERS:
        with tempfile.TemporaryDirectory() as folder:
            write_holter(header := Path(folder, "holter.hea"), hours, leads, rate_hz)
            size = f"{hours} hours of {len(leads)} leads at {rate_hz} Hz"
            measure(f"inspect, {size}", "inspect", header)
            measure(f"analyze, {size}", "analyze", header, "--out", Path(folder, "analyzed"))
            out = Path(folder, "completed")
            measure(f"complete, {size}", "complete", header, "--out", out, "--leads", "II,V1,V5")


if __name__ == "__main__":
    main()
