"""A record's rhythm, intervals, axes and amplitudes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.amplitudes import AMPLITUDES, read_waves, voltages_mv
from leadwise.tasks.measurements.delineation import NO_P_WAVE, FiducialPoints
from leadwise.tasks.measurements.delineation_network import POINTS
from leadwise.tasks.measurements.traces import lead_columns
from leadwise.tasks.measurements.uncertainty import wave_sds, wave_values
from leadwise.tasks.signal.diagnostic import DIAGNOSTIC_BAND_HZ
from leadwise.tasks.signal.rhythm import Rhythm
from leadwise.tasks.signal.tracing import Tracing

NO_RATE = "too few successive beats were found"

_TIMES = (*POINTS, "pr_ms", "p_duration_ms", "qrs_ms", "qt_ms")  # In the order of their columns.
_QTC_EXPONENTS = {"qtc_fridericia_ms": 1 / 3, "qtc_bazett_ms": 1 / 2}
_RHYTHM_VALUES = ("heart_rate_bpm", "rr_mean_ms", "rr_irregularity", "ectopic_share", "paced_share")


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A recording's rhythm, and its median beat's measurements at points that all leads share."""

    TABLE: ClassVar[str] = "measurements"

    model: Annotated[str | None, "A surrogate, to join on. No value here depends on it"] = None
    seed: Annotated[int | None, "Its first training seed, likewise"] = None
    record_id: Annotated[str, "The recording"]
    heart_rate_bpm: Annotated[float | None, "Mean ventricular rate, over beats of every kind"]
    rr_mean_ms: Annotated[float | None, "Mean interval between successive QRS complexes"]
    rr_irregularity: Annotated[
        float | None, "RMS change between successive RR intervals, over their mean"
    ]
    rate_null_because: Annotated[str | None, "Why any of those three, or the QTc, is NULL"]
    has_p_waves: Annotated[
        bool | None, "Whether P waves precede the beats; NULL if the rhythm changes"
    ]
    is_paced: Annotated[bool, "Whether pacing spikes precede any QRS, or most P waves"]
    paced_share: Annotated[float, "The share of QRS complexes that are paced"]
    ectopic_share: Annotated[float, "The share of QRS complexes that are ectopic"]
    pr_ms: Annotated[float | None, "From P onset to QRS onset"]
    p_duration_ms: Annotated[float | None, "From P onset to P offset"]
    pr_null_because: Annotated[str | None, "Why PR, and every value of the P wave, is NULL"]
    qrs_ms: Annotated[float, "QRS duration"]
    qt_ms: Annotated[float | None, "From QRS onset to the end of T, not corrected for rate"]
    qtc_fridericia_ms: Annotated[float | None, "QT over the cube root of the mean RR in seconds"]
    qtc_bazett_ms: Annotated[float | None, "QT over the square root of the mean RR in seconds"]
    qt_null_because: Annotated[str | None, "Why QT, and every value of the T wave, is NULL"]
    p_axis_deg: Annotated[float | None, "Frontal axis of the P wave: 0 is lead I, 90 is aVF"]
    qrs_axis_deg: Annotated[float | None, "Frontal axis of the QRS's net amplitude"]
    t_axis_deg: Annotated[float | None, "Frontal axis of the T wave's net area"]
    qrs_t_angle_deg: Annotated[float | None, "Spatial angle between the mean QRS and T vectors"]
    axis_null_because: Annotated[str | None, "Why the leads give no axis, or no QRS-T angle"]
    sokolow_lyon_mv: Annotated[float | None, "S in V1, plus the taller R of V5 and V6"]
    cornell_mv: Annotated[float | None, "R in aVL, plus S in V3"]
    voltage_null_because: Annotated[str | None, "Why either of those two is NULL"]
    st_affected_because: Annotated[str | None, "Why the ST levels may be off: a high-pass filter"]
    p_onset_ms: Annotated[float | None, "Start of the P wave, from the beat's R time"]
    p_offset_ms: Annotated[float | None, "End of the P wave, from the beat's R time"]
    qrs_onset_ms: Annotated[float, "Start of the QRS, from the beat's R time"]
    qrs_offset_ms: Annotated[float, "End of the QRS (the J point), from the beat's R time"]
    t_offset_ms: Annotated[float | None, "End of the T wave, from the beat's R time"]
    redrawn_leads: Annotated[tuple[str, ...], "Missing leads, whose amplitudes are NULL"]
    amplitudes: Annotated[
        dict[str, float | None],
        "A lead's Q, R, S or T peak, or its ST level at J (st_j) or 60 ms later (st), from its "
        "level just before the QRS",
    ]

    @property
    def values(self) -> dict[str, float | None]:
        """Every number that was measured, by its column's name."""
        return {name: getattr(self, name) for name in COMMON_VALUES} | self.amplitudes


