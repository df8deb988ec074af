"""`leadwise fetch` beside a loop of requests, from a loopback server that answers after 20 ms."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import requests

from benchmarks.inputs import SEED
from benchmarks.timing import best_seconds, process_seconds, report
from tests.support.mirror import serve_mirror

PROJECT = "ptb-xl/1.0.3"
N_FILES, FILE_BYTES = 500, 24_000
LATENCY_S = 0.02


def one_at_a_time(url: str, names: list[str], folder: Path) -> None:
    with requests.Session() as session:
        for name in names:
            (folder / Path(name).name).write_bytes(session.get(f"{url}/{PROJECT}/{name}").content)


def main(folder: Path) -> None:
    rng = np.random.default_rng(SEED)
    files = {f"records100/00000/{n:05}_lr.dat": rng.bytes(FILE_BYTES) for n in range(N_FILES)}
    with pytest.MonkeyPatch.context() as patch, serve_mirror(patch) as mirror:
        mirror.publish(PROJECT, files)
        mirror.before_answer = lambda _: time.sleep(LATENCY_S)
        fetch = "-m", "leadwise", "fetch", "ptbxl", folder / "ours", "--base-url", mirror.url
        report(
            f"fetch of {N_FILES} files, verified",
            ours_s=process_seconds(*fetch, repeats=1),
            peer="one connection, as wget has",
            peer_s=best_seconds(lambda: one_at_a_time(mirror.url, list(files), folder), repeats=1),
            target=2,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
