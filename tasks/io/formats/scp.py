"""SCP-ECG (EN 1064): the rhythm of section 6, with the sections that say how to decode it.

Of section 1, which names the patient, only the high-pass filter's field is read.
"""

import struct
from binascii import crc_hqx
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import MISCOUNTED, NO_RHYTHM, Channel
from leadwise.tasks.io.formats.foreign import misnamed_cause
from leadwise.tasks.io.formats.scp_huffman import HuffmanCodes, huffman_codes
from leadwise.tasks.io.labels import coded_label
from leadwise.tasks.io.recording import check_bytes, check_size
from leadwise.tasks.io.source import RecordingSource, read_bytes

SCP_SIGNATURE = rb".{16}SCPECG"

_POINTERS, _HUFFMAN, _LEADS, _QRS_ZONES, _REFERENCE_BEAT, _RHYTHM = 0, 2, 3, 4, 5, 6
_ACQUISITION = 1
_TAG = struct.Struct("<BH")  # A field's number and length.
_HIGH_PASS_TAG, _LAST_TAG = 27, 255
_RECORD_HEADER_BYTES = 6
_SECTION_HEADER = struct.Struct("<HHI8x")  # Its checksum, number and length.
_SIGNAL_HEADER = np.dtype(
    [("step_nv", "<u2"), ("interval_us", "<u2"), ("n_differences", "u1"), ("is_bimodal", "u1")]
)
# Bytes and samples are numbered from 1, and a span includes its last.
_POINTER = np.dtype([("section", "<u2"), ("n_bytes", "<u4"), ("first", "<u4")])
_LEAD = np.dtype([("first", "<u4"), ("last", "<u4"), ("code", "u1")])
_ZONE = np.dtype([("beat_type", "<u2"), ("first", "<u4"), ("fiducial", "<u4"), ("last", "<u4")])
_INCONSISTENT = "its sections contradict each other or are incomplete. Export it again."


@dataclass(frozen=True, kw_only=True)
class _CodedSignal:
    """Section 5 or 6, decoded."""

    stored: Floats  # (n_leads, n_samples)
    step_nv: int
    interval_us: int


class ScpSource(RecordingSource):
    """An SCP-ECG file's rhythm, with any reference beat that was subtracted added back."""

    def channels(self) -> list[Channel]:
        sections = _sections(read_bytes(self.file))
        if _RHYTHM not in sections:
            raise InputError(NO_RHYTHM)
        n_leads, flags = _items(sections.get(_LEADS, b""), "u1", 2).tolist()
        leads = _items(sections[_LEADS], _LEAD, n_leads, offset=2).tolist()
        spans = {(first, last + 1 - first) for first, last, _ in leads}
        if len(spans) > 1:
            raise InputError(
                "its leads were not recorded at the same time. Export simultaneous leads."
            )
        origin, n_samples = max(spans, default=(0, 0))
        if n_samples <= 0:
            raise InputError(_INCONSISTENT)
        check_size(n_samples, n_leads)
        check_bytes(2 * n_samples * n_leads)
        if _items(sections[_RHYTHM], _SIGNAL_HEADER, 1)["is_bimodal"]:
            raise InputError(
                "it uses bimodal compression, which discards samples between the QRS complexes. "
                "Export it with lossless compression or none."
            )
        codes = huffman_codes(sections[_HUFFMAN]) if _HUFFMAN in sections else None
        rhythm = _signal(sections[_RHYTHM], codes, n_leads, n_samples)
        if flags & 1:
            _add_reference_beats(rhythm, origin, sections, codes)
        high_pass_hz = _high_pass_hz(sections.get(_ACQUISITION, b""))
        return [
            Channel(
                label=coded_label(code),
                stored=samples,
                rate_hz=1e6 / rhythm.interval_us if rhythm.interval_us else None,
                units_per_mv=1e6 / rhythm.step_nv if rhythm.step_nv else None,
                high_pass_hz=high_pass_hz,
            )
            for (_, _, code), samples in zip(leads, rhythm.stored, strict=True)
        ]


