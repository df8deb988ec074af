"""Fit and classify from a few leads.

`graph47` gets a new encoder for each set, as published. Any other model's encoder takes the set as
it is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, cast

from leadwise.jobs.reporting.blocks import Blocks, Figure, Finding, Note
from leadwise.jobs.reporting.estimates import Estimates
from leadwise.jobs.reporting.plots import dot_plot
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.tables import grouped
from leadwise.jobs.reporting.words import listed
from leadwise.jobs.studies.core.training import (
    FittedSurrogate,
    fit_step,
    train_from,
    training_set_of,
)
from leadwise.jobs.studies.experiment import Experiment, class_labels
from leadwise.jobs.studies.graph_surrogate.few_leads import encoders, realignment
from leadwise.jobs.studies.graph_surrogate.few_leads.settings import EncoderBudget, FewLeadSettings
from leadwise.jobs.studies.graph_surrogate.information.triples import pick_triple
from leadwise.jobs.studies.graph_surrogate.inputs import (
    EstimateRows,
    GivenLeads,
    RunScores,
    SharedSettings,
    SurrogateStudy,
)
from leadwise.jobs.studies.graph_surrogate.run_tables import (
    AUROC,
    NRMSE,
    by_run,
    of_parameters,
    runs_table,
    stalls,
)
from leadwise.jobs.studies.graph_surrogate.scores import average_runs, contrast_predictions
from leadwise.orchestrator.blocks import in_blocks
from leadwise.orchestrator.task import step
from leadwise.tasks.leads.names import parse_subset
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.observability.bounds import TWELVE
from leadwise.tasks.statistics.results import ResultKey
from leadwise.tasks.surrogate.fitting import fit_shard
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.recipe import Recipe

_REALIGN_CPU_S = 0.3  # For a block of records and one set.
_SELECTED = "selected triple"
_STARTS = {True: "gentle start", False: "plain start"}
_TEACHERS = {True: "teacher", False: "no teacher"}
_SCORES = {"Macro-AUROC": AUROC, "NRMSE, 12 leads": NRMSE}
_CONTRASTS = {"auroc_difference": "Difference", "p_value": "p", "p_adjusted": "Adjusted p"}


@dataclass(frozen=True)
class _LeadSet:
    leads: GivenLeads
    study: SurrogateStudy[FewLeadSettings]  # On the beats as those leads time them.


def _lead_sets(
    study: SurrogateStudy[FewLeadSettings], named: Mapping[str, GivenLeads]
) -> dict[str, _LeadSet]:
    """Return each set with its beats. These sets share the reading and filtering of a record."""
    if not (named and study.settings.reduced_leads.realign):
        return {name: _LeadSet(leads, study) for name, leads in named.items()}
    # Only what is gathered from them need stay in the store.
    realign = step(realignment.realign_block, cpu_s=_REALIGN_CPU_S * len(named), is_copy=True)
    by_shard = []
    for shard in study.sharded.shards:
        sources = {each.record_id: study.cohort.sources[each.record_id] for each in shard.records}
        blocks = [
            realign([*named.values()], shard.roster, block, study.core.settings.beats)
            for block in in_blocks(sources)
        ]
        realigned = step(realignment.gather_realigned).map(
            range(len(named)), roster=shard.roster, blocks=blocks
        )
        by_shard.append([replace(shard, beats=beats) for beats in realigned])
    return {
        name: _LeadSet(leads, replace(study, sharded=replace(study.sharded, shards=shards)))
        for (name, leads), shards in zip(named.items(), zip(*by_shard, strict=True), strict=True)
    }


def _single_lead(study: SurrogateStudy[FewLeadSettings]) -> dict[str, _LeadSet]:
    """It is realigned alone, so that both experiments share its beats."""
    name = study.settings.reduced_leads.single_lead
    return _lead_sets(study, {name: parse_subset(name)})


def _run(
    key: ResultKey,
    lead_set: _LeadSet,
    original: FittedSurrogate,
    recipe: Recipe,
    *,
    teacher: bool = True,
) -> RunScores:
    """Fit every record from a set's leads, with the key's seed, and classify afresh."""
    study, leads, trained = lead_set.study, lead_set.leads, original.trained
    seed = original.seed if key.seed is None else key.seed
    if type(original.model) is Graph47:
        own = encoders.lead_recipe(recipe, cast(Any, leads), teacher=teacher)
        data = step(encoders.rescale_for)(trained, training_set_of(study.sharded, own))
        start = step(encoders.start_lead_encoder)(trained, data, seed=seed, recipe=own)
        trained = train_from(study.sharded, start, data, own)
    fits = tuple(
        fit_step(fit_shard, len(shard.records), original.refinement_steps)(
            trained, shard.beats, leads
        )
        for shard in study.sharded.shards
    )
    fitted = FittedSurrogate(model=original.model, seed=seed, trained=trained, fits=fits)
    return study.score_run(key, fitted, scored_leads=LEADS if teacher else leads)


def _recipe(
    study: SurrogateStudy[SharedSettings], budget: EncoderBudget, *, gentle_start: bool
) -> Recipe:
    recipe = replace(
        study.core.settings.recipe(Graph47.name), **vars(budget), gentle_start=gentle_start
    )
    return recipe if gentle_start else replace(recipe, max_gradient_norm=None)


def _reduce_leads(study: SurrogateStudy[FewLeadSettings]) -> Iterator[object]:
    settings = study.settings.reduced_leads
    recipe = _recipe(study, settings.training, gentle_start=settings.gentle_start)
    named = (*settings.lead_sets, *settings.contrasted)
    others = [name for name in (*named, *settings.random_triples) if name != settings.single_lead]
    sets = _single_lead(study) | _lead_sets(study, {name: parse_subset(name) for name in others})
    for original in study.first_seed:
        key, selected = study.key("reduced_leads", original), _selected(study, original)
        runs = {TWELVE: study.score_run(key.under(leads=TWELVE), original)}
        for name, lead_set in (selected | {name: sets[name] for name in named}).items():
            runs[name] = _run(key.under(leads=name), lead_set, original, recipe)
        yield [run.main_rows for run in runs.values()]
        pairs = list(combinations((TWELVE, *selected, *settings.contrasted), 2))
        yield _contrast(study, study.key("reduced_lead_contrasts", original), runs, pairs)
        yield from _random_triples(study, sets, original, recipe)
    if graph47 := study.graph47:
        for name in settings.contrasted:
            key = study.key("teacher_control", graph47).under(leads=name)
            yield from _teacher_control(key, sets[name], graph47)


def _selected(
    study: SurrogateStudy[FewLeadSettings], original: FittedSurrogate
) -> dict[str, _LeadSet]:
    """Return the model's own best triple. The paper picked its own on its test fold."""
    split = study.core.settings.observability.select_on
    can_select = any(record.split == split for record in study.cohort.records)
    if not (study.settings.reduced_leads.try_selected and can_select):
        return {}
    triple = step(pick_triple)(study.observability(original).search(split, "pooled"))
    return _lead_sets(study, {_SELECTED: triple})


