"""CPU time in which the fast recipe reaches the published recipe's best validation NRMSE.

Both train `graph47` on the same beats, on one thread. A small cohort gives the published recipe
few steps in an epoch, and its patience may end it before it has learned. So it is judged as it
is, and also after 150 and 240 epochs with no early stop, when it is charged only up to its best.

That run takes about seven minutes, so its curve is kept under `build/`. A later run repeats the
first 30 epochs, which times them afresh and shows whether the curve still holds.
"""

import json
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.inputs import SEED, benchmark_cohort
from benchmarks.timing import one_thread, report
from leadwise.jobs.studies.core.shards import shard_cohort
from leadwise.orchestrator.task import step
from leadwise.tasks.io.cohorts.cohort import Cohort
from leadwise.tasks.signal.median import BeatSettings
from leadwise.tasks.surrogate.fitting import fit_beats
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.recipe import FAST, PUBLISHED, nrmse
from leadwise.tasks.surrogate.training import (
    TrainingSet,
    finish_training,
    gather_training_set,
    keep_single_class,
    start_training,
    train_stage,
)
from tests.support.evaluate import evaluate

# An epoch is one pass here, so that the peer is not charged for the steps of a larger cohort.
PEER = replace(PUBLISHED, min_epoch_records=0)
LONGER_EPOCHS = 240
STAGE_EPOCHS = 10
CHECKED_EPOCHS = 30  # The lead field has learned for ten of them.
FAST_EPOCHS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 90, 128, 180)
CURVE = Path("build/published_curve.json")


class CurvePoint(NamedTuple):
    n_epochs: int
    best_epoch: int
    best_nrmse: float

    def is_close_to(self, other: "CurvePoint") -> bool:
        return self[:2] == other[:2] and math.isclose(self[2], other[2], rel_tol=1e-3)

    @property
    def ends_published_run(self) -> bool:
        idle_epochs = self.n_epochs - self.best_epoch
        return idle_epochs >= PEER.patience or self.n_epochs == PEER.epochs


def training_set(cohort: Cohort) -> TrainingSet:
    sharded = shard_cohort(cohort, BeatSettings())
    shards = sharded.of("train") + sharded.of("validation")
    beats = [step(keep_single_class)(shard.beats, shard.roster) for shard in shards]
    return evaluate(step(gather_training_set)(beats, max_records=PEER.max_records))


def published_curve(data: TrainingSet) -> tuple[list[CurvePoint], float]:
    """Return the progress after each stage, and the least CPU seconds of an epoch."""
    n_stages = LONGER_EPOCHS // STAGE_EPOCHS
    recipe = replace(PEER, epochs=LONGER_EPOCHS, n_stages=n_stages)
    kept = json.loads(CURVE.read_text()).get(repr(PEER), []) if CURVE.exists() else []
    kept = [CurvePoint(*each) for each in kept]
    state = start_training(data, model=Graph47(), seed=SEED, recipe=recipe)
    curve, stage_s = [], []
    for stage in range(n_stages):
        end, start = STAGE_EPOCHS * (stage + 1), time.process_time()
        while state.checkpoint.n_epochs_done < end:
            state = train_stage(state, data, recipe=recipe, stage=stage)
            curve.append(
                CurvePoint(
                    state.checkpoint.n_epochs_done,
                    state.checkpoint.best.epoch,
                    state.checkpoint.best.error,
                )
            )
            if state.checkpoint.n_epochs_done - state.checkpoint.best.epoch >= recipe.patience:
                recipe = replace(recipe, patience=LONGER_EPOCHS)
        stage_s.append(time.process_time() - start)
        print(f"published recipe: {curve[-1]}", flush=True)
        if end == CHECKED_EPOCHS and any(curve[-1].is_close_to(each) for each in kept):
            curve += [each for each in kept if each.n_epochs > end]
            break
    CURVE.parent.mkdir(exist_ok=True)
    CURVE.write_text(json.dumps({repr(PEER): curve}))
    return curve, min(stage_s) / STAGE_EPOCHS


def fast_run(data: TrainingSet, epochs: int) -> tuple[float, float]:
    """Return the validation NRMSE of a whole run of so many epochs, and its CPU seconds."""
    recipe = replace(FAST, epochs=epochs, min_epoch_records=0, n_stages=1)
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
    stop = next(each for each in curve if each.ends_published_run)
    longer = (each for each in curve if each.n_epochs in (PEER.epochs, LONGER_EPOCHS))
    for peer in dict.fromkeys([stop, *longer]):
        while error > peer.best_nrmse:
            epochs, error, seconds = next(runs, (epochs, -math.inf, math.inf))
        report(
            f"fast recipe, {epochs} epochs to NRMSE {error:.3f}",
            ours_s=seconds,
            peer=f"published, {peer.best_nrmse:.3f} at epoch {peer.best_epoch} of {peer.n_epochs}",
            peer_s=epoch_s * (peer.n_epochs if peer is stop else peer.best_epoch),
            target=100,
        )


def main() -> None:
    with benchmark_cohort() as cohort:
        compare(training_set(cohort))


if __name__ == "__main__":
    with one_thread():
        main()
