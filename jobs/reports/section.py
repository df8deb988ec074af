"""A section is a function from results to blocks. A chapter is one study's sections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import duckdb

from leadwise.jobs.reports.blocks import Block, Blocks, Note, NothingToShowError
from leadwise.jobs.reports.results import Results
from leadwise.jobs.reports.style import house_style

Write = Callable[[Results], Blocks]


@dataclass(frozen=True)
class Section:
    title: str
    sources: tuple[str, ...]
    write: Write

    def __call__(self, results: Results) -> list[Block]:
        """Return the blocks, or as many as can be made and why not the rest.

        There are none if the run neither made nor skipped any of the section's sources.
        """
        if self.sources and not any(map(results.has, self.sources)):
            return self._why_skipped(results)
        return collect(self.write(results))

    def _why_skipped(self, results: Results) -> list[Block]:
        names = {self.write.__name__, *self.sources}
        reasons = {
            task.because
            for task in results.unfinished_tasks
            if task.is_part and task.task.replace(" ", "_") in names
        }
        return [Note(f"Skipped: {reason.rstrip('.')}.") for reason in sorted(reasons)]


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]
    introduction: str = ""


def section(title: str, *sources: str) -> Callable[[Write], Section]:
    """Make a function a section, which appears if the run has rows of any of `sources`.

    A source is an experiment in `estimates`, or a table. If the study returned `Skipped` under a
    source's name or the function's, the section gives that reason.
    """
    return lambda write: Section(title, sources, write)


def collect(source: Blocks) -> list[Block]:
    """Return as many blocks as can be made, and why the rest cannot."""
    blocks: list[Block] = []
    try:
        with house_style():
            for block in source:
                blocks.append(block)
        return blocks
    except NothingToShowError as error:
        reason = str(error).rstrip(".")
    except (duckdb.BinderException, duckdb.CatalogException) as error:
        reason = f"its tables are absent or are not ours ({str(error).splitlines()[0]})"
    more = "more " * any(not isinstance(block, Note) for block in blocks)
    return [*blocks, Note(f"Nothing {more}can be shown here: {reason}.")]
