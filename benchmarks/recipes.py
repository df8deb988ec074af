"""CPU time in which the fast recipe reaches the published recipe's best validation NRMSE.

Both train `graph47` on the same beats, on one thread. The published recipe is judged after its
150 epochs, and again near its plateau, as a small cohort gives it few steps in an epoch. It is
charged only for the epochs up to its best.

The published run takes about eight minutes, so its curve is kept under `build/`. A later run
repeats the first stage, which times an epoch afresh and shows whether the curve still holds.
"""

import json
import math
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from threadpoolctl import threadpool_limits

from benchmarks.timing import report
from leadwise.jobs.steps import surrogates as steps
from leadwise.jobs.studies.shards import shard_cohort
from leadwise.tasks.beats.settings import BeatSettings
from leadwise.tasks.cohorts.open import open_cohort
from leadwise.tasks.cohorts.settings import CohortSettings
from leadwise.tasks.surrogate.fitting import fit_beats
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.losses import nrmse
from leadwise.tasks.surrogate.recipe import FAST, PUBLISHED
from leadwise.tasks.surrogate.training import finish_training, start_training, train_stage
from leadwise.tasks.surrogate.training_set import TrainingSet
from leadwise.tasks.synthetic.cohort import write_synthetic_cohort
from tests.support.evaluate import evaluate

SEED = 42
PLATEAU_EPOCHS = 400
STAGE_EPOCHS = 10
FAST_EPOCHS = (2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 90, 128, 180)
CURVE = Path("build/published_curve.json")


class Progress(NamedTuple):
    n_epochs: int
    best_epoch: int
    best_nrmse: float


def training_set(folder: Path) -> TrainingSet:
    sharded = shard_cohort(open_cohort(folder, CohortSettings()), BeatSettings())
    shards = sharded.of("train") + sharded.of("validation")
    beats = [steps.keep_single_class(shard.beats, shard.roster) for shard in shards]
    return evaluate(steps.gather_training_set(beats, max_records=PUBLISHED.max_records))


def published_curve(data: TrainingSet) -> tuple[list[Progress], float]:
    """Return the progress after each stage, and the CPU seconds of an epoch."""
    n_stages = PLATEAU_EPOCHS // STAGE_EPOCHS
    recipe = replace(PUBLISHED, epochs=PLATEAU_EPOCHS, patience=PLATEAU_EPOCHS, n_stages=n_stages)
    kept = [Progress(*each) for each in json.loads(CURVE.read_text())] if CURVE.exists() else []
    state = start_training(data, model=Graph47(), seed=SEED, recipe=recipe)
    curve, stage_s = [], []
    for stage in range(n_stages):
        start = time.process_time()
        state = train_stage(state, data, recipe=recipe, stage=stage)
        stage_s.append(time.process_time() - start)
        curve.append(Progress(state.n_epochs_done, state.best.epoch, state.best.nrmse))
        if len(kept) == n_stages and math.isclose(
            kept[0].best_nrmse, curve[0].best_nrmse, rel_tol=1e-3
        ):
            return kept, stage_s[0] / STAGE_EPOCHS
        print(f"published recipe: {curve[-1]}, {sum(stage_s):.0f} s", flush=True)
    CURVE.parent.mkdir(exist_ok=True)
    CURVE.write_text(json.dumps(curve))
    return curve, min(stage_s) / STAGE_EPOCHS


def fast_run(data: TrainingSet, epochs: int) -> tuple[float, float]:
    """Return the validation NRMSE of a whole run of so many epochs, and its CPU seconds."""
    recipe = replace(FAST, epochs=epochs, n_stages=1)
    start = time.process_time()
    state = start_training(data, model=Graph47(), seed=SEED, recipe=recipe)
    trained = finish_training(train_stage(state, data, recipe=recipe, stage=0))
    seconds = time.process_time() - start
    position = trained.position(fit_beats(trained, data.scaler.unscale(data.validation)))
    errors = nrmse(torch.tensor(data.validation), trained.decoder()(position))
    return float(errors.quantile(0.5)), seconds


def compare(data: TrainingSet) -> None:
    curve, epoch_s = published_curve(data)
    runs = ((epochs, *fast_run(data, epochs)) for epochs in FAST_EPOCHS)
    epochs, error, seconds = next(runs)
    for peer in (each for each in curve if each.n_epochs in (PUBLISHED.epochs, PLATEAU_EPOCHS)):
        while error > peer.best_nrmse:
            epochs, error, seconds = next(runs, (epochs, -math.inf, math.inf))
        report(
            f"fast recipe, {epochs} epochs to NRMSE {error:.3f}",
            ours_s=seconds,
            peer=f"published, {peer.best_nrmse:.3f} at epoch {peer.best_epoch} of {peer.n_epochs}",
            peer_s=epoch_s * peer.best_epoch,
            target=100,
        )


def main() -> None:
    if real_data := os.environ.get("LEADWISE_REAL_DATA"):
        return compare(training_set(Path(real_data) / "ptbxl"))
    with tempfile.TemporaryDirectory() as folder:
        write_synthetic_cohort(Path(folder), 600, SEED)
        return compare(training_set(Path(folder)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
