"""What a recording holds, as we read it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from leadwise.jobs.answers.ecg_paper import BLUE_INK, FAINT_INK, INK, SHOWN_S, Pen
from leadwise.jobs.answers.sheet import Sheet, twelve_lead_sheet
from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.labels import about_channels
from leadwise.tasks.io.observe import observe
from leadwise.tasks.io.read import source_at
from leadwise.tasks.io.recording import ReadOptions, Recording
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.electrodes import check_electrodes
from leadwise.tasks.signal.median import BeatSettings
from leadwise.tasks.signal.quality import Problem
from leadwise.tasks.signal.survey import Survey, survey, usable_threads


@dataclass(frozen=True, kw_only=True)
class Inspection:
    file_name: str
    survey: Survey
    ranges_mv: dict[str, tuple[float, float]]  # Of each lead that is not missing.
    problems: tuple[Problem, ...]  # The survey's, and then the electrode checks' flags.

    @property
    def r_time_s(self) -> Floats:
        return self.survey.beat.r_time_s if self.survey.beat else np.empty(0)

    @property
    def heart_rate_bpm(self) -> float | None:
        return self.survey.beat.heart_rate_bpm if self.survey.beat else None

    def headline(self) -> str:
        others = [lead for lead in self.survey.leads if lead not in LEADS]
        n_standard = len(self.survey.leads) - len(others)
        facts = [
            " and ".join([f"{n_standard} of {len(LEADS)} leads", *others]),
            f"{round(self.survey.seconds, 2):,.8g} s at {self.survey.opening.rate_hz:g} Hz",
        ]
        if self.heart_rate_bpm:
            facts.append(f"{len(self.r_time_s):,} beats at {self.heart_rate_bpm:.0f} a minute")
        return f"{self.file_name}: {', '.join(facts)}"

    def verdicts(self) -> list[str]:
        verdicts = [
            f"{'Excluded from studies' if problem.excludes else 'Warning'}: {problem.message}"
            for problem in self.problems
        ] or ["No quality problem found."]
        notes = [*about_channels(self.survey.opening), *self.survey.about_use()]
        return verdicts + [f"Note: {note}" for note in notes]

    def as_sheet(self) -> Sheet:
        """Draw the first seconds of every lead on ECG paper, unfiltered."""
        opening, opening_s = self.survey.opening, self.survey.opening_s
        signal_mv, rate_hz = opening.signal_mv, opening.rate_hz
        first_mv = signal_mv[:, : round(SHOWN_S * rate_hz)]
        blank = np.isnan(first_mv).all(axis=1, keepdims=True)
        centred_mv = signal_mv - np.nanmedian(np.where(blank, 0, first_mv), axis=1, keepdims=True)
        paper, scale = twelve_lead_sheet(centred_mv[None], rate_hz)
        for row, lead in enumerate(LEADS):
            if lead in self.survey.leads:
                paper.trace(row, centred_mv[row], rate_hz, Pen(INK), lead)
            else:
                paper.remark(row, "missing", FAINT_INK)
        paper.mark_times(self.r_time_s - opening_s, Pen(BLUE_INK, 0.6), 1, 4)
        notes = [f"{scale}, unfiltered. Blue ticks are the beats found.", *self.verdicts()]
        if opening_s:
            notes.append(f"The drawing starts {opening_s:,.0f} s in, as there is no signal before.")
        return Sheet(paper, self.headline(), notes)

    def as_text(self) -> str:
        rows = dict.fromkeys(LEADS, f"{'missing':>11}")
        rows |= {lead: f"{low:11.4f}{high:11.4f}" for lead, (low, high) in self.ranges_mv.items()}
        rows = {"lead": f"{'min_mv':>11}{'max_mv':>11}"} | rows
        table = [lead.ljust(max(map(len, rows))) + cells for lead, cells in rows.items()]
        return "\n".join([self.headline(), "", *table, "", *self.verdicts()])

    def as_json(self) -> str:
        ranges_mv = self.ranges_mv
        facts = {
            "file": self.file_name,
            "rate_hz": self.survey.opening.rate_hz,
            "seconds": self.survey.seconds,
            "used_s": round(self.survey.beat.used_s, 6) if self.survey.beat else 0,
            "leads": {
                lead: {"min_mv": round(low, 9), "max_mv": round(high, 9)}
                for lead, (low, high) in ranges_mv.items()
            },
            "missing_leads": [lead for lead in LEADS if lead not in ranges_mv],
            "left_out_channels": self.survey.opening.left_out,
            "assumed_order": self.survey.opening.assumed_order,
            "n_beats": len(self.r_time_s),
            "heart_rate_bpm": self.heart_rate_bpm and round(self.heart_rate_bpm, 1),
            "problems": [asdict(problem) for problem in self.problems],
        }
        return json.dumps(facts, indent=2)


def inspect_file(path: Path, options: ReadOptions) -> Inspection:
    """Read a recording, and judge it as a study would under the default settings."""
    ranges_mv: dict[str, tuple[float, float]] = {}

    def widen_ranges(piece: Recording) -> None:
        held = observe(piece)
        for lead, lead_mv in zip(held.leads, held.signal_mv, strict=True):
            own_mv = [np.nanmin(lead_mv), np.nanmax(lead_mv), *ranges_mv.get(lead, ())]
            ranges_mv[lead] = float(min(own_mv)), float(max(own_mv))

    try:
        source = source_at(path, options)
        found = survey(source, BeatSettings(), visit=widen_ranges, n_threads=usable_threads())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    in_order = {lead: ranges_mv[lead] for lead in found.leads}
    problems = (*found.problems, *_electrode_problems(found))
    return Inspection(file_name=path.name, survey=found, ranges_mv=in_order, problems=problems)


def _electrode_problems(found: Survey) -> list[Problem]:
    """A wrong unit or gain would mislead the checks, so it has to be mended first."""
    is_misread = any(each.excludes and each.name != "missing_leads" for each in found.problems)
    if is_misread or found.tracing is None:
        return []
    (flags,) = check_electrodes(shipped_part("pack_electrode_checks"), [found.tracing])
    return [Problem(name=name, message=flags[name], excludes=False) for name in flags]
