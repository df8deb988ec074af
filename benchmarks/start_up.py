"""`leadwise analyze` on one file, beside the import of its libraries."""

import os
from pathlib import Path

from benchmarks.timing import process_seconds, report

# The garbage collector is set as the command line sets it.
IMPORTS = """
import atexit, gc
atexit.register(gc.freeze)
gc.set_threshold(200_000)
import jinja2, numpy, safetensors, scipy.signal, torch, typer, xgboost
"""
N_ROUNDS = 5


def analyze_beside_imports(header: Path, out: Path, *model_options: object) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The libraries' bytecode is cached too.
    sides = ("-m", "leadwise", "analyze", header, "--out", out, *model_options), ("-c", IMPORTS)
    # They take turns, since the machine's speed drifts by more than their difference.
    rounds = [[process_seconds(*side, repeats=1) for side in sides] for _ in range(N_ROUNDS)]
    ours_s, peer_s = map(min, zip(*rounds, strict=True))
    what = "one file, with its page, in a new process"
    report(what, ours_s=ours_s, peer="importing its libraries", peer_s=peer_s, target=1 / 1.3)
