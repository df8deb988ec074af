"""WFDB headers, parsed here because wfdb is slow at it and refuses many published ones.

The format is at https://physionet.org/physiotools/wag/header-5.htm.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.limits import MAX_HEADER_BYTES, check_size, read_bytes
from leadwise.tasks.recordings.spelling import named_lead, units_per_mv
from leadwise.tasks.recordings.text import decode

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_RECORD_LINE = re.compile(
    rf"(?P<name>\S+)\s+(?P<n_signals>\d+)"
    rf"(?:\s+(?P<rate>{_NUMBER})(?:/\S*)?(?:\s+(?P<n_samples>\d+)(?:\s.*)?)?)?"
)
_SIGNAL_LINE = re.compile(
    r"(?P<file>\S+)\s+(?P<format>\d+)(?:x(?P<per_frame>\d+))?(?::(?P<skew>\d+))?"
    r"(?:\+(?P<offset>\d+))?"
    rf"(?:\s+(?P<gain>{_NUMBER})(?:\((?P<baseline>{_NUMBER})\))?(?:/(?P<unit>\S*))?"
    rf"(?:\s+\d+(?:\s+(?P<zero>{_NUMBER})(?:\s+(?P<first>{_NUMBER})(?:\s+{_NUMBER}){{0,2}})?)?)?"
    r"(?:\s+(?P<label>[^-+.\d\s].*|[-\d].*[^\d\s].*))?)?"
)


class Signal(NamedTuple):
    """One signal line."""

    file_name: str  # Without any folder, so that it can only lie beside the header.
    format: int
    per_frame: int
    skew: int
    byte_offset: int
    first_value: float
    units_per_mv: float | None
    baseline: float
    lead: str | None


@dataclass(frozen=True, kw_only=True)
class Header:
    rate_hz: float | None
    n_samples: int | None
    signals: tuple[Signal, ...]


def read_comments(path: Path) -> tuple[str, ...]:
    """Return a header's comment lines without their ``#``. They may identify a patient."""
    return tuple(line.lstrip("# \t") for line in _lines(path) if line.startswith("#"))


def read_file_names(path: Path) -> list[str]:
    """Return the signal files that a header names, at a fraction of the cost of parsing it."""
    firsts = [line.split(maxsplit=1)[0] for line in _lines(path) if line and line[0] != "#"]
    return [_without_folder(name) for name in dict.fromkeys(firsts[1:])]


def read_header(path: Path) -> Header:
    """Parse a header. The record's name and date are ignored: many published ones are wrong."""
    lines = [
        (number, line)
        for number, line in enumerate(_lines(path), start=1)
        if line and not line.startswith("#")
    ]
    record = _RECORD_LINE.fullmatch(lines[0][1]) if lines else None
    if record is None:
        raise InputError("its first line should give the name, signal count, rate and length.")
    n_signals, n_samples = int(record["n_signals"]), int(record["n_samples"] or 0)
    check_size(n_samples, n_signals)
    if re.fullmatch(r"[^/]+/\d+", record["name"]) and all(
        len(line.split()) == 2 for _, line in lines[1:]
    ):
        raise InputError("it lists the segments of a longer record. Pass a segment's header.")
    if len(lines) - 1 != n_signals:
        raise InputError(
            f"it promises {n_signals} signals but has {len(lines) - 1} signal lines. "
            "Copy it again, or mend its first line."
        )
    return Header(
        rate_hz=float(record["rate"] or 0) or None,
        n_samples=n_samples or None,
        signals=tuple(_parse_signal(number, line) for number, line in lines[1:]),
    )


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in decode(read_bytes(path, MAX_HEADER_BYTES)).splitlines()]


def _without_folder(name: str) -> str:
    return re.split(r"[/\\:]", name)[-1]


def _parse_signal(number: int, line: str) -> Signal:
    fields = _SIGNAL_LINE.fullmatch(line)
    if fields is None:
        raise InputError(
            f"line {number} should be a signal line, such as "
            "'a.dat 16 1000/mV 16 0 0 0 0 II', or a comment that starts with #."
        )
    # A gain of zero means uncalibrated. WFDB would assume 200, which is a guess.
    gain = float(fields["gain"] or 0) * (units_per_mv(fields["unit"] or "mV") or 0)
    return Signal(
        file_name=_without_folder(fields["file"]),
        format=int(fields["format"]),
        per_frame=int(fields["per_frame"] or 1),
        skew=int(fields["skew"] or 0),
        byte_offset=int(fields["offset"] or 0),
        first_value=float(fields["first"] or fields["zero"] or 0),
        units_per_mv=gain or None,
        baseline=float(fields["baseline"] or fields["zero"] or 0),
        lead=named_lead(fields["label"] or ""),
    )