def _random_triples(
    study: SurrogateStudy[FewLeadSettings],
    sets: dict[str, _LeadSet],
    original: FittedSurrogate,
    recipe: Recipe,
) -> Iterator[object]:
    model, runs = original.model.name, []
    for index, name in enumerate(study.settings.reduced_leads.random_triples):
        seed = original.seed + index if original is study.graph47 else original.seed
        key = ResultKey("random_triples", model, seed, item=(f"{index + 1}: {name}",))
        key = key.labelled(condition=str(index + 1), leads=name)
        runs.append(_run(key, sets[name], original, recipe))
    yield [run.main_rows for run in runs]
    mean = ResultKey("random_triples", model).under(condition="mean")
    yield step(average_runs)(mean, [run.class_rows[-1] for run in runs])


def _teacher_control(
    key: ResultKey, lead_set: _LeadSet, original: FittedSurrogate
) -> Iterator[object]:
    study, runs = lead_set.study, {}
    for gentle_start, start in _STARTS.items():
        recipe = _recipe(study, study.settings.reduced_leads.training, gentle_start=gentle_start)
        for teacher, taught in _TEACHERS.items():
            arm = f"{taught}, {start}"
            runs[arm] = _run(key.under(condition=arm), lead_set, original, recipe, teacher=teacher)
    yield [run.main_rows for run in runs.values()]
    pairs = [(f"no teacher, {start}", f"teacher, {start}") for start in _STARTS.values()]
    # The paper's own contrast changes the start too.
    yield _contrast(study, key, runs, [*pairs, (pairs[0][0], pairs[1][1])])


def _contrast(
    study: SurrogateStudy[SharedSettings],
    key: ResultKey,
    runs: dict[str, RunScores],
    pairs: list[tuple[str, str]],
) -> EstimateRows:
    sides = {name: (run.key, run.classified[-1].predictions) for name, run in runs.items()}
    draws = study.diagnosis.settings.contrast_draws
    return step(contrast_predictions)(replace(key, null_because=None), sides, pairs, draws)


