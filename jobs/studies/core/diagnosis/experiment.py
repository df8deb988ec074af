"""Whether the parameters tell the classes apart, and on what the predictions rest."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from leadwise.jobs.reporting.blocks import Blocks, Figure, Finding, KeyResult, Note
from leadwise.jobs.reporting.estimates import Estimates, ReportedEstimate
from leadwise.jobs.reporting.plots import dot_plot, heat_map
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.tables import grouped, pivot
from leadwise.jobs.reporting.words import count, listed, number, percent
from leadwise.jobs.studies.core.analyses import (
    SAME_LEARNER,
    Classified,
    Diagnosis,
    FirstSeed,
    key_of,
    weak_directions,
)
from leadwise.jobs.studies.core.diagnosis.scores import (
    NEUTRAL_REFIT,
    contrast_groups,
    count_confusions,
    list_predictions,
    probe_neutral_refit,
    probe_weak_directions,
    score_classifier,
)
from leadwise.jobs.studies.core.parts import Core, diagnosis_of, every_model
from leadwise.jobs.studies.core.registry import SURROGATES
from leadwise.jobs.studies.core.training import NEUTRAL_FIT_STEPS, FittedSurrogate, fit_step
from leadwise.jobs.studies.experiment import Experiment, class_labels
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.diagnosis.classifier import Logistic
from leadwise.tasks.diagnosis.predictions import explain_predictions, predict_classes
from leadwise.tasks.diagnosis.published_descriptors import HAND_FEATURES
from leadwise.tasks.statistics.results import ResultKey, spread_over_seeds
from leadwise.tasks.surrogate.fitting import refit_shard
from leadwise.tasks.surrogate.trained import take_every

BASELINE = SAME_LEARNER.name

_BASELINE_LABELS = {HAND_FEATURES.name: "hand features, published learner"}
_MACRO = {
    "macro_auroc": "AUROC",
    "macro_average_precision": "Average precision",
    "macro_recall": "Recall",
    "macro_f1": "F1",
    "calibration_error": "Calibration error",
}
_IS_SHOWN = (
    "learner = 'xgboost' AND concat_ws(' ', model, seed, descriptor_group) IN (SELECT unnest(?))"
)


def _classifiers(core: Core) -> Iterator[tuple[ResultKey, Classified]]:
    """Yield both learners on the hand features, and on each group of each model and seed."""
    diagnosis, hand_seed = diagnosis_of(core), core.settings.seeds[0]
    for learner in (diagnosis.settings.boosting, Logistic()):
        experiment = f"diagnosis_{learner.name}"
        for each in diagnosis.hand_baselines(learner, hand_seed):
            yield ResultKey(experiment, seed=hand_seed), each
        for fitted in chain(*every_model(core)):
            key = key_of(experiment, core.sharded, fitted)
            groups = diagnosis.groups(fitted, learner).values()
            yield from ((key, c) for c in (*groups, *diagnosis.observed_baselines(fitted, learner)))


def _scores(core: Core) -> Iterator[object]:
    diagnosis, settings = diagnosis_of(core), core.settings.diagnosis
    estimates = [
        step(score_classifier)(key, each.classifier, each.predictions, settings.draws)
        for key, each in _classifiers(core)
    ]
    hand = diagnosis.hand_baselines(settings.boosting, core.settings.seeds[0])
    for fitted in chain(*every_model(core)):
        baselines = hand + diagnosis.observed_baselines(fitted, settings.boosting)
        contrast = step(contrast_groups)(
            key_of("group_contrasts", core.sharded, fitted),
            [each.predictions for each in diagnosis.groups(fitted, settings.boosting).values()],
            [each.predictions for each in baselines],
            settings.contrast_draws,
        )
        estimates.append(contrast)
    yield [estimates, step(spread_over_seeds)(estimates)]


def report_groups(results: RunResults) -> Blocks:
    yield Note(
        "Classifiers read groups of descriptors made from a surrogate's parameters. The baseline "
        "reads hand features, such as amplitudes and intervals, from the beat itself. A "
        "macro-AUROC of 0.5 is chance, and 1 is perfect."
    )
    scores = results.estimates("diagnosis_xgboost", "diagnosis_logistic")
    boosted = scores.where(experiment="diagnosis_xgboost")
    auroc = boosted.where(metric="macro_auroc")
    plot = dot_plot(auroc, rows=_reader, series=_source, x_label="Macro-AUROC on test records")
    yield Figure("diagnosis", "XGBoost on each group of descriptors, and on the baseline.", plot)
    learners = {"diagnosis_xgboost": "XGBoost", "diagnosis_logistic": "Logistic"}
    both = scores.where(experiment=learners, metric="macro_auroc")
    caption = "Macro-AUROC on test records."
    yield pivot(
        "diagnosis", caption, both, rows=_reader, columns="experiment", heading="reads", seeds=True
    )
    yield from _contrasts(results, auroc)
    by_class = boosted.per("class_", "auroc")
    scored = {each.class_ for each in by_class if each.is_known}
    if unscored := [name for name in by_class.distinct("class_") if name not in scored]:
        yield Finding(f"Too few records to score, and left out of the mean: {listed(unscored)}.")


def _contrasts(results: RunResults, auroc: Estimates) -> Blocks:
    contrasts = results.estimates("baseline_contrasts", "group_contrasts")
    if contrasts:
        metrics = {"auroc_difference": "Difference", "p_value": "p", "p_adjusted": "Adjusted p"}
        caption = (
            "Paired differences in macro-AUROC; p is adjusted by Benjamini and Hochberg's rule."
        )
        yield pivot("contrasts", caption, contrasts.where(metric=metrics), rows=("model", "item"))
    for main in of_main_descriptors(auroc).known():
        against = contrasts.get(
            model=main.model, condition=f"{main.method} minus {BASELINE}", metric="auroc_difference"
        )
        yield Finding(f"{main.model} reaches a macro-AUROC of {main}.{_against_baseline(against)}")
    reached = listed(f"{number(e.value)} for {e.model}" for e in of_main_descriptors(auroc).known())
    yield KeyResult(
        f"A fitted beat tells the classes apart with a mean AUROC of {reached}.",
        rank=7,
    )
    pair = "measurements minus observed measurements"
    if added := contrasts.get(condition=pair, metric="auroc_difference"):
        unclear = "neither clearly better nor worse than"
        verdict = added.verdict("better than", "worse than", unclear)
        yield Note(
            f"Measurements of {added.model}'s fitted beat classify {verdict} the same "
            f"measurements of the real beat: the paired difference is {added}."
        )


def of_main_descriptors(scores: Estimates) -> Estimates:
    main = {(name, entry.describer.main_group.name) for name, entry in SURROGATES.items()}
    return Estimates(each for each in scores if (each.model, each.method) in main)


def _shown_classifiers(results: RunResults) -> list[str]:
    """Name each model's main classifier, of the seed that is shown. A stalled one has no count."""
    counts = of_main_descriptors(results.estimates("diagnosis_xgboost")).where(
        metric="n_training_records"
    )
    return [f"{each.model} {each.seed} {each.method}" for each in counts.known()]


