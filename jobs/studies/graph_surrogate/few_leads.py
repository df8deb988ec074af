"""How well do a few leads classify?

`graph47` gets a new encoder for each set. `dipole`'s one encoder takes any set as it is.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any, cast

from leadwise.jobs.steps import graph_surrogate as steps
from leadwise.jobs.studies.graph_surrogate.plan import Judged, Leads, Parts, Plan, heading_of
from leadwise.jobs.studies.surrogates import FittedSurrogate, train_from, training_set_of
from leadwise.orchestrator.task import Call
from leadwise.tasks.graph_surrogate.heading import Heading
from leadwise.tasks.graph_surrogate.lead_encoders import lead_recipe
from leadwise.tasks.graph_surrogate.settings import Budget
from leadwise.tasks.lead_subsets import parse_subset
from leadwise.tasks.leads import LEADS
from leadwise.tasks.observability.bounds import TWELVE
from leadwise.tasks.surrogate.encoders import ProjectedMlp, ResNet
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.surrogate.trained import Trained

_STARTS = {True: "gentle start", False: "plain start"}
_TEACHERS = {True: "teacher", False: "no teacher"}


def reduced_leads(plan: Plan) -> Parts:
    settings = plan.settings.reduced_leads
    recipe = _recipe(plan, settings.training, gentle_start=settings.gentle_start)
    for original in plan.first_seed:
        heading = heading_of("reduced_leads", original)
        selected = _selected(plan, original)
        named = {name: parse_subset(name) for name in (*settings.lead_sets, *settings.contrasted)}
        runs = {TWELVE: plan.judge(heading.under(TWELVE), original)} | {
            name: _run(plan, heading.under(name), original, leads, recipe)
            for name, leads in {**selected, **named}.items()
        }
        yield [run.main_rows for run in runs.values()]
        pairs = list(combinations((TWELVE, *selected, *settings.contrasted), 2))
        yield _contrast(plan, heading_of("reduced_lead_contrasts", original), runs, pairs)
        yield from _random_triples(plan, original, recipe)
    if graph47 := plan.graph47:
        for name in settings.contrasted:
            yield from _teacher_control(plan, graph47, name)


def single_lead(plan: Plan) -> Parts:
    settings = plan.settings.reduced_leads
    name, lead = settings.single_lead, parse_subset(settings.single_lead)
    usual = _recipe(plan, settings.single_lead_training, gentle_start=settings.gentle_start)
    for original in plan.first_seed:
        heading = heading_of("single_lead", original, name)
        yield _run(plan, heading.under("standard"), original, lead, usual).rows
        if original is plan.graph47:
            yield _run(plan, heading.under("no teacher"), original, lead, usual, teacher=False).rows
            for variant, recipe in _other_encoders(usual).items():
                yield _run(plan, heading.under(variant), original, lead, recipe).rows


def _selected(plan: Plan, original: FittedSurrogate) -> dict[str, Leads]:
    """Return the model's own best triple. The paper picked its own on its test fold."""
    split = plan.core.settings.observability.select_on
    can_select = any(record.split == split for record in plan.core.cohort.records)
    if not (plan.settings.reduced_leads.try_selected and can_select):
        return {}
    return {"selected triple": steps.pick_triple(plan.analysis(original).search(split, "pooled"))}


def _random_triples(plan: Plan, original: FittedSurrogate, recipe: Recipe) -> Parts:
    heading, runs = heading_of("random_triples", original), []
    for index, name in enumerate(plan.settings.reduced_leads.random_triples):
        seed = original.seed + index if original is plan.graph47 else original.seed
        own = replace(heading.under(f"{index + 1}: {name}"), seed=seed)
        runs.append(_run(plan, own, original, parse_subset(name), recipe))
    yield [run.main_rows for run in runs]
    yield steps.average_runs(
        replace(heading.under("mean"), seed=None), [r.class_rows[-1] for r in runs]
    )


def _teacher_control(plan: Plan, original: FittedSurrogate, name: str) -> Parts:
    heading, runs = heading_of("teacher_control", original, name), {}
    for gentle_start, start in _STARTS.items():
        recipe = _recipe(plan, plan.settings.reduced_leads.training, gentle_start=gentle_start)
        for teacher, taught in _TEACHERS.items():
            arm = f"{taught}, {start}"
            runs[arm] = _run(
                plan, heading.under(arm), original, parse_subset(name), recipe, teacher=teacher
            )
    yield [run.main_rows for run in runs.values()]
    pairs = [(f"no teacher, {start}", f"teacher, {start}") for start in _STARTS.values()]
    # The paper's own contrast changes the start too.
    yield _contrast(plan, heading, runs, [*pairs, (pairs[0][0], pairs[1][1])])


def _contrast(
    plan: Plan, heading: Heading, runs: dict[str, Judged], pairs: list[tuple[str, str]]
) -> object:
    sides = {name: (run.heading, run.classified[-1].predictions) for name, run in runs.items()}
    return steps.contrast_calls(heading, sides, pairs, plan.diagnosis.settings.contrast_draws)


def _run(
    plan: Plan,
    heading: Heading,
    original: FittedSurrogate,
    leads: Leads,
    recipe: Recipe,
    *,
    teacher: bool = True,
) -> Judged:
    """Fit every record from one set of leads, with the heading's seed, and classify afresh."""
    device, trained = plan.seen_by(leads), original.trained
    seed = original.seed if heading.seed is None else heading.seed
    if original is plan.graph47:
        trained = _train_encoder(
            device, original, lead_recipe(recipe, cast(Any, leads), teacher=teacher), seed
        )
    fits = tuple(steps.fit_on_leads(trained, shard.beats, leads) for shard in device.sharded.shards)
    fitted = FittedSurrogate(model=original.model, seed=seed, trained=trained, fits=fits)
    return device.judge(heading, fitted, scored_leads=LEADS if teacher else leads)


def _train_encoder(
    device: Plan, original: FittedSurrogate, recipe: Recipe, seed: int
) -> Call[Trained]:
    data = steps.rescale_for(original.trained, training_set_of(device.sharded, recipe))
    start = steps.start_lead_encoder(original.trained, data, seed=seed, recipe=recipe)
    return train_from(start, data, recipe)


def _recipe(plan: Plan, budget: Budget, *, gentle_start: bool) -> Recipe:
    recipe = replace(plan.core.settings.graph47, **vars(budget), gentle_start=gentle_start)
    return recipe if gentle_start else replace(recipe, max_gradient_norm=None)


def _other_encoders(recipe: Recipe) -> dict[str, Recipe]:
    narrow = stiff = usual = recipe.encoder
    if isinstance(usual, ResNet):
        narrow = replace(usual, widths=tuple(max(1, width // 2) for width in usual.widths))
        stiff = replace(usual, dropout=0.5)
    elif isinstance(usual, ProjectedMlp):
        narrow = replace(usual, width=max(1, usual.width // 2))
    return {
        "half widths": replace(recipe, encoder=narrow),
        "more regularised": replace(recipe, encoder=stiff, weight_decay=10 * recipe.weight_decay),
    }
