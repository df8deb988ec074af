"""Twelve leads on a sheet of ECG paper, as a file.

Pillow draws a PNG in less time than Matplotlib takes to import. Matplotlib draws the other formats.
"""

import math
import textwrap
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from leadwise.jobs.answers.ecg_paper import (
    FAINT_INK,
    INK,
    MM_PER_MV,
    MM_PER_S,
    SHOWN_S,
    SQUARE_MM,
    Lettering,
    Paper,
    Pen,
    Stroke,
    gain_mm_per_mv,
)
from leadwise.jobs.answers.output import written
from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.signal.gaps import runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GUTTER_MM = 20  # For the leads' names.
_MARGIN_MM = 6
_LINE_MM = 4.5
_BAND_OPACITY = 0.3
_MM_PER_INCH = 25.4
_POINTS_PER_MM = 72 / _MM_PER_INCH
_PIXELS_PER_MM = 12  # A whole number makes an even grid, and so many need no antialiasing.


class Sheet:
    """Paper with a title above it and notes below."""

    def __init__(self, paper: Paper, title: str, notes: Sequence[str]) -> None:
        lines = [line for note in notes for line in textwrap.wrap(_drawable(note), 170)]
        self._paper, self._foot_mm = paper, _MARGIN_MM + math.ceil(len(lines) * _LINE_MM)
        self._size_mm = np.array([paper.width_mm, paper.height_mm + self._foot_mm]) + 2 * _MARGIN_MM
        self._letterings = [
            *paper.letterings,
            Lettering(0, 3, _drawable(title), size_mm=3.9, weight="bold"),
            *(
                Lettering(0, -paper.height_mm - 1 - number * _LINE_MM, text, size_mm=3)
                for number, text in enumerate(lines, start=1)
            ),
        ]

    def save(self, path: Path) -> None:
        """Write it in the format that the path's suffix names."""
        if (form := path.suffix[1:].lower()) == "png":
            with written(path) as file:
                dpi = [_PIXELS_PER_MM * _MM_PER_INCH] * 2
                self.as_image().save(file, form, dpi=dpi, compress_level=1)
            return
        figure = self.as_figure()
        if form not in figure.canvas.get_supported_filetypes():
            raise InputError(f"Cannot draw to {path}. End its name with .png, .pdf or .svg.")
        with written(path) as file:
            figure.savefig(file, format=form, dpi=_PIXELS_PER_MM * _MM_PER_INCH)

    def as_image(self) -> Image.Image:
        width, height = (self._size_mm * _PIXELS_PER_MM).tolist()
        image = Image.new("P", (width, height), "white")
        draw = ImageDraw.Draw(image)
        for x_mm, low_mm, high_mm, colour in self._paper.bands:
            pale = tuple(round(255 - _BAND_OPACITY * (255 - c)) for c in ImageColor.getrgb(colour))
            for low, high in zip(_pixels(x_mm, low_mm), _pixels(x_mm, high_mm), strict=True):
                draw.polygon([*low, *high[::-1]], pale)
        for x_mm, y_mm, pen, _ in self._paper.strokes:
            for points in _pixels(x_mm, y_mm):
                draw.line(points, pen.colour, round(pen.width_mm * _PIXELS_PER_MM))
        for x, y, text, colour, size_mm, weight, _ in self._letterings:
            [[(column, row)]] = _pixels(np.array([x]), np.array([y]))
            draw.text((column, row), text, colour, _font(size_mm, weight), "ls")
        return image

    def as_figure(self) -> "Figure":
        """Return it without bands, which only a PNG has."""
        from matplotlib.figure import Figure

        paper = self._paper
        figure = Figure(figsize=tuple(self._size_mm / _MM_PER_INCH))
        box_mm = np.array([[_MARGIN_MM, self._foot_mm], [paper.width_mm, paper.height_mm]])
        axes = figure.add_axes(tuple((box_mm / self._size_mm).ravel()))
        axes.set(xlim=(0, paper.width_mm), ylim=(-paper.height_mm, 0))
        axes.set_axis_off()
        for x_mm, y_mm, pen, name in paper.strokes:
            points = pen.width_mm * _POINTS_PER_MM
            axes.plot(x_mm, y_mm, pen.colour, linewidth=points, label=name, clip_on=False)
        for x, y, text, colour, size, weight, _ in self._letterings:
            points = size * _POINTS_PER_MM
            axes.text(x, y, text, color=colour, size=points, weight=weight, parse_math=False)
        return figure


