"""A recording drawn on ECG paper. The axes are in millimetres, so a print is true to scale."""

import math
import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from leadwise.jobs.answers.inspection import Inspection
from leadwise.jobs.answers.paper_scale import (
    BLUE_INK,
    FAINT_INK,
    INK,
    MM_PER_MV,
    MM_PER_S,
    RULES,
    SQUARE_MM,
    gain_mm_per_mv,
)
from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS

SHOWN_S = 10
_GUTTER_MM = 20  # For the lead's name.
_WIDTH_MM = _GUTTER_MM + SHOWN_S * MM_PER_S
_MARGIN_MM = 6
_LINE_MM = 4.5
_MM_PER_INCH = 25.4


def save_paper(inspection: Inspection, path: Path) -> None:
    """Write the drawing in the format that the path's suffix names."""
    figure = draw_paper(inspection)
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise InputError(f"Cannot draw to {path}. End its name with .png, .pdf or .svg.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=8 * _MM_PER_INCH)  # Whole pixels a millimetre: an even grid.
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


def draw_paper(inspection: Inspection) -> Figure:
    """Draw the first seconds of every lead, unfiltered, each in a row as tall as it needs."""
    recording = inspection.recording
    shown_mv = recording.signal_mv[:, : round(SHOWN_S * recording.rate_hz)]
    shown_mv = shown_mv - np.median(shown_mv, axis=1, keepdims=True)
    mm_per_mv = gain_mm_per_mv(shown_mv)
    traces_mm = shown_mv * mm_per_mv
    baselines_mm, height_mm = _stack(traces_mm)

    scale = f"{MM_PER_S} mm/s, {mm_per_mv:g} mm/mV, unfiltered. Blue marks are the beats found."
    if recording.seconds > SHOWN_S:
        scale = f"The first {SHOWN_S} s. {scale}"
    notes = [line for note in (scale, *inspection.verdicts()) for line in textwrap.wrap(note, 170)]
    figure, paper = _page(height_mm, inspection.headline(), notes)

    x_mm = _GUTTER_MM + np.arange(shown_mv.shape[1]) / recording.rate_hz * MM_PER_S
    for lead, trace_mm, baseline_mm in zip(LEADS, traces_mm, baselines_mm, strict=True):
        paper.text(1.5, baseline_mm + 0.6, lead, color=INK, size=10, weight="bold")
        if lead in recording.leads:
            paper.plot(x_mm, baseline_mm + trace_mm, color=INK, linewidth=0.7, label=lead)
        else:
            paper.text(_GUTTER_MM + 1, baseline_mm + 0.6, "missing", color=FAINT_INK, size=10)
    _draw_calibration(paper, mm_per_mv, height_mm)
    beats_mm = _GUTTER_MM + inspection.r_time_s * MM_PER_S
    paper.plot(beats_mm, np.full_like(beats_mm, -2.5), "v", color=BLUE_INK, markersize=4)
    return figure


def _stack(traces_mm: Floats) -> tuple[Floats, int]:
    """Return each lead's baseline, on a heavy line below the top at 0, and the paper's height."""
    above_mm = np.fmax(traces_mm.max(axis=1), SQUARE_MM)
    below_mm = np.fmax(-traces_mm.min(axis=1), SQUARE_MM / 2)
    gaps_mm = np.append(SQUARE_MM, below_mm) + np.append(above_mm, 3 * SQUARE_MM)
    depths_mm = np.cumsum(np.ceil(gaps_mm / SQUARE_MM) * SQUARE_MM)
    return -depths_mm[:-1], int(depths_mm[-1])


def _draw_calibration(paper: Axes, mm_per_mv: float, height_mm: int) -> None:
    """Draw a square pulse, of 1 mV at the standard gain, and the seconds beside it."""
    pulse_mv = 10.0 ** math.floor(math.log10(MM_PER_MV / mm_per_mv) + 1e-9)
    floor_mm = SQUARE_MM - height_mm
    rise = np.array([0, 0, 1, 1, 0, 0])
    paper.plot([2, 5, 5, 10, 10, 13], floor_mm + rise * pulse_mv * mm_per_mv, INK, linewidth=0.7)
    paper.text(2, floor_mm - 3.6, f"{pulse_mv:g} mV", color=INK, size=8)
    for second in range(SHOWN_S):
        x_mm = _GUTTER_MM + second * MM_PER_S + 0.6
        paper.text(x_mm, floor_mm - 3.6, f"{second} s", color=FAINT_INK, size=8)


def _page(height_mm: int, title: str, notes: list[str]) -> tuple[Figure, Axes]:
    """Return a page with ruled paper, a title above it and notes below."""
    bottom_mm = _MARGIN_MM + math.ceil(len(notes) * _LINE_MM)
    page_mm = np.array([_WIDTH_MM + 2 * _MARGIN_MM, bottom_mm + height_mm + 2 * _MARGIN_MM])
    figure = Figure(figsize=tuple(page_mm / _MM_PER_INCH))
    corner, size = (_MARGIN_MM, bottom_mm) / page_mm, (_WIDTH_MM, height_mm) / page_mm
    paper = figure.add_axes((*corner, *size), xlim=(0, _WIDTH_MM), ylim=(-height_mm, 0))
    paper.set_axis_off()
    for step_mm, colour, width in RULES:
        upright = [[(x, 0), (x, -height_mm)] for x in range(0, _WIDTH_MM + 1, step_mm)]
        level = [[(0, -y), (_WIDTH_MM, -y)] for y in range(0, height_mm + 1, step_mm)]
        rules = LineCollection(upright + level, colors=colour, linewidths=width, clip_on=False)
        paper.add_collection(rules, autolim=False).set_zorder(0)
    paper.text(0, 3, title, color=INK, size=11, weight="bold", parse_math=False)
    for number, note in enumerate(notes, start=1):
        paper.text(0, -height_mm - 1 - number * _LINE_MM, note, color=INK, size=8.5)
    return figure, paper
