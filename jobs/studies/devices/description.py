"""The tables that say what each device is, and show one beat through it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from leadwise.jobs.studies.devices.trials import Readout
from leadwise.tasks.devices.device import Device, DeviceProperties
from leadwise.tasks.devices.simulation import RecordedNoise, record_with
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.observe import observe
from leadwise.tasks.io.pieces import read_opening
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.sets import electrodes_of
from leadwise.tasks.signal.tracing import trace_recording

_BEAT_MS = (-280, 520)
_BASELINE_MS = (-90, -60)  # In the PR segment, from the QRS's time.
_SHORTEST_S = 2  # The least that a device records, so every device holds a beat inside it.


@dataclass(frozen=True, kw_only=True)
class DeviceRow(DeviceProperties):
    """A device as it was simulated. A property that is NULL was ideal."""

    TABLE: ClassVar[str] = "devices"

    device: Annotated[str, "The stem of the device's file"]
    place: Annotated[int, "Its place among the devices, as they were named, from 1"]
    electrodes: Annotated[tuple[str, ...], "The standard sites that it needs"]
    n_seeds: Annotated[int, "Draws of its noise and placement that the scores average over"]
    n_records: Annotated[int, "Test records"]
    refused_share: Annotated[float | None, "The share of those that get no answer through it"]
    recorded_s: Annotated[float | None, "The median length of those that do, as it records them"]


@dataclass(frozen=True, kw_only=True)
class DeviceBeatRow:
    """One heartbeat in a device's channel. It is the same beat for every device."""

    TABLE: ClassVar[str] = "device_beats"

    device: Annotated[str, "The stem of the device's file"]
    lead: Annotated[str, "The channel"]
    record_id: Annotated[str, "The test record that it is from"]
    time_ms: Annotated[tuple[float, ...], "The times of the device's samples, from the QRS"]
    recorded_mv: Annotated[tuple[float, ...], "Those samples, from their level before the QRS"]
    clean_time_ms: Annotated[tuple[float, ...], "The times of the recording's own samples"]
    clean_mv: Annotated[tuple[float, ...], "The same lead, recorded cleanly"]


@dataclass(frozen=True, kw_only=True)
class ExampleBeat:
    record_id: str
    recording: Recording
    time_s: float


def describe_device(name: str, place: int, device: Device, draws: Sequence[Readout]) -> DeviceRow:
    seconds = np.array([draw.seconds for draw in draws])
    answered = np.isfinite(seconds)
    return DeviceRow(
        **vars(device),
        device=name,
        place=place,
        electrodes=electrodes_of(device.leads),
        n_seeds=len(draws),
        n_records=seconds.shape[1],
        refused_share=float(1 - answered.mean()) if seconds.size else None,
        recorded_s=float(np.median(seconds[answered])) if answered.any() else None,
    )


def choose_example_beat(sources: dict[str, RecordingSource]) -> ExampleBeat | None:
    """Return a beat of the fullest and cleanest of some recordings."""
    ranked = []
    for record_id, source in sources.items():
        with suppress(InputError):
            recording = read_opening(source)
            tracing = trace_recording(recording)
            times_s = tracing.complexes.time_s
            time_s = times_s[np.abs(times_s + _BEAT_MS[1] / 1000 - 0.9 * _SHORTEST_S).argmin()]
            rank = -len(recording.leads), -recording.rate_hz, np.nanmean(tracing.beat.noise_mv)
            beat = ExampleBeat(record_id=record_id, recording=recording, time_s=float(time_s))
            ranked.append((rank, beat))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


def list_device_beats(
    name: str, device: Device, noise: RecordedNoise | None, seed: int, beat: ExampleBeat | None
) -> list[DeviceBeatRow]:
    if beat is None:
        return []
    rows = []
    with suppress(InputError):
        recorded = record_with(
            device, beat.recording, seed=seed, record_id=beat.record_id, noise=noise
        )
        for lead in device.channels:
            time_ms, recorded_mv = _cut(recorded, lead, beat.time_s)
            clean_time_ms, clean_mv = _cut(beat.recording, lead, beat.time_s)
            row = DeviceBeatRow(
                device=name,
                lead=lead,
                record_id=beat.record_id,
                time_ms=time_ms,
                recorded_mv=recorded_mv,
                clean_time_ms=clean_time_ms,
                clean_mv=clean_mv,
            )
            rows.append(row)
    return rows


def _cut(
    recording: Recording, lead: str, time_s: float
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    (lead_mv,) = observe(recording, [lead]).signal_mv
    time_ms = 1000 * (np.arange(len(lead_mv)) / recording.rate_hz - time_s)
    inside = (time_ms >= _BEAT_MS[0]) & (time_ms <= _BEAT_MS[1]) & np.isfinite(lead_mv)
    if not inside.any():
        raise InputError(f"lead {lead} does not hold the beat.")
    time_ms, lead_mv = time_ms[inside], lead_mv[inside]
    baseline_mv = np.interp(np.linspace(*_BASELINE_MS), time_ms, lead_mv).mean()
    return tuple(time_ms.tolist()), tuple((lead_mv - baseline_mv).tolist())
