"""`core` beside the first release's, on two cores: beats, surrogates, classes and lead search.

    python -m benchmarks.release [COHORT]

Each runs through its own command, from a cold store, with five seeds. Ours leaves out the findings
and the measurements, but still traces every record. The release had no findings, and measures in
under a second. Its source comes from git, so this needs a checkout with its history.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import duckdb

from benchmarks.inputs import cohort_folder
from benchmarks.timing import best_seconds, report

RELEASE = "6edf7d0"
ROOT = Path(__file__).parent.parent
# The tasks of each stage, under their names in either version.
STAGES = {
    "Beats": "extract_beat|gather_beats",
    "Surrogates": "start_training|train_stage|learn_prior|fit_shard",
    "Four-class task": "describe_(fit|observed)|.*_classifier|predict_classes|refit_shard|probe_.*",
    "Lead search": "score_single_records|search_.*|.*_margins|count_winners|weigh_contributions",
    "All": ".*",
}
ACCURACY = {
    "Median NRMSE": """
        SELECT model, avg(nrmse) FROM (
            SELECT model, median(nrmse) AS nrmse FROM reconstruction WHERE split = 'test'
            GROUP BY model, seed
        ) GROUP BY model ORDER BY model""",
    "Macro-AUROC": """
        SELECT model, avg(value) FROM estimates
        WHERE experiment = 'diagnosis_xgboost' AND metric = 'macro_auroc' AND seed IS NOT NULL
            AND item IN ('measurements', 'C5')
        GROUP BY model ORDER BY model""",
}


def run_seconds(source: Path, study: str, cohort: Path, store: Path) -> float:
    command = [sys.executable, "-m", "leadwise", "run", study, "--cohort", cohort, "--store", store]
    command += ["--set", "resources.local_cpus=2", "--set", "resources.gpu=never"]
    environment = os.environ | {"PYTHONPATH": str(source)}
    return best_seconds(
        lambda: subprocess.run(
            list(map(str, command)), cwd=source, env=environment, check=True, capture_output=True
        ),
        repeats=1,
    )


def rows(store: Path, query: str, *values: str) -> list[tuple[str, float]]:
    with duckdb.connect(store / "results.duckdb", read_only=True) as database:
        return database.execute(query, values).fetchall()


def compare(cohort: Path, scratch: Path) -> None:
    source, theirs, ours = scratch / "release", scratch / "theirs", scratch / "ours"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "--quiet", RELEASE], check=True)
    peer_s = run_seconds(source, "core", cohort, theirs)
    ours_s = run_seconds(ROOT, str(ROOT / "benchmarks/shared_core.py"), cohort, ours)
    report(f"`core` on {cohort.name}", ours_s=ours_s, peer=RELEASE, peer_s=peer_s, target=2)
    task_seconds = "SELECT '', sum(seconds) FROM task_runs WHERE regexp_full_match(task, ?)"
    for stage, tasks in STAGES.items():
        ours_s, peer_s = (rows(store, task_seconds, tasks)[0][1] for store in (ours, theirs))
        report(f"  {stage}, in tasks", ours_s=ours_s, peer=RELEASE, peer_s=peer_s, target=2)
    for name, query in ACCURACY.items():
        for (model, own), (_, before) in zip(rows(ours, query), rows(theirs, query), strict=True):
            print(f"  {name} of {model}, mean of five seeds: {own:.4f}; {RELEASE}: {before:.4f}")


if __name__ == "__main__":
    given = nullcontext(Path(sys.argv[1]).resolve()) if sys.argv[1:] else cohort_folder()
    with given as cohort, tempfile.TemporaryDirectory() as scratch:
        compare(cohort, Path(scratch))
