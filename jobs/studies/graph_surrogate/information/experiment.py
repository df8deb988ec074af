"""The directions that the beat fixes least, and what the best triple depends on."""

from collections.abc import Iterator
from dataclasses import replace

from leadwise.jobs.reporting.blocks import Blocks, Figure, Finding, Note, ReportTable
from leadwise.jobs.reporting.plots import dot_plot
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.tables import grouped, pivot
from leadwise.jobs.reporting.words import percent, spell
from leadwise.jobs.studies.core.analyses import parameter_tiers, weak_directions
from leadwise.jobs.studies.core.parts import observability_of
from leadwise.jobs.studies.core.training import FittedSurrogate
from leadwise.jobs.studies.experiment import Experiment, class_labels
from leadwise.jobs.studies.graph_surrogate.fit.experiment import (
    RefitSettings,
    neutral_fit,
    usual_fit,
)
from leadwise.jobs.studies.graph_surrogate.information import probes, triples
from leadwise.jobs.studies.graph_surrogate.inputs import (
    SampledRecords,
    SharedSettings,
    SurrogateStudy,
)
from leadwise.jobs.studies.graph_surrogate.run_tables import (
    BOTH_AUROCS,
    by_run,
    of_main,
    of_parameters,
    runs_table,
    shown_model,
)
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.arrays import Floats
from leadwise.tasks.diagnosis.describer import describe_fit
from leadwise.tasks.diagnosis.predictions import predict_classes
from leadwise.tasks.statistics.results import ResultKey, spread_over_seeds
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.terms import SPLITS

# Each is a (start, stop) slice of the Fisher matrix's eigenvectors, weakest first.
_DIRECTIONS = {f"{n} weakest": (0, n) for n in (6, 12, 24)} | {"6 strongest": (-6, None)}


def _probe(study: SurrogateStudy[RefitSettings]) -> Iterator[object]:
    settings = study.diagnosis.settings
    beats, roster = sample = study.sample("test", study.settings.max_refitted_records)
    for fitted, seeds in zip(study.first_seed, study.every_seed, strict=True):
        for name, rows in _DIRECTIONS.items():
            for sd in settings.probe_sds:
                yield step(probes.probe_directions)(
                    study.key("weak_directions", fitted).under(condition=f"{name}, sd {sd:g}"),
                    [each.classifier for each in study.classify(fitted)],
                    (beats, roster, usual_fit(study, fitted, beats)),
                    describer=study.diagnosis.describer(fitted.model),
                    trained=fitted.trained,
                    directions=_directions(study, fitted),
                    rows=rows,
                    sd=sd,
                    repeats=settings.probe_repeats,
                    draws=study.draws,
                )
        yield from _without_the_encoder(study, fitted, seeds, sample)


def _directions(study: SurrogateStudy[SharedSettings], fitted: FittedSurrogate) -> Call[Floats]:
    core = study.core
    return weak_directions(core.sharded, fitted, core.settings.observability)


def _without_the_encoder(
    study: SurrogateStudy[RefitSettings],
    fitted: FittedSurrogate,
    seeds: list[FittedSurrogate],
    sample: SampledRecords,
) -> Iterator[object]:
    beats, roster = sample
    key = study.key("encoder_dependence", fitted)
    fits = usual_fit(study, fitted, beats), neutral_fit(study, fitted, beats)
    describer = study.diagnosis.describer(fitted.model)
    described = step(describe_fit, is_copy=True).map(
        fits, describer=describer, trained=fitted.trained
    )
    for each in study.classify(fitted):
        before, after = (
            step(predict_classes)(each.classifier, [(own, roster)]) for own in described
        )
        yield step(probes.compare_refitted_predictions)(key, before, after, study.draws)
    tiers = parameter_tiers([observability_of(study.core, each) for each in seeds])
    yield step(probes.correlate_refits_by_tier)(key, *fits, tiers, fitted.model.parameter_names)


def _report_probes(results: RunResults) -> Blocks:
    yield Note(
        "Each test record's parameters take a random step along the directions that the beat fixes "
        "least (weakest) or most (strongest). The step's SD is in half-ranges. A prediction should "
        "change only if the beat does."
    )
    found = results.estimates("weak_directions")
    scores = {
        "Change in NRMSE": {"metric": "nrmse_change"},
        "Predictions flipped": of_main("flip_rate"),
        "Change in AUROC": of_main("auroc_change"),
        "Flipped, parameters": of_parameters("flip_rate"),
    }
    weakest = [name for name in found.distinct("condition") if "weakest" in name]
    shown = by_run(found, scores, first=weakest)
    caption = "The beat and the main classifier after the step, and the parameters' classifier."
    yield runs_table("weak directions", caption, shown, "step")
    changes = shown.where(metric=list(scores)[:2])
    plot = dot_plot(changes, panel="metric", x_label="After the step", reference=0, share_x=False)
    yield Figure("weak directions", "What a step does to the beat, and to the predictions.", plot)
    scores = BOTH_AUROCS | {"Same prediction, main": of_main("decision_agreement")}
    for tier in ("tier A", "tier B", "tier C"):
        scores[f"Median r, {tier}"] = {"metric": "median_r", "feature": tier}
    yield pivot(
        "encoder dependence",
        "The same classifiers, on parameters fitted from a neutral start with no encoder; and the "
        "correlation of those parameters with the usual ones.",
        by_run(results.estimates("encoder_dependence"), scores),
        rows="metric",
        columns="model",
        heading="statistic",
    )