def _source(estimate: ReportedEstimate) -> str:
    return estimate.model or "baseline"


def _reader(estimate: ReportedEstimate) -> str:
    entry = SURROGATES.get(estimate.model or "")
    labels = entry.group_labels if entry else _BASELINE_LABELS
    return " · ".join(filter(None, [estimate.model, labels.get(estimate.method, estimate.method)]))


def _against_baseline(difference: ReportedEstimate | None) -> str:
    if difference is None:
        return ""
    verdict = difference.verdict()
    return (
        f" It {verdict} the hand-feature baseline on {count(difference.n_records or 0, 'record')}: "
        f"the paired difference is {difference}.{difference.over_seeds('the difference')}"
    )


DESCRIPTOR_GROUPS = Experiment[Core](
    name="descriptor_groups",
    question="Which descriptors classify?",
    in_paper="Tables 3, S4, S16; Figs. 3, 4",
    needs=(class_labels,),
    calls=_scores,
    results=("diagnosis_xgboost", "diagnosis_logistic", "group_contrasts", "confusion"),
    report=report_groups,
    title="Do the parameters tell the classes apart?",
)


def _predictions(core: Core) -> Iterator[object]:
    for _, each in _classifiers(core):
        yield [step(list_predictions)(each.predictions), step(count_confusions)(each.predictions)]