# The numbers that belong to no one lead, the yes-or-no values, and the sentences.
COMMON_VALUES = tuple(
    each.name
    for each in fields(Measurement)
    if each.name.endswith(("_ms", "_deg", "_mv")) or each.name in _RHYTHM_VALUES
)
STATEMENTS = ("has_p_waves", "is_paced")
REASONS = tuple(each.name for each in fields(Measurement) if each.name.endswith("_because"))

MeasurementSd = dict[str, float | None]  # By the names in `Measurement.values`.


def measure(
    record_ids: Sequence[str], tracings: Sequence[Tracing], points: FiducialPoints
) -> list[tuple[Measurement, MeasurementSd]]:
    """Measure tracings that have the same rows. The rhythm's values are counts, and have no SD."""
    beats = [tracing.beat for tracing in tracings]
    beat_mv = np.stack([beat.beat_mv for beat in beats])
    waves = read_waves(beat_mv, points)
    values = wave_values(waves) | voltages_mv(waves.amplitudes_mv)
    sd = wave_sds(beats, beat_mv, points, waves)
    values |= {name: getattr(points, name) for name in _TIMES}
    sd |= {name: points.sd_ms[name] for name in _TIMES}
    rr_s = np.array([tracing.rr_ms for tracing in tracings], dtype=float) / 1000
    for name, exponent in _QTC_EXPONENTS.items():
        values[name], sd[name] = points.qt_ms / rr_s**exponent, sd["qt_ms"] / rr_s**exponent
    sd = {name: np.where(np.isnan(value), np.nan, sd[name]) for name, value in values.items()}

    rows = beats[0].rows
    measured = []
    each = zip(_by_record(values, rows), _by_record(sd, rows), tracings, strict=True)
    for record, ((common, amplitudes), (common_sd, amplitude_sd), tracing) in enumerate(each):
        measurement = Measurement(
            record_id=record_ids[record],
            qt_null_because=points.t_null_because[record],
            amplitudes=amplitudes,
            **common,
            **rhythm_values(tracing.rhythm),
            **_about_p_waves(tracing, points.p_null_because[record]),
            **_about_leads(tracing, common),
        )
        measured.append((measurement, dict.fromkeys(_RHYTHM_VALUES) | common_sd | amplitude_sd))
    return measured


def rhythm_values(rhythm: Rhythm) -> dict[str, Any]:
    """Return the columns that need no median beat."""
    values = {name: getattr(rhythm, name) for name in _RHYTHM_VALUES}
    because = NO_RATE if None in values.values() else None
    return values | {"is_paced": bool(rhythm.is_paced), "rate_null_because": because}


def _about_p_waves(tracing: Tracing, because: str | None) -> dict[str, Any]:
    has_p_waves = because != NO_P_WAVE
    return {
        "pr_null_because": because,
        "has_p_waves": None if tracing.mixed_rhythm else has_p_waves,
    }


def _about_leads(tracing: Tracing, values: dict[str, float | None]) -> dict[str, Any]:
    seen, cutoff_hz = tracing.beat.leads, tracing.beat.high_pass_hz
    missing = tuple(lead for lead in LEADS if lead not in seen)
    axis = voltage = st = None
    if values["qrs_axis_deg"] is None:
        axis = "a frontal axis needs two limb leads"
    elif missing and values["qrs_t_angle_deg"] is None:
        axis = "the QRS-T angle needs all twelve leads"
    if lacking := [lead for lead in missing if lead in ("aVL", "V1", "V3", "V5", "V6")]:
        voltage = f"it lacks {', '.join(lacking)}, which these voltages need"
    if cutoff_hz and round(cutoff_hz, 2) > DIAGNOSTIC_BAND_HZ[0]:
        st = (
            f"the signal has passed a {cutoff_hz:.2g} Hz high-pass filter, and one above "
            f"{DIAGNOSTIC_BAND_HZ[0]} Hz can move the ST level"
        )
    return {
        "redrawn_leads": missing,
        "axis_null_because": axis,
        "voltage_null_because": voltage,
        "st_affected_because": st,
    }


def _by_record(
    columns: dict[str, Floats], rows: Sequence[str]
) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Return each record's common values and its amplitudes, with None for NaN."""

    def named(names: Sequence[str], table: Floats) -> list[dict[str, Any]]:
        return [
            {name: None if math.isnan(x) else x for name, x in zip(names, row, strict=True)}
            for row in table.tolist()
        ]

    common = [name for name in columns if name not in AMPLITUDES]
    return list(
        zip(
            named(common, np.column_stack([columns[name] for name in common])),
            named(lead_columns(AMPLITUDES, rows), np.hstack([columns[n] for n in AMPLITUDES])),
            strict=True,
        )
    )
