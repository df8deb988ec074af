"""The published baseline: 111 features read from the observed beat, with no model."""

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.shard import Beats
from leadwise.tasks.beats.window import R_SAMPLE, RATE_HZ
from leadwise.tasks.diagnosis.descriptors import Columns, Descriptors, Group
from leadwise.tasks.diagnosis.waves import NO_BEATS, SAMPLE_MS, st_measures, stops_around
from leadwise.tasks.measurements.lead_values import per_lead, signed_peak

_ASSUMED_RR_S = 0.8  # A median beat does not know its heart rate.


def extract_hand_features(beats: Beats) -> Descriptors:
    """Return a shard's hand features."""
    return Descriptors.of(hand_features(beats.beat_mv))


def hand_features(beat_mv: Floats) -> Columns:
    """Return nine features of each lead of beats in mV, then QRS width, QT and QTc."""
    r_mv, s_mv, t_wave = beat_mv[..., R_SAMPLE], beat_mv[..., 30:36].min(-1), beat_mv[..., 45:70]
    measures = {
        "range_mv": np.ptp(beat_mv, axis=-1),
        "r_mv": r_mv,
        "q_mv": beat_mv[..., 25:30].min(axis=-1),
        "s_mv": s_mv,
        "r_to_s": r_mv / (np.abs(s_mv) + 1e-6),
        **st_measures(beat_mv),
        "t_peak_mv": signed_peak(t_wave),
        "t_area_mv_s": t_wave.sum(axis=-1) / RATE_HZ,
    }
    magnitude = np.linalg.norm(beat_mv, axis=1)
    qt_ms = _qt_ms(magnitude)
    return per_lead(measures) | {
        "qrs_width_ms": _qrs_width_ms(magnitude),
        "qt_ms": qt_ms,
        "qtc_ms": qt_ms / np.sqrt(_ASSUMED_RR_S),
    }


def _qrs_width_ms(magnitude: Floats) -> Floats:
    span = magnitude[:, 22:40]
    before, after = stops_around(span.argmax(axis=1), span < 0.2 * span.max(axis=1, keepdims=True))
    return SAMPLE_MS * (after - before - 1)


def _qt_ms(magnitude: Floats) -> Floats:
    rest = np.median(magnitude[:, 2:10], axis=1, keepdims=True)
    span = magnitude[:, 45:80]
    settled = span <= rest + 0.1 * (span.max(axis=1, keepdims=True) - rest)
    _, end = stops_around(span.argmax(axis=1), settled)
    return np.asarray(SAMPLE_MS * (np.minimum(45 + end, 79) - 25))


HAND_FEATURES = Group(name="hand features", descriptors=tuple(hand_features(NO_BEATS)))
