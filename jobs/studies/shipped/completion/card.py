"""The model card's section on completing missing leads."""

from collections.abc import Sequence

from leadwise.jobs.studies.recoverability.completion.findings import ALL_FINDINGS
from leadwise.jobs.studies.shipped.completion.experiment import (
    ABROAD,
    COMPLETION,
    HOME,
    MAIN_SETS,
    OTHER_SETS,
    UNTOLD,
)
from leadwise.jobs.studies.shipped.markdown import bare, cell, markdown_table, where
from leadwise.tasks.diagnosis.criteria import CRITERIA
from leadwise.tasks.leads.sets import LIMB, THREE_SPANNING, Leads
from leadwise.tasks.leads.standard import lead_set_name
from leadwise.tasks.reconstruction.amplitude_inputs import REPORTED
from leadwise.tasks.reconstruction.amplitudes import FINDINGS
from leadwise.tasks.statistics.estimate import Estimate

_COHORTS = (HOME, *ABROAD)
_AMPLITUDES = dict(zip(REPORTED, ("R", "S", "ST at J", "ST at J+60", "T"), strict=True))
_RATES = {
    "called_absent": "Of those, called absent",
    "called_present": "Called present",
    "false_among_present": "False among present",
    "answered": "Records answered",
}


def card(estimates: Sequence[Estimate]) -> str:
    own = [each for each in estimates if each.experiment in COMPLETION.results]
    untold = cell(own, ".1%", subset=UNTOLD, metric="rmse_gain")
    return (
        "## Completing missing leads\n\n"
        "The [completer](completion-method.md) was trained and calibrated on PTB-XL's folds 1–9 "
        "alone. "
        "Fold 10 scores it, and so do four other cohorts. A quarter of Chapman set the bands' "
        "margin, and is left out. Age and sex are given where a cohort has them.\n\n"
        "RMSE is the median over records that `complete` accepts, in the missing leads. "
        "The gain is over least squares "
        "(OLS) on the same training records, and its target from I, II and V2 on PTB-XL is 22%. "
        f"Without age or sex that gain is {untold}. Default 90% bands should hold at most 95% at "
        "home and at least 88% elsewhere. OLS's bands have a width for each lead and segment, set "
        "on the scored records themselves to hold as much as ours. The set of aVL, V3 and V6 has "
        "no calibration of its own.\n\n"
        + _signals(own)
        + "\nA true finding is one that the criteria find in the twelve recorded leads. At most "
        "5% of them should be called absent, with at least half of the records answered. A refused "
        "record counts as not answered.\n\n"
        + _findings(own)
        + "\nThis share of 90% intervals holds what `analyze` measures in the missing lead. Their "
        "mean width in mV follows.\n\n" + _intervals(own)
    )


def _name(leads: Leads) -> str:
    return "Limb leads" if leads == LIMB else ", ".join(leads)


def _of(own: Sequence[Estimate], leads: Leads, cohort: str) -> list[Estimate]:
    return where(own, leads=lead_set_name(leads), subset=cohort)


def _signals(own: Sequence[Estimate]) -> str:
    lines = []
    for leads in (*MAIN_SETS, *OTHER_SETS):
        for cohort in _COHORTS:
            rows = where(_of(own, leads, cohort), model="ours")
            lines.append(
                [
                    *(_name(leads), cohort, f"{rows[0].n_records:,}" if rows else "—"),
                    bare(rows, metric="median_rmse_mv"),
                    *(cell(rows, ".1%", metric=metric) for metric in ("rmse_gain", "coverage")),
                    bare(rows, ".2f", metric="width_mv"),
                    bare(rows, ".0%", metric="width_over_ols"),
                ]
            )
    header = [
        "From",
        "Cohort",
        "Records",
        "RMSE (mV)",
        "Gain",
        "Coverage",
        "Width (mV)",
        "Of OLS's",
    ]
    return markdown_table(header, lines)


def _findings(own: Sequence[Estimate]) -> str:
    lines = []
    for leads in MAIN_SETS:
        shown = [(HOME, name) for name in FINDINGS] + [(each, ALL_FINDINGS) for each in _COHORTS]
        if leads == THREE_SPANNING:
            shown[-len(ABROAD) : -len(ABROAD)] = [("Chapman", name) for name in FINDINGS]
        for cohort, name in shown:
            rows = where(_of(own, leads, cohort), class_=name)
            title = CRITERIA[name].title if name in CRITERIA else "All four"
            rates = [bare(rows, ".0%", metric=metric) for metric in list(_RATES)[1:]]
            counted = cell(rows, ",.0f", metric="n_true"), cell(rows, ".1%", metric="called_absent")
            lines.append([_name(leads), cohort, title, *counted, *rates])
    return markdown_table(["From", "Cohort", "Finding", "True", *_RATES.values()], lines)


def _intervals(own: Sequence[Estimate]) -> str:
    lines = []
    for leads in MAIN_SETS:
        for cohort in _COHORTS:
            rows = _of(own, leads, cohort)
            counts = [cell(rows, ",.0f", metric=metric) for metric in ("n_records", "n_refused")]
            cells = [
                f"{bare(each, '.1%', metric='coverage')}, {bare(each, '.2f', metric='width_mv')}"
                for each in (where(rows, feature=kind) for kind in REPORTED)
            ]
            lines.append([_name(leads), cohort, *counts, *cells])
    return markdown_table(["From", "Cohort", "Records", "Refused", *_AMPLITUDES.values()], lines)