def report_confusions(results: RunResults) -> Blocks:
    scores = results.estimates("diagnosis_xgboost")
    shown = Estimates((*of_main_descriptors(scores), *scores.where(method=BASELINE)))
    shown.where(metric="macro_auroc").known()
    cells = results.rows(
        f"""
        SELECT model, format('{{}} ({{}})', label, sum(n_records) OVER class) AS label,
            confusion.label AS true_class, predicted,
            n_records / nullif(sum(n_records) OVER class, 0) AS value
        FROM confusion WHERE {_IS_SHOWN} WINDOW class AS (PARTITION BY model, label)
        ORDER BY model, confusion.label, predicted
        """,
        _shown_classifiers(results),
    )
    plot = heat_map(
        cells,
        rows="label",
        columns="predicted",
        panel="model",
        label="Share of each true class (rows, with its records) given each prediction (columns)",
        write=lambda share: f"{share:.0%}",
    )
    yield Figure(
        "confusion", "The predictions of each surrogate's main classifier on test records.", plot
    )
    errors = [cell for cell in cells if cell.value and cell.true_class != cell.predicted]
    for model, own in grouped(errors, "model").items():
        worst = max(own, key=lambda cell: cell.value)
        yield Finding(
            f"{model}'s worst confusion is to predict {worst.predicted} for "
            f"{percent(worst.value)} of the {worst.true_class} records."
        )
    for metric, name in (("auroc", "AUROC"), ("recall", "Recall")):
        table = shown.per("class_", metric)
        caption = f"{name} of each class, on test records."
        yield pivot(
            f"{metric} by class", caption, table, rows="class_", columns=_source, heading="class"
        )
    macro = shown.where(metric=_MACRO)
    caption = "Means over classes, and how far probabilities are from the rates observed."
    yield pivot("macro scores", caption, macro, rows="metric", columns=_source)


CONFUSIONS = Experiment[Core](
    name="diagnosis",
    question="Which classes are confused?",
    needs=(class_labels,),
    calls=_predictions,
    results=("predictions", "confusion"),
    report=report_confusions,
)


def _contributions(core: Core) -> Iterator[object]:
    """TreeSHAP is slow, and users get one seed of a model, so only that one is explained."""
    diagnosis = diagnosis_of(core)
    for seeds in every_model(core):
        first = FirstSeed(core.sharded, seeds)
        classifier = first.pick(lambda fitted: diagnosis.main(fitted).classifier)
        for shard in diagnosis.described_by(first, "test"):
            yield step(explain_predictions)(classifier, *shard)


def report_contributions(results: RunResults) -> Blocks:
    yield results.table(
        "SHAP contributions",
        "The three inputs that most often had the largest SHAP contribution to a class's margin "
        "over the runner-up. They describe the classifier, not the disease. A measure's name "
        "starts with its lead, and ends with its unit.",
        f"""
        SELECT model AS Model, predicted AS "Class predicted", quantity AS Quantity,
            count(*) AS "Times first", (sum(count(*)) OVER class)::INT AS "Predictions",
            median(z_score) AS "Median z-score"
        FROM drivers WHERE rank = 1 AND {_IS_SHOWN} GROUP BY model, predicted, quantity
        WINDOW class AS (PARTITION BY model, predicted)
        QUALIFY row_number() OVER (class ORDER BY count(*) DESC, quantity) <= 3
        ORDER BY model, predicted, count(*) DESC, quantity
        """,
        _shown_classifiers(results),
    )


