"""The text files of OpenSignals, the recorder for BITalino and biosignalsplux sensors."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import Channel
from leadwise.tasks.io.delimited import DELIMITERS, find_table
from leadwise.tasks.io.formats.columns import Heading, channels_of_columns
from leadwise.tasks.io.formats.text_rows import is_number, open_text
from leadwise.tasks.io.labels import NO_SAMPLES
from leadwise.tasks.io.recording import check_size
from leadwise.tasks.io.source import RecordingSource

_MARK_WITHIN = 500  # Characters, as people add a title above it.
_MARK = re.compile(r"\W*OpenSignals Text File Format", re.IGNORECASE)
# The counter and the digital lines. DI would otherwise pass for lead I, as the French write it.
_NO_SIGNAL = re.compile(r"nSeq|DI|DO|[IO]\d")
_DAMAGED = "its OpenSignals header is damaged. Export it again, and do not edit its first lines."


class OpenSignalsSource(RecordingSource):
    """Columns of raw counts, which a line of JSON describes. It gives no gain."""

    def channels(self) -> list[Channel]:
        text = open_text(self.file)
        found = find_table(text.text, _is_row, f"{DELIMITERS} ")
        if found is None:
            raise InputError(NO_SAMPLES)
        names, rate_hz = _describe(found.titles)
        check_size(0, len(names))
        table = replace(
            found,
            columns=tuple(names),
            body=f"{found.delimiter.join(found.columns)}\n{found.body}",
            first_line=found.first_line - 1,
        )
        return channels_of_columns(
            [Heading(name, holds_numbers=not _NO_SIGNAL.fullmatch(name)) for name in names],
            lambda columns: text.columns(table, columns, is_timed=False),
            self.options,
            stated_hz=rate_hz,
            stated_units_per_mv=None,
        )


def is_opensignals(start: str) -> bool:
    """Return whether a text starts as those of OpenSignals do."""
    return any(map(_MARK.match, start[:_MARK_WITHIN].splitlines()))


def _is_row(cells: Sequence[str]) -> bool:
    return sum(map(is_number, cells)) > len(cells) / 2 >= 1


def _describe(titles: Sequence[str]) -> tuple[list[str], float]:
    """Return the columns' names and the rate. Each device's columns follow those of the last."""
    line = next((title for title in titles if "{" in title), "")
    if line.lstrip().startswith('"'):  # A spreadsheet has quoted it.
        line = line.replace('""', '"')
    try:
        described = json.loads(line[line.index("{") : line.rindex("}") + 1]).values()
        devices = sorted(described, key=lambda device: device.get("position", 0))
        (rate_hz,) = {float(device["sampling rate"]) for device in devices}
        return [str(name) for device in devices for name in device["column"]], rate_hz
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(_DAMAGED) from None
