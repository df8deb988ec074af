"""The kinds of plot that sections share. Each takes estimates, or a query's rows.

`rows`, `columns`, `series` and `panel` say which attributes of a point label it (see `grid.Key`).
"""

import math
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator, NullLocator

from leadwise.jobs.reports.blocks import NothingToShowError
from leadwise.jobs.reports.estimates import Estimate, Estimates
from leadwise.jobs.reports.grid import Grid, Key, Point, grouped
from leadwise.jobs.reports.results import or_nan
from leadwise.jobs.reports.style import FAINT, GREY, INK, MARKERS, add_legend, colours, panels
from leadwise.jobs.reports.words import number

_LONGEST_LABEL = 44
_CHARACTERS_ACROSS = 80


def dot_plot(
    points: Iterable[Point],
    *,
    x_label: str,
    rows: Key = "item",
    series: Key = "model",
    panel: Key = None,
    reference: float | None = None,
    log: bool = False,
    share_x: bool = True,
) -> Canvas:
    """Draw each value as a dot on its interval, with a tick for each other seed."""
    points = _drawable(points)
    labels, names, parts = (grouped(points, key) for key in (rows, series, panel))
    grids = {title: Grid.of(part, rows, series) for title, part in parts.items()}
    places = {label: index for index, label in enumerate(labels)}
    crowd = max(len(grouped(members, series)) for members in labels.values())
    height_in = 0.95 + len(labels) * (0.1 + 0.08 * crowd)
    canvas, axes = panels(len(parts), height_in=height_in, across=4, sharey=True, sharex=share_x)
    handles = {}
    for ax, (title, grid) in zip(axes, grids.items(), strict=True):
        for index, (name, colour) in enumerate(colours(list(names)).items()):
            shift = 0.7 * ((index + 0.5) / len(names) - 0.5) if crowd > 1 else 0
            dots = {places[r] + shift: p for (r, c), p in grid.cells.items() if c == name}
            handles[name] = _draw_dots(ax, dots, colour, MARKERS[index % len(MARKERS)])
        if crowd > 1:
            ax.hlines(
                np.arange(0.5, len(labels) - 1), 0, 1, FAINT, transform=ax.get_yaxis_transform()
            )
        if reference is not None:
            ax.axvline(reference, color=GREY, linewidth=0.8, linestyle="--")
        ax.set(title=title, ylim=(len(labels) - 0.5, -0.5), xscale="log" if log else "linear")
        _tidy_ticks(ax.xaxis, log=log, most=7 if len(axes) < 3 else 4)
        ax.grid(axis="x")
        ax.tick_params(axis="y", length=0)
    axes[0].set_yticks(range(len(labels)), map(_short, labels))
    _label_x(canvas, axes, x_label)
    add_legend(canvas, handles)
    return canvas


def line_plot(
    points: Iterable[Point],
    *,
    x: str | Callable[[Point], float],
    x_label: str,
    y_label: str,
    series: Key = "model",
    panel: Key = None,
    reference: float | None = None,
    share_y: bool = True,
) -> Canvas:
    """Draw each series' values against the number `x`, in a band that is their interval."""
    points = _drawable(points)
    parts, palette = grouped(points, panel), colours(list(grouped(points, series)))
    x_of = x if callable(x) else lambda point: float(getattr(point, x))
    canvas, axes = panels(len(parts), sharey=share_y)
    handles = {}
    for ax, (title, part) in zip(axes, parts.items(), strict=True):
        for name, line in grouped(part, series).items():
            line = sorted(Grid.of(line, lambda p: repr(x_of(p)), None).cells.values(), key=x_of)
            at, (value, low, high) = list(map(x_of, line)), _numbers(line)
            marker = MARKERS[list(palette).index(name) % len(MARKERS)] if len(at) < 20 else None
            (handles[name],) = ax.plot(at, value, color=palette[name], marker=marker)
            ax.fill_between(at, low, high, color=palette[name], alpha=0.15, linewidth=0)
        if reference is not None:
            ax.axhline(reference, color=GREY, linewidth=0.8, linestyle="--")
        ax.set_title(title)
        ax.locator_params(nbins=6)
        ax.grid(axis="y")
    axes[0].set_ylabel(y_label)
    _label_x(canvas, axes, x_label)
    add_legend(canvas, handles)
    return canvas


