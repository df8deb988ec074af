"""Rows as aligned text, CSV and JSON."""

import csv
import decimal
import json
import math
from collections.abc import Iterable, Sequence
from typing import TextIO

Row = Sequence[object]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_aligned(columns: Sequence[str], rows: Iterable[Row], out: TextIO) -> None:
    body = list(rows)
    cells = [list(map(_shown, columns)), *([_shown(value) for value in row] for row in body)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    is_number = [
        any(isinstance(row[index], int | float) for row in body) for index in range(len(columns))
    ]
    cells.insert(1, ["-" * width for width in widths])
    for line in cells:
        padded = [
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(line, widths, is_number, strict=True)
        ]
        print("  ".join(padded).rstrip(), file=out)


def write_csv(columns: Sequence[str], rows: Iterable[Row], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_spreadsheet_cell, columns))
    writer.writerows(map(_spreadsheet_cell, row) for row in rows)


def write_json(columns: Sequence[str], rows: Iterable[Row], out: TextIO) -> None:
    names: list[str] = []
    for column in columns:  # A join can repeat a name, and an object holds each once.
        names.append(f"{column}_{len(names)}" if column in names else column)
    out.write("[")
    for index, row in enumerate(rows):
        line = _to_json(dict(zip(names, row, strict=True)))
        out.write(f"{',' if index else ''}\n{line}")
    out.write("\n]\n")


WRITERS = {"table": write_aligned, "csv": write_csv, "json": write_json}


def printable(text: str) -> str:
    """Return text with its control characters spelt out, so that it cannot drive a terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def _shown(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def _spreadsheet_cell(value: object) -> object:
    """Mark text that a spreadsheet would run as a formula."""
    if isinstance(value, list | dict):
        return _to_json(value)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _to_json(value: object) -> str:
    return json.dumps(_plain(value), ensure_ascii=False, default=str)


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float | decimal.Decimal):
        return float(value) if math.isfinite(value) else None
    return value
