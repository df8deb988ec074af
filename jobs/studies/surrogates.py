"""Train a surrogate, fit it to every record, and measure how well it redraws them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from leadwise.jobs.steps import surrogates as steps
from leadwise.jobs.steps.statistics import spread_over_seeds
from leadwise.jobs.studies.shards import SHARD_SIZE, Shard, ShardedCohort
from leadwise.orchestrator.task import Call
from leadwise.tasks.beats.shard import Beats
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.surrogate.trained import Fit, Trained
from leadwise.tasks.surrogate.training import TrainingState
from leadwise.tasks.surrogate.training_set import TrainingSet


@dataclass(frozen=True, kw_only=True)
class FittedSurrogate:
    """One model, trained with one seed, and its parameters for every record."""

    model: Surrogate
    seed: int
    trained: Call[Trained]
    fits: tuple[Call[Fit], ...]  # One for each shard of the cohort, in order.


def training_set_of(sharded: ShardedCohort, recipe: Recipe) -> Call[TrainingSet]:
    """Return the beats to learn from. Only early stopping is given the validation records."""
    beats = _offered(sharded.of("train"), recipe)
    if recipe.patience:
        beats += _offered(sharded.of("validation"), recipe)
    return steps.gather_training_set(
        beats, max_records=recipe.max_records, single_class_only=recipe.single_class_only
    )


def _offered(shards: Sequence[Shard], recipe: Recipe) -> list[Call[Beats]]:
    """Return what one split's shards give for training: about `max_records` beats at most."""
    beats = [
        steps.keep_single_class(shard.beats, shard.roster)
        if recipe.single_class_only
        else shard.beats
        for shard in shards
    ]
    # The last shard may be short, so the others must be able to fill the sample without it.
    each = math.ceil(recipe.max_records / max(1, len(shards) - 1))
    if len(shards) == 1 or each >= SHARD_SIZE:
        return beats
    return [steps.thin_shard(shard, max_records=each) for shard in beats]


def train_from(
    state: Call[TrainingState], data: Call[TrainingSet], recipe: Recipe
) -> Call[Trained]:
    """Return the end of a training chain."""
    for stage in range(recipe.n_stages):
        state = steps.train_stage(state, data, recipe=_for_training(recipe), stage=stage)
    trained = steps.finish_training(state)
    return steps.learn_prior(trained, data, refinement_steps=recipe.refinement_steps)


def train_surrogate(
    sharded: ShardedCohort, model: Surrogate, seed: int, recipe: Recipe
) -> Call[Trained]:
    """Train a model from nothing."""
    data = training_set_of(sharded, recipe)
    start = steps.start_training(data, model=model, seed=seed, recipe=_for_training(recipe))
    return train_from(start, data, recipe)


def fitted_to(
    sharded: ShardedCohort, model: Surrogate, seed: int, trained: Call[Trained]
) -> FittedSurrogate:
    """Fit a trained model to every shard."""
    fits = tuple(steps.fit_shard(trained, shard.beats) for shard in sharded.shards)
    return FittedSurrogate(model=model, seed=seed, trained=trained, fits=fits)


def fit_surrogate(
    sharded: ShardedCohort, model: Surrogate, seed: int, recipe: Recipe
) -> FittedSurrogate:
    """Train a model, and fit it to every shard."""
    return fitted_to(sharded, model, seed, train_surrogate(sharded, model, seed, recipe))


def study_redrawing(sharded: ShardedCohort, seeds: Sequence[FittedSurrogate]) -> list[Call[object]]:
    """Return the tables on one model's redrawing and parameters. Details are of its first seed."""
    tables: list[Call[object]] = [steps.list_parameters(seeds[0].model)]
    test = [index for index, shard in enumerate(sharded.shards) if shard.split == "test"]
    summaries = []
    for fitted in seeds:
        scores = [
            steps.score_redrawing(fitted.trained, shard.beats, fit)
            for shard, fit in zip(sharded.shards, fitted.fits, strict=True)
        ]
        tables += scores
        summaries.append(
            steps.summarise_redrawing(
                [scores[index] for index in test],
                [shard.roster for shard in sharded.of("test")],
                model=fitted.model.name,
                seed=fitted.seed,
            )
        )
        if test and fitted is seeds[0]:
            shard, fit, score = sharded.shards[test[0]], fitted.fits[test[0]], scores[test[0]]
            tables.append(
                steps.draw_typical_beats(fitted.trained, shard.beats, shard.roster, fit, score)
            )
    tables += [*summaries, spread_over_seeds(summaries)]
    return [*tables, *_study_parameters(sharded, seeds, test)]


def _study_parameters(
    sharded: ShardedCohort, seeds: Sequence[FittedSurrogate], test: Sequence[int]
) -> Iterator[Call[object]]:
    """Yield the first seed's parameters and its checks, and how far the seeds agree."""
    first = seeds[0]
    for shard, fit in zip(sharded.shards, first.fits, strict=True):
        yield steps.list_record_parameters(first.trained, shard.beats, fit)
    if test:
        shard = sharded.shards[test[0]]
        for check in (steps.check_encoder_alone, steps.check_lead_sets, steps.check_st_shifts):
            yield check(first.trained, shard.beats, shard.roster)
        yield steps.compare_seeds(first.model, [[each.fits[i] for i in test] for each in seeds])


def _for_training(recipe: Recipe) -> Recipe:
    """Return the recipe less what training does not read, so that changing it retrains nothing."""
    return replace(recipe, refinement_steps=0)
