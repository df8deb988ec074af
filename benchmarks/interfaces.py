"""The commands and public functions that have no peer, on small and unusual inputs.

    python -m benchmarks.interfaces [--store STORE] [--files N]

The figures are CPU time. A function's imports are done, and each command is then timed once in a
new process. With a STORE that has run `core` and `lead-advice`, its models answer, and `export`
and `report` are timed too. `long_recordings` has whole days, and `commands` the store's commands.
"""

import argparse
import contextlib
import io
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

import leadwise
from benchmarks.folders import link_recordings
from benchmarks.inputs import SEED
from benchmarks.long_recordings import write_holter
from benchmarks.timing import best_seconds, one_thread, process_seconds
from leadwise.jobs.answers import batches
from leadwise.jobs.answers.inspection import inspect_file
from leadwise.tasks.io.formats.wfdb_writer import write_wfdb
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.surrogate.dipole import Dipole
from tests.support.ecgs import ecg, only_leads
from tests.support.surrogates import random_parameters, untrained

Work = Iterator[tuple[str, Callable[[], object]]]

N_FEW = 5
QUESTIONS = [
    {"n_leads": 1},
    {"n_leads": 4},
    {"electrodes": 6, "goal": ["AF", "AMI"], "exclude": "V1"},
    {"electrodes": 5, "goal": "reconstruction", "require": "V5-RA"},
    {"n_leads": 3, "goal": "parameters", "require": "V2-V1"},
]


def write_inputs(folder: Path, n_files: int) -> dict[str, Path]:
    short = {
        "2.5 s": ecg(seconds=2.5),
        "one lead": only_leads(ecg(seconds=30), ["II"]),
        "1,000 Hz": ecg(rate_hz=1000),
    }
    inputs = {name: folder / f"{at}.hea" for at, name in enumerate([*short, "an hour"])}
    for name, recording in short.items():
        write_wfdb(inputs[name], recording)
    write_holter(inputs["an hour"], 1, LEADS, 500)
    return inputs | {f"{n} files": link_recordings(folder / str(n), n) for n in (N_FEW, n_files)}


def write_reference(folder: Path) -> Path:
    rng, file = np.random.default_rng(SEED), folder.with_suffix(".csv")
    rows = (
        f"{path.stem},{rng.normal(400, 30):.0f},{rng.normal(70, 10):.0f},{rng.integers(2)},"
        f"{rng.integers(20, 90)},{rng.choice(['female', 'male'])}\n"
        for path in sorted(folder.glob("*.hea"))
    )
    file.write_text("".join(["record_id,qt_ms,heart_rate_bpm,AF,age,sex\n", *rows]))
    return file


def answers(store: Path, inputs: dict[str, Path], out: Callable[[], Path]) -> Work:
    for question in QUESTIONS:
        yield f"advise({question})", partial(leadwise.advise, store=store, **question)
    for size, path in inputs.items():
        if path.is_file():
            yield f"read_recording(), {size}", partial(leadwise.read_recording, path)
            yield f"inspect, {size}", partial(inspect_file, path, leadwise.ReadOptions())
        options = {"out": out(), "store": store}
        yield f"analyze(), {size}", partial(leadwise.analyze, path, **options)
        yield f"complete(), {size}", partial(leadwise.complete, path, leads="II", **options)
        if path.is_dir():
            options["reference"] = write_reference(path)
            yield f"validate(), {size}", partial(leadwise.validate, path, **options)


def building_blocks() -> Work:
    trained, step = untrained(Dipole()), leadwise.task(write_reference)
    for n in (1, 10_000):
        parameters = random_parameters(Dipole(), n)
        yield f"redraw_mv(), {n} beats", partial(leadwise.redraw_mv, trained, parameters)
        yield f"task.map(), {n} calls", partial(step.map, range(n))
    yield "random_stream()", partial(leadwise.random_stream, SEED, "name")


def commands(store: Path, inputs: dict[str, Path], out: Callable[[], Path]) -> Iterator[list]:
    few, options = inputs[f"{N_FEW} files"], ["--store", store]
    yield ["--help"]
    yield ["advise", "--n-leads", 4, *options]
    yield ["inspect", inputs["1,000 Hz"]]
    yield ["analyze", few, "--out", out(), *options]
    yield ["complete", few, "--leads", "II", "--out", out(), *options]
    yield ["validate", few, "--reference", write_reference(few), "--out", out(), *options]
    yield ["synthesize", out()]
    if store.exists():
        yield ["export", out(), *options]
        yield ["report", "--out", out(), *options]


def children_seconds() -> float:
    return sum(os.times()[2:4])


def main(store: Path, n_files: int, folder: Path) -> None:
    inputs, numbers = write_inputs(folder, n_files), count()
    batches.FAN_OUT_SECONDS = np.inf  # Or the time would be in other processes.

    def out() -> Path:
        return folder / f"out-{next(numbers)}"

    for what, work in (*answers(store, inputs, out), *building_blocks()):
        with contextlib.redirect_stderr(io.StringIO()):
            seconds = best_seconds(work, 1, time.process_time)
            if "hour" not in what and f"{n_files} files" not in what:  # That may have imported.
                seconds = best_seconds(work, 1, time.process_time)
        print(f"{what}: {seconds:.3g} s", flush=True)
    for arguments in commands(store, inputs, out):
        command = partial(process_seconds, "-m", "leadwise", *arguments, repeats=1)
        seconds = best_seconds(command, 1, children_seconds)
        print(f"leadwise {arguments[0]}: {seconds:.3g} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--files", type=int, default=300)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, one_thread():
        main(given.store or Path(temporary, "no store"), given.files, Path(temporary))