def twelve_lead_sheet(curves_mv: Floats, rate_hz: float) -> tuple[Paper, str]:
    """Return named rows as tall as (n_curves, 12, n_samples) need, and their scale in words."""
    shown_mv = curves_mv[..., : round(SHOWN_S * rate_hz)]
    extent_mv = np.nan_to_num(np.hstack(list(shown_mv)))
    mm_per_mv = gain_mm_per_mv(extent_mv)
    paper = Paper(extent_mv, mm_per_mv, SHOWN_S, gutter_mm=_GUTTER_MM, foot_mm=3 * SQUARE_MM)
    paper.letterings += [
        Lettering(1.5, baseline_mm + 0.6, lead, size_mm=3.5, weight="bold")
        for lead, baseline_mm in zip(LEADS, paper.baselines_mm, strict=True)
    ]
    _draw_calibration(paper)
    part = "" if shown_mv.shape == curves_mv.shape else f"The first {SHOWN_S} s. "
    return paper, f"{part}{MM_PER_S} mm/s, {mm_per_mv:g} mm/mV"


def _draw_calibration(paper: Paper) -> None:
    """Draw a square pulse, of 1 mV at the standard gain, and the seconds beside it."""
    pulse_mv = 10.0 ** math.floor(math.log10(MM_PER_MV / paper.mm_per_mv) + 1e-9)
    floor_mm = SQUARE_MM - paper.height_mm
    y_mm = floor_mm + np.array([0, 0, 1, 1, 0, 0]) * pulse_mv * paper.mm_per_mv
    paper.strokes.append(Stroke(np.array([2.0, 5, 5, 10, 10, 13]), y_mm, Pen(INK)))
    paper.letterings.append(Lettering(2, floor_mm - 3.6, f"{pulse_mv:g} mV"))
    paper.letterings += [
        Lettering(_GUTTER_MM + second * MM_PER_S + 0.6, floor_mm - 3.6, f"{second} s", FAINT_INK)
        for second in range(SHOWN_S)
    ]


def _pixels(x_mm: Floats, y_mm: Floats) -> list[list[list[float]]]:
    """Return the points of each unbroken stretch of a line."""
    points = np.rint(np.column_stack([_MARGIN_MM + x_mm, 2 * _MARGIN_MM - y_mm]) * _PIXELS_PER_MM)
    return [points[first:stop].tolist() for first, stop in runs(np.isfinite(x_mm + y_mm))]


@cache
def _font(size_mm: float, weight: str) -> ImageFont.FreeTypeFont:
    """Return Matplotlib's own font, without importing it."""
    spec = find_spec("matplotlib")
    assert spec
    name = "DejaVuSans-Bold" if weight == "bold" else "DejaVuSans"
    file = Path(str(spec.origin)).with_name("mpl-data") / f"fonts/ttf/{name}.ttf"
    return ImageFont.truetype(file, size_mm * _PIXELS_PER_MM, layout_engine=ImageFont.Layout.BASIC)


def _drawable(text: str) -> str:
    """Spell out the characters that the font lacks, so that two names never look alike."""

    def glyph(character: str) -> bytes:
        return bytes(_font(3, "normal").getmask(character))

    def is_drawn(character: str) -> bool:
        is_known = character.isascii() or glyph(character) != glyph("\uffff")
        return character.isprintable() and is_known

    return "".join(c if is_drawn(c) else ascii(c)[1:-1] for c in text)
