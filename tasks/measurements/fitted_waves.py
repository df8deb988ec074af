"""The waves of a surrogate's 100 Hz beat, which the studies' classifiers read."""

from functools import cache, cached_property

import numpy as np
import scipy

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.measurements.axes import wave_angles_deg
from leadwise.tasks.measurements.fitted_points import FittedPoints
from leadwise.tasks.measurements.traces import (
    LEAST_WAVE_MV,
    ST_AFTER_J_MS,
    ST_SHARE,
    interpolate,
    signed_peak,
)
from leadwise.tasks.signal.beats import N_SAMPLES, SAMPLE_MS, TIME_MS

_PEAKS = ("q_mv", "r_mv", "s_mv", "st_mv", "t_mv")

_QRS_POINTS = 40

# A QRS peak mostly falls between samples, where straight lines would cut it off.
_FINER = 4
_FINE_MS = TIME_MS[0] + SAMPLE_MS / _FINER * np.arange(_FINER * (N_SAMPLES - 1) + 1)


@cache
def _upsampling() -> Floats:
    matrix = scipy.signal.resample_poly(np.eye(N_SAMPLES), _FINER, 1, axis=1, padtype="edge")
    matrix = matrix[:, : len(_FINE_MS)]
    return np.asarray(matrix / matrix.sum(axis=0), dtype=np.float32)  # Keeps a flat line flat.


class FittedWaves:
    """The waves of (n_records, 12, n_samples) beats, in mV from each lead's level at QRS onset.

    Each wave is (n_records, 12, n_points), evenly spaced from its start to its end.
    """

    def __init__(self, beat_mv: Floats, points: FittedPoints) -> None:
        self._at = points
        self._fine_mv = beat_mv.astype(np.float32) @ _upsampling()
        self._fine_mv -= self._between(points.qrs_onset_ms, points.qrs_onset_ms, 1)

    @cached_property
    def p_mv(self) -> Floats:
        """Less the line between its ends, as atrial repolarisation shifts the level at the QRS."""
        wave = self._between(self._at.p_onset_ms, self._at.p_offset_ms, 15)
        return wave - np.linspace(wave[..., 0], wave[..., -1], wave.shape[-1], axis=-1)

    @cached_property
    def qrs_mv(self) -> Floats:
        return self._between(self._at.qrs_onset_ms, self._at.qrs_offset_ms, _QRS_POINTS)

    @cached_property
    def st_mv(self) -> Floats:
        at_ms = self._at.qrs_offset_ms + ST_AFTER_J_MS
        return self._between(at_ms, at_ms, 1)[..., 0]

    @cached_property
    def t_mv(self) -> Floats:
        start_ms = ST_SHARE * self._at.t_offset_ms + (1 - ST_SHARE) * self._at.qrs_offset_ms
        return self._between(start_ms, self._at.t_offset_ms, 23)

    def amplitudes_mv(self) -> dict[str, Floats]:
        """Return Q, R, S, the ST level and T, each (n_records, 12). An absent wave is 0.

        Q comes before the first upward wave and S after it, so a QS complex is all Q.
        """
        upward = np.where(self.qrs_mv > LEAST_WAVE_MV, self.qrs_mv, 0)
        downward = np.where(self.qrs_mv < -LEAST_WAVE_MV, self.qrs_mv, 0)
        q_mv = np.where(self._before_r, downward, 0).min(axis=-1)
        s_mv = np.where(self._before_r, 0, downward).min(axis=-1)
        values = (q_mv, upward.max(axis=-1), s_mv, self.st_mv, signed_peak(self.t_mv))
        return dict(zip(_PEAKS, values, strict=True))

    def q_duration_ms(self) -> Floats:
        """Return (n_records, 12): the time from QRS onset to the R wave, or 0 with no Q wave."""
        has_q = (self._before_r & (self.qrs_mv < -LEAST_WAVE_MV)).any(axis=-1)
        return np.asarray(has_q * self._before_r.mean(axis=-1) * self._at.qrs_ms[:, None])

    def qrs_quarters_mv(self) -> list[Floats]:
        """Return the mean of each quarter of the QRS, each (n_records, 12)."""
        return [quarter.mean(axis=-1) for quarter in np.split(self.qrs_mv, 4, axis=-1)]

    def angles_deg(self) -> dict[str, Floats]:
        """Return the frontal axes of P, QRS and T, and the spatial QRS-T angle, from wave areas."""
        return wave_angles_deg(
            *(wave.mean(axis=-1) for wave in (self.p_mv, self.qrs_mv, self.t_mv))
        )

    @cached_property
    def _before_r(self) -> Bools:
        return ~np.logical_or.accumulate(self.qrs_mv > LEAST_WAVE_MV, axis=-1)

    def _between(self, first_ms: Floats, last_ms: Floats, n_points: int) -> Floats:
        when_ms = np.linspace(first_ms, last_ms, n_points, axis=1)
        return interpolate(self._fine_mv, when_ms, _FINE_MS)
