"""A made-up recording of a heart: electrodes on a torso, a rhythm, and a device's noise."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads import TWELVE_FROM_EIGHT
from leadwise.tasks.recordings.recording import Recording
from leadwise.tasks.synthetic.heart import Heart

# From the heart's centre: right arm, left arm, left leg, then V1 to V6.
_ELECTRODES_CM = np.array(
    [
        [-14.0, -8.0, 0.0],
        [14.0, -8.0, 0.0],
        [0.0, 16.0, 0.0],
        [-4.5, -2.0, -9.0],
        [0.0, -2.0, -9.0],
        [4.0, 0.5, -8.5],
        [7.5, 2.5, -6.5],
        [10.5, 2.5, -3.0],
        [12.0, 2.5, 1.0],
    ]
)
_MV_CM2 = 145.0
# (8, 9): I and II against the right arm, and the chest leads against Wilson's terminal.
_LEADS_FROM_ELECTRODES = np.eye(9)[1:]
_LEADS_FROM_ELECTRODES[:2, 0] = -1
_LEADS_FROM_ELECTRODES[2:, :3] = -1 / 3
_MAINS_HZ = 50


@dataclass(frozen=True, kw_only=True)
class Device:
    name: str
    rate_hz: int
    noise_mv: float
    wander_mv: float
    mains_mv: float


def record_heart(
    rng: np.random.Generator, heart: Heart, device: Device, seconds: float = 10.0
) -> tuple[Recording, Floats]:
    """Return a recording, and (n_beats,) the time in s of the middle of each QRS in it."""
    time_s = np.arange(round(seconds * device.rate_hz)) / device.rate_hz
    rr_s = 60 / np.clip(rng.normal(70, 11), 45, 110)
    landmarks_s = heart.landmarks_s(rr_s)
    beat_mv = _beat(rng, heart, landmarks_s, device.rate_hz)
    breath_hz = rng.uniform(0.18, 0.33)

    # Beats run on past both ends, as they do in a real recording.
    steady_s = np.arange(-2 * rr_s, seconds + rr_s, rr_s) + rng.uniform(0, rr_s)
    breath = np.sin(2 * np.pi * breath_hz * steady_s + rng.uniform(0, 2 * np.pi))
    starts = np.rint((steady_s + 0.025 * breath) * device.rate_hz).astype(int)
    eight_mv = _noise(rng, device, time_s, breath_hz)
    for start, gain in zip(starts, 1 + 0.04 * breath, strict=True):
        first, last = max(start, 0), min(start + beat_mv.shape[1], len(time_s))
        if first < last:
            eight_mv[:, first:last] += gain * beat_mv[:, first - start : last - start]

    qrs_s = starts / device.rate_hz - landmarks_s[0] + heart.qrs_s / 2
    recording = Recording(signal_mv=TWELVE_FROM_EIGHT @ eight_mv, rate_hz=float(device.rate_hz))
    return recording, qrs_s[(qrs_s >= 0) & (qrs_s < seconds)]


def _beat(rng: np.random.Generator, heart: Heart, landmarks_s: Floats, rate_hz: int) -> Floats:
    """Return (8, n_samples). The dipole moves, so no fixed three axes explain all the leads."""
    path = PchipInterpolator(landmarks_s, np.hstack([heart.moment, heart.place_cm]))
    moment, place_cm = np.hsplit(path(np.arange(landmarks_s[0], landmarks_s[-1], 1 / rate_hz)), 2)
    electrodes_cm = _ELECTRODES_CM + rng.normal(0, 0.5, _ELECTRODES_CM.shape)
    towards_cm = electrodes_cm[:, None] - place_cm
    distance_cm = np.linalg.norm(towards_cm, axis=-1)
    potential_mv = _MV_CM2 * np.einsum("etx,tx->et", towards_cm, moment) / distance_cm**3
    return np.asarray(_LEADS_FROM_ELECTRODES @ potential_mv)


def _noise(rng: np.random.Generator, device: Device, time_s: Floats, breath_hz: float) -> Floats:
    """Return (8, n_samples) of wander, mains hum and muscle noise, each made at the electrodes."""
    n_electrodes = len(_ELECTRODES_CM)
    hz = np.array([breath_hz, *rng.uniform(0.03, 0.4, 2), _MAINS_HZ])
    sizes_mv = np.array([device.wander_mv] * 3 + [device.mains_mv])
    waves = np.sin(2 * np.pi * (np.outer(hz, time_s) + rng.random((len(hz), 1))))
    electrode_mv = rng.normal(0, sizes_mv, (n_electrodes, len(hz))) @ waves
    muscle_mv = device.noise_mv * rng.lognormal(0, 0.4, (n_electrodes, 1))
    electrode_mv += muscle_mv * rng.standard_normal(electrode_mv.shape, dtype=np.float32)
    return np.asarray(_LEADS_FROM_ELECTRODES @ electrode_mv)
