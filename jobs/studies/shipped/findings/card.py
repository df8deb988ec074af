"""The model card's section on findings."""

from collections.abc import Sequence

from leadwise.jobs.studies.core.findings.experiment import LEAD_SETS
from leadwise.jobs.studies.core.findings.scores import (
    ALL_LEADS,
    EVERYONE,
    LEAST_TO_CALIBRATE,
    MEAN,
    NOT_NORMAL,
    ONLY_NORMAL,
    SUBGROUPS,
    TREES,
)
from leadwise.jobs.studies.shipped.findings.alterations import EXPECTED
from leadwise.jobs.studies.shipped.findings.experiment import (
    ALTERED,
    ON_CHAPMAN,
    ON_HANDHELDS,
    ON_PTBXL,
)
from leadwise.jobs.studies.shipped.findings.handheld import METHODS
from leadwise.jobs.studies.shipped.findings.published import NETWORK
from leadwise.jobs.studies.shipped.markdown import bare, cell, markdown_table, where
from leadwise.tasks.diagnosis.findings.names import FINDINGS
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.terms import RULES

# Each row: its title, its target, its format, and which estimate it is.
_HEADLINES = [
    ("Five superclasses, AUROC", "0.925", ".3f", (ALL_LEADS, MEAN, "auroc")),
    ("The same from I, II and V2", "0.90", ".3f", ("I+II+V2", MEAN, "auroc")),
    ("The same from I", "0.83", ".3f", ("I", MEAN, "auroc")),
    ("AF, AUROC", "0.99", ".3f", (ALL_LEADS, "AF", "auroc")),
    ("The same from I", "0.98", ".3f", ("I", "AF", "auroc")),
    ("NORM without that label", "5% at most", ".1%", (ALL_LEADS, NOT_NORMAL, "called_normal")),
    ("NORM with MI", "3% at most", ".1%", (ALL_LEADS, "MI", "called_normal")),
    ("NORM with AF", "1% at most", ".1%", (ALL_LEADS, "AF", "called_normal")),
    (f"NORM with {ONLY_NORMAL}", "70%", ".1%", (ALL_LEADS, ONLY_NORMAL, "called_normal")),
]


class _Scores:
    """One experiment's estimates."""

    def __init__(self, estimates: Sequence[Estimate], experiment: str) -> None:
        self.rows = where(estimates, experiment=experiment)

    def __call__(
        self, leads: str, name: str | None, metric: str, form: str = ".3f", **others: str
    ) -> str:
        return cell(self._of(leads, name, metric, others), form)

    def bare(self, leads: str, name: str, metric: str, form: str = ".3f", **others: str) -> str:
        return bare(self._of(leads, name, metric, others), form)

    def _of(
        self, leads: str, name: str | None, metric: str, others: dict[str, str]
    ) -> list[Estimate]:
        wanted = {"subset": EVERYONE, "method": None} | others
        return where(self.rows, leads=leads, class_=name, metric=metric, **wanted)


def card(estimates: Sequence[Estimate]) -> str:
    home, away = _Scores(estimates, ON_PTBXL), _Scores(estimates, ON_CHAPMAN)
    parts = _headlines(home, away), _by_finding(home, away), _by_group(home), _rules(home)
    return "\n".join([*parts, _handhelds(estimates), _alterations(estimates)])


def _headlines(home: _Scores, away: _Scores) -> str:
    rows = [
        [title, target, home(*which, form), away(*which, form)]
        for title, target, form, which in _HEADLINES
    ]
    for title, metric in (("Records", "n_records"), ("Refused", "n_refused")):
        rows.append([title, "", *(each(ALL_LEADS, None, metric, ",.0f") for each in (home, away))])
    peers = [
        [title, *(home(ALL_LEADS, MEAN, m, method=method) for m in ("auroc", "auroc_gain"))]
        for title, method in (
            ("Boosted trees on our measurements", TREES),
            ("xresnet1d101, trained on all of folds 1 to 8", NETWORK),
        )
    ]
    return (
        "## Findings\n\n"
        "The [predictor](findings.md) is scored on every record of PTB-XL's fold 10 that the data "
        "folder holds, and on Chapman, which it never learnt from. It is given neither age nor "
        "sex. A refused record counts as a miss. Chapman's labels follow other conventions, and a "
        "dash means that it has under 10 cases.\n\n"
        + markdown_table(["", "Target", "PTB-XL", "Chapman"], rows)
        + "\nOther methods on the same PTB-XL records, with our paired gain over each:\n\n"
        + markdown_table(["", "Five superclasses, AUROC", "Our gain"], peers)
    )


