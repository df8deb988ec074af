"""Whether a classifier misses the records that are fitted worst, and rules that miss fewer."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import nan
from typing import Annotated, Literal, Self

from leadwise.jobs.reporting.blocks import Blocks, Figure, Finding, Note
from leadwise.jobs.reporting.plots import dot_plot, line_plot
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.tables import grouped
from leadwise.jobs.reporting.words import listed, percent
from leadwise.jobs.studies.experiment import Experiment, class_labels
from leadwise.jobs.studies.graph_surrogate.inputs import SharedSettings, SurrogateStudy
from leadwise.jobs.studies.graph_surrogate.recall import misses
from leadwise.jobs.studies.graph_surrogate.run_tables import AUROC, by_run, of_main, runs_table
from leadwise.orchestrator.task import step
from leadwise.tasks.diagnosis.predictions import predict_classes
from leadwise.tasks.errors import InputError
from leadwise.tasks.statistics.results import spread_over_seeds
from leadwise.tasks.terms import Protocol, Size

_QUARTILES = {f"recall_quartile_{n}": str(n) for n in (1, 2, 3, 4)}


@dataclass(frozen=True, kw_only=True)
class RuleSettings(SharedSettings):
    target_recalls: Annotated[
        tuple[float, ...], "Recalls of the target class that thresholds must reach on validation"
    ] = (0.7, 0.8, 0.9)
    prior_from: Annotated[
        Literal["train", "all"], "The records whose labels give the prior rule its class shares"
    ] = "train"

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(recall > 1 for recall in self.target_recalls):
            raise InputError(f"target_recalls is {self.target_recalls}. Give shares, such as 0.9.")

    @classmethod
    def of(cls, protocol: Protocol, size: Size) -> Self:
        settings = super().of(protocol, size)
        return replace(settings, prior_from="all") if protocol == "published" else settings


def _split_recall(study: SurrogateStudy[SharedSettings]) -> Iterator[object]:
    for seeds in study.every_seed:
        per_seed = [
            step(misses.split_recall_by_fit)(
                study.key("recall_by_fit", fitted),
                study.diagnosis.main(fitted).predictions,
                [errors for errors, _ in study.diagnosis.of_split("test", study.errors(fitted))],
                reference=study.cohort.reference_class,
                draws=study.draws,
            )
            for fitted in seeds
        ]
        yield per_seed, step(spread_over_seeds)(per_seed)


def _report_recall(results: RunResults) -> Blocks:
    found = results.estimates("recall_by_fit")
    quartiles = found.where(metric=_QUARTILES)
    plot = line_plot(
        [replace(each, value=each.seed_mean, low=nan, high=nan) for each in quartiles],
        x="metric",
        x_label="Quartile of NRMSE within the class (1 is fitted best)",
        y_label="Recall",
        series="class_",
        panel="model",
        x_ticks=[1, 2, 3, 4],
    )
    yield Figure("recall by fit", "Recall by quality of fit, as a mean over seeds.", plot)
    names = {name: f"Quartile {n}" for name, n in _QUARTILES.items()} | {
        "worst_minus_best_quartile": "Worst less best",
        "share_of_misses_in_better_half": "Misses fitted well",
    }
    caption = (
        "Recall in each quartile of a class's NRMSE, from best to worst. The last column takes its "
        "records that are taken for the reference class, and gives the share in quartiles 1 and 2."
    )
    yield runs_table("recall by fit", caption, found.where(metric=names), "class")
    gaps = found.where(metric="worst_minus_best_quartile").known()
    lower = listed(f"{each.class_} with {each.model}" for each in gaps if each.high < 0)
    yield Finding(
        f"Recall is clearly lower in the worst-fitted quarter than in the best, for {lower}."
        if lower
        else "In no class is recall clearly lower in the worst-fitted quarter than in the best."
    )


RECALL_BY_FIT = Experiment(
    name="recall_by_fit",
    question="Does recall depend on fit?",
    in_paper="Table S12",
    needs=(class_labels,),
    calls=_split_recall,
    report=_report_recall,
)


def _try_rules(study: SurrogateStudy[RuleSettings]) -> Iterator[object]:
    cohort, diagnosis = study.cohort, study.diagnosis
    training = [record for record in cohort.records if record.split == "train"]
    counted = training if study.settings.prior_from == "train" else cohort.records
    carrying = dict(Counter(label for record in counted for label in record.labels))
    alone = dict(Counter(record.label for record in training if record.label))
    scoring = {
        "target": cohort.target_class,
        "reference": cohort.reference_class,
        "draws": study.draws,
    }
    for fitted in study.first_seed:
        key, main = study.key("decision_rules", fitted), diagnosis.main(fitted)
        described, group = diagnosis.described(fitted), study.groups(fitted)[-1]
        balanced = replace(diagnosis.settings.boosting, balanced=True)
        weighted = diagnosis.classify(described, group, balanced, fitted.seed, fitted.model.name)
        rules = {
            "largest probability": main.predictions,
            "prior": step(misses.shift_prior)(main.predictions, wanted=carrying, trained_on=alone),
            "class weights": weighted.predictions,
        }
        for rule, predictions in rules.items():
            yield step(misses.score_rule)(key.under(condition=rule), predictions, **scoring)
        validation = step(predict_classes)(
            main.classifier, diagnosis.of_split("validation", described)
        )
        for recall in study.settings.target_recalls:
            own = key.under(condition=f"threshold for recall {recall:g}")
            yield step(misses.score_threshold)(
                own, validation, main.predictions, recall=recall, **scoring
            )


def _report_rules(results: RunResults) -> Blocks:
    yield Note(
        "The prior rule makes each class as common as its label is, counting records with several. "
        "A threshold is the highest that reaches its recall on validation records."
    )
    found = results.estimates("decision_rules")
    target, reference = (
        found.per("class_", count).known()[0].class_ for count in ("n_target", "n_reference")
    )
    scores = {
        f"Recall, {target}": of_main(f"recall_{target}"),
        f"Precision, {target}": of_main(f"precision_{target}"),
        f"Recall, {reference}": of_main(f"recall_{reference}"),
        "Macro-AUROC": AUROC,
    }
    shown = by_run(found, scores, first=("largest probability", "prior", "class weights"))
    yield runs_table("decision rules", "Each rule on test records.", shown, "rule")
    trade = shown.where(metric=list(scores)[:3])
    plot = dot_plot(trade, panel="metric", x_label="On test records")
    yield Figure("decision rules", "More of the target class, at the cost of the others.", plot)
    for model, rules in grouped(shown.where(metric=f"Recall, {target}").known(), "model").items():
        plain, keenest = rules[0], max(rules, key=lambda each: each.value)
        before, after = (
            shown.one(model=model, condition=each.condition, metric=f"Recall, {reference}")
            for each in (plain, keenest)
        )
        finds = f"{model} finds {percent(plain.value)} of {target} by the rule “{plain.condition}”"
        yield Finding(
            f"{finds}, and no more by any other."
            if keenest is plain
            else f"{finds}, and at most {percent(keenest.value)} by another. Its recall of "
            f"{reference} then goes from {percent(before.value)} to {percent(after.value)}."
        )


DECISION_RULES = Experiment(
    name="decision_rules",
    question="What does more recall of the target class cost?",
    in_paper="Table S7",
    needs=(class_labels,),
    calls=_try_rules,
    report=_report_rules,
)
