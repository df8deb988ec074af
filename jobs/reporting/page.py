"""Writes a document as one HTML page, which holds its downloads. They also lie beside it."""

import base64
import hashlib
import itertools
import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from pathlib import Path

import jinja2

from leadwise.jobs.reporting.blocks import (
    Exhibit,
    Figure,
    Finding,
    InteractiveTable,
    Note,
    ReportTable,
)
from leadwise.jobs.reporting.exports import FORMATS
from leadwise.jobs.reporting.figure_files import Files, texts_in
from leadwise.jobs.reporting.glossary import Glossary
from leadwise.jobs.reporting.printing import choose_printed, exhibits_of, is_folded, is_wide
from leadwise.jobs.reporting.sections import Document
from leadwise.jobs.reporting.tables import (
    cell_texts,
    n_label_columns,
    numeric_columns,
    reading_notes,
)
from leadwise.jobs.reporting.words import count, slug, some
from leadwise.storage.store import UsageError, private_file

_PAGE = "report.html"
_WRITTEN_LIST = ".leadwise-report"
_EXPORT = re.compile(r"^(?:(?:tables|figures)/[a-z0-9-]+\.[a-z]+|[a-z]+\.html)$", re.MULTILINE)
_MEDIA_TYPES = {
    "csv": "text/csv",
    "md": "text/markdown",
    "tex": "application/x-tex",
    "svg": "image/svg+xml",
    "pdf": "application/pdf",
    "png": "image/png",
    "html": "text/html",
}


@dataclass(frozen=True)
class Export:
    """A table's or a figure's files."""

    stem: str  # Their path, less the suffix.
    files: Files
    is_printed: bool

    @property
    def name(self) -> str:
        return self.stem.rpartition("/")[2]

    @property
    def drawn_text(self) -> str:
        return texts_in(self.files["svg"])

    def url(self, suffix: str) -> str:
        return data_url(self.files[suffix], suffix)


def data_url(data: bytes, suffix: str) -> str:
    return f"data:{_MEDIA_TYPES[suffix]};base64,{base64.b64encode(data).decode()}"


def environment(*folders: Path) -> jinja2.Environment:
    """Return an environment that escapes every value. Its templates may extend `base.html`."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).with_name("templates")]),
        # Compiling a page takes as long as analysing a recording. No value is ever cached.
        bytecode_cache=jinja2.FileSystemBytecodeCache(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_folder(
    document: Document, draw: Callable[[], Mapping[int, Files]], glossary: Glossary, folder: Path
) -> Path:
    """Write the report, and return the page's path. `draw` gives the files by each canvas's id."""
    # The tables come first, as other processes may be drawing meanwhile.
    written = {
        id(block): {s: write(block, chapter.stamp).encode() for s, write in FORMATS.items()}
        for chapter in document.chapters
        for block in chapter.blocks
        if isinstance(block, ReportTable)
    }
    drawn = draw()
    files: dict[str, bytes] = {}
    exports, printed = {}, choose_printed(document)
    for chapter in document.chapters:
        for block in (each for each in chapter.blocks if isinstance(each, Exhibit)):
            stem = _free_stem(block, chapter.variant, files)
            own = drawn[id(block.canvas)] if isinstance(block, Figure) else written[id(block)]
            exports[id(block)] = Export(stem, own, id(block) in printed)
            files |= {f"{stem}.{suffix}": data for suffix, data in own.items() if suffix != "svg"}
    page = _page(document, glossary, exports)
    files |= {name: text.encode() for name, text in document.pages.items()}
    files[_WRITTEN_LIST] = "\n".join(files).encode()
    files[_PAGE] = page.encode()
    try:
        _replace_files(folder, files)
    except OSError as error:
        raise UsageError(
            f"Cannot write in {folder}: {error.strerror}. Choose another --out."
        ) from None
    return folder / _PAGE


def _free_stem(block: Exhibit, variant: str | None, taken: Container[str]) -> str:
    """Return a path without a suffix, which is safe whatever the block is called."""
    name = slug(f"{block.name} {variant or ''}")
    kind, suffix = ("tables", "csv") if isinstance(block, ReportTable) else ("figures", "pdf")
    plain = f"{kind}/{name}"
    stems = itertools.chain([plain], (f"{plain}-{number}" for number in itertools.count(2)))
    return next(stem for stem in stems if f"{stem}.{suffix}" not in taken)


def _replace_files(folder: Path, files: dict[str, bytes]) -> None:
    """Remove an earlier report's exports, which could pass for this one's, and nothing else."""
    if (earlier := folder / _WRITTEN_LIST).exists():
        for name in _EXPORT.findall(earlier.read_text(encoding="latin-1")):
            (folder / name).unlink(missing_ok=True)
    for name, data in files.items():
        with private_file(folder / name) as file:  # The page shows patients' beats.
            file.write(data)


def _page(document: Document, glossary: Glossary, exports: Mapping[int, Export]) -> str:
    blocks = [block for chapter in document.chapters for block in chapter.blocks]
    widgets = sorted({each.WIDGET for each in blocks if isinstance(each, InteractiveTable)})
    engine = environment(*(widget.parent for widget in widgets))
    engine.globals |= {"set": set, "glossary": glossary}
    of_tables = cell_texts, n_label_columns, numeric_columns, reading_notes
    engine.filters |= {each.__name__: each for each in (*of_tables, exhibits_of, data_url, some)}
    engine.filters |= {"counted": count, "export": lambda block: exports[id(block)]}
    engine.filters["untagged"] = lambda markup: re.sub("<[^>]*>", " ", str(markup))
    engine.tests |= {
        "finding": lambda block: isinstance(block, Finding),
        "note": lambda block: isinstance(block, Note),
        "table": lambda block: isinstance(block, ReportTable),
        "plain_figure": lambda block: type(block) is Figure,
        "interactive": lambda block: isinstance(block, InteractiveTable),
        "wide": is_wide,
        "folded_among": is_folded,
    }
    template = engine.get_template("report.html")
    return template.render(document=document, widgets=[*map(_widget_parts, widgets)])


def _widget_parts(widget: Path) -> dict[str, str]:
    """Return the name and the script, with the hash by which the page allows it and no other."""
    script = widget.with_suffix(".js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"name": widget.name, "script": script, "script_sha256": digest}