def _by_finding(home: _Scores, away: _Scores) -> str:
    rows = [
        [
            name,
            home(ALL_LEADS, name, "auroc"),
            *(home.bare(leads, name, "auroc") for leads in list(LEAD_SETS)[1:]),
            home.bare(ALL_LEADS, name, "auroc", method=NETWORK),
            away.bare(ALL_LEADS, name, "auroc"),
            *(_calibration(home, leads, name) for leads in (ALL_LEADS, "I")),
            _calibration(away, ALL_LEADS, name),
        ]
        for name in FINDINGS
    ]
    header = ["", "AUROC", *(f"From {leads}" for leads in list(LEAD_SETS)[1:]), "xresnet1d101"]
    return (
        f"Calibration is given for each finding with {LEAST_TO_CALIBRATE} cases, as the error in "
        "ten bins of equal count and then the slope. The targets are 0.03, and 0.8 to 1.25.\n\n"
        + markdown_table(
            [*header, "Chapman", "Calibration", "The same from I", "The same on Chapman"], rows
        )
    )


def _calibration(scores: _Scores, leads: str, name: str) -> str:
    error = scores.bare(leads, name, "calibration_error")
    return (
        error
        if error == "—"
        else f"{error}; {scores.bare(leads, name, 'calibration_slope', '.2f')}"
    )


def _by_group(home: _Scores) -> str:
    rows = [
        [title, *(home.bare(*which, form, subset=group) for group in SUBGROUPS)]
        for title, _, form, which in _HEADLINES
    ]
    counts = (home(ALL_LEADS, None, "n_records", ",.0f", subset=group) for group in SUBGROUPS)
    header = ["", *(group.capitalize() for group in SUBGROUPS)]
    return "PTB-XL by sex, and by age in years:\n\n" + markdown_table(
        header, [*rows, ["Records", *counts]]
    )


def _rules(home: _Scores) -> str:
    def point(leads: str, name: str, rule: str) -> str:
        both = (
            home.bare(leads, name, m, ".0%", method=rule) for m in ("sensitivity", "specificity")
        )
        return "; ".join(both).replace("—; —", "—")

    columns = [*((ALL_LEADS, rule) for rule in RULES), ("I+II+V2", RULES[-1]), ("I", RULES[-1])]
    header = [f"`{rule}`" if leads == ALL_LEADS else f"From {leads}" for leads, rule in columns]
    rows = [[name, *(point(leads, name, rule) for leads, rule in columns)] for name in FINDINGS[1:]]
    return (
        f"Each rule's sensitivity and specificity on PTB-XL. The last two columns are "
        f"`{RULES[-1]}` too, with a dash where those leads cannot assess the finding.\n\n"
        + markdown_table(["", *header], rows)
    )


def _handhelds(estimates: Sequence[Estimate]) -> str:
    own = where(estimates, experiment=ON_HANDHELDS)
    n_records, n_cases, n_refused = (
        cell(own, ",.0f", method=METHODS[0], metric=f"n_{name}")
        for name in ("records", "cases", "refused")
    )
    metrics = {"F1": "f1", "Sensitivity": "sensitivity", "Precision": "precision", "AUROC": "auroc"}
    rows = [
        [title, *(cell(own, method=method, metric=metric) for metric in metrics.values())]
        for title, method in zip(("Shipped", "With no handheld training"), METHODS, strict=True)
    ]
    return (
        f"AF on the {n_records} held-out handheld recordings of the Challenge 2017, of which "
        f"{n_cases} have it and {n_refused} are refused. Noisy ones count as being without it. The "
        "target is an F1 of 0.80.\n\n" + markdown_table(["", *metrics], rows)
    )


def _alterations(estimates: Sequence[Estimate]) -> str:
    own = where(estimates, experiment=ALTERED)
    metrics = {
        "Trials": "n_trials",
        "Called NORM": "n_called_normal",
        "Named by its criterion": "n_named",
    }
    rows = [
        [kind, *(cell(own, ",.0f", condition=kind, metric=metric) for metric in metrics.values())]
        for kind in EXPECTED
    ]
    return (
        f"{cell(own, ',.0f', metric='n_records')} normal test recordings that are called NORM were "
        "each altered in several ways. None should still be. ST is raised over one of three walls, "
        "starting before, at or after the J point.\n\n" + markdown_table(["", *metrics], rows)
    )
