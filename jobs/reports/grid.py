"""Points arranged by two of their attributes, as pivots and plots need them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leadwise.jobs.reports.blocks import NothingToShowError
from leadwise.jobs.reports.estimates import Estimate, Estimates

# An estimate, or a query's row with a column `value`, and perhaps `low` and `high`.
Point = Any
# The attribute that labels a point, or several of them, or a function of the point.
Key = str | tuple[str, ...] | Callable[[Point], object] | None


def labels_of(point: Point, key: Key) -> tuple[str, ...]:
    if callable(key):
        values = [key(point)]
    else:
        values = [getattr(point, name) for name in ([key] if isinstance(key, str) else key or ())]
    return tuple("" if v is None else f"{v:g}" if isinstance(v, float) else str(v) for v in values)


def label_of(point: Point, key: Key) -> str:
    return " · ".join(filter(None, labels_of(point, key)))


def grouped(points: Iterable[Point], key: Key) -> dict[str, list[Point]]:
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(label_of(point, key), []).append(point)
    return groups


def numbers_of(points: Iterable[Point]) -> NDArray[np.float64]:
    """Return (3, n_points): values, lows and highs, NaN where absent."""
    found = [[getattr(point, name, None) for name in ("value", "low", "high")] for point in points]
    return np.array(found, dtype=float).reshape(-1, 3).T


def drawable(points: Iterable[Point]) -> list[Point]:
    """Return the points. If none has a value, the section ends and says why."""
    points = list(points)
    if np.isnan(numbers_of(points)[0]).all():
        Estimates(point for point in points if isinstance(point, Estimate)).known()
        raise NothingToShowError("no figure has a value")
    return points


@dataclass(frozen=True)
class Grid:
    """Rows and columns come in the order in which the points first have them."""

    rows: list[str]
    columns: list[str]
    cells: dict[tuple[str, str], Point]

    @staticmethod
    def of(points: Iterable[Point], rows: Key, columns: Key) -> "Grid":
        cells: dict[tuple[str, str], Point] = {}
        for point in points:
            place = label_of(point, rows), label_of(point, columns)
            if cells.setdefault(place, point) is not point:  # Never averaged, nor one hidden.
                name = ", ".join(filter(None, place))
                raise NothingToShowError(f"the store has several values for {name}")
        if not cells:
            raise NothingToShowError("the run did not compute these figures")
        row_labels, column_labels = (list(dict.fromkeys(side)) for side in zip(*cells, strict=True))
        return Grid(row_labels, column_labels, cells)
