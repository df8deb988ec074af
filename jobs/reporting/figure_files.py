"""A figure as SVG for the page, and as PDF and PNG. Many figures are drawn on several cores."""

from __future__ import annotations

import contextlib
import gc
import html
import io
import re
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from typing import TYPE_CHECKING, Any

from leadwise.jobs.reporting.style import house_style, panels
from leadwise.orchestrator.memory import keep_freed_memory, rare_collections

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Files = dict[str, bytes]  # By suffix.

_STAMP_HEIGHT_IN = 0.16
_STAMP_COLOUR = "#b54708"
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_MOST_WORKERS = 3  # They draw figures as fast as the sections make them.


def render(canvas: Canvas, stamp: str) -> Files:
    """Return the figure's files, with `stamp` written under it."""
    from matplotlib.transforms import Bbox

    from leadwise.jobs.reporting.painting import lay_out, paint

    width_in, height_in = canvas.get_size_inches()
    frame = Bbox.from_extents(0, -_STAMP_HEIGHT_IN if stamp else 0, width_in, height_in)
    with house_style(), rare_collections():
        for axis in (axis for ax in canvas.axes for axis in (ax.xaxis, ax.yaxis)):
            if not axis.get_label_text():  # Or each drawing measures the ticks, to place nothing.
                axis.set_label_coords(0.5, 0.5)
        lay_out(canvas)
        canvas.text(0.995, 0, stamp, ha="right", va="top", color=_STAMP_COLOUR)
        files = paint(canvas, frame)
    return files | {"svg": _NOT_XML.sub(b" ", files["svg"])}


def as_svg(canvas: Canvas, **options: Any) -> bytes:
    """Return a drawing for a page. Without a date, the same results give the same bytes."""
    canvas.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None}, **options)
    return _NOT_XML.sub(b" ", svg.getvalue())


def texts_in(svg: bytes) -> str:
    return html.unescape(" ".join(re.findall(r">([^<]*)</text>", svg.decode())))


@contextlib.contextmanager
def drawing_workers() -> Iterator[Executor | None]:
    """Yield processes on the other cores, if there are any. They get ready at once."""
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    with contextlib.ExitStack() as stack:
        workers = None
        if n_others := min(cpu_count() - 1, _MOST_WORKERS):
            with contextlib.suppress(OSError, NotImplementedError):  # There are no semaphores.
                workers = stack.enter_context(ProcessPoolExecutor(n_others, initializer=_get_ready))
                workers.submit(int)  # The first task starts them all.
        yield workers


def _get_ready() -> None:
    keep_freed_memory()
    with rare_collections():
        render(panels()[0], "")
    gc.freeze()


class Renderer:
    """Has any workers draw the figures that it is given, while this process writes sections."""

    def __init__(self, workers: Executor | None = None) -> None:
        self._workers = workers
        self._figures: list[tuple[Canvas, str, Future[Files]]] = []

    def add(self, canvas: Canvas, stamp: str) -> None:
        future = self._workers.submit(render, canvas, stamp) if self._workers else Future()
        self._figures.append((canvas, stamp, future))

    def finish(self) -> dict[int, Files]:
        """Return each figure's files, by the id of its canvas."""
        files = {}
        # From the last, this process draws those that no worker has finished.
        for canvas, stamp, future in reversed(self._figures):
            # A user's figure may not pickle. Any other error comes again from here.
            if future.cancel() or not future.done() or future.exception():
                files[id(canvas)] = render(canvas, stamp)
            else:
                files[id(canvas)] = future.result()
        return files
