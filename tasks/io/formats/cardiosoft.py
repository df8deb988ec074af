"""GE CardioSoft XML, which holds UK Biobank's resting ECGs: a list of integers for each lead."""

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import NO_RHYTHM, Channel
from leadwise.tasks.io.formats.xml_tree import (
    listed_samples,
    number_of,
    parse_xml,
    steps_per_mv,
)
from leadwise.tasks.io.source import RecordingSource


class CardioSoftSource(RecordingSource):
    """A CardioSoft file's resting strip."""

    def channels(self) -> list[Channel]:
        root = parse_xml(self.file)
        # Median beats are `WaveformData` too, under `RestingECGMeasurements`.
        waveforms = root.findall("StripData/WaveformData")
        if not waveforms:
            if root.findtext("FullDisclosure/FullDisclosureData", "").strip():
                raise InputError(
                    "it holds only a full disclosure, as an exercise test does, and that is not "
                    "read. Export a resting ECG with its strip."
                )
            raise InputError(NO_RHYTHM)
        resolution = root.find("StripData/Resolution")
        unit = "" if resolution is None else resolution.get("units", "").removesuffix("perLsb")
        n_samples = number_of(root, "StripData/ChannelSampleCountTotal")
        rate_hz = number_of(root, "StripData/SampleRate") or None
        gain = steps_per_mv(number_of(root, "StripData/Resolution"), unit)
        return [
            Channel(
                label=waveform.get("lead") or "signal",
                stored=listed_samples(waveform.text or "", n_samples),
                rate_hz=rate_hz,
                units_per_mv=gain,
            )
            for waveform in waveforms
        ]
