"""The CSV that Apple's Health app exports for each ECG of a watch.

Its labels, digits, decimal mark and unit follow the phone's language, so it is read by position:
the last three lines above the samples give the rate, the lead and the unit.
"""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import Channel, units_per_mv
from leadwise.tasks.io.delimited import parse_number, with_line_feeds
from leadwise.tasks.io.formats.text_rows import read_plain
from leadwise.tasks.io.recording import MAX_RATE_HZ, MIB, MIN_RATE_HZ
from leadwise.tasks.io.source import RecordingSource, decode, read_bytes

_MAX_BYTES = 4 * MIB  # An export lasts 30 s, and takes about 120 kB.
_MAX_TITLE_LINES = 40
_HEADER_CHARACTERS = 2000
_USUAL_RATES_HZ = (490, 535)
_UV_PER_MV = 1000.0
_DEVICE = re.compile(r"Watch\d+\W{1,3}\d|Apple\sWatch")
_SEPARATORS = ",;\t|"
_SAMPLE = re.compile(r"[-+]?\d+(?:[.,;\t|'\s] ?\d+)*(?:[eE][-+]?\d+)?")
# Some languages put the word for hertz first.
_RATE = re.compile(r"\D*?(\d+)(?:[.,;\t|] *(\d+))?\D*")
_LEAD = re.compile(r"(?<![A-Za-z])(?:I{1,3}|aV[RLF]|V[1-6])(?![A-Za-z])")
_SIGNS = {"−": "-", "٫": ".", "٬": "'", "’": "'", "،": ",", "，": ",", '"': ""}
_ASCII_BUT_QUOTES = bytes(range(128)).replace(b'"', b"")
_LAST_MARK = re.compile(r"([.,;\t|])\d+$", re.MULTILINE)


class _Header(NamedTuple):
    n_lines: int
    rate_hz: float
    lead: str
    units_per_mv: float


class AppleSource(RecordingSource):
    """One lead from an Apple Watch."""

    def channels(self) -> list[Channel]:
        text = _plain(decode(read_bytes(self.file, _MAX_BYTES)))
        header = _header(text)
        if header is None:
            raise InputError("it is no longer laid out as Apple exports it. Export it again.")
        body = text.split("\n", header.n_lines)[-1]
        return [
            Channel(
                label=header.lead,
                stored=_samples(body, header.n_lines + 1),
                rate_hz=header.rate_hz,
                units_per_mv=header.units_per_mv,
            )
        ]


def is_apple(start: str) -> bool:
    """Return whether a text starts as Apple's export does."""
    return _header(_plain(start[:_HEADER_CHARACTERS])) is not None


def _plain(text: str) -> str:
    """Write digits and signs in ASCII, and drop quotes and the marks of writing direction."""
    text = with_line_feeds(text)
    others = text.encode().translate(None, _ASCII_BUT_QUOTES).decode()
    for character in set(others):
        if character.isdecimal():
            text = text.replace(character, str(int(character)))
        elif character in _SIGNS or unicodedata.category(character) == "Cf":
            text = text.replace(character, _SIGNS.get(character, ""))
    return text


def _header(text: str) -> _Header | None:
    lines = [line.strip(f"{_SEPARATORS} ") for line in text.split("\n", _MAX_TITLE_LINES)[:-1]]
    first = next((at for at, line in enumerate(lines) if _SAMPLE.fullmatch(line)), 0)
    titles = [re.split(f"[{_SEPARATORS}]", line, maxsplit=1) for line in lines[:first] if line]
    if len(titles) < 3 or any(len(title) < 2 for title in titles[-3:]):
        return None
    rate, lead, unit = (value.strip() for _, value in titles[-3:])
    if not (found := _RATE.fullmatch(rate)) or re.search(rf"[\d{_SEPARATORS}]", unit):
        return None
    rate_hz, named = float(f"{found[1]}.{found[2] or 0}"), _LEAD.search(lead)
    if any(map(_DEVICE.search, lines[:first])):
        is_apple_s = MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ
    else:  # People remove the lines that identify them.
        is_usual = _USUAL_RATES_HZ[0] <= rate_hz <= _USUAL_RATES_HZ[1] and rate_hz != 500
        is_apple_s = is_usual and named is not None and units_per_mv(unit) == _UV_PER_MV
    if not is_apple_s:
        return None
    # The watch records lead I in microvolts, however a language spells them.
    return _Header(first, rate_hz, named[0] if named else "I", units_per_mv(unit) or _UV_PER_MV)


def _samples(body: str, first_line: int) -> Floats:
    """The decimal comma is not quoted, so a spreadsheet may have made it its own delimiter."""
    body = body.replace(" ", "").rstrip(f"{_SEPARATORS}\n")
    if re.search(rf"[{_SEPARATORS}]\n", body[:200]):
        body = re.sub(rf"(?m)[{_SEPARATORS}]+$", "", body)
    marks = Counter(_LAST_MARK.findall(body[:400]))
    mark = max(marks, key=marks.__getitem__, default=".")
    if mark != ".":
        body = body.replace(".", "'").replace(mark, ".")
    if (values := read_plain(body, "\t", 1, [0], ".")) is not None:
        return np.asarray(values[0])
    samples = []
    for number, line in enumerate(body.split("\n"), first_line):
        try:
            if cell := line.rstrip(f"{_SEPARATORS}."):
                samples.append(parse_number(cell, "."))
        except ValueError:
            raise InputError(f"line {number} is not a number. Mend or remove it.") from None
    return np.array(samples)
