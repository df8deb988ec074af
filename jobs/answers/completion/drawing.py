"""A single recording's drawing: its leads and their bands, on ECG paper."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from leadwise.jobs.answers.completion.compute import Completed
from leadwise.jobs.answers.completion.files import FILTERED, FLAG_WORDS, LeadSet
from leadwise.jobs.answers.completion.terminal import ABOUT_FLAG, about_findings
from leadwise.jobs.answers.ecg_paper import BLUE_INK, FAINT_INK, INK, Pen
from leadwise.jobs.answers.output import RESEARCH_ONLY
from leadwise.jobs.answers.sheet import Sheet, twelve_lead_sheet
from leadwise.jobs.reporting.words import listed
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.beats import RATE_HZ


def save_bands(
    path: Path, record_id: str, completed: Completed, lead_set: LeadSet, remarks: Sequence[str]
) -> None:
    """Draw observed leads in black, and reconstructed ones in blue within their bands."""
    paper, scale = twelve_lead_sheet(np.array([completed.low_mv, completed.high_mv]), RATE_HZ)
    notes = [
        f"{scale}, {FILTERED}. Blue leads, in their bands, are reconstructed and not recorded.",
        lead_set.about_bands(),
        " ".join(about_findings(completed.amplitudes.findings if completed.amplitudes else {})),
        f"Off-dipole flag: {FLAG_WORDS[completed.off_dipole_flag]}. {ABOUT_FLAG}",
        *remarks,
    ]
    title = f"{RESEARCH_ONLY}  {record_id}, completed from {listed(lead_set.observed)}"
    for row, (lead, tiers) in enumerate(zip(LEADS, lead_set.tiers(completed), strict=True)):
        colour = BLUE_INK if lead in lead_set.reconstructed else INK
        paper.trace(row, completed.signal_mv[row], RATE_HZ, Pen(colour), lead)
        if lead in lead_set.reconstructed:
            paper.shade(row, completed.low_mv[row], completed.high_mv[row], RATE_HZ, colour)
            paper.remark(row, "reconstructed", colour)
        else:
            paper.remark(row, tiers[0], FAINT_INK)
    Sheet(paper, title, notes).save(path)
