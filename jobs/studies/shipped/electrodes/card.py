"""The model card's section on the quality flags."""

from collections.abc import Sequence

from leadwise.jobs.studies.shipped.electrodes.experiment import HELD_OUT, LEFT_OUT, OTHERS
from leadwise.jobs.studies.shipped.electrodes.scoring import FEW_LEADS, KEY, SCORED_FAULTS
from leadwise.jobs.studies.shipped.markdown import cell, markdown_table, where
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.statistics.estimate import Estimate

_TARGETS = {
    **dict.fromkeys(
        ("RA with LL", "limbs clockwise", "limbs anticlockwise", "all inverted"), "97%"
    ),
    "V1 with V3": "85%",
    "normal": "under 2%",
    "abnormal": "under 5%",
    "unacceptable": "93%",
    "acceptable": "at most 15%",
}


def card(estimates: Sequence[Estimate]) -> str:
    own = where(estimates, experiment=KEY.experiment)
    return "\n".join(["## Quality flags\n", _cables(own), _polarity(own), _signal(own)])


def _share(own: Sequence[Estimate], metric: str, **wanted: object) -> str:
    return cell(own, ".1%", metric=metric, **wanted)


def _cables(own: Sequence[Estimate]) -> str:
    columns = [(name, "twelve") for name in (HELD_OUT, LEFT_OUT, OTHERS)]
    columns += [(HELD_OUT, leads) for leads in FEW_LEADS]

    def across(metric: str, condition: str, form: str = ".1%") -> list[str]:
        wanted = {"metric": metric, "condition": condition}
        return [cell(own, form, subset=name, leads=leads, **wanted) for name, leads in columns]

    rows = [["Records", "", *across("n_records", "all", ",.0f")]]
    for name in ("normal", "abnormal"):
        rows.append([f"None, {name} ECG: flagged", _TARGETS[name], *across("flagged", name)])
    rows.append(["None: flagged for noise", "", *across("noisy", "all")])
    rows.append(["None: refused", "", *across("refused", "all")])
    rows = [[*row, ""] for row in rows]
    for name in (fault.name for fault in SCORED_FAULTS):
        named = _share(own, "named", subset=HELD_OUT, leads="twelve", condition=name)
        rows.append([name, _TARGETS.get(name, ""), *across("flagged", name), named])
    header = [name if leads == "twelve" else leads for name, leads in columns]
    return (
        "A fault's row gives the share of records in which [the checks](quality.md) raise a flag "
        "for the cables, once that fault is simulated. The rows without a fault count every flag "
        "and refusal, though some of those records may truly be miswired. The Chapman column is "
        "from checks trained on PTB-XL alone. The other cohorts are Georgia, CPSC2018 and LUDB: "
        "they train nothing, but the limit for LA with LL was raised after their false alarms. "
        "The small lead sets are from every third record of fold 10. Intervals are Wilson's.\n\n"
    ) + markdown_table(["Fault", "Target", *header, "Named rightly, fold 10"], rows)


def _polarity(own: Sequence[Estimate]) -> str:
    metrics = ("turned", "wrongly_turned")
    rows = [[lead, *(_share(own, metric, lead=lead) for metric in metrics)] for lead in LEADS]
    handheld = {"subset": "cinc2017", "condition": "readable"}
    return (
        "Each lead of every third record of fold 10 was also read alone. Of the readable handheld "
        f"recordings below, {_share(own, 'turned', **handheld)} are turned over, and "
        f"{_share(own, 'polarity_told', **handheld)} are turned either as they are or once "
        "mirrored. Their true polarity is not labelled.\n\n"
    ) + markdown_table(["Lone lead", "Upside down, and turned", "Upright, and turned"], rows)


def _signal(own: Sequence[Estimate]) -> str:
    grades = {"cinc2011": ("unacceptable", "acceptable"), "cinc2017": ("too noisy", "readable")}
    rows = [
        [
            f"{cohort}, {grade}",
            cell(own, ",.0f", metric="n_records", subset=cohort, condition=grade),
            _TARGETS.get(grade, ""),
            *(
                _share(own, metric, subset=cohort, condition=grade)
                for metric in ("flagged", "refused", "cables_alone")
            ),
        ]
        for cohort in grades
        for grade in grades[cohort]
    ]
    header = ["Recordings", "Number", "Target", "Flagged or refused", "Refused", "For cables alone"]
    return (
        "The limit on noise is learned from 70% of the Challenge 2017's handheld recordings, and "
        "scored on the rest. Nothing is fitted on the Challenge 2011's twelve-lead recordings, but "
        "they were in view when the rules were chosen, so their figures may flatter.\n\n"
    ) + markdown_table(header, rows)
