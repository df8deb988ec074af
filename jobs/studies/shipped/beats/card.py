"""The model card's section on beats and the heart rate."""

from collections.abc import Sequence

from leadwise.jobs.studies.shipped.beats.annotations import CLASSES
from leadwise.jobs.studies.shipped.beats.experiment import ALL, CHAPMAN, LEAD_I, LUDB, MITDB, RDB
from leadwise.jobs.studies.shipped.beats.scoring import KEY, OUTCOMES
from leadwise.jobs.studies.shipped.markdown import cell, markdown_table, where
from leadwise.tasks.statistics.estimate import Estimate

_DETECTION = (
    (MITDB, "both", "99.3%"),
    (MITDB, "first", "97%"),
    (MITDB, "second", "97%"),
    *((cohort, leads, "") for cohort in (RDB, LUDB) for leads in (ALL, LEAD_I)),
)
_COUNTS = {"Records": "n_records", "Refused": "n_refused"}
_COLUMNS = {**_COUNTS, "Beats": "n_beats", "Sensitivity": "sensitivity", "Precision": "precision"}


def card(estimates: Sequence[Estimate]) -> str:
    own = where(estimates, experiment=KEY.experiment)

    def cells(metrics: Sequence[str], form: str, **wanted: object) -> list[str]:
        return [cell(own, ",.0f" if m[:2] == "n_" else form, metric=m, **wanted) for m in metrics]

    detection = []
    for cohort, leads, target in _DETECTION:
        found = cells([*_COLUMNS.values()], ".2%", subset=cohort, leads=leads, class_=None)
        detection.append([cohort, leads, *found, target])
    kinds = [
        [name, *cells(["n_beats", *OUTCOMES], ".1%", subset=MITDB, leads="both", class_=name)]
        for name in CLASSES
    ]
    rates = [
        [leads, *cells([*_COUNTS.values(), "same_rate"], ".1%", subset=CHAPMAN, leads=leads), aim]
        for leads, aim in ((ALL, "99%"), (LEAD_I, ""))
    ]
    return (
        "## Beats and heart rate\n\n"
        "A complex is found if it lies within 150 ms of an annotated beat. A refused record's "
        "beats are all missed. These records helped to set the detector's constants, so "
        "[Beats and rhythm](rhythm.md#how-the-constants-were-set) also gives MIT-BIH "
        "cross-validated by record.\n\n"
        + markdown_table(["Cohort", "Leads", *_COLUMNS, "Target"], detection)
        + "\nFrom both leads, MIT-BIH's beats get these kinds. The rule for a smeared pacing spike "
        "was designed on its one paced record.\n\n"
        + markdown_table(["Annotation", "Beats", *map(str.capitalize, OUTCOMES)], kinds)
        + "\nThis share of Chapman's records has a rate within 3 a minute of the GE machine's.\n\n"
        + markdown_table(["Leads", *_COUNTS, "Same rate", "Target"], rates)
    )
