"""WFDB headers. They are parsed here because wfdb is slow at it, and refuses some real headers.

The format is at https://physionet.org/physiotools/wag/header-5.htm.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import units_per_mv
from leadwise.tasks.io.recording import MAX_HEADER_BYTES, check_length
from leadwise.tasks.io.source import File, decode, read_bytes

# A comment that starts so lists the leads that `complete` made up. They are read as missing.
RECONSTRUCTED_MARK = "Rebuilt by Leadwise, not recorded:"

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_RECORD_LINE = re.compile(
    rf"(?P<name>\S+)\s+(?P<n_signals>\d+)"
    rf"(?:\s+(?P<rate>{_NUMBER})(?:/\S*)?(?:\s+(?P<n_samples>\d+)(?:\s.*)?)?)?"
)
_SIGNAL_LINE = re.compile(
    r"(?P<file>\S+)\s+(?P<format>\d+)(?:x(?P<per_frame>\d+))?(?::(?P<skew>\d+))?"
    r"(?:\+(?P<offset>\d+))?"
    rf"(?:\s+(?P<gain>{_NUMBER})(?:\((?P<baseline>{_NUMBER})\))?(?:/(?P<unit>\S*))?"
    rf"(?:\s+\d+(?:\s+(?P<zero>{_NUMBER})(?:\s+(?P<first>{_NUMBER})"
    rf"(?:\s+{_NUMBER}(?:\s+{_NUMBER}(?:\s+(?P<after_all>.+))?)?)?)?)?)?"
    r"(?:\s+(?P<label>[^-+.\d\s].*|[-\d].*[^\d\s].*))?)?"
)
_FOLDER_END = re.compile(r"[/\\:]")
_SEGMENTED = re.compile(r"[^/\s]+/\d+\s")
_SEGMENT_LINE = re.compile(r"\S+\s+\d+")


class Signal(NamedTuple):
    """One signal line."""

    file_name: str  # Without any folder, so that it can only lie beside the header.
    format: int
    per_frame: int
    skew: int
    byte_offset: int
    units_per_mv: float | None
    baseline: float
    first_value: float
    label: str
    is_recorded: bool


@dataclass(frozen=True, kw_only=True)
class Header:
    rate_hz: float | None
    n_samples: int | None
    signals: tuple[Signal, ...] = ()
    segments: tuple[tuple[str, int], ...] = ()  # The names and lengths of a long record's parts.


def skim_header(file: File) -> tuple[list[str], list[str]]:
    """Return the signal files that a header names, and its comments, without parsing the rest.

    The comments lack their ``#``. They may identify a patient.
    """
    lines = list(filter(None, _lines(file)))
    fields = [line for line in lines if line[0] != "#"]
    comments = [line.lstrip("# \t") for line in lines if line[0] == "#"]
    names = list(map(_without_folder, dict.fromkeys(line.split(None, 1)[0] for line in fields[1:])))
    if _lists_segments(fields):
        names = [f"{name}{suffix}" for name in names for suffix in (".hea", ".dat", ".mat")]
    return names, comments


def _lists_segments(lines: list[str]) -> bool:
    return (
        len(lines) > 1
        and all(map(_SEGMENT_LINE.fullmatch, lines[1:]))
        and bool(_SEGMENTED.match(lines[0]))
    )


def read_header(file: File) -> Header:
    """Parse a header. The record's name and date are ignored: many published ones are wrong."""
    text = _lines(file)
    lines = [(number, line) for number, line in enumerate(text, start=1) if line and line[0] != "#"]
    comments = [line for line in text if line.startswith("#")]
    record = _RECORD_LINE.fullmatch(lines[0][1]) if lines else None
    if record is None:
        raise InputError("its first line should give the name, signal count, rate and length.")
    n_signals, n_samples = int(record["n_signals"]), int(record["n_samples"] or 0)
    check_length(n_samples, n_signals)
    rate_hz = float(record["rate"] or 0) or None
    if _lists_segments([line for _, line in lines]):
        parts = (line.split() for _, line in lines[1:])
        segments = tuple((_without_folder(name), int(length)) for name, length in parts)
        return Header(rate_hz=rate_hz, n_samples=sum(n for _, n in segments), segments=segments)
    if len(lines) - 1 != n_signals:
        raise InputError(
            f"it promises {n_signals} signals but has {len(lines) - 1} signal lines. "
            "Copy it again, or mend its first line."
        )
    made_up = {lead for line in comments for lead in line.partition(RECONSTRUCTED_MARK)[2].split()}
    signals = tuple(_parse_signal(number, line, made_up) for number, line in lines[1:])
    if made_up and not any(signal.is_recorded for signal in signals):
        raise InputError(
            "Leadwise reconstructed all its leads. Pass the recording that it was made from."
        )
    return Header(rate_hz=rate_hz, n_samples=n_samples or None, signals=signals)


def _lines(file: File) -> list[str]:
    return [line.strip() for line in decode(read_bytes(file, MAX_HEADER_BYTES)).splitlines()]


@lru_cache(maxsize=1)  # A record's signals mostly share a file.
def _without_folder(name: str) -> str:
    return _FOLDER_END.split(name)[-1]


def _parse_signal(number: int, line: str, made_up: set[str]) -> Signal:
    fields = _SIGNAL_LINE.fullmatch(line)
    if fields is None:
        raise InputError(
            f"line {number} should be a signal line, such as "
            "'a.dat 16 1000/mV 16 0 0 0 0 II', or a comment that starts with #."
        )
    file, format_, per_frame, skew, offset, gain, baseline, unit, zero, first, last, label = (
        fields.groups()
    )
    # A label can be a number only after all the other fields. WFDB has no standard order.
    label = last or label or "signal"
    return Signal(
        _without_folder(file),
        *_storage(format_, per_frame, skew, offset, gain, unit),
        float(baseline or zero or 0),
        float(first or zero or 0),
        label,
        label not in made_up,
    )


@lru_cache(maxsize=64)
def _storage(
    format_: str, per_frame: str, skew: str, offset: str, gain: str, unit: str
) -> tuple[int, int, int, int, float | None]:
    # A gain of zero means uncalibrated. WFDB would assume 200, which is a guess.
    per_mv = float(gain or 0) * (units_per_mv(unit or "mV") or 0)
    return int(format_), int(per_frame or 1), int(skew or 0), int(offset or 0), per_mv or None
