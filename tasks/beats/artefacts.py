"""Take out what a device adds: pacing spikes, and padding or a calibration pulse at either end.

Both are sharpest at the recording's own rate, so they are found before it is resampled.
"""

import numpy as np

from leadwise.tasks.arrays import Bools, Floats

_SPIKE_REACH_S = 0.010
_SPIKE_LEAST_STEP_MV = 0.1  # Between two samples, averaged over the leads.
_SPIKE_CONTRAST = 8  # A QRS has steep flanks beside its steepest step; a spike has none.
_PULSE_EDGE_S = 0.02
_LEAST_STILL_S = 0.08


def remove_artefacts(signal_mv: Floats, rate_hz: float) -> tuple[Floats, tuple[float, float]]:
    """Return (n_leads, n_samples) with the artefacts bridged, and the span in s that is ECG."""
    step_mv = np.abs(np.diff(signal_mv)).mean(axis=0)
    n_samples = signal_mv.shape[1]
    start = _padding(step_mv > 0, rate_hz)
    stop = n_samples - _padding(step_mv[::-1] > 0, rate_hz)
    sound = ~_in_spike(step_mv, rate_hz)
    sound[:start] = sound[stop:] = False
    kept, lost = np.flatnonzero(sound), np.flatnonzero(~sound)
    if len(lost) and len(kept):
        signal_mv = signal_mv.copy()
        for lead_mv in signal_mv:
            lead_mv[lost] = np.interp(lost, kept, lead_mv[kept])
    return signal_mv, (start / rate_hz, stop / rate_hz)


def _padding(moves: Bools, rate_hz: float) -> int:
    """Count the leading samples in which every lead stands still, but for a pulse's edges."""
    n_edge, n_still = max(2, round(_PULSE_EDGE_S * rate_hz)), _LEAST_STILL_S * rate_hz
    moved = np.flatnonzero(moves)
    # An ECG goes on moving for longer than a pulse's edge, without standing still in between.
    bursts = np.flatnonzero(np.diff(moved, prepend=-np.inf, append=np.inf) > n_still)
    first, last = moved[bursts[:-1]], moved[bursts[1:] - 1]
    begins = first[last - first > n_edge]
    return int(begins[0]) + 1 if len(begins) and begins[0] >= n_still else 0


def _in_spike(step_mv: Floats, rate_hz: float) -> Bools:
    """Mark the samples of each burst of steps that is far too brief for a heart."""
    reach = max(1, round(_SPIKE_REACH_S * rate_hz))
    flank = np.arange(reach + 1, 2 * reach + 2)
    steep = np.flatnonzero(step_mv > _SPIKE_LEAST_STEP_MV)
    beside_mv = step_mv.take(steep[:, None] + np.concatenate([-flank, flank]), mode="clip")
    spikes = steep[step_mv[steep] > _SPIKE_CONTRAST * beside_mv.max(axis=1)]
    marked = np.zeros(len(step_mv) + 1, dtype=bool)
    marked.put(spikes[:, None] + np.arange(1 - reach, reach + 1), True, mode="clip")
    return marked