def _sections(data: bytes) -> dict[int, bytes]:
    """Return the contents of the sections that the signal needs, by number."""
    if data[8:10] != bytes(2):  # The number of the first section. Version 1 has no signature.
        raise InputError(misnamed_cause(data, "SCP-ECG"))
    table = _section(data, _POINTERS, _RECORD_HEADER_BYTES)
    pointers = _items(table, _POINTER, len(table) // _POINTER.itemsize)
    pointers = pointers[pointers["n_bytes"] > _SECTION_HEADER.size]
    sections = {
        number: _section(data, number, int(first) - 1)
        for number in range(_HUFFMAN, _RHYTHM + 1)
        for first in pointers["first"][pointers["section"] == number][:1]
    }
    # Removing a name leaves this one's checksum stale, and the signal does not depend on it.
    for _, n_bytes, first in pointers[pointers["section"] == _ACQUISITION][:1].tolist():
        sections[_ACQUISITION] = data[first - 1 :][_SECTION_HEADER.size : n_bytes]
    return sections


def _high_pass_hz(fields: bytes) -> float | None:
    """Step over the fields to the baseline filter's, which is in hundredths of a hertz."""
    at = 0
    for _ in range(4 * _LAST_TAG):  # Some fields may be repeated.
        if at + _TAG.size + 2 > len(fields) or fields[at] == _LAST_TAG:
            break
        tag, n_bytes = _TAG.unpack_from(fields, at)
        at += _TAG.size
        if (tag, n_bytes) == (_HIGH_PASS_TAG, 2):
            return int.from_bytes(fields[at : at + 2], "little") / 100
        at += n_bytes
    return None


def _section(data: bytes, number: int, start: int) -> bytes:
    header = data[start : start + _SECTION_HEADER.size]
    checksum, stated, n_bytes = _SECTION_HEADER.unpack(header.ljust(_SECTION_HEADER.size))
    if start + n_bytes > len(data):
        raise InputError(f"the file is truncated in or before section {number}. Copy it again.")
    # The whole file's checksum is not used, as removing a patient's name often leaves it stale.
    if stated != number or crc_hqx(data[start + 2 : start + n_bytes], 0xFFFF) != checksum:
        raise InputError(f"section {number} fails its checksum. Copy or export the file again.")
    return data[start + _SECTION_HEADER.size : start + n_bytes]


def _items(
    section: bytes, dtype: np.dtype[np.void] | str, count: int, offset: int = 0
) -> NDArray[np.void]:
    if offset + count * np.dtype(dtype).itemsize > len(section):
        raise InputError(_INCONSISTENT)
    return np.frombuffer(section, dtype, count, offset)


def _signal(
    section: bytes, codes: HuffmanCodes | None, n_leads: int, n_samples: int
) -> _CodedSignal:
    step_nv, interval_us, n_differences, _ = _items(section, _SIGNAL_HEADER, 1).item()
    if n_differences > 2:
        raise InputError("its samples are neither plain nor differences. Export it again.")
    sizes = _items(section, "<u2", n_leads, _SIGNAL_HEADER.itemsize).tolist()
    if codes:
        check_bytes(8 * sum(sizes) * codes.n_tables)  # Each bit is looked up in each table.
    leads, end = [], _SIGNAL_HEADER.itemsize + 2 * n_leads
    for size in sizes:
        data, end = section[end : end + size], end + size
        if codes:
            values = codes.decode(data, n_samples)
        else:
            values = np.frombuffer(data, "<i2", min(n_samples, len(data) // 2)).astype(np.int64)
        if len(values) < n_samples:
            raise InputError(MISCOUNTED)
        if n_differences == 2:  # The first two values are samples.
            values[1:2] -= 2 * values[0]
        for _ in range(n_differences):
            values = values.cumsum()
        leads.append(values)
    return _CodedSignal(stored=np.array(leads, float), step_nv=step_nv, interval_us=interval_us)


def _add_reference_beats(
    rhythm: _CodedSignal, origin: int, sections: dict[int, bytes], codes: HuffmanCodes | None
) -> None:
    """Add the beat of section 5 in place, wherever section 4 says that it was subtracted.

    Args:
        origin: The number of the rhythm's first sample.
    """
    stored = rhythm.stored
    beat_ms, beat_fiducial, n_zones = _items(sections.get(_QRS_ZONES, b""), "<u2", 3).tolist()
    zones = _items(sections[_QRS_ZONES], _ZONE, n_zones, offset=6)
    n_beat_samples = 1000 * beat_ms // rhythm.interval_us if rhythm.interval_us else 0
    if not (n_zones and n_beat_samples and rhythm.step_nv):
        raise InputError(_INCONSISTENT)
    check_bytes(2 * n_beat_samples * len(stored))
    beat = _signal(sections.get(_REFERENCE_BEAT, b""), codes, len(stored), n_beat_samples)
    if beat.interval_us != rhythm.interval_us or not beat.step_nv:
        raise InputError(_INCONSISTENT)
    beat_steps = beat.stored * (beat.step_nv / rhythm.step_nv)

    done = 0
    for _, first, fiducial, last in zones[(zones["beat_type"] == 0) & (zones["last"] > 0)].tolist():
        beat_start = fiducial - beat_fiducial + 1 - origin
        start = max(first - origin, beat_start, 0)
        stop = min(last + 1 - origin, beat_start + n_beat_samples, stored.shape[1])
        if start < done:
            raise InputError(_INCONSISTENT)
        if start < stop:
            stored[:, start:stop] += beat_steps[:, start - beat_start : stop - beat_start]
            done = stop
