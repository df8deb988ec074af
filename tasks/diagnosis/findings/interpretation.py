"""What is reported of a recording: its findings, their evidence, and one call."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from leadwise.tasks.diagnosis.criteria import CRITERIA, CriterionResult, apply_criteria
from leadwise.tasks.diagnosis.findings.calibration import EVEN_ODDS, LEAST_CASES_FOR_RULE
from leadwise.tasks.diagnosis.findings.evidence import in_words
from leadwise.tasks.diagnosis.findings.inputs import FindingInputs, finding_inputs
from leadwise.tasks.diagnosis.findings.names import NORMAL, OF_AMPLITUDE, TITLES
from leadwise.tasks.diagnosis.findings.normality import (
    CRITERIA_FINDINGS,
    LONG_PAUSE_S,
    ONLY_A_NOTE,
    bar_to_normal,
    milder_departures,
    shifted_st,
)
from leadwise.tasks.diagnosis.findings.predictor import FindingsPredictor, Performance, predict
from leadwise.tasks.errors import InputError
from leadwise.tasks.measurements.examination import Examination
from leadwise.tasks.terms import MOST_PROBABLE, RULES

_URGENT = "ST_ELEVATION"
_RATES = ("FAST_RATE", "SLOW_RATE")
_EXTREME_BPM = (40, 150)
_MOST_MEASUREMENTS = 6


@dataclass(frozen=True, kw_only=True)
class Interpretation:
    probabilities: dict[str, float]  # Of every learnt finding, also one that is not assessed.
    findings: tuple[str, ...]  # Those present, the leading one first. Never NORM.
    call: str | None  # NORM, or the leading finding, or None if it is borderline.
    not_normal_because: str | None  # Given when there is no call.
    cannot_assess: dict[str, str]  # The reason, by the finding. None of them is in `findings`.
    measurements: dict[str, tuple[str, ...]]  # Behind each finding, as in `Measurement.values`.
    evidence: dict[str, str]  # The same with their values, in words.
    notes: tuple[str, ...]  # Sentences on milder departures.
    performance: dict[str, Performance]  # Of each learnt finding, from this record's leads.


def finding_title(name: str) -> str:
    """Return a finding in plain words, as they stand within a sentence."""
    if name in CRITERIA:
        first, space, rest = CRITERIA[name].title.partition(" ")
        return (first if first.isupper() else first.lower()) + space + rest
    return TITLES.get(name, name)


def check_rule(rule: str) -> None:
    if rule not in RULES:
        raise InputError(f"There is no rule {rule!r}. Choose from {', '.join(RULES)}.")


def rule_notes(predictor: FindingsPredictor, rule: str) -> list[str]:
    """Return a sentence on the findings whose threshold the rule cannot set, if there are any."""
    check_rule(rule)
    n_cases = {name: predictor.ensemble_for(name).n_cases(name) for name in predictor.names}
    few = [f"{name} ({n})" for name, n in n_cases.items() if n < LEAST_CASES_FOR_RULE]
    sentence = (
        f"There are too few training cases of {', '.join(few)} for {rule}, which needs "
        f"{LEAST_CASES_FOR_RULE}. The threshold there stays at {EVEN_ODDS:.0%}."
    )
    return [sentence] if few and rule != MOST_PROBABLE else []


def interpret(
    predictor: FindingsPredictor,
    examinations: Sequence[Examination],
    *,
    rule: str = MOST_PROBABLE,
    age: Sequence[float | None] | None = None,
    sex: Sequence[str | None] | None = None,
) -> list[Interpretation]:
    """Interpret examinations of any leads.

    Args:
        rule: Sets each learnt finding's threshold; one of `RULES`.
        age: Each patient's, in years. Only the criteria use it, as they do the next.
        sex: Each patient's: ``male``, ``female`` or None.
    """
    check_rule(rule)
    criteria = apply_criteria([each.measurement for each in examinations], age=age, sex=sex)
    return interpret_inputs(predictor, examinations, finding_inputs(examinations), criteria, rule)


def interpret_inputs(
    predictor: FindingsPredictor,
    examinations: Sequence[Examination],
    inputs: FindingInputs,
    criteria: Sequence[dict[str, CriterionResult]],
    rule: str = MOST_PROBABLE,
) -> list[Interpretation]:
    """Do the same, given the examinations' inputs and criteria, which all predictors share."""
    probabilities = predict(predictor, inputs).tolist()
    leads = [each.tracing.beat.leads for each in examinations]
    performance = {own: predictor.performance(own) for own in set(leads)}
    return [
        _interpretation(
            predictor,
            examination,
            dict(zip(predictor.names, probabilities[record], strict=True)),
            performance[leads[record]],
            criteria[record],
            rule,
        )
        for record, examination in enumerate(examinations)
    ]