def _report_reduced_leads(results: RunResults) -> Blocks:
    yield Note(
        "graph47 gets a new encoder for each set of leads, and keeps its decoder. Another model's "
        "one encoder takes any set. Each classifier is trained again. With the teacher, an encoder "
        "learns to fit all twelve leads, and without it only its own."
    )
    found = results.estimates("reduced_leads")
    random, control = results.estimates("random_triples"), results.estimates("teacher_control")
    yield from _name_selected(results, found)
    yield from stalls(Estimates((*found, *random, *control)))
    order = sorted(found.distinct("leads"), key=lambda leads: (leads != TWELVE, "+" not in leads))
    shown = by_run(found, _SCORES, first=order)
    yield runs_table("reduced leads", "Test records, seen through each set.", shown, "leads")
    if differences := results.estimates("reduced_lead_contrasts").where(metric=_CONTRASTS):
        caption = "Paired differences in macro-AUROC; p is adjusted for each model's family."
        yield runs_table("reduced lead contrasts", caption, differences, "leads")
    yield from _report_controls(random, control)
    auroc = shown.where(metric="Macro-AUROC")
    means = random.where(condition="mean", metric="macro_auroc")
    points = [*auroc, *means.labelled(leads="random triples, mean")]
    plot = dot_plot(points, rows="leads", x_label="Macro-AUROC on test records")
    yield Figure("reduced leads", "Diagnosis from each set of leads.", plot)
    for model, own in grouped(auroc.known(), "model").items():
        scores = (f"{e.texts()[0]} from {'the ' * (e.leads == _SELECTED)}{e.leads}" for e in own)
        yield Finding(f"{model}'s macro-AUROC is {listed(scores)}.")


def _name_selected(results: RunResults, found: Estimates) -> Blocks:
    if found.where(leads=_SELECTED) and results.has("lead_choices"):
        choices = results.rows(
            """
            FROM lead_choices WHERE rule = 'd_optimal' AND noise_model = 'identity'
                AND pooling = 'pooled' AND seed = ? ORDER BY model
            """,
            found[0].seed,
        )
        yield Note(
            f"The selected triple is {listed(f'{row.leads} for {row.model}' for row in choices)}: "
            "the best by pooled D under unit noise. The paper picked I+V1+V4 on its test fold."
        )


def _report_controls(random: Estimates, control: Estimates) -> Blocks:
    draws = Estimates(replace(e, leads="", condition=f"{e.condition}: {e.leads}") for e in random)
    table = runs_table("random triples", "Triples drawn at random.", by_run(draws, _SCORES), "run")
    yield replace(table, folded=True)
    means = random.where(condition="mean")
    for mean in (each for each in means.where(metric="macro_auroc") if each.is_known):
        n_averaged, n_runs = (
            means.one(model=mean.model, metric=name) for name in ("n_runs_averaged", "n_runs")
        )
        yield Note(
            f"Random triples give {mean.model} a mean macro-AUROC of {mean}, over {n_averaged} of "
            f"{n_runs} runs."
        )
    if control:
        caption = "graph47 with and without the teacher, and the small start of its last layer."
        table = runs_table("teacher control", caption, by_run(control, _SCORES), "run")
        yield replace(table, folded=True)
        caption = "Paired differences in macro-AUROC from dropping the teacher."
        table = runs_table("teacher contrasts", caption, control.where(metric=_CONTRASTS), "runs")
        yield replace(table, folded=True)


REDUCED_LEADS = Experiment(
    name="reduced_leads",
    question="How well do few leads classify?",
    in_paper="Tables 6, S2, S23",
    needs=(class_labels,),
    calls=_reduce_leads,
    results=("reduced_leads", "reduced_lead_contrasts", "random_triples", "teacher_control"),
    report=_report_reduced_leads,
)


def _vary_encoder(study: SurrogateStudy[FewLeadSettings]) -> Iterator[object]:
    settings = study.settings.reduced_leads
    [(name, lead_set)] = _single_lead(study).items()
    usual = _recipe(study, settings.single_lead_training, gentle_start=settings.gentle_start)
    for original in study.first_seed:
        key, recipes = study.key("single_lead", original).under(leads=name), {"standard": usual}
        if original is study.graph47:
            recipes |= {_TEACHERS[False]: usual} | encoders.other_encoders(usual)
        for variant, recipe in recipes.items():
            own, teacher = key.under(condition=variant), variant != _TEACHERS[False]
            yield _run(own, lead_set, original, recipe, teacher=teacher).rows


def _report_single_lead(results: RunResults) -> Blocks:
    found = results.estimates("single_lead")
    yield from stalls(found)
    scores = {"AUROC, parameters": of_parameters("macro_auroc")} | _SCORES
    shown = by_run(found, scores, first=[f"{found[0].leads} / standard"])
    caption = "Test records, with each encoder of one lead."
    yield runs_table("single lead", caption, shown, "encoder")


SINGLE_LEAD = Experiment(
    name="single_lead",
    question="Is the result for lead II robust?",
    title="Does the result for one lead depend on the encoder?",
    in_paper="Table S2",
    needs=(class_labels,),
    calls=_vary_encoder,
    report=_report_single_lead,
)
