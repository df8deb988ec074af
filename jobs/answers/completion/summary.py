"""The table with a row for each recording."""

import math
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from leadwise.jobs.answers.completion.compute import Completed
from leadwise.jobs.answers.completion.files import SUMMARY_NAME, Files, LeadSet
from leadwise.jobs.answers.completion.terminal import Row, answer_text, texts_by_id
from leadwise.jobs.answers.output import RESEARCH_ONLY, written_text
from leadwise.jobs.reporting.text_tables import write_csv
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.reconstruction.amplitude_inputs import REPORTED
from leadwise.tasks.reconstruction.amplitudes import CANNOT_TELL, FINDINGS, LeadAmplitudes
from leadwise.tasks.reconstruction.strips import SEGMENTS

if TYPE_CHECKING:
    import pandas as pd

_TIER_COLUMNS = tuple(f"tier_{lead}_{segment}" for lead in LEADS for segment in SEGMENTS)
_AMPLITUDE_COLUMNS = tuple(
    f"{lead.lower()}_{kind}{side}_mv"
    for lead in LEADS
    for kind in REPORTED
    for side in ("", "_low", "_high")
)
COLUMNS = (
    *("record_id", "failed_because", "warnings", "wfdb_record", "npz_file", "leads", "rebuilt"),
    *(name.lower() for name in FINDINGS),
    *("age_used", "sex_used", "band_width_mv", "coverage", "calibrated_on"),
    *("off_dipole_flag", "off_dipole_mv", "off_dipole_threshold_mv"),
    *_TIER_COLUMNS,
    *(f"{name}_{segment}" for name in ("rank", "noise_gain") for segment in SEGMENTS),
    *_AMPLITUDE_COLUMNS,
    *("notice", "origin"),
)
SIGNATURE = ",".join(COLUMNS[:4]).encode()  # How an earlier table starts.


@dataclass(frozen=True, kw_only=True)
class Completions:
    """What `complete` found. `rows` are those of completion.csv, with None for an empty cell."""

    folder: Path | None  # None if nothing was written.
    rows: list[Row]
    lead_sets: list[LeadSet]
    signals: dict[str, Completed]  # By record id, if nothing was written.

    @property
    def failures(self) -> dict[str, str]:
        """Why each recording that has no files failed, by its id."""
        return texts_by_id(self.rows, "failed_because")

    def to_pandas(self) -> "pd.DataFrame":
        """Return the table, with a row for each recording."""
        import pandas as pd

        return pd.DataFrame(self.rows)

    def write(self) -> None:
        assert self.folder
        with written_text(self.folder / SUMMARY_NAME) as text:
            write_csv(COLUMNS, (list(row.values()) for row in self.rows), text)

    def as_text(self) -> str:
        return answer_text(self.rows, self.lead_sets, self.folder)


def failed_row(record_id: str, because: str | None) -> Row:
    found = {"record_id": record_id, "failed_because": because, "notice": RESEARCH_ONLY}
    return dict.fromkeys(COLUMNS) | found


def completed_row(
    record_id: str,
    files: Files | None,
    completed: Completed,
    lead_set: LeadSet,
    warnings: tuple[str, ...],
) -> Row:
    row = failed_row(record_id, None) | {
        "warnings": " ".join(warnings) or None,
        "wfdb_record": files.header.stem if files else None,
        "npz_file": files.arrays.name if files else None,
        "leads": ",".join(lead_set.observed),
        "rebuilt": ",".join(lead_set.reconstructed) or None,
        "band_width_mv": _rounded(completed.band_width_mv),
        "coverage": lead_set.calibration.promises.coverage if lead_set.reconstructed else None,
        "calibrated_on": lead_set.calibrated_on,
        "origin": lead_set.origin,
        "off_dipole_flag": completed.off_dipole_flag,
        "off_dipole_mv": _rounded(completed.off_dipole_mv),
        "off_dipole_threshold_mv": _rounded(lead_set.calibration.flag_threshold_mv),
    }
    row |= zip(_TIER_COLUMNS, chain.from_iterable(lead_set.tiers(completed)), strict=True)
    for segment, each in lead_set.certificates.items():
        row[f"rank_{segment}"] = int(each.rank)
        row[f"noise_gain_{segment}"] = _rounded(float(each.noise_gain))
    return row | _amplitude_cells(completed.amplitudes)


def _amplitude_cells(found: LeadAmplitudes | None) -> Row:
    if found is None:
        return {name.lower(): CANNOT_TELL for name in FINDINGS}
    values_mv = np.array([found.value_mv, found.low_mv, found.high_mv]).T.ravel().tolist()
    cells: Row = dict(zip(_AMPLITUDE_COLUMNS, map(_rounded, values_mv), strict=True))
    return cells | {name.lower(): answer for name, answer in found.findings.items()}


def _rounded(value: float | None) -> float | None:
    """Return it to a tenth of a µV. What is infinite or unknown is none."""
    return round(value, 4) if value is not None and math.isfinite(value) else None
