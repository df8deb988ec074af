"""The one look of every figure."""

import contextlib
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib.rcsetup
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

WIDTH_IN = 7.0  # Two columns of a journal page.
INK, GREY, FAINT = "#1c2430", "#667085", "#e4e7ec"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999933")
MARKERS = ("o", "s", "D", "^", "v", "P", "X")
_FIXED_COLOURS = {"dipole": PALETTE[0], "graph47": PALETTE[1], "baseline": GREY}

_RC: dict[Any, Any] = {
    "text.parse_math": False,  # A class called "$x$" is text.
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8,  # Nothing is bold: each further font doubles the time that a PDF takes.
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
    "axes.formatter.useoffset": False,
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
def house_style() -> Iterator[None]:
    """Draw in our style, whatever the user's own Matplotlib settings."""
    with matplotlib.style.context(["default", _RC]), warnings.catch_warnings():
        # The page's browser has fonts for every script; the exports show a box.
        warnings.filterwarnings("ignore", "Glyph .* missing from font", UserWarning)
        yield


def panels(
    n: int = 1, *, height_in: float = 2.6, across: int = 3, **shared: Any
) -> tuple[Canvas, list[Axes]]:
    """Return a page-wide canvas of `n` panels, each `height_in` high, that may share axes."""
    n_columns = min(n, across)
    n_rows = math.ceil(n / n_columns)
    canvas = Canvas(figsize=(WIDTH_IN, height_in * n_rows), layout="constrained")
    axes: list[Axes] = list(canvas.subplots(n_rows, n_columns, squeeze=False, **shared).flat)
    for spare in axes[n:]:
        spare.remove()
    return canvas, axes[:n]


def colours(names: Sequence[str]) -> dict[str, str]:
    """Give each series a colour. A surrogate has the same one throughout the report."""
    fixed = {name: _FIXED_COLOURS[name] for name in names if name in _FIXED_COLOURS}
    free = [colour for colour in PALETTE if colour not in fixed.values()]
    others = [name for name in names if name not in fixed]
    return fixed | {name: free[index % len(free)] for index, name in enumerate(others)}


def add_legend(canvas: Canvas, handles: dict[str, Any]) -> None:
    """Name the series above the panels."""
    if any(handles):
        across = max(1, 100 // (max(map(len, handles)) + 8))
        canvas.legend(handles.values(), handles, loc="outside upper center", ncols=across)
