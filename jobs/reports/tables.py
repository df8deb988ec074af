"""Tables made of estimates, and the text of their cells."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from leadwise.jobs.reports.blocks import Table
from leadwise.jobs.reports.estimates import Estimate
from leadwise.jobs.reports.grid import Grid, Key, Point, labels_of
from leadwise.jobs.reports.words import MISSING, capitalised, number, spell
from leadwise.orchestrator.terminal import printable

_MOST_MEMBERS = 12


@dataclass(frozen=True)
class Spread:
    """A cell with a figure's mean and SD over seeds."""

    mean: float
    sd: float


def pivot(
    name: str,
    caption: str,
    points: Iterable[Point],
    *,
    rows: Key = "item",
    columns: Key = "metric",
    heading: str | Sequence[str] = (),
    seeds: bool = False,
) -> Table:
    """Return a table with an estimate, and its interval, in each cell.

    Args:
        heading: What to call the columns that label the rows, if not by their attributes.
        seeds: Whether to give each figure's mean and SD over seeds beside it, if there are any.
    """
    grid = Grid.of(points, rows, columns)
    labels = {row: labels_of(point, rows) for (row, _), point in grid.cells.items()}
    names = heading or (rows if isinstance(rows, str | tuple) else "item")
    header = [capitalised(spell(n)) for n in ([names] if isinstance(names, str) else names)]
    body: list[list[object]] = [[*labels[row]] for row in grid.rows]
    for column in grid.columns:
        cells = [grid.cells.get((row, column)) for row in grid.rows]
        title = spell(column) if columns == "metric" else column or "Value"
        added: dict[str, list[object]] = {
            title: [c if c is None or isinstance(c, Estimate) else c.value for c in cells]
        }
        if seeds and any(map(spread_of, cells)):
            added[f"{title}, over seeds"] = [*map(spread_of, cells)]
        header += added
        for line, *more in zip(body, *added.values(), strict=True):
            line += more
    return Table(name, caption, header, body)


def spread_of(estimate: Estimate | None) -> Spread | None:
    if estimate is None or math.isnan(estimate.seed_sd):
        return None
    return Spread(estimate.seed_mean, estimate.seed_sd)


def without_empty_columns(table: Table) -> Table:
    filled = [any(cell is not None for cell in cells) for cells in zip(*table.rows, strict=True)]
    columns, *rows = ([*compress(row, filled)] for row in (table.columns, *table.rows))
    return replace(table, columns=[*map(str, columns)], rows=rows) if any(filled) else table


def cell_texts(cell: object) -> tuple[str, str]:
    """Return a cell's text, and the interval or spread that follows it."""
    match cell:
        case Estimate():
            return cell.texts()
        case Spread(mean, sd):
            return number(mean), f"± {number(sd, like=mean)}"
        case None:
            return MISSING, ""
        case bool():
            return "yes" if cell else "no", ""
        case int() | float():
            return number(cell), ""
        case list() | tuple():
            texts = [cell_texts(member)[0] for member in cell[:_MOST_MEMBERS]]
            return ", ".join(texts + ["…"] * (len(cell) > _MOST_MEMBERS)), ""
    return printable(str(cell)), ""


def numeric_columns(table: Table) -> list[bool]:
    return [
        any(type(row[index]) in (int, float, Estimate, Spread) for row in table.rows)
        for index in range(len(table.columns))
    ]


def reading_notes(table: Table) -> str:
    """Return what a reader needs, besides the caption, to read the cells."""
    cells = [cell for row in table.rows for cell in row]
    estimates = [cell for cell in cells if isinstance(cell, Estimate)]
    sentences = [table.note] if table.note else []
    if any(each.has_interval and each.is_known for each in estimates):
        sentences.append("Brackets hold 95% intervals.")
    if any(isinstance(cell, Spread) for cell in cells):
        sentences.append("Over seeds: mean ± SD.")
    if reasons := sorted({e.null_because for e in estimates if e.null_because and not e.is_known}):
        sentences.append(f"A dash means no value: {'; '.join(reasons)}.")
    return " ".join(sentences)
