"""Lays out the training of a surrogate, and its fit to every record, on a GPU where one pays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from leadwise.jobs.studies.core.shards import SHARD_SIZE, Shard, ShardedCohort
from leadwise.orchestrator.task import Call, Result, Task, step
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.beats import Beats
from leadwise.tasks.surrogate.fitting import (
    PRIOR_RECORDS,
    ROUNDS_FROM_NEUTRAL,
    fit_shard,
    learn_prior,
)
from leadwise.tasks.surrogate.metrics import TrainingOutcome, assess_training
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.surrogate.trained import Fit, Trained
from leadwise.tasks.surrogate.training import (
    TrainingSet,
    TrainingState,
    finish_training,
    gather_training_set,
    keep_single_class,
    start_training,
    thin_shard,
    train_stage,
)

# Shares of a GPU. A surrogate's steps leave most of one idle, and take little of its memory.
_GPU_SHARE, _SURROGATE_GPU_SHARE = 0.2, 0.1
_REFINEMENT_STEP_CPU_S = 7e-4  # For one record.
NEUTRAL_FIT_STEPS = sum(ROUNDS_FROM_NEUTRAL)


def gpu_step(
    function: Callable[..., Result], cpu_s: float, share: float = _GPU_SHARE
) -> Task[Result]:
    """Return a step that a GPU speeds up, and that takes about `cpu_s` seconds on one core."""
    # As a power of two, the estimate makes few distinct tasks of one function.
    return step(function, gpus=share, cpu_s=2.0 ** round(math.log2(max(cpu_s, 0.1))))


def fit_step(function: Callable[..., Result], n_records: int, n_steps: int) -> Task[Result]:
    """Return a step that refines so many fits. An encoder alone is too quick to need a GPU."""
    cpu_s = _REFINEMENT_STEP_CPU_S * n_records * n_steps
    return gpu_step(function, cpu_s) if n_steps else step(function)


@dataclass(frozen=True, kw_only=True)
class FittedSurrogate:
    """One model, trained with one seed, and its parameters for every record."""

    model: Surrogate
    seed: int
    trained: Call[Trained]
    fits: tuple[Call[Fit], ...]  # One for each shard of the cohort, in order.
    refinement_steps: int = 0

    def outcome(
        self, sharded: ShardedCohort, leads: Sequence[str] = LEADS
    ) -> Call[TrainingOutcome]:
        """Return whether training stalled, by the first validation shard's error in `leads`."""
        pairs = zip(sharded.shards, self.fits, strict=True)
        shard, fit = next((shard, fit) for shard, fit in pairs if shard.split == "validation")
        return step(assess_training)(self.trained, shard.beats, shard.roster, fit, leads)


def training_set_of(sharded: ShardedCohort, recipe: Recipe) -> Call[TrainingSet]:
    """Return the beats to learn from. Only early stopping is given the validation records."""
    beats = _offered(sharded.of("train"), recipe)
    if recipe.patience:
        beats += _offered(sharded.of("validation"), recipe)
    return step(gather_training_set, is_copy=True)(
        beats, max_records=recipe.max_records, single_class_only=recipe.single_class_only
    )


def _offered(shards: Sequence[Shard], recipe: Recipe) -> list[Call[Beats]]:
    """Return what one split's shards give for training: about `max_records` beats at most."""
    beats = [
        step(keep_single_class, is_copy=True)(shard.beats, shard.roster)
        if recipe.single_class_only
        else shard.beats
        for shard in shards
    ]
    # The last shard may be short, so the others must be able to fill the sample without it.
    each = math.ceil(recipe.max_records / max(1, len(shards) - 1))
    if len(shards) == 1 or each >= SHARD_SIZE:
        return beats
    return [step(thin_shard, is_copy=True)(shard, max_records=each) for shard in beats]


def train_from(
    sharded: ShardedCohort, state: Call[TrainingState], data: Call[TrainingSet], recipe: Recipe
) -> Call[Trained]:
    """Return the end of a training chain on `data`, which is drawn from a cohort."""
    n_records = max(1, sharded.n_records("train", recipe.max_records))
    n_drawn = recipe.n_epochs(n_records) * recipe.epoch_records(n_records)
    stage_cpu_s = n_drawn * recipe.encoder.cpu_s_per_record / recipe.n_stages
    train = gpu_step(train_stage, stage_cpu_s, _SURROGATE_GPU_SHARE)
    for stage in range(recipe.n_stages):
        state = train(state, data, recipe=_for_training(recipe), stage=stage)
    learn = fit_step(learn_prior, min(n_records, PRIOR_RECORDS), recipe.refinement_steps)
    trained = step(finish_training, is_copy=True)(state)
    return learn(trained, data, refinement_steps=recipe.refinement_steps)


def train_surrogate(
    sharded: ShardedCohort, model: Surrogate, seed: int, recipe: Recipe
) -> Call[Trained]:
    """Train a model from nothing."""
    data = training_set_of(sharded, recipe)
    start = step(start_training, is_copy=True)(
        data, model=model, seed=seed, recipe=_for_training(recipe)
    )
    return train_from(sharded, start, data, recipe)


def fitted_to(
    sharded: ShardedCohort,
    model: Surrogate,
    seed: int,
    trained: Call[Trained],
    refinement_steps: int,
) -> FittedSurrogate:
    """Fit a trained model to every shard."""
    fits = tuple(
        fit_step(fit_shard, len(shard.records), refinement_steps)(trained, shard.beats)
        for shard in sharded.shards
    )
    return FittedSurrogate(
        model=model, seed=seed, trained=trained, fits=fits, refinement_steps=refinement_steps
    )


def fit_surrogate(
    sharded: ShardedCohort, model: Surrogate, seed: int, recipe: Recipe
) -> FittedSurrogate:
    """Train a model, and fit it to every shard."""
    trained = train_surrogate(sharded, model, seed, recipe)
    return fitted_to(sharded, model, seed, trained, recipe.refinement_steps)


def _for_training(recipe: Recipe) -> Recipe:
    """Return the recipe less what training does not read, so that changing it retrains nothing."""
    return replace(recipe, refinement_steps=0)
