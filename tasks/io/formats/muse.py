"""GE MUSE XML: Base64 samples for eight leads, as a median beat and as a rhythm."""

from xml.etree.ElementTree import Element

import numpy as np

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import MISCOUNTED, NO_RHYTHM, Channel, fullest
from leadwise.tasks.io.formats.xml_tree import (
    base64_bytes,
    cutoff_hz,
    number_of,
    parse_xml,
    steps_per_mv,
    text_of,
)
from leadwise.tasks.io.source import RecordingSource


class MuseSource(RecordingSource):
    """A MUSE file's fullest rhythm waveform."""

    def channels(self) -> list[Channel]:
        root = parse_xml(self.file)
        rhythms = [
            waveform
            for waveform in root.iter("Waveform")
            if text_of(waveform, "WaveformType").casefold() == "rhythm"
        ]
        if not rhythms:
            raise InputError(NO_RHYTHM)
        return fullest(_read_waveform(waveform) for waveform in rhythms)


def _read_waveform(waveform: Element) -> list[Channel]:
    exponent = number_of(waveform, "SampleExponent")
    rate_hz = number_of(waveform, "SampleBase") * np.power(10, exponent)
    high_pass_hz = cutoff_hz(waveform.findtext("HighPassFilter"), units_per_hz=100)
    return [_channel(data, rate_hz or None, high_pass_hz) for data in waveform.iter("LeadData")]


def _channel(data: Element, rate_hz: float | None, high_pass_hz: float | None) -> Channel:
    samples = base64_bytes(text_of(data, "WaveFormData"))
    if len(samples) != 2 * (number_of(data, "LeadSampleCountTotal") or len(samples) // 2):
        raise InputError(MISCOUNTED)
    step = number_of(data, "LeadAmplitudeUnitsPerBit")
    return Channel(
        label=text_of(data, "LeadID") or "signal",
        stored=np.frombuffer(samples, "<i2"),
        rate_hz=rate_hz,
        units_per_mv=steps_per_mv(step, text_of(data, "LeadAmplitudeUnits")),
        high_pass_hz=high_pass_hz,
    )
