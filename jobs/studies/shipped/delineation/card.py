"""The model card's section on PR, QRS and QT."""

from collections.abc import Sequence

from leadwise.jobs.studies.shipped.data import CHAPMAN, LUDB, PTBXL, RDB
from leadwise.jobs.studies.shipped.delineation import extremes
from leadwise.jobs.studies.shipped.delineation.references import FIBRILLATION, FLUTTER, RHYTHMS
from leadwise.jobs.studies.shipped.delineation.scores import (
    ALL,
    EXTREME_LEAD_SETS,
    KEY,
    LEAD_SETS,
    NO_P,
    TOLERANCE_MS,
    TWELVE,
    name_of,
)
from leadwise.jobs.studies.shipped.markdown import cell, markdown_table, where
from leadwise.tasks.measurements.delineation import TIMES
from leadwise.tasks.statistics.estimate import Estimate

_COHORTS = {LUDB: "LUDB", RDB: "RDB", CHAPMAN: "Chapman", PTBXL: "PTB-XL fold 10"}
_TITLES = (
    "P onset",
    "P offset",
    "QRS onset",
    "J point",
    "T offset",
    "PR",
    "QRS",
    "QT",
    "P duration",
)
_INTERVALS = {"qrs_ms": "QRS", "pr_ms": "PR", "qt_ms": "QT"}
_TARGET_SDS_MS = {LUDB: "8, 9, 15", RDB: "10, 12, 20", CHAPMAN: "8, —, 18"}
_LEADS = [name_of(leads) for leads in LEAD_SETS]


def card(estimates: Sequence[Estimate]) -> str:
    own = where(estimates, experiment=KEY.experiment)
    parts = (_errors, _coverage, _p_waves, _long_and_short, _rates)
    return "\n".join(["## PR, QRS and QT\n", *(part(own) for part in parts)])


def _count(own: Sequence[Estimate], metric: str, **wanted: object) -> str:
    """Return a share as so many of so many."""
    for each in where(own, metric=metric, **wanted):
        if each.value is not None and each.n_records:
            return f"{round(each.value * each.n_records):,} of {each.n_records:,}"
    return "—"


def _error(own: Sequence[Estimate], **wanted: object) -> str:
    mean, sd = (
        cell(own, "+.1f", metric="mean_ms", **wanted),
        cell(own, ".1f", metric="sd_ms", **wanted),
    )
    return mean if mean == sd else f"{mean} ± {sd}"


def _errors(own: Sequence[Estimate]) -> str:
    def row(cohort: str, leads: str, rhythm: str) -> list[str]:
        cells = [_COHORTS[cohort], leads, rhythm, _TARGET_SDS_MS[cohort] * (leads == TWELVE)]
        for name in _INTERVALS:
            wanted = {"subset": cohort, "leads": leads, "condition": rhythm, "feature": name}
            error = _error(own, **wanted)
            cells.append(
                error if error == "—" else f"{error} ({_count(own, 'answered', **wanted)})"
            )
        return cells

    rows = [row(cohort, leads, ALL) for cohort in _TARGET_SDS_MS for leads in _LEADS]
    in_rdb = {each.condition for each in own if each.subset == RDB}
    rows += [row(RDB, TWELVE, rhythm) for rhythm in RHYTHMS.values() if rhythm in in_rdb]
    qrs, qt = (_error(own, method="RDB less GE", feature=name) for name in ("qrs_ms", "qt_ms"))
    return (
        "Each cell is [our value](delineation.md) less the reference, as mean ± SD in ms, with how "
        "many of the records that have the wave get a value. LUDB is cross-validated by record. "
        "RDB and Chapman are their test patients, and Chapman's reference is the GE machine. On "
        "the recordings that RDB and Chapman share, RDB's annotators less the machine give "
        f"{qrs} ms for QRS and {qt} ms for QT.\n\n"
    ) + markdown_table(["Cohort", "Leads", "Rhythm", "Target SDs", *_INTERVALS.values()], rows)


