"""How well the findings are predicted for test patients, from twelve leads and from few."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from leadwise.jobs.reporting.blocks import Blocks, Cover, Figure, Finding, KeyResult, Note
from leadwise.jobs.reporting.estimates import Estimates
from leadwise.jobs.reporting.plots import dot_plot
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.style import COVER_WIDTH_IN
from leadwise.jobs.reporting.tables import pivot
from leadwise.jobs.reporting.words import capitalised, listed, number, percent
from leadwise.jobs.studies.core.findings.held_out import HeldOutAnswers, answer_sources
from leadwise.jobs.studies.core.findings.predictions import list_finding_predictions
from leadwise.jobs.studies.core.findings.scores import (
    ALL_LEADS,
    EVERYONE,
    LEAST_TO_CALIBRATE,
    MEAN,
    NOT_NORMAL,
    ONLY_NORMAL,
    SUBGROUPS,
    TREES,
    held_out_truth,
    score_findings,
    without_duplicates,
)
from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.experiment import Experiment
from leadwise.orchestrator.blocks import in_blocks
from leadwise.orchestrator.task import Call, Skipped, step
from leadwise.tasks.diagnosis.findings.names import FINDINGS, TITLES
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.statistics.results import ResultKey, spread_over_seeds
from leadwise.tasks.terms import RULES

NAME = "findings"
LEAD_SETS = {ALL_LEADS: None, "I": ("I",), "I+II+V2": ("I", "II", "V2")}
N_DRAWS = {"full": 1000, "quick": 50}

_MOST_TEST_RECORDS = {"full": 10_000, "quick": 200}
_ON_COVER = ("MI", "STTC", "CD", "HYP", "AF", "NORM")


def answer_blocks(
    core: Core,
    predictors: Sequence[object],
    sources: Mapping[str, RecordingSource],
    leads: tuple[str, ...] | None,
) -> list[Call[list[HeldOutAnswers]]]:
    blocks = in_blocks(sources)
    return [step(answer_sources)(core.measurement_model, predictors, own, leads) for own in blocks]


def _has_labels(core: Core) -> str | None:
    plan = core.findings_training.plan
    return None if plan.findings or plan.too_rare else "it needs labels. The shipped model answers"


def _calls(core: Core) -> Iterator[object]:
    training, seeds = core.findings_training, core.settings.seeds
    yield [Skipped(f"the finding {name}", why) for name, why in training.plan.too_rare.items()]
    if not training.plan.findings:
        yield Skipped(NAME, "no label can be learnt. The shipped model answers")
        return
    yield core.findings
    records = [record for record in core.cohort.records if record.split == "test"]
    truth = held_out_truth(records, training.plan.findings, N_DRAWS[core.size])
    places = np.arange(len(truth.subgroups))
    truth = truth.among(places % (1 + len(places) // _MOST_TEST_RECORDS[core.size]) == 0)
    if not truth.labels.record_id:
        yield Skipped(NAME, "no test record has a label, so the predictor is not scored")
        return
    scored = [leads or LEADS for leads in LEAD_SETS.values()]
    predictors = [core.findings, *(training.predictor(s, lead_sets=scored) for s in seeds[1:])]
    sources = {name: core.cohort.sources[name] for name in truth.labels.record_id}
    answers = {
        name: answer_blocks(core, predictors, sources, own) for name, own in LEAD_SETS.items()
    }
    distinct = step(without_duplicates)(truth, core.sharded.records)
    scores = [
        step(score_findings)(ResultKey(NAME, seed=seed), distinct, answers, place)
        for place, seed in enumerate(seeds)
    ]
    yield [scores, step(spread_over_seeds)(scores)]
    yield [step(list_finding_predictions)(distinct, answers, *each) for each in enumerate(seeds)]


def report_findings(results: RunResults) -> Blocks:
    found = results.estimates(NAME)
    order = dict.fromkeys([MEAN, *FINDINGS, *found.distinct("class_")])
    found = found.where(leads=list(LEAD_SETS), class_=list(order))
    everyone = found.where(subset=EVERYONE)
    yield Note(
        "One predictor gives each finding a probability, from any leads. It learns from the "
        "training and validation records, whatever their number of labels. The labelled test "
        "records are then read as `analyze` would read them, without age or sex, and a refusal "
        "counts as a miss. Both sets are sampled if they are large."
    )
    aurocs = everyone.where(metric="auroc", method="")
    caption = "AUROC of each finding on test patients, from twelve leads and from fewer."
    plot = dot_plot(aurocs.known(), rows="class_", series="leads", x_label="AUROC")
    yield Figure(NAME, caption, plot)
    yield pivot(
        NAME, caption, aurocs, rows="class_", columns="leads", heading="finding", seeds=True
    )
    yield Finding(_headline(everyone))
    yield from _first_screen(aurocs.known())
    yield from _normal_calls(found.where(metric="called_normal"))
    yield from _further_tables(found)


def _first_screen(aurocs: Estimates) -> Blocks:
    scored = [name for name in aurocs.distinct("class_") if name != MEAN]
    names = [name for name in _ON_COVER if name in scored] or scored[: len(_ON_COVER)]
    shown = aurocs.where(
        class_={name: capitalised(TITLES.get(name, name)) for name in names},
        leads={ALL_LEADS: "12 leads", "I+II+V2": "I+II+V2", "I": "Lead I"},
    )
    plot = dot_plot(shown, rows="class_", series="leads", x_label="AUROC", width_in=COVER_WIDTH_IN)
    yield Cover("main findings", "How well each finding is detected, by the leads read.", plot)
    subject = MEAN if aurocs.where(class_=MEAN) else names[0]
    what = "Five broad findings, such as infarction, are"
    what = what if subject == MEAN else f"{capitalised(TITLES.get(subject, subject))} is"
    sources = {ALL_LEADS: "twelve leads", "I+II+V2": "I+II+V2", "I": "lead I alone"}
    values = listed(
        f"{number(e.value)} from {e.leads}" for e in aurocs.where(class_=subject, leads=sources)
    )
    yield KeyResult(
        f"{what} detected with an AUROC of {values}. Chance is 0.5, and 1 is perfect.", rank=1
    )


def _headline(everyone: Estimates) -> str:
    aurocs = everyone.where(metric="auroc", method="").known()
    sentences = []
    if means := [each for each in aurocs if each.class_ == MEAN]:
        each = listed(
            f"{mean} from {mean.leads.replace(ALL_LEADS, 'twelve leads')}" for mean in means
        )
        sentences.append(f"The five superclasses have a mean AUROC of {each}.")
    if gain := everyone.get(metric="auroc_gain", class_=MEAN, leads=ALL_LEADS):
        sentences.append(f"The predictor {gain.verdict()} boosted {TREES}: the gain is {gain}.")
    worst = min(aurocs.where(leads=aurocs[0].leads), key=lambda each: each.value)
    return " ".join([*sentences, f"The hardest finding is {worst.class_}, at {worst}."])


def _normal_calls(calls: Estimates) -> Blocks:
    groups = [NOT_NORMAL, "MI", "AF", ONLY_NORMAL]
    shown = calls.where(subset=[EVERYONE, *SUBGROUPS], class_=groups)
    if not any(each.is_known for each in shown):
        return
    caption = "The share of test records that are called NORM, by their labels."
    yield pivot(
        "called normal", caption, shown, rows="subset", columns="class_", heading="patients"
    )
    wrongly, rightly = (shown.get(subset=EVERYONE, class_=g) for g in (NOT_NORMAL, ONLY_NORMAL))
    if wrongly and rightly:
        yield Finding(
            f"NORM is the call for {wrongly.as_percent()} of records without that label, and for "
            f"{rightly.as_percent()} of those labelled {ONLY_NORMAL}."
        )
        yield KeyResult(
            f"The answer is “normal” for {percent(rightly.value)} of the plainly normal records, "
            f"and wrongly for {percent(wrongly.value)} of the abnormal ones.",
            rank=2,
        )


def _further_tables(found: Estimates) -> Blocks:
    everyone, by_finding = found.where(subset=EVERYONE), ("leads", "class_")
    compared = {"auroc": "The trees' AUROC", "auroc_gain": "The predictor's gain"}
    calibration = {"calibration_error": "Error", "calibration_slope": "Slope"}
    tables = [
        (
            "findings against trees",
            f"Boosted {TREES} alone, and the paired gain over them.",
            everyone.where(method=TREES, metric=compared),
            "metric",
        ),
        (
            "findings by sex and age",
            "AUROC by sex and by age in years.",
            found.where(subset=list(SUBGROUPS), metric="auroc", method=""),
            "subset",
        ),
        (
            "calibration of findings",
            f"Calibration of each finding with {LEAST_TO_CALIBRATE} test cases: the mean error in "
            "ten bins of equal count, and the slope, which is ideally 1.",
            everyone.where(metric=calibration),
            "metric",
        ),
        *(
            (
                f"{metric} of findings",
                f"The {metric} that each rule gives on test patients.",
                everyone.where(method=list(RULES), metric=metric),
                "method",
            )
            for metric in ("sensitivity", "specificity")
        ),
    ]
    for name, caption, points, columns in tables:
        if any(each.is_known for each in points):
            heading = ("leads", "finding")
            yield pivot(name, caption, points, rows=by_finding, columns=columns, heading=heading)


PREDICTED_FINDINGS = Experiment[Core](
    name=NAME,
    question="How well are findings predicted, from twelve leads and from few?",
    needs=(_has_labels,),
    calls=_calls,
    report=report_findings,
)
