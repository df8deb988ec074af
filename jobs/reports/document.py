"""A report's contents, once its sections have been written and before any file is."""

from dataclasses import dataclass, field

from leadwise.jobs.reports.blocks import Block, Finding
from leadwise.jobs.reports.results import Results
from leadwise.jobs.reports.section import Chapter


@dataclass(frozen=True)
class WrittenChapter:
    title: str
    sections: dict[str, list[Block]]  # By title.
    marks: tuple[str, ...] = ()
    variant: str | None = None
    introduction: str = ""

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.variant})" if self.variant else self.title

    @property
    def stamp(self) -> str:
        """What each of its tables and figures must say of itself, wherever it is pasted."""
        return " ".join(f"{each}." for each in (*self.marks, self.variant) if each)

    @property
    def blocks(self) -> list[Block]:
        return [block for blocks in self.sections.values() for block in blocks]

    @property
    def findings(self) -> list[Finding]:
        return [block for block in self.blocks if isinstance(block, Finding)]


@dataclass(frozen=True, kw_only=True)
class Document:
    title: str
    runs: list[str]  # A sentence on each.
    marks: tuple[str, ...]
    warnings: list[str] = field(default_factory=list)
    chapters: list[WrittenChapter]


def write_chapter(chapter: Chapter, results: Results) -> WrittenChapter:
    sections = {each.title: blocks for each in chapter.sections if (blocks := each(results))}
    return WrittenChapter(
        chapter.title, sections, results.marks, results.variant, chapter.introduction
    )
