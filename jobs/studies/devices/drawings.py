"""Electrodes on a torso, and a beat as a device records it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from leadwise.jobs.reporting.results import Row
from leadwise.jobs.reporting.style import GREY, INK
from leadwise.tasks.leads.sets import ELECTRODES, Leads, electrodes_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ACCENT = "#0062a0"
_SKIN, _OUTLINE = "#f3f5f8", "#b4bcc9"
# In cm as seen from the front: to the patient's left, and up from the fourth intercostal space.
_HALF_OUTLINE_CM = np.array(
    [
        *[(4.6, 27), (4.6, 23), (6, 20.5), (13, 18.5), (19, 17), (22, 12), (23.5, 2), (25.5, -9)],
        *[(25.7, -11), (20, -12.2), (19.6, -10), (18, -1), (16.6, 6), (16.4, 5), (16.2, -4)],
        *[(14.2, -14), (15, -22), (16.5, -29), (16.5, -29), (16.5, -29), (0, -29)],
    ]
)
SITES_CM = np.array([
    (-22, -6), (22, -6), (9, -24),
    (-2.7, 1), (2.7, 1), (5.4, -1.8), (8.2, -4.6), (12, -4.6), (15.6, -4.6),
])  # fmt: skip
_LABEL_SHIFTS_CM = np.array([
    (0, 4), (0, 4), (-5, 0),
    (-1, 3.4), (0.6, 3.4), (3.4, 2.4), (-2.4, -3.6), (-1, -3.6), (0.4, 3.4),
])  # fmt: skip
_SMOOTHINGS = 3
_LEAST_SPAN_MV = 1.2
_SCALE_MV = 0.5
_LABEL_MS = 200  # The room for a lead's name.


def torso_outline_cm() -> np.ndarray:
    """Return (n_points, 2), in the coordinates of `SITES_CM`."""
    outline_cm = np.vstack([_HALF_OUTLINE_CM, _HALF_OUTLINE_CM[::-1] * (-1, 1)])
    for _ in range(_SMOOTHINGS):  # Chaikin's rule cuts each corner.
        here, after = outline_cm[:-1], outline_cm[1:]
        outline_cm = np.hstack([3 * here + after, here + 3 * after]).reshape(-1, 2) / 4
    return outline_cm


def draw_torso(ax: Axes, leads: Leads, colour: str = ACCENT) -> None:
    """Draw a torso from the front. The leads' electrodes are filled, and the other sites hollow.

    A line joins the two electrodes of each lead that has just two.
    """
    ax.fill(*torso_outline_cm().T, facecolor=_SKIN, edgecolor=_OUTLINE, linewidth=0.8)
    for side in (-1, 1):
        ax.plot([2 * side, 7 * side, 14 * side], [15.3, 15.8, 16.6], color=_OUTLINE, linewidth=0.6)
    ax.plot([0, 0], [14, -5], color=_OUTLINE, linewidth=0.6)
    for lead in leads:
        if len(pair := electrodes_of((lead,))) == 2:
            ends_cm = SITES_CM[[ELECTRODES.index(each) for each in pair]]
            ax.plot(*ends_cm.T, color=colour, linewidth=1, alpha=0.45)
    used = np.isin(ELECTRODES, electrodes_of(leads))
    ax.plot(*SITES_CM[~used].T, "o", color=_OUTLINE, markerfacecolor="white", markersize=3)
    ax.plot(*SITES_CM[used].T, "o", color=colour, markeredgecolor="white", markersize=7)
    for at in np.flatnonzero(used):
        x_cm, y_cm = SITES_CM[at] + _LABEL_SHIFTS_CM[at]
        ax.text(x_cm, y_cm, ELECTRODES[at], ha="center", va="center", fontsize=7, color=INK)
    ax.set(xlim=(-27, 27), ylim=(-30, 27), aspect="equal")
    ax.set_axis_off()


def draw_beats(ax: Axes, beats: Sequence[Row], span_mv: float) -> None:
    """Draw rows of `device_beats` one under another, each over the same lead recorded cleanly.

    Args:
        span_mv: The height of the panel. Give every device the same, from `height_mv`.
    """
    top_mv = (span_mv + height_mv(beats)) / 2
    start_ms = min((beat.clean_time_ms[0] for beat in beats), default=0)
    for beat in beats:
        low_mv, high_mv = _extent_mv(beat)
        zero_mv = top_mv - high_mv
        ax.plot(beat.clean_time_ms, zero_mv + _values(beat.clean_mv), color=_OUTLINE, linewidth=1.8)
        ax.plot(beat.time_ms, zero_mv + _values(beat.recorded_mv), color=ACCENT, linewidth=0.9)
        ax.text(start_ms - 15, zero_mv, beat.lead, ha="right", va="center", size=7)
        top_mv = zero_mv + low_mv
    end_ms = max((beat.clean_time_ms[-1] for beat in beats), default=0)
    ax.plot([end_ms - 200, end_ms, end_ms], [0, 0, _SCALE_MV], color=GREY, linewidth=0.8)
    ax.text(end_ms - 220, 0, f"200 ms, {_SCALE_MV} mV", ha="right", size=6.5, color=GREY)
    ax.set_xlim(start_ms - _LABEL_MS, end_ms + 10)
    ax.set_ylim(-0.03 * span_mv, span_mv)
    ax.set_axis_off()


def height_mv(beats: Sequence[Row]) -> float:
    """Return the height that `draw_beats` needs."""
    return _SCALE_MV + sum(high - low for low, high in map(_extent_mv, beats))


def _extent_mv(beat: Row) -> tuple[float, float]:
    both_mv = _values([*beat.clean_mv, *beat.recorded_mv])
    margin_mv = max(0.1, (_LEAST_SPAN_MV - np.nanmax(both_mv) + np.nanmin(both_mv)) / 2)
    return float(np.nanmin(both_mv) - margin_mv), float(np.nanmax(both_mv) + margin_mv)


def _values(column: Sequence[float | None]) -> np.ndarray:
    return np.array(column, dtype=float)
