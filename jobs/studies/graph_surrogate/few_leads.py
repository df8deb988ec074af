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
from leadwise.tasks.leads import LEADS
from leadwise.tasks.observability.bounds import TWELVE
from leadwise.tasks.recovery.experiments.settings import parse_lead_set
from leadwise.tasks.surrogate.encoders import ProjectedMlp, ResNet
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.surrogate.trained import Trained

_STARTS = {True: "gentle start", False: "plain start"}
_TEACHERS = {True: "teacher", False: "no teacher"}


def reduced_leads(plan: Plan) -> Parts:
    settings = plan.settings.reduced_leads
    recipe = _recipe(plan, settings.training, gentle_start=settings.gentle_start)
    for locked in plan.locked:
        heading = heading_of("reduced_leads", locked)
        selected = _selected(plan, locked)
        named = {name: parse_lead_set(name) for name in (*settings.lead_sets, *settings.contrasted)}
        runs = {TWELVE: plan.judge(heading.under(TWELVE), locked)} | {
            name: _run(plan, heading.under(name), locked, leads, recipe)
            for name, leads in {**selected, **named}.items()
        }
        yield [(run.fit, run.calls[-1:]) for run in runs.values()]
        pairs = list(combinations((TWELVE, *selected, *settings.contrasted), 2))
        yield _contrast(plan, heading_of("reduced_lead_contrasts", locked), runs, pairs)
        yield from _random_triples(plan, locked, recipe)
    if locked_graph47 := plan.graph47:
        for name in settings.contrasted:
            yield from _teacher_control(plan, locked_graph47, name)


def single_lead(plan: Plan) -> Parts:
    settings = plan.settings.reduced_leads
    name, lead = settings.single_lead, parse_lead_set(settings.single_lead)
    usual = _recipe(plan, settings.single_lead_training, gentle_start=settings.gentle_start)
    for locked in plan.locked:
        heading = heading_of("single_lead", locked, name)
        yield _run(plan, heading.under("standard"), locked, lead, usual).rows
        if locked is plan.graph47:
            yield _run(plan, heading.under("no teacher"), locked, lead, usual, teacher=False).rows
            for variant, recipe in _other_encoders(usual).items():
                yield _run(plan, heading.under(variant), locked, lead, recipe).rows


def _selected(plan: Plan, locked: FittedSurrogate) -> dict[str, Leads]:
    """Return the model's own best triple. The paper picked its own on its test fold."""
    split = plan.core.settings.observability.select_on
    can_select = any(record.split == split for record in plan.core.cohort.records)
    if not (plan.settings.reduced_leads.try_selected and can_select):
        return {}
    return {"selected triple": steps.pick_triple(plan.analysis(locked).search(split, "pooled"))}


def _random_triples(plan: Plan, locked: FittedSurrogate, recipe: Recipe) -> Parts:
    heading, runs = heading_of("random_triples", locked), []
    for index, name in enumerate(plan.settings.reduced_leads.random_triples):
        seed = locked.seed + index if locked is plan.graph47 else locked.seed
        own = replace(heading.under(f"{index + 1}: {name}"), seed=seed)
        runs.append(_run(plan, own, locked, parse_lead_set(name), recipe))
    yield [(run.fit, run.calls[-1:]) for run in runs]
    yield steps.average_runs(replace(heading.under("mean"), seed=None), [r.calls[-1] for r in runs])


def _teacher_control(plan: Plan, locked: FittedSurrogate, name: str) -> Parts:
    heading, runs = heading_of("teacher_control", locked, name), {}
    for gentle_start, start in _STARTS.items():
        recipe = _recipe(plan, plan.settings.reduced_leads.training, gentle_start=gentle_start)
        for teacher, taught in _TEACHERS.items():
            arm = f"{taught}, {start}"
            runs[arm] = _run(
                plan, heading.under(arm), locked, parse_lead_set(name), recipe, teacher=teacher
            )
    yield [(run.fit, run.calls[-1:]) for run in runs.values()]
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
    locked: FittedSurrogate,
    leads: Leads,
    recipe: Recipe,
    *,
    teacher: bool = True,
) -> Judged:
    """Fit every record from one set of leads, with the heading's seed, and classify afresh."""
    device, trained = plan.seen_by(leads), locked.trained
    seed = locked.seed if heading.seed is None else heading.seed
    if locked is plan.graph47:
        trained = _train_encoder(
            device, locked, lead_recipe(recipe, cast(Any, leads), teacher=teacher), seed
        )
    fits = tuple(steps.fit_on_leads(trained, shard.beats, leads) for shard in device.sharded.shards)
    fitted = FittedSurrogate(model=locked.model, seed=seed, trained=trained, fits=fits)
    return device.judge(heading, fitted, scored_leads=LEADS if teacher else leads)


def _train_encoder(
    device: Plan, locked: FittedSurrogate, recipe: Recipe, seed: int
) -> Call[Trained]:
    data = steps.rescale_for(locked.trained, training_set_of(device.sharded, recipe))
    start = steps.start_lead_encoder(locked.trained, data, seed=seed, recipe=recipe)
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
