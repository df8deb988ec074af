"""A grid of shaded cells. Its points and keys are as for the other plots."""

import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure as Canvas
from numpy.typing import NDArray

from leadwise.jobs.reports.grid import Grid, Key, Point, drawable, grouped, numbers_of
from leadwise.jobs.reports.labels import Labels, nudged, shortened
from leadwise.jobs.reports.style import INK, label_rows, panels
from leadwise.jobs.reports.words import number

_CHARACTERS_ACROSS = 80
_CELLS_ACROSS = 16  # With more, a cell has no room for its value.


def heat_map(
    points: Iterable[Point],
    *,
    rows: Key,
    columns: Key,
    label: str,
    panel: Key = None,
    centre: float | None = None,
    dark_is_low: bool = False,
    write: Callable[[float], str] = number,
) -> Canvas:
    """Shade a cell for each value, and write it there. With a `centre`, the scale diverges."""
    points = drawable(points)
    down, across = (list(grouped(points, key)) for key in (rows, columns))
    grids = {title: Grid.of(part, rows, columns) for title, part in grouped(points, panel).items()}
    shading = _shading(numbers_of(points)[0], centre, dark_is_low)
    n_beside = max(1, min(len(grids), _CELLS_ACROSS // len(across)))
    canvas, axes = panels(len(grids), height_in=0.9 + 0.22 * len(down), across=n_beside)
    edges = np.arange(len(across) + 1) - 0.5, np.arange(len(down) + 1) - 0.5
    for ax, (title, grid) in zip(axes, grids.items(), strict=True):
        values = np.array([numbers_of(grid.cells.get((r, c)) for c in across)[0] for r in down])
        mesh = ax.pcolormesh(*edges, values, **shading, edgecolors="white", linewidth=0.5)
        if len(across) <= _CELLS_ACROSS:
            _write_values(ax, mesh, values, write)
        label_rows(ax, down)
        _label_columns(ax, across, room=max(1, _CHARACTERS_ACROSS // (len(across) * n_beside)))
        ax.set_title(title)
        ax.set_axis_off()
    if len(across) > _CELLS_ACROSS:
        canvas.colorbar(mesh, ax=axes, aspect=30, pad=0.02)
    canvas.suptitle(label, fontsize="medium")
    return canvas


def _shading(
    values: NDArray[np.float64], centre: float | None, dark_is_low: bool
) -> dict[str, Any]:
    low, high = np.nanmin(values), np.nanmax(values)
    if centre is None:
        return {"vmin": low, "vmax": high, "cmap": "Blues_r" if dark_is_low else "Blues"}
    reach = max(high - centre, centre - low)
    return {"vmin": centre - reach, "vmax": centre + reach, "cmap": "RdBu"}


def _write_values(
    ax: Axes, mesh: QuadMesh, values: NDArray[np.float64], write: Callable[[float], str]
) -> None:
    is_dark = mesh.to_rgba(values)[..., :3].sum(axis=-1) < 1.75
    for ink, cells in (("white", is_dark), (INK, ~is_dark)):
        written = cells & ~np.isnan(values)
        texts, places = map(write, values[written]), np.argwhere(written)[:, ::-1]
        ax.add_artist(Labels(texts, places, ax.transData, colour=ink, share_left=0.5, size_pt=7))


def _label_columns(ax: Axes, columns: list[str], room: int) -> None:
    """Name the columns: upright if each word fits in `room` characters, and else slanted."""
    labels = list(map(shortened, columns))
    place: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    if all(len(word) <= room for label in labels for word in label.split()):
        labels, place = [textwrap.fill(label, room) for label in labels], {"ha": "center"}
    under = nudged(ax, ax.get_xaxis_transform(), up_pt=-4)
    for column, label in enumerate(labels):
        ax.text(column, 0, label, transform=under, va="top", **place)
