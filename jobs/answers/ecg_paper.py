"""ECG paper, laid out in millimetres so that a print is true to scale, and its SVG."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

import numpy as np

from leadwise.tasks.arrays import Floats

MM_PER_S = 25
MM_PER_MV = 10
SQUARE_MM = 5
SHOWN_S = 10
INK, FAINT_INK, BLUE_INK, RED_INK = "#14181f", "#5f6670", "#1f5fbf", "#b42318"

_TALLEST_LEAD_MM = 60


@dataclass(frozen=True)
class Pen:
    colour: str
    width_mm: float = 0.25
    dashes_mm: tuple[float, ...] = ()

    def as_svg(self) -> str:
        """Return the attributes of a path that is drawn with it."""
        dashes = " ".join(map(str, self.dashes_mm)) or "none"
        return f'stroke="{self.colour}" stroke-width="{self.width_mm}" stroke-dasharray="{dashes}"'


_RULES = {1: Pen("#fbdfdf", 0.1), SQUARE_MM: Pen("#f0a5a5", 0.2)}  # By their step in mm.


class Stroke(NamedTuple):
    x_mm: Floats  # (n_points,), with NaN where the pen is lifted.
    y_mm: Floats
    pen: Pen
    name: str = ""

    def as_svg(self) -> str:
        is_down = np.isfinite(self.x_mm + self.y_mm)
        starts = np.diff(is_down, prepend=False)[is_down].tolist()
        points = np.column_stack([self.x_mm, -self.y_mm])[is_down].ravel().tolist()
        steps = " ".join(["M%.2f,%.2f" if is_start else "%.2f,%.2f" for is_start in starts])
        return f'<path d="{steps % tuple(points)}" {self.pen.as_svg()}/>'


class Lettering(NamedTuple):
    x_mm: float
    y_mm: float
    text: str
    colour: str = INK
    size_mm: float = 2.8
    weight: str = "normal"
    anchor: str = "start"  # On a web page, it may also be "middle" or "end".

    def as_svg(self) -> str:
        return (
            f'<text x="{self.x_mm:g}" y="{-self.y_mm:g}" fill="{self.colour}" '
            f'font-size="{self.size_mm}" font-weight="{self.weight}" text-anchor="{self.anchor}">'
            f"{escape(self.text)}</text>"
        )


def as_svg(
    parts: Iterable[Stroke | Lettering], width_mm: float, height_mm: float, label: str
) -> str:
    """Return a drawing that prints at its true size, with `label` for those who cannot see it."""
    return (
        f'<svg viewBox="0 0 {width_mm} {height_mm}" width="{width_mm}mm" height="{height_mm}mm" '
        f'role="img" fill="none" stroke-linejoin="round" aria-label="{escape(label)}">'
        f"{''.join(each.as_svg() for each in parts)}</svg>"
    )


def gain_mm_per_mv(shown_mv: Floats) -> float:
    """Return the standard gain, or a round one that fits leads far too large or small."""
    swing_mv = float(np.nan_to_num(np.ptp(shown_mv, axis=1)).max())
    if swing_mv == 0 or 1 <= swing_mv * MM_PER_MV <= _TALLEST_LEAD_MM:
        return MM_PER_MV
    most = _TALLEST_LEAD_MM / swing_mv
    decade = 10.0 ** math.floor(math.log10(most))
    return decade * (5 if 5 * decade <= most else 2 if 2 * decade <= most else 1)


class Paper:
    """Ruled paper with rows for traces. Its top edge is at y = 0, and y grows upwards."""

    def __init__(
        self,
        extent_mv: Floats,
        mm_per_mv: float,
        seconds: float,
        *,
        gutter_mm: int = 0,
        foot_mm: float = 0,
        mm_per_s: float = MM_PER_S,
    ) -> None:
        """Give each row of (n_rows, n_values) the room that it needs, on a heavy line."""
        self.mm_per_mv, self._mm_per_s, self._gutter_mm = mm_per_mv, mm_per_s, gutter_mm
        above_mm = np.fmax(mm_per_mv * extent_mv.max(axis=1), SQUARE_MM)
        below_mm = np.fmax(-mm_per_mv * extent_mv.min(axis=1), SQUARE_MM / 2)
        gaps_mm = np.append(SQUARE_MM, below_mm) + np.append(above_mm, foot_mm)
        depths_mm = np.cumsum(np.ceil(gaps_mm / SQUARE_MM) * SQUARE_MM)
        self.baselines_mm, self.height_mm = -depths_mm[:-1], int(depths_mm[-1])
        self.width_mm = gutter_mm + round(seconds * mm_per_s)
        self.strokes = list(self._rules())
        self.letterings: list[Lettering] = []
        self.bands: list[tuple[Floats, Floats, Floats, str]] = []

    def x_mm(self, time_s: Floats | float) -> Floats:
        return np.asarray(self._gutter_mm + time_s * self._mm_per_s)

    def calibrate(self, row: int) -> None:
        """Draw a pulse of 1 mV and 200 ms in the gutter, before a row."""
        y_mm = self.baselines_mm[row] + np.array([0, 0, 1, 1, 0, 0]) * self.mm_per_mv
        x_mm = self.x_mm(np.array([-0.36, -0.28, -0.28, -0.08, -0.08, -0.02]))
        self.strokes.append(Stroke(x_mm, y_mm, Pen(INK)))

    def trace(self, row: int, lead_mv: Floats, rate_hz: float, pen: Pen, name: str = "") -> None:
        """Draw as much of a lead as the paper is wide."""
        self.strokes.append(Stroke(*self._place(row, lead_mv, rate_hz), pen, name))

    def shade(self, row: int, low_mv: Floats, high_mv: Floats, rate_hz: float, colour: str) -> None:
        """Fill a band around a lead."""
        x_mm, low_mm = self._place(row, low_mv, rate_hz)
        self.bands.append((x_mm, low_mm, self._place(row, high_mv, rate_hz)[1], colour))

    def mark_times(self, time_s: Floats, pen: Pen, top_mm: float, bottom_mm: float) -> None:
        """Draw an upright line at each time, between two depths from the top edge."""
        x_mm = self.x_mm(time_s)
        if len(x_mm := x_mm[x_mm <= self.width_mm]):
            self.strokes.append(Stroke(*_parallels(x_mm, -top_mm, -bottom_mm), pen))

    def remark(self, row: int, text: str, colour: str) -> None:
        """Write a word under a lead's name."""
        self.letterings.append(Lettering(1.5, self.baselines_mm[row] - 3, text, colour, 2.5))

    def as_svg(self, label: str) -> str:
        """Return its lines and words for a web page."""
        return as_svg([*self.strokes, *self.letterings], self.width_mm, self.height_mm, label)

    def _place(self, row: int, lead_mv: Floats, rate_hz: float) -> tuple[Floats, Floats]:
        shown_mv = lead_mv[: round((self.width_mm - self._gutter_mm) / self._mm_per_s * rate_hz)]
        x_mm = self.x_mm(np.arange(len(shown_mv)) / rate_hz)
        return x_mm, self.baselines_mm[row] + self.mm_per_mv * shown_mv

    def _rules(self) -> Iterator[Stroke]:
        for step_mm, pen in _RULES.items():
            columns_mm = np.arange(0.0, self.width_mm + 1, step_mm)
            yield Stroke(*_parallels(columns_mm, 0, -self.height_mm), pen)
            y_mm, x_mm = _parallels(-np.arange(0.0, self.height_mm + 1, step_mm), 0, self.width_mm)
            yield Stroke(x_mm, y_mm, pen)


def _parallels(at_mm: Floats, start_mm: float, end_mm: float) -> tuple[Floats, Floats]:
    """Return the coordinates across and along some parallel lines, as one stroke."""
    return np.outer(at_mm, [1, 1, np.nan]).ravel(), np.tile([start_mm, end_mm, np.nan], len(at_mm))
