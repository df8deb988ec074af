"""Paints a figure as SVG, PDF and PNG in one pass.

`savefig` would place every tick and measure every text again for each format, which takes longer
than the painting. This is a Matplotlib backend that hands each stroke to the three real ones.
"""

# Matplotlib's backends have no annotations.
# mypy: allow-untyped-calls

import functools
import io
import os
import struct
import zlib
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from fontTools import subset
from matplotlib.backend_bases import FigureCanvasBase, GraphicsContextBase, RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_pdf import PdfFile, RendererPdf
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, Transform, TransformedPath
from numpy.typing import NDArray

_POINTS_PER_IN, _IMAGE_DPI, _PNG_DPI = 72, 100, 300
_ZOOM = _PNG_DPI / _POINTS_PER_IN
_TO_PIXELS = Affine2D().scale(_ZOOM)
_UP_FILTER = 2
_WHOLE_FONT = "DejaVuSans.ttf"
_IN_SMALL_FONT = frozenset(
    [*map(chr, [*range(0x20, 0x7F), *range(0xA0, 0x100), *range(0x3B1, 0x3CA)]), *"–−’“”…→≥≤Δ‖√"]
)


def paint(canvas: Canvas, frame: Bbox) -> dict[str, bytes]:
    """Return the part of a figure that lies in `frame`, which is in inches, by suffix."""
    files: dict[str, bytes] = {}
    _Surface(canvas).print_figure(files, format="all", bbox_inches=frame)  # type: ignore[arg-type]
    return files


def lay_out(canvas: Canvas) -> None:
    """Fix the places of a figure's panels."""
    if engine := canvas.get_layout_engine():
        _Surface(canvas)
        engine.execute(canvas)
        canvas.set_layout_engine(None)


class _Surface(FigureCanvasBase):
    fixed_dpi = _POINTS_PER_IN

    def get_renderer(self) -> RendererAgg:
        return _ruler(self.figure.dpi)

    def print_all(self, files: dict[str, bytes], *, bbox_inches_restore: Any, **_: object) -> None:
        self.figure.set_dpi(_POINTS_PER_IN)
        width_in, height_in = self.figure.get_size_inches()
        painter = _Painter(width_in, height_in)
        # It turns what asks to be rasterised, such as a colour bar, into an image.
        mixed: Any = MixedModeRenderer(
            self.figure, width_in, height_in, _IMAGE_DPI, painter, None, bbox_inches_restore
        )
        self.figure.draw(mixed)
        files |= painter.files()


@functools.cache
def _ruler(dpi: float) -> RendererAgg:
    """Matplotlib keeps a text's size for as long as the renderer that measured it."""
    return RendererAgg(1, 1, dpi)


class _Painter(RendererBase):
    """It works in points, as SVG and PDF do. Text counts from the top, as in SVG."""

    def __init__(self, width_in: float, height_in: float) -> None:
        super().__init__()
        self.width, self.height = width_in * _POINTS_PER_IN, height_in * _POINTS_PER_IN
        self._svg_text, self._pdf_bytes = io.StringIO(), io.BytesIO()
        # Without a date, the same results give the same bytes.
        self._pdf_file: Any = PdfFile(self._pdf_bytes, {"CreationDate": None})
        self._pdf_file.newPage(width_in, height_in)
        self.svg: Any = RendererSVG(
            self.width, self.height, self._svg_text, image_dpi=_IMAGE_DPI, metadata={"Date": None}
        )
        self.pdf: Any = RendererPdf(self._pdf_file, _IMAGE_DPI, height_in, width_in)
        across, down = (int(each * _PNG_DPI + 1e-8) for each in (width_in, height_in))
        self.agg: Any = RendererAgg(across, down, _PNG_DPI)

    def files(self) -> dict[str, bytes]:
        self.svg.finalize()
        self.pdf.finalize()
        self._pdf_file.finalize()
        self._pdf_file.close()
        svg, png = self._svg_text.getvalue().encode(), _as_png(np.asarray(self.agg.buffer_rgba()))
        return {"svg": svg, "pdf": self._pdf_bytes.getvalue(), "png": png}

    def new_gc(self) -> Any:
        return self.pdf.new_gc()  # The other two can read PDF's kind.

    def open_group(self, s: str, gid: str | None = None) -> None:
        self.svg.open_group(s, gid)

    def close_group(self, s: str) -> None:
        self.svg.close_group(s)

    def get_canvas_width_height(self) -> tuple[float, float]:
        return self.width, self.height

    def get_image_magnification(self) -> float:
        return _IMAGE_DPI / _POINTS_PER_IN

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> Any:
        return _text_size(s, prop.copy(), ismath)

    def draw_path(self, gc: Any, *stroke: Any, **more: Any) -> None:
        self._stroke("draw_path", gc, stroke, more)

    def draw_markers(self, gc: Any, *stroke: Any, **more: Any) -> None:
        self._stroke("draw_markers", gc, stroke, more)

    def draw_path_collection(self, gc: Any, *stroke: Any, **more: Any) -> None:
        self._stroke("draw_path_collection", gc, stroke, more)

    def draw_quad_mesh(self, gc: Any, *stroke: Any, **more: Any) -> None:
        self._stroke("draw_quad_mesh", gc, stroke, more)

    def draw_gouraud_triangles(self, gc: Any, *stroke: Any, **more: Any) -> None:
        self._stroke("draw_gouraud_triangles", gc, stroke, more)

    def _stroke(self, method: str, gc: Any, stroke: tuple[Any, ...], more: dict[str, Any]) -> None:
        for each in (self.svg, self.pdf):
            getattr(each, method)(gc, *stroke, **more)
        in_pixels = (each + _TO_PIXELS if isinstance(each, Transform) else each for each in stroke)
        getattr(self.agg, method)(_zoomed(gc), *in_pixels, **more)

    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        for each in (self.svg, self.pdf):
            each.draw_image(gc, x, y, im)
        times = _PNG_DPI // _IMAGE_DPI
        larger = np.repeat(np.repeat(im, times, axis=0), times, axis=1)
        self.agg.draw_image(_zoomed(gc), round(x * _ZOOM), round(y * _ZOOM), larger)

    def draw_text(
        self, gc: Any, x: float, y: float, s: str, prop: Any, *turn: Any, **more: Any
    ) -> None:
        self.svg.draw_text(gc, x, y, s, prop, *turn, **more)
        up = self.height - y
        is_plain = _IN_SMALL_FONT.issuperset(s) and Path(findfont(prop)).name == _WHOLE_FONT
        small = _small_font(prop.get_size_in_points()) if is_plain else prop
        self.pdf.draw_text(gc, x, up, s, small, *turn, **more)
        down = self.agg.height - up * _ZOOM
        self.agg.draw_text(_zoomed(gc), x * _ZOOM, down, s, prop, *turn, **more)


