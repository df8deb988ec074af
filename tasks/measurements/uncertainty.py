"""The standard deviation of each amplitude and axis.

It has two parts. One is how far the value moves when the fiducial points move by their own SDs.
The other grows with the median's noise and with the wave's size. An axis has a third, since two
careful readers differ on a wave's size, which turns a short vector far.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS, LEADS
from leadwise.tasks.measurements.amplitudes import Waves, read_waves, voltages_mv
from leadwise.tasks.measurements.axes import (
    LIMB_ROWS,
    frontal_axis_deg,
    frontal_vector,
    heart_vector,
    wave_angles_deg,
)
from leadwise.tasks.measurements.delineation import FiducialPoints
from leadwise.tasks.measurements.delineation_network import POINTS
from leadwise.tasks.signal.diagnostic import DiagnosticBeat

SDS_IN_95 = 1.96


class _Errors(NamedTuple):
    """The weights of an SD's terms, which add in squares."""

    floor: float  # In the value's unit.
    noise: float
    size: float = 0  # A share of the value.
    blunted: float = 0  # A share of the QRS's span, which is lost at 100 Hz.


# Fitted to a plain median beat on RDB's even records, and rounded up; the last term on PTB-XL's
# training records. The timing term has no weight to fit.
_ERRORS = {
    "q_mv": _Errors(0.003, 0.1, 0.025, 0.014),
    "r_mv": _Errors(0.003, 0.75, 0.007, 0.055),
    "s_mv": _Errors(0.002, 0.65, 0.009, 0.032),
    "st_j_mv": _Errors(0.001, 0.33),
    "st_mv": _Errors(0.003, 0.6),
    "t_mv": _Errors(0.002, 1.25, 0.022),
    "p_axis_deg": _Errors(0.1, 0.5),
    "qrs_axis_deg": _Errors(1, 0.33),
    "t_axis_deg": _Errors(2.6, 0.46),
    "qrs_t_angle_deg": _Errors(2.4, 0.34),
}
# How far another reader's vector lies from ours. Fitted to GE's axes on Chapman's even records.
_READER_MV = {"qrs": 0.035, "t": 0.018}
_QRS_PEAKS = ("q_mv", "r_mv", "s_mv")
_BLUNTING_RATES_HZ = (100, 250)  # From the second up, a rate keeps the QRS's peaks.
_LEAST_MV = 1e-4


class ErrorTerms(NamedTuple):
    """What `_Errors` weighs, each in the shape and the unit of the value."""

    noise: Floats
    size: Floats
    blunted: Floats
    timing: Floats
    ambiguity: Floats  # Half the jump to the other reading, where noise could tip the choice.


def wave_values(waves: Waves) -> dict[str, Floats]:
    """Return each amplitude, (n_records, n_rows), and each angle, (n_records,)."""
    angles_deg = wave_angles_deg(*(mv[:, : len(LEADS)] for mv in waves.mean_mv))
    return waves.amplitudes_mv | angles_deg | {"qrs_axis_deg": frontal_axis_deg(waves.net_qrs_mv)}


def wave_sds(
    beats: Sequence[DiagnosticBeat], beat_mv: Floats, points: FiducialPoints, waves: Waves
) -> dict[str, Floats]:
    """Return the SD of each of `wave_values`, and of the two voltages."""
    sd, readers = {}, _reader_turns_deg(waves)
    for name, terms in error_terms(beats, beat_mv, points, waves).items():
        floor, *weights = _ERRORS[name]
        variance = sum((weight * term) ** 2 for weight, term in zip(weights, terms, strict=False))
        variance += floor**2 + terms.timing**2 + readers.get(name, 0) ** 2
        sd[name] = np.maximum(np.sqrt(variance), terms.ambiguity)
        if name.endswith("_deg"):
            sd[name] = sd[name].clip(max=180 / SDS_IN_95)
    return sd | _voltage_sds(waves, sd)


