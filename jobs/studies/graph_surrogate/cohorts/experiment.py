"""Who is in the cohort, and whether the results hold with many labels and in other cohorts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Self

from leadwise.jobs.reporting.blocks import Blocks, Figure, Finding, Note, ReportTable
from leadwise.jobs.reporting.estimates import Estimates
from leadwise.jobs.reporting.plots import dot_plot
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.tables import grouped, pivot
from leadwise.jobs.reporting.words import listed, percent
from leadwise.jobs.studies.comparison import recognise
from leadwise.jobs.studies.core.shards import ShardedCohort, shard_cohort
from leadwise.jobs.studies.core.training import FittedSurrogate, fitted_to
from leadwise.jobs.studies.experiment import Experiment, class_labels
from leadwise.jobs.studies.graph_surrogate.cohorts import summaries
from leadwise.jobs.studies.graph_surrogate.inputs import SharedSettings, SurrogateStudy, relabelled
from leadwise.jobs.studies.graph_surrogate.run_tables import (
    AUROC,
    BOTH_AUROCS,
    CORRELATION,
    NRMSE,
    by_run,
    of_model,
    of_parameters,
    runs_table,
)
from leadwise.jobs.studies.graph_surrogate.scores import (
    list_effective_ranks,
    score_predictions,
    summarise_fit,
)
from leadwise.orchestrator.task import Skipped, step
from leadwise.tasks.diagnosis.predictions import predict_classes
from leadwise.tasks.io.cohorts.cohort import Record, sole_class
from leadwise.tasks.observability.design import draw_design
from leadwise.tasks.statistics.estimate import LEAST_RECORDS
from leadwise.tasks.statistics.results import ResultKey
from leadwise.tasks.terms import Protocol, Size

_FIT_SCORES = {"Records": {"metric": "n"}, "NRMSE": NRMSE, "Correlation": CORRELATION}
_PAPERS_EXTERNALS = ("georgia", "cpsc2018")
_RANKED_SETS = ("12 leads", "8 leads", "I+V1+V4", "II+V1+V5", "II")


@dataclass(frozen=True, kw_only=True)
class OtherCohortSettings(SharedSettings):
    max_labels: Annotated[int, "Most labels in the multi-label check; the commonest stay"] = 20
    external_records_per_class: Annotated[
        int, "Most records of a class behind an external cohort's Fisher matrix"
    ] = 133
    external_floor: Annotated[
        float | None, "Least eigenvalue in an external greedy search; with none, it has the ridge"
    ] = None

    @classmethod
    def of(cls, protocol: Protocol, size: Size) -> Self:
        settings = super().of(protocol, size)
        if protocol == "published":
            settings = replace(settings, external_floor=1e-12)
        return settings if size == "full" else replace(settings, external_records_per_class=16)


def _count_labels(study: SurrogateStudy[SharedSettings]) -> Iterator[object]:
    labellings = summaries.tally(study.cohort.records + study.cohort.without_file)
    yield step(summaries.measure_retention)(labellings, study.classes)
    yield step(summaries.count_territories)(labellings, study.classes)


def _report_labels(results: RunResults) -> Blocks:
    kept = results.estimates("class_retention")
    names = {"n_carrying": "Records with the label", "share_kept": "Share with no other"}
    caption = "Records in the cohort's label table, with a file or without."
    yield pivot("retention", caption, kept.where(metric=names), rows="class_", heading="class")
    if shares := [each for each in kept.where(metric="share_kept") if each.is_known]:
        least = min(shares, key=lambda each: each.value)
        yield Finding(
            f"In the cohort's label table, keeping only the records with a single class costs "
            f"{least.class_} most: only {percent(least.value)} of its records remain."
        )
    caption = "Where the infarcts lie, in the label table's single-class records (kept) and others."
    yield from _shares("territories", caption, results.estimates("infarct_territories"), "records")


def _shares(name: str, caption: str, found: Estimates, heading: str) -> Blocks:
    """Only a cohort with diagnostic codes has any."""
    if any(each.is_known for each in found):
        named = [replace(each, metric=each.feature) for each in found]
        yield pivot(name, caption, named, rows="subset", heading=heading)


COHORT = Experiment(
    name="cohort",
    question="Who is in the cohort?",
    title="Whom does a single class leave out?",
    in_paper="Tables 1, S8; Note S1",
    needs=(class_labels,),
    calls=_count_labels,
    results=("class_counts", "class_retention", "infarct_territories"),
    shown_for=("class_retention",),
    report=_report_labels,
)


def _labelled_training_records(study: SurrogateStudy[SharedSettings]) -> str | None:
    has_any = any(each.labels for each in study.cohort.records if each.split == "train")
    return None if has_any else "it needs labelled training records"


def _classify_each_label(study: SurrogateStudy[OtherCohortSettings]) -> Iterator[object]:
    records = study.cohort.records
    counts = Counter(label for each in records if each.split == "train" for label in each.labels)
    subsets = {
        "any label": relabelled(study.sharded, lambda r: "kept" if r.labels else None),
        "single class": study.core.sharded,
        "several labels": relabelled(study.sharded, lambda r: "kept" if r.labels[1:] else None),
    }
    by_label = {
        label: replace(
            study.diagnosis,
            sharded=relabelled(study.sharded, partial(_answer, label)),
            classes=summaries.ANSWERS,
        )
        for label, _ in counts.most_common(study.settings.max_labels)
    }
    for fitted in study.first_seed:
        key, described = study.key("multi_label", fitted), study.diagnosis.described(fitted)
        for name, sharded in subsets.items():
            yield replace(study, sharded=sharded).score_fit(key.under(subset=name), fitted)
        for group in study.groups(fitted):
            predictions = {
                label: diagnosis.classify(
                    described, group, diagnosis.settings.boosting, fitted.seed, fitted.model.name
                ).predictions
                for label, diagnosis in by_label.items()
            }
            yield step(summaries.score_labels)(
                key.under(method=group.name), predictions, study.draws
            )


def _answer(label: str, record: Record) -> str | None:
    return summaries.ANSWERS[label in record.labels] if record.labels else None


def _report_multi_label(results: RunResults) -> Blocks:
    found = results.estimates("multi_label")
    fits = by_run(found, _FIT_SCORES, first=("any label", "single class"))
    yield runs_table("multi-label fit", "Median error of the fit to test records.", fits, "labels")
    yield pivot(
        "multi-label",
        "AUROC of one classifier for each label, on all labelled test records.",
        [*found.per("class_", "auroc"), *found.where(metric="macro_auroc").labelled(class_="Mean")],
        rows="class_",
        columns=("model", "method"),
        heading="label",
    )
    means = listed(map(of_model, by_run(found, {"": AUROC}).known()))
    yield Finding(f"With one classifier for each label, macro-AUROC is {means}.")


MULTI_LABEL = Experiment(
    name="multi_label",
    question="Does it hold with many labels?",
    title="Do the results hold for records with several labels?",
    in_paper="Table S13",
    needs=(_labelled_training_records,),
    calls=_classify_each_label,
    report=_report_multi_label,
)


def _transfer(study: SurrogateStudy[OtherCohortSettings]) -> Iterator[object]:
    """Apply the trained models and classifiers to every record of each external cohort."""
    given, classes = recognise(study.externals), study.classes
    for source in (name for name in _PAPERS_EXTERNALS if name not in given):
        yield Skipped(
            "external_cohorts",
            f"the paper's cohort {source} was not given. Run `leadwise fetch {source} DIR`, "
            "and add `--external DIR`",
        )
    own = summaries.tally(study.cohort.records + study.cohort.without_file)
    yield step(summaries.count_st_t_families)("own cohort", own, classes)
    for name, external in study.externals.items():
        labellings = summaries.tally(external.records)
        yield step(summaries.count_st_t_families)(name, labellings, classes)
        yield step(summaries.count_external_records)(name, labellings, classes)
        beats = replace(study.core.settings.beats, exclude_above_mv=None)
        sharded = shard_cohort(external, beats, study.core.part("pack_electrode_checks"))
        counts = Counter(_class_among(classes, record) for record in external.records)
        classed = relabelled(sharded, partial(_class_among, classes))
        # A cohort with none of our classes can still be fitted.
        scored = classed if set(counts) - {None} else relabelled(sharded, lambda _: "all")
        common = tuple(label for label in classes if counts[label] >= LEAST_RECORDS)
        for original in study.first_seed:
            key = study.key("external_cohorts", original).under(subset=name)
            fitted = fitted_to(
                sharded, original.model, original.seed, original.trained, original.refinement_steps
            )
            yield from _fit_abroad(replace(study, sharded=scored), key, fitted)
            yield from _classify_abroad(study, key, original, fitted, sharded, common)


def _fit_abroad(
    abroad: SurrogateStudy[OtherCohortSettings], key: ResultKey, fitted: FittedSurrogate
) -> Iterator[object]:
    settings, observability = abroad.settings, abroad.core.settings.observability
    rosters = [shard.roster for shard in abroad.sharded.shards]
    errors = list(zip(abroad.errors(fitted), rosters, strict=True))
    yield step(summarise_fit)(key, errors, abroad.draws)
    design = step(draw_design)(
        rosters,
        fitted.fits,
        records_per_class=settings.external_records_per_class,
        max_records=settings.external_records_per_class * max(3, len(abroad.classes)),
        seed=observability.draw_seed,
    )
    key = replace(key, experiment="external_information")
    yield step(list_effective_ranks)(key, fitted.trained, design)
    yield step(summaries.pick_three_greedily)(
        key, fitted.trained, design, ridge=observability.ridge, floor=settings.external_floor
    )


def _classify_abroad(
    study: SurrogateStudy[SharedSettings],
    key: ResultKey,
    original: FittedSurrogate,
    fitted: FittedSurrogate,
    external: ShardedCohort,
    classes: tuple[str, ...],
) -> Iterator[object]:
    """Score the classes that the external cohort has enough of, there and on our test records."""
    diagnosis = study.diagnosis
    here, there = (
        relabelled(each, partial(_class_among, classes)) for each in (study.sharded, external)
    )
    abroad = list(zip(diagnosis.described(fitted), (s.roster for s in there.shards), strict=True))
    at_home = replace(diagnosis, sharded=here).of_split("test", diagnosis.described(original))
    for classified in study.classify(original):
        for own, shards in ((key, abroad), (key.under(condition="same classes at home"), at_home)):
            predictions = step(predict_classes)(classified.classifier, shards)
            yield step(score_predictions)(own, predictions, study.draws)


def _class_among(classes: tuple[str, ...], record: Record) -> str | None:
    return sole_class(record.labels, classes)


def _report_transfer(results: RunResults) -> Blocks:
    yield Note(
        "Nothing is trained again. Each cohort is scored on the classes of which it has ten "
        "records or more, beside our own test records of the same classes."
    )
    skipped = (task for task in results.unfinished_tasks if task.task == "external_cohorts")
    yield from (Note(f"Skipped: {task.because}.") for task in skipped)
    if counts := results.estimates("external_counts"):
        caption = "External records kept in each class, and dropped for their first reason."
        yield replace(pivot("external counts", caption, counts, heading="records"), folded=True)
    caption = "The share of the records kept with an ST-T change that have each kind."
    yield from _shares("ST-T families", caption, results.estimates("st_t_families"), "cohort")
    found = results.estimates("external_cohorts")
    fits = by_run(found, _FIT_SCORES)
    yield runs_table("external fit", "Median error of the fit.", fits, "cohort")
    yield _external_ranks(results.estimates("external_information"))
    if found.where(metric="macro_auroc"):
        yield from _external_predictions(found)


def _external_ranks(found: Estimates) -> ReportTable:
    scores = {leads: {"metric": "effective_rank", "leads": leads} for leads in _RANKED_SETS}
    caption = "Effective rank of the pooled Fisher information."
    table = runs_table("external ranks", caption, by_run(found, scores), "cohort")
    rows = []
    for model, cohort, *ranks in table.rows:
        picks = found.where(model=model, subset=cohort, metric="greedy_step")
        path = ", ".join(each.lead for each in sorted(picks, key=lambda each: each.value))
        rows.append([model, cohort, *ranks, path or None])
    return replace(table, columns=[*table.columns, "Greedy triple"], rows=rows)


def _external_predictions(found: Estimates) -> Blocks:
    # Only rows at home have a condition. A class that is not scored abroad is left out there,
    # which needs no reason of its own.
    found = Estimates(each for each in found if each.is_known or not each.condition)
    classes = sorted({each.class_ for each in found.per("class_", "recall") if each.is_known})
    scores = BOTH_AUROCS | {f"Recall, {c}": of_parameters(f"recall_{c}") for c in classes}
    caption = "Macro-AUROC from the main descriptors, and AUROC and recall from the parameters."
    yield runs_table("external predictions", caption, by_run(found, scores), "cohort")
    auroc = by_run(found, {"": AUROC}).known()
    plot = dot_plot(
        auroc,
        rows="subset",
        series=lambda each: "our test records" if each.condition else "external",
        panel="model",
        x_label="Macro-AUROC, from the main descriptors",
    )
    yield Figure(
        "external predictions", "The same classifier on each cohort, and on our own.", plot
    )
    for name, models in grouped(auroc.where(condition=""), "subset").items():
        yield Finding(f"On {name}, macro-AUROC is {listed(map(of_model, models))}.")


EXTERNAL_COHORTS = Experiment(
    name="external_cohorts",
    question="Does it transfer to other cohorts?",
    title="Do the models transfer to other cohorts?",
    in_paper="Tables 7, S5, S6, S9, S19",
    calls=_transfer,
    results=("external_cohorts", "external_counts", "external_information", "st_t_families"),
    shown_for=("external_cohorts",),
    report=_report_transfer,
)
