"""The one look of every figure.

Studies import their sections, so Matplotlib is imported only once something is drawn.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas
    from matplotlib.transforms import Transform

WIDTH_IN = 7.0  # Two columns of a journal page.
COVER_WIDTH_IN = 3.8  # It can be read on a phone.
INK, GREY, FAINT = "#1c2430", "#667085", "#e4e7ec"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999933")
_MARKERS = ("o", "s", "D", "^", "v", "P", "X")
_MOST_CHARACTERS = 44
_fixed_series: ContextVar[Sequence[str]] = ContextVar("fixed_series")  # Set within the style.

_RC: dict[Any, Any] = {
    "text.parse_math": False,  # A class called "$x$" is text.
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8,  # Nothing is bold: each further font doubles the time that a PDF takes.
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Or each drawing measures the whole panel, to place its title.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={_PALETTE})",
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.wspace": 0.05,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "leadwise",
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], GREY),
}


@contextlib.contextmanager
def house_style(fixed_series: Sequence[str] = ()) -> Iterator[None]:
    """Draw in our style, whatever the user's own Matplotlib settings.

    Args:
        fixed_series: Names that keep their colour and marker from figure to figure.
    """
    import matplotlib.style

    with contextlib.ExitStack() as stack:
        if _fixed_series.get(None) is None:
            stack.enter_context(matplotlib.style.context(["default", _RC]))
            stack.enter_context(warnings.catch_warnings())
            # The page's browser has fonts for every script; the exports show a box.
            warnings.filterwarnings("ignore", "Glyph .* missing from font", UserWarning)
        stack.callback(_fixed_series.reset, _fixed_series.set(fixed_series))
        yield


def panels(
    n: int = 1,
    *,
    height_in: float = 2.6,
    across: int = 3,
    width_in: float = WIDTH_IN,
    **shared: Any,
) -> tuple[Canvas, list[Axes]]:
    """Return a canvas of `n` panels, each `height_in` high, that may share axes."""
    from matplotlib.figure import Figure as Canvas

    n_columns = min(n, across)
    n_rows = math.ceil(n / n_columns)
    canvas = Canvas(figsize=(width_in, height_in * n_rows), layout="constrained")
    axes: list[Axes] = list(canvas.subplots(n_rows, n_columns, squeeze=False, **shared).flat)
    for spare in axes[n:]:
        spare.remove()
    return canvas, axes[:n]


def looks(names: Collection[str]) -> dict[str, dict[str, Any]]:
    """Give each series a `color` and a `marker`. A fixed series keeps its own throughout."""
    series = _fixed_series.get(())
    fixed = {name: index for index, name in enumerate(series) if name in names}
    free = itertools.count(len(series) if fixed else 0)
    indices = {name: fixed[name] if name in fixed else next(free) for name in names}
    return {
        name: {"color": _PALETTE[index % len(_PALETTE)], "marker": _MARKERS[index % len(_MARKERS)]}
        for name, index in indices.items()
    }


def add_legend(canvas: Canvas, handles: dict[str, Any]) -> None:
    """Name the series above the panels."""
    if any(handles):
        across = max(1, int(14.3 * canvas.get_figwidth()) // (max(map(len, handles)) + 8))
        canvas.legend(handles.values(), handles, loc="outside upper center", ncols=across)


def label_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Lay out rows at 0, 1, ... from the top, and name them if the panel is leftmost."""
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.yaxis.set_visible(False)  # A tick costs five times what a plain text does.
    if (cell := ax.get_subplotspec()) and cell.is_first_col():
        beside = nudged(ax, ax.get_yaxis_transform(), right_pt=-4)
        for row, label in enumerate(labels):
            ax.text(0, row, shortened(label), transform=beside, ha="right", va="center_baseline")


def nudged(ax: Axes, transform: Transform, *, right_pt: float = 0, up_pt: float = 0) -> Transform:
    from matplotlib.transforms import ScaledTranslation

    return transform + ScaledTranslation(right_pt / 72, up_pt / 72, ax.figure.dpi_scale_trans)


def shortened(label: str) -> str:
    line = " ".join(label.split())
    return line if len(line) <= _MOST_CHARACTERS else f"{line[: _MOST_CHARACTERS - 1]}…"