def heat_map(
    points: Iterable[Point],
    *,
    rows: Key,
    columns: Key,
    label: str,
    panel: Key = None,
    x_label: str = "",
    y_label: str = "",
    centre: float | None = None,
    dark_is_low: bool = False,
    write: Callable[[float], str] = number,
) -> Canvas:
    """Shade a cell for each value, and write it there. With a `centre`, the scale diverges."""
    points = _drawable(points)
    whole = [list(grouped(points, key)) for key in (rows, columns)]
    parts = {title: Grid.of(part, rows, columns) for title, part in grouped(points, panel).items()}
    known = _numbers(points)[0]
    low, high, shades = np.nanmin(known), np.nanmax(known), "Blues_r" if dark_is_low else "Blues"
    if centre is not None:
        reach = max(high - centre, centre - low)
        low, high, shades = centre - reach, centre + reach, "RdBu_r"
    across = max(1, min(len(parts), 14 // len(whole[1])))
    canvas, axes = panels(len(parts), height_in=1.2 + 0.22 * len(whole[0]), across=across)
    for index, (ax, (title, grid)) in enumerate(zip(axes, parts.items(), strict=True)):
        values = np.array([_numbers(grid.cells.get((r, c)) for c in whole[1])[0] for r in whole[0]])
        mesh = ax.pcolormesh(values, cmap=shades, vmin=low, vmax=high, edgecolors="white", lw=0.5)
        for (row, column), value in np.ndenumerate(values if len(whole[1]) <= 16 else []):
            if not math.isnan(value):
                ink = "white" if sum(mesh.cmap(mesh.norm(value))[:3]) < 1.75 else INK
                place: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
                ax.text(column + 0.5, row + 0.5, write(value), color=ink, size=7, **place)
        _label_cells(ax, whole[0] if index % across == 0 else [], whole[1], across)
        ax.set(title=title, xlabel=x_label, ylabel=y_label if index % across == 0 else "")
    canvas.colorbar(mesh, ax=axes, label=label, aspect=30, pad=0.02).outline.set_visible(False)
    return canvas


def _drawable(points: Iterable[Point]) -> list[Point]:
    points = list(points)
    if np.isnan(_numbers(points)[0]).all():
        Estimates(point for point in points if isinstance(point, Estimate)).known()
        raise NothingToShowError("no figure has a value")
    return points


def _numbers(points: Iterable[Point]) -> Any:
    """Return (3, n_points): values, lows and highs, NaN where absent."""
    found = [[or_nan(getattr(p, name, None)) for name in ("value", "low", "high")] for p in points]
    return np.array(found, dtype=float).reshape(-1, 3).T


def _draw_dots(ax: Axes, dots: dict[float, Point], colour: str, marker: str) -> Any:
    value, low, high = _numbers(dots.values())
    ax.hlines(list(dots), low, high, color=colour, linewidth=1.3)
    others = [
        (other, place)
        for place, point in dots.items()
        for seed, other in getattr(point, "by_seed", {}).items()
        if seed != point.seed
    ]
    if others:
        ax.plot(*zip(*others, strict=True), "|", color=colour, alpha=0.55, markersize=6)
    return ax.plot(value, list(dots), marker, color=colour)[0]


def _tidy_ticks(axis: Axis, *, log: bool, most: int) -> None:
    if log:  # Matplotlib's own labels for this scale are mathtext, which is switched off.
        axis.set_major_formatter(lambda value, _: f"{value:g}")
        low, high = sorted(axis.get_view_interval())
        axis.set_minor_locator(LogLocator(subs=(2, 5)) if high < 30 * low else NullLocator())
        axis.set_minor_formatter(axis.get_major_formatter())
    else:
        axis.get_major_locator().set_params(nbins=most)  # type: ignore[call-arg]


def _label_x(canvas: Canvas, axes: list[Axes], label: str) -> None:
    if len(axes) == 1:
        axes[0].set_xlabel(label)
    else:
        canvas.supxlabel(label, fontsize="medium")


def _label_cells(ax: Axes, rows: list[str], columns: list[str], across: int) -> None:
    room = max(1, _CHARACTERS_ACROSS // (len(columns) * across))
    labels = list(map(_short, columns))
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    if all(len(word) <= room for label in labels for word in label.split()):
        labels, slant = [textwrap.fill(label, room) for label in labels], {}
    ax.set_xticks(np.arange(len(columns)) + 0.5, labels, **slant)
    ax.set_yticks(np.arange(len(rows)) + 0.5, map(_short, rows))
    ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