def _interpretation(
    predictor: FindingsPredictor,
    examination: Examination,
    probabilities: dict[str, float],
    performance: dict[str, Performance],
    criteria: dict[str, CriterionResult],
    rule: str,
) -> Interpretation:
    values = examination.measurement.values
    unassessed = _unassessed(examination, performance, criteria)
    behind = {
        name: criteria[name].measurements
        for name in CRITERIA_FINDINGS
        if criteria[name].state == "present"
    }
    met = tuple(behind)
    for name, probability in probabilities.items():
        is_reached = probability >= performance[name].rules[rule].threshold
        if is_reached and name != NORMAL and name not in unassessed:
            ensemble = predictor.ensemble_for(name)
            behind.setdefault(name, ensemble.guide.behind(ensemble.names.index(name), values))
    findings = _leading_first(behind, met, probabilities, criteria, values["heart_rate_bpm"])
    because = None if findings else _not_normal(predictor, examination, probabilities, unassessed)
    return Interpretation(
        probabilities=probabilities,
        findings=findings,
        call=findings[0] if findings else None if because else NORMAL,
        not_normal_because=because,
        cannot_assess={name: why for name, why in unassessed.items() if name not in behind},
        measurements={name: behind[name] for name in findings},
        evidence={name: _evidence(name, behind[name], examination, criteria) for name in findings},
        notes=(
            *_rhythm_notes(examination, findings),
            *_st_note(examination, findings),
            *milder_departures(examination.measurement),
            *_voltage_note(examination, criteria),
        ),
        performance=performance,
    )


def _unassessed(
    examination: Examination,
    performance: dict[str, Performance],
    criteria: dict[str, CriterionResult],
) -> dict[str, str]:
    distorted = None
    if examination.tracing.beat.is_on_torso:
        distorted = "limb electrodes on the torso, as in MLII, change the waves"
    elif examination.is_all_noisy:
        distorted = "every lead is too noisy"
    reasons = {
        name: why
        for name, own in performance.items()
        if (why := own.cannot_assess_because or (distorted if name in OF_AMPLITUDE else None))
    }
    for name in CRITERIA_FINDINGS:
        if criteria[name].state == "not assessable":
            lacking = criteria[name].measurements
            no_value = len(lacking) == 1 and f"its {in_words(lacking[0], None)} is not known"
            reasons[name] = no_value or "it needs leads that are missing"
    return reasons


def _leading_first(
    present: Iterable[str],
    met: Sequence[str],
    probabilities: dict[str, float],
    criteria: dict[str, CriterionResult],
    rate_bpm: float | None,
) -> tuple[str, ...]:
    """ST elevation leads, and then an extreme rate, or the fibrillation that explains it.

    Then come the probable findings, the other criteria, and the less probable findings.
    """
    is_extreme = rate_bpm is not None and not _EXTREME_BPM[0] <= rate_bpm <= _EXTREME_BPM[1]

    def weight(name: str) -> float:
        if name not in met:
            is_probable = probabilities[name] >= EVEN_ODDS
            return probabilities[name] + is_probable * (1 + 2 * (is_extreme and name == "AF"))
        if name == _URGENT and not criteria[name].caveat:
            return 5
        return 3 if is_extreme and name in _RATES else 1

    return tuple(sorted(present, key=weight, reverse=True))


def _not_normal(
    predictor: FindingsPredictor,
    examination: Examination,
    probabilities: dict[str, float],
    unassessed: dict[str, str],
) -> str | None:
    if because := bar_to_normal(examination):
        return because
    if NORMAL not in probabilities:
        return "the model has learnt from no record that is labelled normal"
    if untold := [name for name in CRITERIA_FINDINGS if name in unassessed]:
        return f"{finding_title(untold[0])} cannot be assessed"
    own, limits = probabilities[NORMAL], predictor.ensemble_for(NORMAL).normal_call
    if own < limits.threshold:
        return f"it is {own:.1%} likely to be normal, and that call needs {limits.threshold:.1%}"
    for name, ceiling in limits.ceilings.items():
        if probabilities[name] > ceiling:
            return f"{finding_title(name)} is {probabilities[name]:.0%} likely, and not ruled out"
    return None


def _evidence(
    name: str,
    measurements: Sequence[str],
    examination: Examination,
    criteria: dict[str, CriterionResult],
) -> str:
    values = examination.measurement.values
    words = [in_words(each, values[each]) for each in measurements[:_MOST_MEASUREMENTS]]
    if n_more := len(measurements) - len(words):
        words.append(f"and {n_more} more")
    if name == "AF" and examination.measurement.has_p_waves is False:
        words.append("no P waves")
    caveat = criteria[name].caveat if name in criteria else None
    return ", ".join(words) + (f"; but {caveat}" if caveat else "")


def _rhythm_notes(examination: Examination, findings: Sequence[str]) -> Iterator[str]:
    """Tell of two things that have no finding of their own, and that a reader must not miss."""
    rhythm = examination.tracing.rhythm
    if {"FAST_RATE", "WIDE_QRS"} <= set(findings) and examination.measurement.pr_ms is None:
        yield "The beats are fast and wide, with no PR. Ventricular tachycardia is not ruled out."
    if rhythm.pause_s > LONG_PAUSE_S:
        yield (
            f"No beat was found for {rhythm.pause_s:.1f} s, from {rhythm.pause_start_s:,.1f} s "
            "into the stretch that was read."
        )


def _st_note(examination: Examination, findings: Sequence[str]) -> list[str]:
    """With no finding, the reason for not calling it normal says this."""
    is_told = not findings or {"ST_ELEVATION", "ST_DEPRESSION"} & set(findings)
    shifted = None if is_told else shifted_st(examination.measurement)
    return [f"{shifted[0].upper()}{shifted[1:]}."] if shifted else []


def _voltage_note(examination: Examination, criteria: dict[str, CriterionResult]) -> list[str]:
    result = criteria[ONLY_A_NOTE]
    if result.state != "present":
        return []
    voltages = _evidence(ONLY_A_NOTE, result.measurements, examination, criteria)
    return [f"The voltage is high: {voltages}."]
