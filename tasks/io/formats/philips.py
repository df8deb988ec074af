"""Philips (Sierra) XML 1.03 and 1.04: samples that are plain, in Base64, or compressed by XLI."""

import struct
from xml.etree.ElementTree import Element

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import MISCOUNTED, NO_RHYTHM, Channel
from leadwise.tasks.io.formats.xml_tree import (
    base64_bytes,
    cutoff_hz,
    listed_samples,
    number,
    parse_xml,
    text_of,
)
from leadwise.tasks.io.labels import named_lead
from leadwise.tasks.io.recording import check_duration, check_size
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS

_XLI_HEADER = struct.Struct("<I2xh")  # A chunk's size, and its first difference.
_LZW_BITS = 10
_LZW_END = 2**_LZW_BITS - 1
_XLI_BIAS = 64


class PhilipsSource(RecordingSource):
    """A Philips file's rhythm, less any calibration pulse at its end."""

    def channels(self) -> list[Channel]:
        root = parse_xml(self.file)
        waveforms = root.find(".//parsedwaveforms")
        facts = root.find(".//signalcharacteristics")
        if waveforms is None or facts is None:
            raise InputError(NO_RHYTHM)

        def stated(attribute: str, *tags: str) -> float:
            # The waveform's own value holds, as it may have been resampled since acquisition.
            texts = [waveforms.get(attribute), *map(facts.findtext, tags)]
            return number(next(filter(None, texts), None), attribute)

        rate_hz = stated("samplespersecond", "samplingrate")
        step_uv = stated("resolution", "resolution", "signalresolution")
        n_samples = round(stated("durationperchannel") * rate_hz / 1000)
        check_duration(n_samples, rate_hz)

        labels = _labels(waveforms, facts)
        leads = [named_lead(label) for label in labels]
        check_size(n_samples, len(leads))
        signed = (waveforms.get("signalsigned") or text_of(facts, "signalsigned")).lower()
        is_signed = signed not in ("false", "0")
        stored = _without_calibration(_samples(waveforms, leads, n_samples, is_signed), rate_hz)
        # `reportbandwidth` is the printout's filter, which the stored samples have not passed.
        band = waveforms.get("hipass") or text_of(facts, "hipass")
        return [
            Channel(
                label=label,
                stored=samples,
                rate_hz=rate_hz,
                units_per_mv=1000 / step_uv if step_uv else None,
                baseline=stated("signaloffset", "signaloffset"),
                high_pass_hz=cutoff_hz(band or text_of(facts, "signalbandwidth")),
            )
            for label, samples in zip(labels, stored, strict=True)
        ]


def _labels(waveforms: Element, facts: Element) -> list[str]:
    if labels := waveforms.get("leadlabels", "").split():
        return labels[: int(number(waveforms.get("numberofleads"), "numberofleads")) or None]
    if text_of(facts, "acquisitiontype") in ("STD-12", "10-WIRE"):
        return list(LEADS)
    raise InputError("its leads have no labels and are not the standard 12. Export version 1.04.")


def _samples(
    waveforms: Element, leads: list[str | None], n_samples: int, is_signed: bool
) -> Floats | Ints:
    """Return (n_leads, n_samples) stored values."""
    text, encoding = waveforms.text or "", waveforms.get("dataencoding", "Base64")
    compression = waveforms.get("compression") or waveforms.get("compressmethod")
    is_whole = waveforms.get("compressflag") == "False" or compression in (None, "Uncompressed")
    if encoding == "Plain" and is_whole:
        return _rows(listed_samples(text), len(leads), n_samples)
    if encoding != "Base64" or not 8 < number(waveforms.get("nbitspersample", "16"), "width") <= 16:
        raise InputError("its samples are neither plain nor 16-bit Base64. Export one of those.")
    data = base64_bytes(text)
    if is_whole:
        values = np.frombuffer(data, "<i2" if is_signed else "<u2", len(data) // 2)
        return _rows(values, len(leads), n_samples)
    if compression != "XLI" or tuple(leads[:6]) != LEADS[:6] or not is_signed:
        raise InputError("its compression is not XLI of signed standard leads. Export it without.")

    stored = _decompress(data, len(leads), n_samples)
    # XLI keeps only how far each dependent limb lead is from what I and II predict.
    one, two, three, avr, avl, avf = stored[:6]
    three[:] = two - one - three
    avr[:] = -avr - (one + two) // 2
    avl[:] = (one - three) // 2 - avl
    avf[:] = (two + three) // 2 - avf
    return stored


def _rows(values: Floats | Ints, n_leads: int, n_samples: int) -> Floats | Ints:
    """A file may hold more channels than it labels, but never part of one."""
    if n_samples <= 0 or len(values) % n_samples or len(values) < n_leads * n_samples:
        raise InputError(MISCOUNTED)
    return values.reshape(-1, n_samples)[:n_leads]


def _decompress(data: bytes, n_leads: int, n_samples: int) -> Ints:
    """Each lead is two samples and then second differences, high bytes before low, under LZW."""
    rows, offset = [], 0
    for _ in range(n_leads):
        if offset + _XLI_HEADER.size > len(data) or n_samples < 3:
            raise InputError(MISCOUNTED)
        size, first = _XLI_HEADER.unpack_from(data, offset)
        offset += _XLI_HEADER.size + size
        planes = _expand_lzw(data[offset - size : offset], 2 * n_samples)
        planes += bytes(len(planes) % 2)  # Devices may leave out the last byte.
        if len(planes) != 2 * n_samples:
            raise InputError(MISCOUNTED)
        words = np.frombuffer(planes, np.uint8).reshape(2, -1).T.copy().view(">i2").ravel()
        one, two = words[:2].tolist()
        bends = np.concatenate([[one, two - 2 * one, -first], _XLI_BIAS - words[2:-1]])
        rows.append(bends.cumsum().cumsum().astype(np.int16))
    return np.array(rows, dtype=np.int32)


def _expand_lzw(chunk: bytes, n_bytes: int) -> bytearray:
    """Return what a chunk holds, but stop once that is more than the bytes that it should."""
    bits = np.unpackbits(np.frombuffer(chunk[: _LZW_BITS * (n_bytes + 8) // 8], np.uint8))
    digits = bits[: len(bits) - len(bits) % _LZW_BITS].reshape(-1, _LZW_BITS)
    strings = [bytes([byte]) for byte in range(256)]
    expanded, previous = bytearray(), b""
    for code in (digits @ (1 << np.arange(_LZW_BITS, dtype=np.int16))[::-1]).tolist():
        if code == _LZW_END or code > len(strings) or len(expanded) > n_bytes:
            break
        string = strings[code] if code < len(strings) else previous + previous[:1]
        if previous and len(strings) < _LZW_END:
            strings.append(previous + string[:1])
        expanded += string
        previous = string
    return expanded


def _without_calibration(stored: Floats | Ints, rate_hz: float) -> Floats | Ints:
    """Drop the last second if the device ended it with its square calibration pulse."""
    tail = stored[:, -round(0.4 * rate_hz) :]
    levels = np.ptp(tail, axis=1)
    at_a_level = (tail == tail.min(axis=1, keepdims=True)) | (
        tail == tail.max(axis=1, keepdims=True)
    )
    is_pulse = (levels > 0) & (at_a_level.mean(axis=1) > 0.9)
    return stored[:, : -round(rate_hz)] if is_pulse.mean() > 0.5 else stored
