"""`leadwise fetch` beside a pool of threads, from a loopback server that answers after 20 ms.

The peer has as many connections, keeps each open, and tests each checksum. Both mostly wait for the
server, so only more connections would be faster. `wfdb.dl_files` opens two.
"""

import hashlib
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
import requests

from benchmarks.timing import best_seconds, report, report_overhead
from leadwise.tasks.io.fetch import CONNECTIONS, fetch_cohort
from leadwise.tasks.io.physionet import CHECKSUMS_NAME, find_source
from tests.support.mirror import serve_mirror

SOURCE = find_source("ptbxl")
N_FILES, FILE_BYTES = 500, 24_000
LATENCY_S = 0.02


def with_threads(url: str, folder: Path) -> None:
    own = threading.local()

    def save(line: str) -> None:
        sha256, name = line.split()
        if not hasattr(own, "session"):
            own.session = requests.Session()
        data = own.session.get(f"{url}/{name}").content
        assert hashlib.sha256(data).hexdigest() == sha256
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(save, requests.get(f"{url}/{CHECKSUMS_NAME}").text.splitlines()))


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    files = {f"records100/00000/{n:05}_lr.dat": rng.bytes(FILE_BYTES) for n in range(N_FILES)}
    with pytest.MonkeyPatch.context() as patch, serve_mirror(patch) as mirror:
        mirror.publish(SOURCE.project, files)
        mirror.before_answer = lambda _: time.sleep(LATENCY_S)

        def ours() -> None:
            with redirect_stderr(StringIO()):
                fetched = fetch_cohort(SOURCE, folder / "ours", mirror.url, lambda *_: None)
            assert fetched.n_downloaded == N_FILES

        url = f"{mirror.url}/{SOURCE.project}"
        ours_s = best_seconds(ours, repeats=1)
        peer_s = best_seconds(lambda: with_threads(url, folder / "peer"), repeats=1)
    what = f"{N_FILES} verified files"
    report(what, ours_s=ours_s, peer=f"{CONNECTIONS} threads", peer_s=peer_s, target=2)
    waiting_s = LATENCY_S * (1 + N_FILES / CONNECTIONS)
    report_overhead(what, ours_s=ours_s, floor="the waiting alone", floor_s=waiting_s)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
