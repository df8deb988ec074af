"""`leadwise report`: chooses the runs, and gathers their chapters."""

import contextlib
import gc
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import chain
from pathlib import Path

from duckdb import DuckDBPyConnection

from leadwise.jobs.reporting.blocks import Figure
from leadwise.jobs.reporting.chapters import ABOUT, OTHER_RESULTS
from leadwise.jobs.reporting.figure_files import Renderer
from leadwise.jobs.reporting.glossary import Glossary, Term, read_terms
from leadwise.jobs.reporting.page import write_folder
from leadwise.jobs.reporting.pairs import Sides, pair_like_with_like, pair_with_first
from leadwise.jobs.reporting.results import QUICK, SYNTHETIC, RunResults
from leadwise.jobs.reporting.sections import Document, WrittenChapter, write_chapter
from leadwise.jobs.reporting.shown_runs import describe_chosen, describe_run, report_runs
from leadwise.jobs.reporting.side_by_side import marks_of, side_by_side
from leadwise.jobs.reporting.style import house_style
from leadwise.jobs.reporting.words import listed
from leadwise.jobs.studies.best_leads import BEST_LEADS
from leadwise.jobs.studies.comparison_report import PUBLISHED
from leadwise.jobs.studies.core import study as core
from leadwise.jobs.studies.core.cohort.experiment import records_in_words
from leadwise.jobs.studies.devices.page import DEVICES_PAGE, devices_page
from leadwise.jobs.studies.devices.study import CHAPTER as DEVICES
from leadwise.jobs.studies.graph_surrogate.study import CHAPTER as GRAPH_SURROGATE
from leadwise.jobs.studies.lead_advice import study as lead_advice
from leadwise.jobs.studies.main_values import MAIN_VALUES
from leadwise.jobs.studies.recoverability.study import CHAPTER as RECOVERABILITY
from leadwise.storage.database import RowSource, find_run, read_results
from leadwise.storage.store import UsageError
from leadwise.tasks.diagnosis.findings.names import TITLES

CHAPTERS = (
    core.COHORT_CHAPTER,
    DEVICES,
    core.CHAPTER,
    lead_advice.CHAPTER,
    BEST_LEADS,
    GRAPH_SURROGATE,
    RECOVERABILITY,
)

_MEANINGS = {
    SYNTHETIC: "the recordings were generated, not measured. These values show that the software "
    "works, and say nothing of real hearts.",
    QUICK: "training and resampling were cut short. Do not quote these values.",
}


def write_report(
    source: RowSource,
    out: Path,
    *,
    run: str | None = None,
    compare: Sequence[str] | None = None,
    workers: Executor | None = None,
) -> Path:
    """Write the report into the folder `out`, say which runs it shows, and return its page.

    Args:
        workers: From `drawing_workers`. Without them this process draws every figure.
    """
    if run and compare:
        raise UsageError("--compare names its own runs. Drop --run.")
    renderer = Renderer(workers)
    with _imports_frozen(), house_style():
        with read_results(source) as connection:
            left_out: list[str] = []
            if compare:
                run_ids = [find_run(connection, text) for text in compare]
                document = _comparison(connection, run_ids, renderer)
            else:
                run_ids, left_out = _chosen_runs(connection, run)
                document = _report(connection, run_ids, renderer)
        document.warnings.extend(left_out)
        print(*document.runs, *left_out, sep="\n", file=sys.stderr)
        page = write_folder(document, renderer.finish, Glossary(glossary_terms()), out)
    if DEVICES_PAGE in document.pages:
        print(f"{out / DEVICES_PAGE} compares the devices on one page.", file=sys.stderr)
    return page


def glossary_terms() -> list[Term]:
    """Return the studies' terms, and the findings' abbreviations."""
    files = sorted(Path(__file__).parent.glob("studies/**/glossary.toml"))
    short = {
        name: title.replace("ECG", "electrocardiogram").replace("AV", "atrioventricular")
        for name, title in TITLES.items()
        if name.lower() not in title.split()
    }
    return read_terms(files) + [Term(name=name, stands_for=title) for name, title in short.items()]