SHAP_CONTRIBUTIONS = Experiment[Core](
    name="shap_contributions",
    question="Which inputs contribute most to the predictions?",
    needs=(class_labels,),
    calls=_contributions,
    results=("drivers",),
    report=report_contributions,
)


def _probes(core: Core) -> Iterator[object]:
    estimates = [call for fitted in chain(*every_model(core)) for call in _probe(core, fitted)]
    yield [estimates, step(spread_over_seeds)(estimates)]


def _probe(core: Core, fitted: FittedSurrogate) -> Iterator[object]:
    """Move the parameters where the beat hardly fixes them, and see whether predictions change."""
    diagnosis, key = diagnosis_of(core), key_of("diagnosis_stability", core.sharded, fitted)
    settings, classifier = diagnosis.settings, diagnosis.main(fitted).classifier
    beats, rosters, fits = _test_sample(diagnosis, fitted)

    def predict(own_fits: Sequence[Call[Any]]) -> Call[Any]:
        described = diagnosis.described(replace(fitted, fits=tuple(own_fits)))
        return step(predict_classes)(classifier, list(zip(described, rosters, strict=True)))

    before = predict(fits)
    for sd in settings.probe_sds:
        yield step(probe_weak_directions)(
            key,
            classifier,
            before,
            list(zip(fits, rosters, strict=True)),
            describer=diagnosis.describer(fitted.model),
            trained=fitted.trained,
            directions=weak_directions(diagnosis.sharded, fitted, core.settings.observability),
            sd=sd,
            repeats=settings.probe_repeats,
            draws=settings.draws,
        )
    n_records = core.sharded.n_records("test", settings.max_probe_records) // len(beats)
    refit = fit_step(refit_shard, n_records, NEUTRAL_FIT_STEPS)
    after = predict([refit(fitted.trained, shard) for shard in beats])
    yield step(probe_neutral_refit)(key, before, after, settings.draws)


def _test_sample(diagnosis: Diagnosis, fitted: FittedSurrogate) -> list[list[Call[Any]]]:
    """Return the test shards' beats, rosters and fits, of about `max_probe_records` at most."""
    test = diagnosis.sharded.of("test")
    whole: list[list[Call[Any]]] = [
        [shard.beats for shard in test],
        [shard.roster for shard in test],
        [fit for fit, _ in diagnosis.of_split("test", fitted.fits)],
    ]
    n_records = sum(len(shard.records) for shard in test)
    stride = math.ceil(n_records / diagnosis.settings.max_probe_records)
    return (
        whole
        if stride <= 1
        else [[step(take_every)(each, stride) for each in kind] for kind in whole]
    )


def report_stability(results: RunResults) -> Blocks:
    yield Note(
        "Some changes of the parameters leave the beat almost as it was, so a sound classifier "
        "ignores them. One probe takes a random step along the directions that the beat fixes "
        "least. The other fits the parameters afresh from a neutral start."
    )
    found = results.estimates("diagnosis_stability")
    metrics = {"flip_rate": "Share of predictions flipped", "auroc_change": "Change in macro-AUROC"}
    shown = found.where(metric=metrics)
    caption = (
        "Each surrogate's main classifier under the probes. “6 weakest, sd 0.25” is a step along "
        "the six least-fixed directions, with an SD of 0.25 half-ranges."
    )
    yield pivot(
        "stability", caption, shown, rows=("model", "condition"), heading=("model", "probe")
    )
    stepped = found.where(
        condition=lambda probe: probe != NEUTRAL_REFIT, metric="flip_rate"
    ).known()
    flips = stepped.where(condition=stepped[0].condition)
    shares = listed(f"{each.as_percent()} of {each.model}'s" for each in flips)
    yield Finding(
        "A small change of the parameters, which the beat hardly shows, "
        f"flips {shares} predictions."
    )


STABILITY = Experiment[Core](
    name="diagnosis_stability",
    question="Do the predictions rest on what the beat fixes?",
    needs=(class_labels,),
    calls=_probes,
    report=report_stability,
)
