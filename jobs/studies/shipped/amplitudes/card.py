"""The model card's section on amplitudes and axes."""

from collections.abc import Sequence

from leadwise.jobs.studies.shipped.amplitudes.agreement import (
    ANNOTATED_POINTS,
    KEY,
    KINDS,
    OUR_POINTS,
)
from leadwise.jobs.studies.shipped.amplitudes.experiment import (
    GEORGIA,
    LUDB,
    PTBXL,
    PTBXL_AT_100,
    RDB,
)
from leadwise.jobs.studies.shipped.amplitudes.machine import MACHINE, MACHINE_COLUMNS
from leadwise.jobs.studies.shipped.markdown import bare, cell, markdown_table, where
from leadwise.tasks.statistics.estimate import Estimate

_TITLES = (
    *("Q", "R", "S", "ST at J", "ST at J+60", "T", "Sokolow–Lyon", "Cornell"),
    *("P axis", "QRS axis", "T axis", "QRS-T angle"),
)
_COLUMNS = [
    *((cohort, OUR_POINTS) for cohort in (PTBXL, GEORGIA, RDB, LUDB, PTBXL_AT_100)),
    *((cohort, ANNOTATED_POINTS) for cohort in (RDB, LUDB)),
]
_HEADER = [name if at == OUR_POINTS else f"{name}, annotated" for name, at in _COLUMNS]


def card(estimates: Sequence[Estimate]) -> str:
    own = where(estimates, experiment=KEY.experiment)
    counts = [
        [title, *(cell(own, ",.0f", subset=name, metric=metric) for name, _ in _COLUMNS)]
        for title, metric in (("Records", "n_records"), ("Refused", "n_refused"))
    ]
    return (
        "## Amplitudes and axes\n\n"
        "The reference is a [plain median beat](measurements.md#the-reference) at 500 Hz and "
        "0.05–150 Hz. It is read at our fiducial points, or at the annotators' where a column says "
        "so. The shipped delineator has seen annotated records of both cohorts. PTB-XL's records "
        "are of fold 10, and RDB's are those that set no constant of the intervals.\n\n"
        "This share of values is within 25 µV or 5% of the reference: 25 µV for ST, and 10° for an "
        "angle. A refused record counts as a miss. The target for R, S and ST is 95%.\n\n"
        + markdown_table(["", *_HEADER], [*counts, *_rows(own, "close")])
        + "\nThis share of 95% intervals holds the reference. The target is 92% to 98%. The "
        "intervals of the QRS and T axes are set to hold GE's values, so they hold these more "
        "often.\n\n"
        + markdown_table(["", *_HEADER], _rows(own, "coverage"))
        + _against_machine(own)
    )


def _against_machine(own: Sequence[Estimate]) -> str:
    forms = {"mean_error": ".1f", "close": ".1%", "half_width": ".1f", "coverage": ".1%"}
    rows = [
        [
            _TITLES[KINDS.index(kind)],
            *(cell(own, f, subset=MACHINE, feature=kind, metric=name) for name, f in forms.items()),
        ]
        for kind in MACHINE_COLUMNS
    ]
    n_records, n_refused = (
        cell(own, ",.0f", subset=MACHINE, metric=name) for name in ("n_records", "n_refused")
    )
    header = ["", "Mean error (°)", "Within 10°", "Mean half-width (°)", "The interval holds it"]
    return (
        f"\nA GE machine gives an independent reading of two axes. These are Chapman's {n_records} "
        f"odd records, of which {n_refused} were refused. The even ones chose how the QRS axis is "
        "read, and set the intervals.\n\n" + markdown_table(header, rows)
    )


def _rows(own: Sequence[Estimate], metric: str) -> list[list[str]]:
    rows = (where(own, metric=metric, feature=kind) for kind in KINDS)
    return [
        [title, *(bare(row, ".1%", subset=name, condition=at) for name, at in _COLUMNS)]
        for title, row in zip(_TITLES, rows, strict=True)
    ]
