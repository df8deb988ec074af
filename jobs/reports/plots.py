"""Dot plots and line plots. Each takes estimates, or a query's rows.

`rows`, `columns`, `series` and `panel` say which attributes of a point label it (see `grid.Key`).
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator, NullLocator

from leadwise.jobs.reports.grid import Grid, Key, Point, drawable, grouped, numbers_of
from leadwise.jobs.reports.style import FAINT, GREY, add_legend, label_rows, looks, panels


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
    points = drawable(points)
    labels, names, parts = (grouped(points, key) for key in (rows, series, panel))
    grids = {title: Grid.of(part, rows, series) for title, part in parts.items()}
    places = {label: index for index, label in enumerate(labels)}
    crowd = max(len(grouped(members, series)) for members in labels.values())
    height_in = 0.95 + len(labels) * (0.1 + 0.08 * crowd)
    canvas, axes = panels(len(parts), height_in=height_in, across=4, sharex=share_x)
    handles = {}
    for ax, (title, grid) in zip(axes, grids.items(), strict=True):
        for index, (name, look) in enumerate(looks(names).items()):
            shift = 0.7 * ((index + 0.5) / len(names) - 0.5) if crowd > 1 else 0
            dots = {places[r] + shift: p for (r, c), p in grid.cells.items() if c == name}
            handles[name] = _draw_dots(ax, dots, look)
        # Lines part the rows that hold several dots, and else lead the eye to the one.
        guides = np.arange(0.5, len(labels) - 1) if crowd > 1 else np.arange(len(labels))
        ax.hlines(guides, 0, 1, FAINT, linewidth=0.6, zorder=0, transform=ax.get_yaxis_transform())
        if reference is not None:
            ax.axvline(reference, color=GREY, linewidth=0.8, linestyle="--")
        ax.set(title=title, xscale="log" if log else "linear")
        _tidy_ticks(ax.xaxis, log=log, most=7 if len(axes) < 3 else 4)
        ax.grid(axis="x")
        ax.tick_params(which="both", bottom=False)
        label_rows(ax, list(labels))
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
    share_y: bool = True,
    x_ticks: Sequence[float] = (),
) -> Canvas:
    """Draw each series' values against the number `x`, in a band that is their interval."""
    points = drawable(points)
    parts, palette = grouped(points, panel), looks(grouped(points, series))
    x_of = x if callable(x) else lambda point: float(getattr(point, x))
    canvas, axes = panels(len(parts), sharey=share_y)
    handles = {}
    for ax, (title, part) in zip(axes, parts.items(), strict=True):
        ax.locator_params(nbins=6)
        for name, line in grouped(part, series).items():
            line = sorted(Grid.of(line, lambda p: repr(x_of(p)), None).cells.values(), key=x_of)
            at, (value, low, high) = list(map(x_of, line)), numbers_of(line)
            (handles[name],) = ax.plot(at, value, **palette[name])
            ax.fill_between(at, low, high, color=palette[name]["color"], alpha=0.15, linewidth=0)
        if x_ticks:
            ax.set_xticks(x_ticks)
        ax.set_title(title)
        ax.grid(axis="y")
    axes[0].set_ylabel(y_label)
    _label_x(canvas, axes, x_label)
    add_legend(canvas, handles)
    return canvas


def _draw_dots(ax: Axes, dots: dict[float, Point], look: dict[str, Any]) -> Any:
    (value, low, high), colour = numbers_of(dots.values()), look["color"]
    ax.hlines(list(dots), low, high, color=colour, linewidth=1.3)
    others = [
        (other, place)
        for place, point in dots.items()
        for seed, other in getattr(point, "by_seed", {}).items()
        if seed != point.seed
    ]
    if others:
        ax.plot(*zip(*others, strict=True), "|", color=colour, alpha=0.55, markersize=6)
    return ax.plot(value, list(dots), linestyle="none", **look)[0]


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
    elif label:
        canvas.supxlabel(label, fontsize="medium")
