"""Our default reconstructor: its accuracy, its bands and the findings that it keeps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from leadwise.jobs.reporting.blocks import Blocks, Figure, Finding, KeyResult, Note
from leadwise.jobs.reporting.estimates import Estimates, ReportedEstimate
from leadwise.jobs.reporting.plots import dot_plot
from leadwise.jobs.reporting.results import RunResults
from leadwise.jobs.reporting.tables import pivot
from leadwise.jobs.reporting.words import percent
from leadwise.jobs.studies.core.parts import Core
from leadwise.jobs.studies.core.training import gpu_step
from leadwise.jobs.studies.recoverability.completion.evaluation import (
    BEAT_PARTS,
    Accuracy,
    CompletionErrors,
    check_many_calibrations,
    check_one_calibration,
    compare_with_ols,
    fit_ols,
    gather_evidence,
    measure_accuracy,
)
from leadwise.jobs.studies.recoverability.completion.findings import (
    ALL_FINDINGS,
    answer_records,
    score_findings,
)
from leadwise.jobs.studies.recoverability.samples import (
    ROLES,
    RecoverabilityInputs,
    Sample,
    Sampler,
    completer_records,
    train_completer,
)
from leadwise.jobs.studies.recoverability.scoring import LeastSquares
from leadwise.jobs.studies.recoverability.settings import CompletionSettings
from leadwise.jobs.studies.recoverability.shared import (
    LIMB_SET,
    THREE_SET,
    RecoverabilityExperiment,
    named,
)
from leadwise.orchestrator.blocks import in_blocks
from leadwise.orchestrator.task import Call, step
from leadwise.tasks.diagnosis.criteria import CRITERIA
from leadwise.tasks.io.cohorts.cohort import Cohort, Record
from leadwise.tasks.leads.sets import COMMON_SETS, LIMB, THREE_SPANNING, Leads
from leadwise.tasks.reconstruction.amplitudes import FINDINGS
from leadwise.tasks.reconstruction.completer import Completer
from leadwise.tasks.seeding import stream_seed
from leadwise.tasks.statistics.estimate import Estimate

_METHODS = {"ours": "Ours", "ols": "OLS"}
_TESTED = named("leads", "subset")
_FINDING_RATES = {
    "n_true": "True findings",
    "called_absent": "Of those, called absent",
    "called_present": "Of those, called present",
    "false_among_present": "False, of those called present",
    "answered": "Records answered",
}
_FINDING_TITLES = {name: CRITERIA[name].title for name in FINDINGS} | {ALL_FINDINGS: "All four"}
_FINDING_BLOCK = 128
# For a record. A GPU takes over only the network, and not the search for beats or the scoring.
_CORRECTOR_CPU_S = 5e-4


@dataclass(frozen=True)
class Rivals:
    """Our completer and OLS, fitted on the same records."""

    completer: Call[Completer]
    ols: Call[LeastSquares]

    @classmethod
    def fitted_on(cls, fit: Sample, settings: CompletionSettings) -> "Rivals":
        return cls(train_completer(fit, settings), step(fit_ols)(fit.strips))

    def accuracy(self, sample: Sample, leads: Leads) -> Call[Accuracy]:
        measure = gpu_step(measure_accuracy, len(sample.candidates) * _CORRECTOR_CPU_S)
        return measure(self.completer, self.ols, sample.strips, leads)

    def evidence(self, sample: Sample, leads: Leads) -> Call[CompletionErrors]:
        gather = gpu_step(gather_evidence, len(sample.candidates) * _CORRECTOR_CPU_S)
        return gather(self.completer, self.ols, *sample.delineated, leads)


def _default_rivals(inputs: RecoverabilityInputs) -> Rivals:
    settings = inputs.settings.completion
    return Rivals.fitted_on(completer_records(inputs.sampler, settings), settings)


def filtered_strips(inputs: RecoverabilityInputs) -> str | None:
    if inputs.settings.strips.filtered:
        return None
    return "our default reconstructor takes filtered strips; run protocol=default"


def _external_samples(inputs: RecoverabilityInputs) -> dict[str, Sample]:
    at_most = inputs.settings.completion.n_test_records
    return {name: other.draw(*ROLES, at_most=at_most) for name, other in inputs.externals.items()}


def _cross_validation(sampler: Sampler, settings: CompletionSettings) -> object:
    """Score every patient with a completer that was trained without them."""

    def fold_of(record: Record) -> int:
        return stream_seed(settings.seed, "fold", record.patient_id) % settings.n_folds

    def held_out(fold: int) -> Call[Accuracy]:
        draw = partial(sampler.draw, *ROLES)
        fit = draw(at_most=settings.n_fit_records, where=lambda each: fold_of(each) != fold)
        test = draw(at_most=settings.n_test_records, where=lambda each: fold_of(each) == fold)
        return Rivals.fitted_on(fit, settings).accuracy(test, THREE_SPANNING)

    folds = [held_out(fold) for fold in range(settings.n_folds)]
    return step(compare_with_ols)(folds, leads=THREE_SPANNING, patients="cross-validation")


def lay_out_completion_accuracy(inputs: RecoverabilityInputs) -> Iterator[object]:
    rivals, settings = _default_rivals(inputs), inputs.settings.completion
    test = inputs.sampler.draw("test", at_most=settings.n_test_records)
    for name, sample in [("test", test), *_external_samples(inputs).items()]:
        for leads in COMMON_SETS:
            accuracy = rivals.accuracy(sample, leads)
            yield step(compare_with_ols)([accuracy], leads=leads, patients=name)
    if settings.n_folds:
        yield _cross_validation(inputs.sampler, settings)


def report_completion_accuracy(results: RunResults) -> Blocks:
    yield Note(
        "One model serves every lead set. Variance kept is the reconstructed leads' variance over "
        "the true ones': a method that only shrinks to the mean keeps little."
    )
    found = results.estimates("completion_accuracy").where(model=_METHODS)
    plot = dot_plot(
        found.where(metric="median_rmse_mv"), rows=_TESTED, x_label="Median RMSE (mV)", reference=0
    )
    yield Figure("completion_accuracy", "Error in the missing leads of unseen patients.", plot)
    names = {"median_rmse_mv": "RMSE (mV)", "variance_kept": "variance kept", "rmse_gain": "gain"}
    caption = "Medians over records. The gain is the share of OLS's RMSE that is saved, paired."
    shown = found.where(metric=names)
    yield pivot(
        "completion_accuracy",
        caption,
        shown,
        rows=_TESTED,
        columns=("model", "metric"),
        heading="Leads",
    )
    for patients, words in (
        ("cross-validation", "in cross-validation"),
        ("test", "on test records"),
    ):
        if gain := found.get(leads=THREE_SET, subset=patients, metric="rmse_gain"):
            yield Finding(
                f"From I, II and V2, our reconstructor saves {gain.as_percent()} of OLS's median "
                f"RMSE on the missing chest leads, {words}."
            )
            side = gain.verdict("less", "more", "")
            clear = f"{percent(abs(gain.value))} {side} error than"
            error = clear if side else "about as much error as"
            yield KeyResult(
                f"From I, II and V2, the missing chest leads are reconstructed with {error} by "
                "linear regression.",
                rank=4,
            )
            break


COMPLETION_ACCURACY = RecoverabilityExperiment(
    name="completion_accuracy",
    question="How well does our reconstructor estimate missing leads?",
    part="completion",
    needs=(filtered_strips,),
    calls=lay_out_completion_accuracy,
    report=report_completion_accuracy,
)


def lay_out_calibrations(inputs: RecoverabilityInputs) -> Iterator[object]:
    rivals, settings = _default_rivals(inputs), inputs.settings.completion
    at_most, abroad = settings.n_test_records, _external_samples(inputs)
    apart, test = (inputs.sampler.draw(role, at_most=at_most) for role in ("calibrate", "test"))
    for leads in (THREE_SPANNING, LIMB):
        once = {"leads": leads, "promises": settings.promises}
        often = once | {"n_splits": settings.n_splits}
        calibration, tested = rivals.evidence(apart, leads), rivals.evidence(test, leads)
        yield step(check_one_calibration)(calibration, tested, patients="test", **once)
        yield step(check_many_calibrations)(
            [calibration, tested], patients="random splits", **often
        )
        for name, sample in abroad.items():
            found = rivals.evidence(sample, leads)
            yield step(check_one_calibration)(calibration, found, patients=f"{name}, as is", **once)
            yield step(check_many_calibrations)(
                [found],
                patients=f"{name}, recalibrated",
                n_calibrating=settings.n_recalibration_records,
                home=calibration,
                **often,
            )


def _band_group(estimate: ReportedEstimate) -> str:
    return estimate.segment or (f"class {estimate.class_}" if estimate.class_ else "worst 5%")


def report_completion_bands(results: RunResults) -> Blocks:
    yield Note(
        "Coverage is pointwise: the share of a record's missing samples inside the band, averaged "
        "over records. It is not promised for each class or record, and the worst fall far short. "
        "Default bands leave a margin for other hospitals, so they hold more than promised at "
        "home. OLS's have one width for each lead and segment, are lent the true segments, and are "
        "set on the tested records to hold as much as ours."
    )
    found = results.estimates("completion_bands").where(model=_METHODS)
    names = {"coverage": "coverage", "width_mv": "width (mV)"}
    splits = found.where(subset="random splits", metric=names)
    by_part = splits.where(segment=["all", *BEAT_PARTS])
    splits = Estimates(by_part + splits.where(class_=bool) + splits.where(condition=bool))
    plot = dot_plot(
        splits.where(metric="coverage"),
        rows=_band_group,
        panel=named("leads"),
        x_label="Coverage",
        reference=results.settings.get("completion.promises.coverage"),
    )
    caption = "By part of the beat and by group of records, over random calibration splits."
    yield Figure("completion_bands", caption, plot)
    columns = "model", "metric"
    for name, leads in (("three", THREE_SET), ("limb", LIMB_SET)):
        shown = splits.where(leads=leads)
        title = f"From {leads}. {caption}"
        yield pivot(
            f"bands_{name}", title, shown, rows=_band_group, columns=columns, heading="Samples"
        )
    names |= {
        "width_over_ols": "width over OLS's",
        "width_error_correlation": "width against error",
    }
    whole = found.where(segment="all")
    yield pivot(
        "bands_by_cohort",
        "Whole records, by who was tested. Width against error is a rank correlation over records.",
        whole.where(metric=names),
        rows=_TESTED,
        columns=columns,
        heading="Leads",
    )
    ours = whole.where(model="Ours", leads=THREE_SET, subset="random splits")
    coverage, width = (ours.one(metric=metric).value for metric in ("coverage", "width_over_ols"))
    yield Finding(
        f"From I, II and V2, our bands hold {percent(coverage)} of the missing samples, "
        f"at {percent(width)} of the width of OLS's that hold as many."
    )


COMPLETION_BANDS = RecoverabilityExperiment(
    name="completion_bands",
    question="Do our reconstructor's bands hold?",
    part="completion",
    needs=(filtered_strips,),
    calls=lay_out_calibrations,
    report=report_completion_bands,
)


def findings_of(
    core: Core, packed: object, cohort: Cohort, records: Sequence[Record], patients: str
) -> Call[list[Estimate]]:
    """Score a packed completer's findings from I, II and V2, and from the limb leads."""
    blocks, sets = [], (THREE_SPANNING, LIMB)
    for some in in_blocks({each.record_id: each for each in records}, _FINDING_BLOCK):
        read = [*some.values()], {record_id: cohort.sources[record_id] for record_id in some}
        blocks.append(step(answer_records)(*read, packed, core.measurement_model, sets))
    return step(score_findings)(blocks, patients)


