"""DICOM waveforms, through pydicom. The scaling is that of PS3.3, section C.10.9."""

import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import NO_RHYTHM, Channel, fullest, units_per_mv
from leadwise.tasks.io.formats.foreign import misnamed_cause
from leadwise.tasks.io.labels import coded_label, named_lead
from leadwise.tasks.io.recording import MAX_FILE_BYTES, check_bytes, check_size
from leadwise.tasks.io.source import RecordingSource, read_bytes
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS

if TYPE_CHECKING:
    from pydicom import Dataset

# A file without the preamble starts at an early element of group 2 or 8, with its type or length.
DICOM_SIGNATURE = rb".{128}DICM|DICM|[\x02\x08]\x00[\x00-\x20]\x00(?:[A-Z]{2}|.\x00\x00\x00)"

_LEAD_CODE = re.compile(r"(?:5\.6\.3-9-|2:)([1-9]\d{0,3})")  # Number 0 is an unspecified lead.
_OTHER_CHEST_LEAD = re.compile(r"\bV(?:\dR|[7-9])\b")
_ONE_BEAT_WORDS = ("median", "representative", "average")


class DicomSource(RecordingSource):
    """A DICOM file's rhythm, original rather than derived, from one group or several."""

    def channels(self) -> list[Channel]:
        dataset = _dataset(read_bytes(self.file))
        if not dataset.get("WaveformSequence"):
            raise InputError(_why_no_waveform(dataset))
        original: list[int] = []
        derived: list[int] = []
        for index, group in enumerate(dataset.WaveformSequence):
            label = str(group.get("MultiplexGroupLabel")).casefold()
            if not any(word in label for word in _ONE_BEAT_WORDS):
                is_derived = group.get("WaveformOriginality") == "DERIVED"
                (derived if is_derived else original).append(index)
        if not original and not derived:
            raise InputError(NO_RHYTHM)
        channels = _simultaneous(dataset, original)
        if derived and not _leads(channels):
            return _simultaneous(dataset, derived)
        return channels


def _dataset(data: bytes) -> "Dataset":
    from pydicom import dcmread
    from pydicom.filereader import read_dataset
    from pydicom.uid import DeflatedExplicitVRLittleEndian

    start = re.match(DICOM_SIGNATURE, data, re.DOTALL)
    if not start:
        raise InputError(misnamed_cause(data, "DICOM"))
    if start[0].endswith(b"DICM"):
        data = data[start.end() :]
    stream = BytesIO(data)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, _vr, _length: tag.group != 2)
    # pydicom would inflate a file whatever its size.
    if meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        check_bytes(len(inflater.decompress(stream.read(), MAX_FILE_BYTES + 1)))
    return dcmread(BytesIO(bytes(128) + b"DICM" + data))


def _why_no_waveform(dataset: "Dataset") -> str:
    if "EncapsulatedDocument" in dataset:
        return "it holds a PDF report and no waveform. Export the ECG as a DICOM waveform."
    if "PixelData" in dataset:
        return "it holds an image and no waveform. Export the ECG as a DICOM waveform."
    return "it holds no waveform, so it is not an ECG or is truncated. Export the waveform."


def _simultaneous(dataset: "Dataset", indices: Iterable[int]) -> list[Channel]:
    """Join the groups that share a start, a rate and a length, and return the fullest such set."""
    by_clock: dict[tuple[float, ...], list[Channel]] = {}
    for index in indices:
        group = dataset.WaveformSequence[index]
        clock = ("MultiplexGroupTimeOffset", "SamplingFrequency", "NumberOfWaveformSamples")
        joined = by_clock.setdefault(tuple(float(group.get(key) or 0) for key in clock), [])
        known = _leads(joined)
        joined += [each for each in _read_group(dataset, index) if not _leads([each]) & known]
        check_size(0, len(joined))
    chosen = fullest(by_clock.values())
    elsewhere = set().union(*map(_leads, by_clock.values())) - _leads(chosen)
    if not elsewhere.isdisjoint(INDEPENDENT_LEADS):
        raise InputError(
            "its leads were not recorded at the same time and rate. Export simultaneous leads."
        )
    return chosen


def _leads(channels: Iterable[Channel]) -> set[str]:
    return {lead for channel in channels if (lead := named_lead(channel.label or ""))}


def _read_group(dataset: "Dataset", index: int) -> list[Channel]:
    group = dataset.WaveformSequence[index]
    definitions = group.ChannelDefinitionSequence
    check_size(group.NumberOfWaveformSamples, group.NumberOfWaveformChannels)
    if group.WaveformSampleInterpretation in ("MB", "AB"):
        if any(named_lead(_label(definition)) for definition in definitions):
            raise InputError("its samples are companded, as audio is. Export linear samples.")
        return []
    rate_hz = float(group.get("SamplingFrequency") or 0) or None
    pairs = zip(definitions, _samples(dataset, index), strict=True)
    return [_channel(definition, stored, rate_hz) for definition, stored in pairs]


def _samples(dataset: "Dataset", index: int) -> Floats | Ints:
    """Return a group's (n_channels, n_samples) stored values, with NaN for its padding."""
    from pydicom.waveforms.numpy_handler import multiplex_array

    stored = multiplex_array(dataset, index, as_raw=True).T
    if dataset.file_meta.get("TransferSyntaxUID") == "1.2.840.10008.1.2.2":  # Big-endian.
        stored = stored.view(stored.dtype.newbyteorder(">"))
    if padding := dataset.WaveformSequence[index].get("WaveformPaddingValue"):
        value = np.frombuffer(padding, stored.dtype, 1)[0]
        # A signal crosses zero all the time. Zeros that are padding show as a flat stretch.
        if value or stored.dtype.kind == "u":
            return np.where(stored == value, np.nan, stored)
    return stored


def _label(definition: "Dataset") -> str:
    """Go by the code first: a cart may keep the label V4 for an electrode moved to V4R."""
    meaning = ""
    for source in definition.get("ChannelSourceSequence", []):
        if code := _LEAD_CODE.fullmatch(str(source.get("CodeValue"))):
            return coded_label(int(code[1]))
        meaning = str(source.get("CodeMeaning") or "")
        if named_lead(meaning):
            return meaning
        if other := _OTHER_CHEST_LEAD.search(meaning):
            return other[0]
    return str(definition.get("ChannelLabel") or meaning or "signal")


def _high_pass_hz(definition: "Dataset") -> float | None:
    """Return the band's lower edge, also where a writer took "low" to mean the low-pass filter."""
    with suppress(TypeError, ValueError):
        low_hz = float(definition.get("FilterLowFrequency"))
        return min(low_hz, float(definition.get("FilterHighFrequency") or low_hz))
    return None


def _channel(definition: "Dataset", stored: Floats | Ints, rate_hz: float | None) -> Channel:
    step = float(definition.get("ChannelSensitivity") or 0)
    step *= float(definition.get("ChannelSensitivityCorrectionFactor") or 1)
    units = definition.get("ChannelSensitivityUnitsSequence")
    physical_per_mv = units_per_mv(str(units[0].get("CodeValue"))) if units else None
    cutoff_hz = _high_pass_hz(definition)
    plain = Channel(
        label=_label(definition), stored=stored, rate_hz=rate_hz, high_pass_hz=cutoff_hz
    )
    if not step or physical_per_mv is None:
        return plain
    return replace(
        plain,
        units_per_mv=physical_per_mv / step,
        # The baseline is in physical units, and is added after scaling.
        baseline=-float(definition.get("ChannelBaseline") or 0) / step,
    )