WEAK_DIRECTIONS = Experiment(
    name="weak_directions",
    question="Do classifiers use what the beat does not fix?",
    in_paper="Table S21",
    needs=(class_labels,),
    calls=_probe,
    results=("weak_directions", "encoder_dependence"),
    report=_report_probes,
)


def _locate_weak_directions(study: SurrogateStudy[SharedSettings]) -> Iterator[object]:
    for seeds in study.every_seed:
        per_seed = []
        for fitted in seeds:
            key, directions = study.key("st_source", fitted), _directions(study, fitted)
            per_seed.append(step(probes.share_weak_energy)(key, fitted.trained, directions))
            if type(fitted.model) is Graph47:
                per_seed.append(step(probes.inspect_lead_field)(key, fitted.trained))
        yield per_seed, step(spread_over_seeds)(per_seed)


def _report_st_source(results: RunResults) -> Blocks:
    found = results.estimates("st_source")
    energy = found.where(metric="weak_energy")
    plot = dot_plot(
        energy,
        rows=lambda each: f"{each.model} · {spell(each.feature)}",
        x_label="Share of the five weakest directions",
    )
    yield Figure("weak energy", "Each group's share of what the beat fixes least.", plot)
    for model, groups in grouped(energy.known(), "model").items():
        most = max(groups, key=lambda each: each.value)
        yield Finding(
            f"{model}'s {spell(most.feature)} holds {percent(most.value)} of the five directions "
            "that the beat fixes least."
        )
    if lead_field := found.where(feature="lead field"):
        caption = "graph47's lead field: its singular values, and its gain for a common ST shift."
        named = [replace(each, metric=spell(each.metric)) for each in lead_field]
        yield pivot("lead field", caption, named, rows="metric", columns="model", seeds=True)
        results.need("parameter_effects")
        effects = results.rows(
            """
            SELECT parameter_group, avg(peak_mv) FROM parameter_effects
            JOIN parameters USING (model, parameter)
            WHERE model = 'graph47' GROUP BY ALL ORDER BY 2
            """
        )
        yield ReportTable(
            "effect by group",
            "The most that a step across a parameter's whole range moves any of graph47's leads, "
            "as a mean over each group. A narrow range alone makes a parameter look unseen.",
            ["Group", "Effect (mV)"],
            [[spell(group), effect_mv] for group, effect_mv in effects],
            folded=True,
        )


ST_SOURCE = Experiment(
    name="st_source",
    question="Why is the ST source unseen?",
    title="Which parameters does the beat fix least?",
    in_paper="Section 3.7.5",
    calls=_locate_weak_directions,
    results=("st_source", "parameter_effects"),
    shown_for=("st_source",),
    report=_report_st_source,
)


def _repeat_search(study: SurrogateStudy[SharedSettings]) -> Iterator[object]:
    """Repeat the search on each split with every seed, and class by class with the first."""
    settings = study.core.settings.observability
    for seeds in study.every_seed:
        searches = [(fitted, split, None) for fitted in seeds for split in SPLITS]
        by_class = [(seeds[0], settings.select_on, label) for label in study.classes]
        for fitted, split, label in (*searches, *by_class):
            seed = fitted.seed if settings.bounds_use_model_seed and split != "test" else None
            design = observability_of(study.core, fitted).design(split, seed=seed)
            rosters = [shard.roster for shard in study.sharded.of(split)]
            yield step(triples.check_triples)(
                fitted.trained, design, rosters, label=label, ridge=settings.ridge
            )


def _report_triples(results: RunResults) -> Blocks:
    yield Note(
        "The search by pooled D under unit noise is repeated on each split, and on each class. "
        "Each margin is measured on the records that chose the triple, so it is no held-out score."
    )
    yield results.table(
        "triple checks",
        "The best triple, and its margins in D over II+V1+V5 and over the runner-up.",
        """
        SELECT model AS Model, concat_ws(', ', split, label) AS Records, leads AS Best,
            runner_up AS "Runner-up", margin AS "Over II+V1+V5",
            margin_floored AS "The same, unregularised",
            margin_over_second AS "Over runner-up", clinical_rank AS "Place of II+V1+V5"
        FROM triple_checks QUALIFY seed = coalesce(?, min(seed) OVER ())
        ORDER BY model, label NULLS FIRST, split
        """,
        results.seed,
    )


BEST_TRIPLE = Experiment(
    name="best_triple",
    question="Which three leads are best?",
    title="Is the best triple the same on other records?",
    in_paper="Table S18; Fig. 7",
    calls=_repeat_search,
    results=("lead_sets", "selection_margin", "triple_checks"),
    shown_for=("triple_checks",),
    report=_report_triples,
)


def _measure_noise(study: SurrogateStudy[SharedSettings]) -> Iterator[object]:
    for fitted in study.first_seed:
        sums = study.observability(fitted).noise_sums()
        yield step(triples.describe_noise)(
            ResultKey("lead_noise", fitted.model.name, fitted.seed), sums, fitted.trained
        )


def _report_noise(results: RunResults) -> Blocks:
    found = results.estimates("lead_noise")
    names = {"scaled_sd": "SD, scaled", "largest_correlation": "Largest correlation with another"}
    shown = found.where(model=shown_model(found), lead=bool, metric=names)
    caption = (
        "The first 200 ms of the training beats, which the measured noise models take as noise. "
        "That stretch also holds the P wave."
    )
    yield pivot("lead noise", caption, shown, rows="lead")


NOISE_MODELS = Experiment(
    name="noise_models",
    question="Does the noise model change that?",
    title="How noisy is each lead?",
    in_paper="Tables S17, S22",
    calls=_measure_noise,
    results=("lead_choices", "lead_noise"),
    shown_for=("lead_noise",),
    report=_report_noise,
)