def error_terms(
    beats: Sequence[DiagnosticBeat], beat_mv: Floats, points: FiducialPoints, waves: Waves
) -> dict[str, ErrorTerms]:
    """Return the terms of each of `wave_values`, for beats that have the same number of rows."""
    noise_mv = np.stack([beat.noise_mv for beat in beats])
    qrs_noise_mv = np.stack([beat.qrs_noise_mv for beat in beats])
    low_hz, high_hz = _BLUNTING_RATES_HZ
    rate_hz = np.array([min(beat.rate_hz, high_hz) for beat in beats])
    blunting = ((high_hz - rate_hz) / (high_hz - low_hz)) ** 2
    values, doubt_mv = wave_values(waves), SDS_IN_95 * noise_mv
    moved = [
        wave_values(read_waves(beat_mv, _moved(points, first, last), first * last * doubt_mv))
        for first, last in product((-1, 1), repeat=2)
    ]
    noise = _angle_noise_deg(waves, noise_mv, qrs_noise_mv)
    noise |= dict.fromkeys(_QRS_PEAKS, qrs_noise_mv)
    swing_mv = values["r_mv"] - np.minimum(values["q_mv"], values["s_mv"])
    terms = {}
    for name, value in values.items():
        changes = np.array([difference(name, each[name], value) for each in moved])
        timing, ambiguity = np.sqrt(np.mean(changes**2, axis=0)), 0 * value
        if name in ("q_mv", "s_mv"):
            ambiguity = np.abs(changes).max(axis=0) / SDS_IN_95
        elif name == "t_mv":
            is_close = np.abs(value) - np.abs(waves.t_opposite_mv) < doubt_mv
            ambiguity = is_close * np.abs(value - waves.t_opposite_mv) / SDS_IN_95
        # A slow rate rounds off a peak by a share of the whole complex.
        blunted = 0 * value if value.ndim == 1 else blunting[:, None] * swing_mv
        terms[name] = ErrorTerms(
            noise.get(name, noise_mv), np.abs(value), blunted, timing, ambiguity
        )
    return terms


def difference(name: str, first: Floats, second: Floats) -> Floats:
    """Return how far apart two values of a measurement are; for an angle, the shorter way round."""
    return (first - second + 180) % 360 - 180 if name.endswith("_deg") else first - second


def _moved(points: FiducialPoints, onsets: int, offsets: int) -> FiducialPoints:
    """Move the waves' onsets by some SDs, and their offsets by some."""
    moved = {
        name: getattr(points, name) + (onsets if "onset" in name else offsets) * points.sd_ms[name]
        for name in POINTS
    }
    return replace(points, **moved)


def _frontal_vectors(waves: Waves) -> dict[str, Floats]:
    p_mv, _, t_mv = waves.mean_mv
    by_wave = {"p": p_mv, "qrs": waves.net_qrs_mv, "t": t_mv}
    return {wave: frontal_vector(by_lead_mv) for wave, by_lead_mv in by_wave.items()}


def _turn_deg(vector_mv: Floats, error_mv: Floats | float) -> Floats:
    return np.asarray(np.degrees(error_mv / (np.linalg.norm(vector_mv, axis=1) + _LEAST_MV)))


def _reader_turns_deg(waves: Waves) -> dict[str, Floats]:
    vectors = _frontal_vectors(waves)
    return {f"{wave}_axis_deg": _turn_deg(vectors[wave], mv) for wave, mv in _READER_MV.items()}


def _angle_noise_deg(waves: Waves, noise_mv: Floats, qrs_noise_mv: Floats) -> dict[str, Floats]:
    """Return the angle by which noise could turn each wave's vector."""
    turns, spatial = {}, []
    for (wave, vector), mean_mv in zip(_frontal_vectors(waves).items(), waves.mean_mv, strict=True):
        own_mv = qrs_noise_mv if wave == "qrs" else noise_mv
        limbs_mv = own_mv[:, LIMB_ROWS]
        usual_mv = np.nansum(limbs_mv, axis=1) / np.isfinite(limbs_mv).sum(axis=1).clip(1)
        turns[f"{wave}_axis_deg"] = _turn_deg(vector, usual_mv)
        spatial.append(_turn_deg(heart_vector(mean_mv), own_mv[:, INDEPENDENT_ROWS].mean(axis=1)))
    return turns | {"qrs_t_angle_deg": np.hypot(*spatial[1:])}


def _voltage_sds(waves: Waves, sd: dict[str, Floats]) -> dict[str, Floats]:
    """Each is an R and a depth, whose variances add. Whether that is a Q or an S is no matter."""
    mv = waves.amplitudes_mv
    # R's SD has the same terms as the depth's, without the doubt of its name.
    depth_sd = np.minimum(np.maximum(sd["q_mv"], sd["s_mv"]), 2 * sd["r_mv"])
    variances = {"q_mv": -(depth_sd**2), "s_mv": 0 * mv["s_mv"], "r_mv": sd["r_mv"] ** 2}
    return {name: np.sqrt(variance) for name, variance in voltages_mv(variances).items()}
