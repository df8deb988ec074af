"""A section is a function from results to blocks. A chapter is one study's sections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import duckdb
import matplotlib.style

from leadwise.jobs.reports.blocks import Block, Blocks, Note, NothingToShowError
from leadwise.jobs.reports.results import Results
from leadwise.jobs.reports.style import RC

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
        blocks: list[Block] = []
        try:
            with matplotlib.style.context(["default", RC]):
                for block in self.write(results):
                    blocks.append(block)
        except NothingToShowError as error:
            blocks.append(_note("Nothing more" if blocks else "Nothing", str(error)))
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            reason = f"its tables are absent or are not ours ({str(error).splitlines()[0]})"
            blocks.append(_note("Nothing more" if blocks else "Nothing", reason))
        return blocks

    def _why_skipped(self, results: Results) -> list[Block]:
        names = {self.write.__name__, *self.sources}
        reasons = {
            task.because
            for task in results.unfinished_tasks
            if task.step is None and task.task.replace(" ", "_") in names
        }
        return [Note(f"Skipped: {reason.rstrip('.')}.") for reason in sorted(reasons)]


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]


def section(title: str, *sources: str) -> Callable[[Write], Section]:
    """Make a function a section, which appears if the run has rows of any of `sources`.

    A source is an experiment in `estimates`, or a table. If the study returned `Skipped` under a
    source's name or the function's, the section gives that reason.
    """
    return lambda write: Section(title, sources, write)


def _note(what: str, reason: str) -> Note:
    return Note(f"{what} can be shown here: {reason.rstrip('.')}.")
