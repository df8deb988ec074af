"""Train a surrogate, fit it to every record, and measure how well it redraws them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from leadwise.jobs.steps import surrogates as steps
from leadwise.jobs.studies.shards import ShardedCohort
from leadwise.orchestrator.task import Call
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.surrogate.trained import Fit, Trained


@dataclass(frozen=True, kw_only=True)
class FittedSurrogate:
    """One model, trained with one seed, and its parameters for every record."""

    model: Surrogate
    seed: int
    trained: Call[Trained]
    fits: tuple[Call[Fit], ...]  # One for each shard of the cohort, in order.


def train_surrogate(
    sharded: ShardedCohort, model: Surrogate, seed: int, recipe: Recipe
) -> Call[Trained]:
    """Return the end of a training chain. Only early stopping is given the validation records."""
    shards = sharded.of("train") + (sharded.of("validation") if recipe.patience else [])
    beats = [
        steps.keep_single_class(shard.beats, shard.roster)
        if recipe.single_class_only
        else shard.beats
        for shard in shards
    ]
    data = steps.gather_training_set(beats, max_records=recipe.max_records)
    # Training does not read this setting, so changing it must not repeat the chain.
    refinement_steps, recipe = recipe.refinement_steps, replace(recipe, refinement_steps=0)
    state = steps.start_training(data, model=model, seed=seed, recipe=recipe)
    for stage in range(recipe.n_stages):
        state = steps.train_stage(state, data, recipe=recipe, stage=stage)
    return steps.learn_prior(steps.finish_training(state), data, refinement_steps=refinement_steps)


def fit_surrogate(
    sharded: ShardedCohort, model: Surrogate, seed: int, recipe: Recipe
) -> FittedSurrogate:
    """Train a model, and fit it to every shard."""
    trained = train_surrogate(sharded, model, seed, recipe)
    fits = tuple(steps.fit_shard(trained, shard.beats) for shard in sharded.shards)
    return FittedSurrogate(model=model, seed=seed, trained=trained, fits=fits)


def study_redrawing(sharded: ShardedCohort, seeds: Sequence[FittedSurrogate]) -> list[Call[object]]:
    """Return the tables on one model's redrawing. Example beats come from its first seed."""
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
    return [*tables, *summaries, steps.summarise_redrawing_seeds(summaries)]