@contextlib.contextmanager
def _imports_frozen() -> Iterator[None]:
    """Drawing sets off many collections of garbage, and each would walk through all of PyTorch."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _chosen_runs(connection: DuckDBPyConnection, run: str | None) -> tuple[list[str], list[str]]:
    """Return the ids of the runs to show, and sentences on those that are passed over."""
    run_ids, left_out = ([], []) if run else report_runs(connection)
    if run_ids:
        return run_ids, left_out
    run_id = find_run(connection, run)  # If none has finished, the latest.
    return [run_id], describe_chosen(connection, run_id)


def _report(connection: DuckDBPyConnection, run_ids: list[str], renderer: Renderer) -> Document:
    variants = _variants(connection, run_ids)
    # The other results are those that no earlier chapter read.
    chapters = [
        _drawn(write_chapter(chapter, results), renderer)
        for results in variants
        for chapter in (*CHAPTERS, PUBLISHED, OTHER_RESULTS, ABOUT)
    ]
    swept = {results.variant: results for results in variants if results.variant}
    if len(swept) > 1:
        sweep = side_by_side("The sweep", swept, pair_with_first(swept), MAIN_VALUES)
        chapters.insert(0, _drawn(sweep, renderer))
    runs = variants[0].runs
    studies = listed(dict.fromkeys("All studies" if r.study == "all" else r.study for r in runs))
    document = _document(
        f"{studies} on {runs[-1].cohort}" if runs[-1].cohort else studies,
        [describe_run(connection, run_id) for run_id in run_ids],
        {results.variant or "no sweep": results for results in variants},
        chapters,
    )
    if page := devices_page(variants, document.warnings):
        document.pages[DEVICES_PAGE] = page
    return document


def _comparison(connection: DuckDBPyConnection, run_ids: list[str], renderer: Renderer) -> Document:
    if len(set(run_ids)) < len(run_ids):
        raise UsageError(f"Both names mean run {run_ids[0]}. `leadwise status` lists the others.")
    named = dict(zip("AB", run_ids, strict=True))
    first, second = (
        {
            f"{letter} at {results.variant}" if results.variant else letter: results
            for results in _variants(connection, [run_id])
        }
        for letter, run_id in named.items()
    )
    pairs = pair_like_with_like(first, second)
    # The members of a pair stand side by side.
    sides = {name: (first | second)[name] for name in chain(*pairs, first, second)}
    return _document(
        "Two runs compared",
        [f"{letter}: {describe_run(connection, run_id)}" for letter, run_id in named.items()],
        sides,
        [_drawn(side_by_side("Side by side", sides, pairs, MAIN_VALUES), renderer)],
    )


def _drawn(chapter: WrittenChapter, renderer: Renderer) -> WrittenChapter:
    for block in chapter.blocks:
        if isinstance(block, Figure):
            renderer.add(block.canvas, chapter.stamp)
    return chapter


def _data(sides: Sides) -> list[str]:
    """Say what each side rests on, once if that is the same for all."""
    names: dict[str | None, list[str]] = {}
    for name, results in sides.items():
        names.setdefault(records_in_words(results), []).append(name)
    return [
        text if len(names) == 1 else f"{listed(own)}: {text}" for text, own in names.items() if text
    ]


def _document(
    title: str, runs: list[str], sides: Sides, chapters: list[WrittenChapter]
) -> Document:
    marks = marks_of(sides)
    unfinished = {
        f"Run {run.run_id} has the status {run.status}, so some results may be absent.": None
        for results in sides.values()
        for run in results.runs
        if run.status != "finished"
    }
    return Document(
        title=title,
        data=_data(sides),
        runs=runs,
        marks=tuple(marks.values()),
        warnings=[*(f"{text}: {_MEANINGS[mark]}" for mark, text in marks.items()), *unfinished],
        chapters=[chapter for chapter in chapters if chapter.sections],
    )


def _variants(connection: DuckDBPyConnection, run_ids: list[str]) -> list[RunResults]:
    """Return the results at each point of the runs' sweeps, and those outside any sweep."""
    names = connection.execute(
        """
        SELECT variant FROM stored.runs LEFT JOIN stored.variants USING (run_id)
        WHERE run_id IN (SELECT unnest(?)) GROUP BY variant ORDER BY min(variants.rowid)
        """,
        [run_ids],
    ).fetchall()
    return [RunResults(connection, run_ids, name) for (name,) in names]