def _as_png(rgba: NDArray[np.uint8]) -> bytes:
    """Store each row less the one above. Pillow tries four filters on each, at thrice the cost."""
    height, width, _ = rgba.shape
    rows = np.full((height, 1 + 3 * width), _UP_FILTER, np.uint8)
    for channel in range(3):  # Without the alpha channel it is smaller, and the page holds each.
        rows[0, 1 + channel :: 3] = rgba[0, :, channel]
        np.subtract(rgba[1:, :, channel], rgba[:-1, :, channel], out=rows[1:, 1 + channel :: 3])
    per_metre = round(_PNG_DPI / 0.0254)
    chunks = (
        b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0),  # RGB, of 8 bits each.
        b"pHYs" + struct.pack(">2IB", per_metre, per_metre, 1),
        b"IDAT" + zlib.compress(rows.data, 3),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks
    )


def _zoomed(gc: GraphicsContextBase) -> GraphicsContextBase:
    """Return a style whose clipping is in pixels. Its widths are in points at any resolution."""
    clip: Any = gc.get_clip_path()
    box, (path, transform) = gc.get_clip_rectangle(), clip
    if box is None and path is None:
        return gc
    zoomed = GraphicsContextBase()
    zoomed.copy_properties(gc)
    if box is not None:
        zoomed.set_clip_rectangle(Bbox(box.get_points() * _ZOOM))
    if path is not None:
        zoomed.set_clip_path(TransformedPath(path, transform + _TO_PIXELS))
    return zoomed


@functools.lru_cache(maxsize=4096)
def _text_size(text: str, font: FontProperties, ismath: bool) -> tuple[float, float, float]:
    return text_to_path.get_text_width_height_descent(text, font, ismath)


@functools.cache
def _small_font(size_pt: float) -> FontProperties:
    """Return the common characters of DejaVu Sans as a font, which Matplotlib's cache keeps.

    Each PDF cuts its own font. To cut it from the whole one takes twice as long as the drawing.
    """
    characters = sorted(map(ord, _IN_SMALL_FONT))
    name = f"leadwise-sans-{matplotlib.__version__}-{sum(characters)}.ttf"
    if not (path := Path(matplotlib.get_cachedir(), name)).exists():
        options = subset.Options(legacy_kern=True, glyph_names=True, notdef_outline=True)
        options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
        whole = Path(matplotlib.get_data_path(), "fonts", "ttf", _WHOLE_FONT)
        with subset.load_font(whole, options) as font:
            subsetter = subset.Subsetter(options)
            subsetter.populate(unicodes=characters)
            subsetter.subset(font)
            font.save(unfinished := path.with_suffix(f".{os.getpid()}"))
        unfinished.replace(path)
    return FontProperties(fname=path, size=size_pt)
