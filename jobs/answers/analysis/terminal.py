"""What `analyze` prints: its result first, and the rest only on request."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from leadwise.jobs.answers.analysis import wording
from leadwise.jobs.answers.analysis.compute import Analysis, Failure
from leadwise.jobs.answers.analysis.method import Method
from leadwise.jobs.answers.output import aligned, some, wrapped
from leadwise.jobs.reporting.words import MISSING, capitalised, count, percent
from leadwise.tasks.diagnosis.findings.interpretation import finding_title
from leadwise.tasks.diagnosis.findings.names import NORMAL
from leadwise.tasks.io.labels import about_order

_MOST_FINDINGS = 5
_LINE = 98
_BRIEF_VALUES = {
    "heart_rate_bpm": "rate",
    "pr_ms": "PR",
    "qrs_ms": "QRS",
    "qt_ms": "QT",
    "qtc_fridericia_ms": "QTcF",
    "qrs_axis_deg": "axis",
}


@dataclass(kw_only=True)
class Tally:
    """How often each thing was said of many recordings."""

    failures: dict[str, str] = field(default_factory=dict)  # Each reason, by record id.
    calls: Counter[str | None] = field(default_factory=Counter)
    findings: Counter[str] = field(default_factory=Counter)
    unassessed: Counter[str] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    notes: dict[str, str] = field(default_factory=dict)  # On what was not used, by record id.
    assumed_orders: Counter[tuple[str, ...]] = field(default_factory=Counter)

    def add(self, answer: Analysis | Failure) -> None:
        if isinstance(answer, Failure):
            self.failures[answer.record_id] = answer.because
            return
        self.calls[answer.interpretation.call] += 1
        self.findings.update(answer.interpretation.findings)
        self.unassessed.update(wording.unassessed(answer).keys())
        self.flags.update(answer.examination.flags.keys())
        if order := answer.intake.assumed_order:
            self.assumed_orders[order] += 1
        if answer.intake.notes:
            self.notes[answer.record_id] = " ".join(answer.intake.notes)


def about_one(analysis: Analysis, method: Method, *, details: bool) -> Iterator[str]:
    """Yield the blocks of text on a single recording."""
    texts = {title: wording.measured(analysis, name)[0] for name, title in _BRIEF_VALUES.items()}
    values = (
        f"no {title}" if text == MISSING else f"{title} {text}" for title, text in texts.items()
    )
    yield wrapped(
        f"{analysis.record_id}: {wording.verdict(analysis)}",
        *(f"Flag: {doubt}" for doubt in analysis.doubts()),
        f"{capitalised(', '.join(values))}. {wording.about_recording(analysis, method.leads)}",
    )
    yield wrapped(*_findings(analysis, details=details))
    remarks = [f"Note: {note}" for note in wording.every_note(analysis)]
    if details:
        yield from _tables(analysis, method)
        remarks += wording.about_unmeasured(analysis)
        remarks += (f"Not assessed. {each}" for each in wording.unassessed_by_reason(analysis))
        remarks += (f"Dipole fit: {doubt}" for doubt in analysis.fit.flags.values())
    elif unassessed := wording.unassessed(analysis):
        remarks.insert(0, f"Cannot assess: {', '.join(map(finding_title, unassessed))}.")
    yield wrapped(*remarks)


def _findings(analysis: Analysis, *, details: bool) -> Iterator[str]:
    told = analysis.interpretation
    shown = told.findings if details else told.findings[:_MOST_FINDINGS]
    for name in shown:
        probability = told.probabilities.get(name)
        odds = "" if probability is None else f", {wording.chance(probability)}"
        line = f"- {capitalised(wording.named(name))}{odds}: {told.evidence[name]}"
        yield line if details else textwrap.shorten(line, _LINE, placeholder=" …")
    if rest := told.findings[len(shown) :]:
        yield f"- Also {', '.join(map(finding_title, rest))}"


def _tables(analysis: Analysis, method: Method) -> Iterator[str]:
    titles = wording.HEADLINE_VALUES | wording.FURTHER_VALUES
    values = [[title, *wording.measured(analysis, name)] for name, title in titles.items()]
    yield aligned(["Measurement", "Value", "95% interval"], values)
    told, rows = analysis.interpretation, []
    for name, probability in told.probabilities.items():
        if name != NORMAL and name not in told.cannot_assess:
            point = told.performance[name].rules[method.rule]
            shares = map(wording.chance, (point.threshold, point.sensitivity, point.specificity))
            rows.append([capitalised(wording.named(name)), wording.chance(probability), *shares])
    if rows:
        yield aligned(["Finding", "Probability", "Threshold", "Sensitivity", "Specificity"], rows)


def about_many(tally: Tally, *, details: bool) -> Iterator[str]:
    """Yield the blocks of text on several recordings."""
    n_done, n_normal, n_open = tally.calls.total(), tally.calls[NORMAL], tally.calls[None]
    yield wrapped(
        f"Analysed {n_done:,} of {count(n_done + len(tally.failures), 'recording')}: "
        f"{n_done - n_normal - n_open:,} with findings, {n_normal:,} normal, {n_open:,} neither."
    )
    commonest = tally.findings.most_common(None if details else _MOST_FINDINGS)
    if commonest:
        rows = [[capitalised(wording.named(name)), n, percent(n / n_done)] for name, n in commonest]
        n_more = len(tally.findings) - len(commonest)
        title = f"Finding ({len(commonest)} commonest of {len(tally.findings)})"
        yield aligned([title if n_more else "Finding", "Recordings", "Share"], rows)
    remarks = list(some("Failed", tally.failures, every=details))
    if tally.flags:
        remarks.append(f"Quality flags: {_counted(tally.flags)}.")
    if everywhere := [name for name, n in tally.unassessed.items() if n == n_done]:
        remarks.append(f"Cannot assess in any: {', '.join(map(finding_title, everywhere))}.")
    if details and (at_times := {n: k for n, k in tally.unassessed.items() if k < n_done}):
        remarks.append(f"Cannot assess in some: {_counted(Counter(at_times))}.")
    for order, n_recordings in tally.assumed_orders.items():
        remarks.append(f"Note on {count(n_recordings, 'recording')}: {about_order(order)[0]}")
    if details or len(tally.notes) == 1:
        remarks += some("Note", tally.notes, every=True)
    elif tally.notes:
        remarks.append(f"Parts of {len(tally.notes):,} were not used: see the column notes.")
    yield wrapped(*remarks)


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {n:,}" for name, n in counts.most_common())