def lay_out_completion_findings(inputs: RecoverabilityInputs) -> Iterator[object]:
    core, at_most = inputs.sampler.core, inputs.settings.completion.n_test_records
    scored = [("test", inputs.sampler, inputs.sampler.draw("test", at_most=at_most))]
    scored += [(n, inputs.externals[n], sample) for n, sample in _external_samples(inputs).items()]
    for name, sampler, sample in scored:
        yield findings_of(
            core, core.part("pack_completer"), sampler.cohort, sample.candidates, name
        )


def report_completion_findings(results: RunResults) -> Blocks:
    if not results.has("completion_findings"):
        yield from _report_st_of_format_1(results.estimates("completion_st"))
        return
    yield Note(
        "A true finding is one that the guideline criteria find in the twelve recorded leads. From "
        "fewer leads, the shipped model answers present, absent or cannot tell."
    )
    found = results.estimates("completion_findings")
    for name, leads in (("three", THREE_SET), ("limb", LIMB_SET)):
        shown = found.where(leads=leads, class_=_FINDING_TITLES, metric=_FINDING_RATES)
        rows = named("subset", "class_")
        caption = f"Findings from {leads}."
        yield pivot(
            f"findings_{name}", caption, shown, rows=rows, columns="metric", heading="Finding"
        )
    pooled = found.where(leads=THREE_SET, subset="test", class_=ALL_FINDINGS)
    missed, answered = (pooled.one(metric=each).value for each in ("called_absent", "answered"))
    yield Finding(
        f"From I, II and V2, {percent(missed)} of true ST and voltage findings are called absent, "
        f"and {percent(answered)} of the questions are answered."
    )


def _report_st_of_format_1(found: Estimates) -> Blocks:
    yield Note(
        "An earlier version made this run. It asked only whether the ST level passes 0.1 mV, up "
        "or down, in any chest lead. Run the study again for the guideline criteria."
    )
    for name, leads in (("limb", LIMB_SET), ("three", THREE_SET)):
        shown, caption = found.where(leads=leads), f"Shares of records, from {leads}."
        yield pivot(f"st_answers_{name}", caption, shown, rows="metric", columns="subset")


COMPLETION_FINDINGS = RecoverabilityExperiment(
    name="completion_findings",
    question="Which findings survive when leads are missing?",
    part="completion",
    needs=(filtered_strips,),
    calls=lay_out_completion_findings,
    shown_for=("completion_findings", "completion_st"),
    report=report_completion_findings,
)