def _coverage(own: Sequence[Estimate]) -> str:
    def row(cohort: str, leads: str) -> list[str]:
        wanted = {"subset": cohort, "leads": leads, "condition": ALL}
        cells = [_count(own, "covered", feature=name, **wanted) for name in TIMES]
        return [_COHORTS[cohort], leads, *cells]

    return (
        "A 95% interval should hold the annotators' value in 92–98% of records.\n\n"
    ) + markdown_table(
        ["Cohort", "Leads", *_TITLES],
        [row(cohort, leads) for cohort in (LUDB, RDB) for leads in _LEADS],
    )


def _p_waves(own: Sequence[Estimate]) -> str:
    def row(cohort: str, leads: str) -> list[str]:
        given = [("pr_given_with_p", ALL)]
        given += [("pr_given_without_p", each) for each in (ALL, NO_P, FIBRILLATION, FLUTTER)]
        cells = (_count(own, m, subset=cohort, leads=leads, condition=c) for m, c in given)
        return [_COHORTS[cohort], leads, *cells]

    rows = [row(cohort, TWELVE) for cohort in _COHORTS]
    rows += [row(cohort, leads) for cohort in (RDB, CHAPMAN) for leads in _LEADS[1:]]
    header = ["With P", "Without P", "Fibrillation or flutter", "Fibrillation", "Flutter"]
    return (
        "These records get a PR. In fibrillation or flutter at most 3% should. In Chapman and "
        "PTB-XL, a record has a P wave if its label is a sinus rhythm.\n\n"
    ) + markdown_table(["Cohort", "Leads", *header], rows)


def _extreme(
    own: Sequence[Estimate], varied: str, way: str, value: str, *metrics: str
) -> list[str]:
    wanted = {"subset": "extremes", "feature": varied, "method": way, "condition": value}
    return [
        cell(own, ".1%", metric=metric, leads=name_of(leads), **wanted)
        for leads in EXTREME_LEAD_SETS
        for metric in metrics
    ]


def _headings(*titles: str) -> list[str]:
    return [f"{title}, {name_of(leads)}" for leads in EXTREME_LEAD_SETS for title in titles]


def _long_and_short(own: Sequence[Estimate]) -> str:
    rows = []
    for varied, values, ways, others in (
        ("qt_ms", extremes.QT_VALUES_MS, extremes.QT_WAYS, [extremes.DRAWN_T]),
        ("pr_ms", extremes.PR_VALUES_MS, extremes.PR_WAYS, []),
    ):
        new = [way.name for way in ways if not way.is_like_training] + others
        groups = [(ALL, ALL), *((ALL, str(value)) for value in values)]
        groups += [(way, ALL) for way in [*(way.name for way in ways), *others]]
        rows += [
            [
                _INTERVALS[varied],
                value,
                way + " *" * (way in new),
                *_extreme(own, varied, way, value, "right", "wrong"),
            ]
            for way, value in groups
        ]
    n_patients = cell(own, ".0f", subset="extremes", metric="n_patients")
    return (
        f"Whole recordings of {n_patients} of RDB's test patients were stretched to extremes. A "
        f"value is right within {TOLERANCE_MS} ms, and 95% should be. Those that are neither right "
        "nor wrong are NULL. Training uses no way that has a star.\n\n"
    ) + markdown_table(["Interval", "ms", "Way", *_headings("Right", "Wrong")], rows)


def _rates(own: Sequence[Estimate]) -> str:
    metrics = ("pr_right", "qt_right", "wrong")
    rows = [
        [rate, *_extreme(own, "heart_rate_bpm", ALL, str(rate), *metrics)]
        for rate in extremes.RATES_BPM
    ]
    over_rr, *_ = _extreme(own, "heart_rate_bpm", ALL, ALL, "over_rr")
    return (
        "The same recordings were brought to other rates, both by squeezing each beat into its "
        f"cycle and by letting beats overlap. PR and QT together exceed RR in {over_rr}.\n\n"
    ) + markdown_table(["Beats a minute", *_headings("PR right", "QT right", "Either wrong")], rows)
