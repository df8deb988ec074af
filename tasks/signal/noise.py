"""How noisy each lead of a recording is, which its median beat no longer shows."""

from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.io.observe import observe
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.leads.standard import DERIVED_LIMB_LEADS, LEADS
from leadwise.tasks.signal.median import MedianBeat
from leadwise.tasks.signal.quality import dead_leads
from leadwise.tasks.signal.short_arrays import diff, order_statistic

_STEP_MS = 10  # Means over this long keep a QRS, and make every rate look alike.
_WINDOW_MS = 1000
_QRS_REACH_MS = 100
_WORST_SHARE = 0.05  # Of the windows. It is the very worst one in a recording of up to 20 s.
_N_NEIGHBOURS = 3  # In bigeminy and trigeminy, a complex's like is this near.
_LEAST_MV = 1e-3


@dataclass(frozen=True, kw_only=True)
class SignalQuality:
    """Statistics of the unfiltered signal over windows of a second, each (n_leads,).

    A step is the change from one 10 ms mean to the next.
    """

    dead_leads: tuple[str, ...]  # The channels that show no heartbeat.
    leads: tuple[str, ...]  # The others, without the limb leads that I and II give.
    qrs_step_mv: Floats  # The largest step of a usual QRS.
    background_step_mv: Floats  # The median step in a usual window.
    worst_background_step_mv: Floats
    swing_mv: Floats  # Peak to peak, in a usual window.
    worst_swing_mv: Floats
    # A complex's correlation with its most like neighbour, on average. NaN for a lone complex.
    likeness: Floats


def signal_quality(recording: Recording, beat: MedianBeat, offset_s: float = 0) -> SignalQuality:
    """Judge a recording, or the piece of a long one that starts at `offset_s`."""
    observed = observe(recording)
    held = observed.leads
    # A live limb lead can be all but flat, where it is the difference of two like ones.
    derived = DERIVED_LIMB_LEADS if {"I", "II"} <= set(held) else ()
    judged = [lead for lead in held if lead not in derived]
    dead = {*dead_leads(beat, judged), *recording.flat_leads} - set(derived)
    live = tuple(lead for lead in judged if lead not in dead)
    n_mean = max(1, round(_STEP_MS * recording.rate_hz / 1000))
    step_ms = 1000 * n_mean / recording.rate_hz
    means_mv = observed.signal_mv[[held.index(lead) for lead in live]]
    if n_mean > 1:
        means_mv = _blocks(means_mv, n_mean) @ np.full(n_mean, 1 / n_mean)
    steps_mv = np.zeros(means_mv.shape, np.float32)
    steps_mv[:, 1:] = diff(means_mv) * (_STEP_MS / step_ms)
    if (in_gap := np.isnan(steps_mv)).any():
        steps_mv[in_gap] = 0
        means_mv = steps_mv.cumsum(axis=1) * (step_ms / _STEP_MS)
    n_window = min(round(_WINDOW_MS / step_ms), means_mv.shape[1])
    background_mv = order_statistic(_blocks(np.abs(steps_mv), n_window), 0.5)
    windows_mv = _blocks(means_mv, n_window)
    swings_mv = windows_mv.max(axis=2) - windows_mv.min(axis=2)
    complexes_mv = _complexes(steps_mv, (beat.r_time_s - offset_s) * 1000, step_ms)
    return SignalQuality(
        dead_leads=tuple(lead for lead in dict.fromkeys((*LEADS, *sorted(dead))) if lead in dead),
        leads=live,
        qrs_step_mv=order_statistic(np.abs(complexes_mv).max(axis=2), 0.5),
        background_step_mv=order_statistic(background_mv, 0.5),
        worst_background_step_mv=order_statistic(background_mv, 1 - _WORST_SHARE),
        swing_mv=order_statistic(swings_mv, 0.5),
        worst_swing_mv=order_statistic(swings_mv, 1 - _WORST_SHARE),
        likeness=_likeness(complexes_mv),
    )


def _blocks(values: Floats, length: int) -> Floats:
    """Return (n_leads, n_blocks, length), without what is left over at the end."""
    n_blocks = values.shape[1] // length
    return values[:, : n_blocks * length].reshape(len(values), n_blocks, length)


def _complexes(steps_mv: Floats, qrs_time_ms: Floats, step_ms: float) -> Floats:
    """Return (n_leads, n_complexes, n_steps), of the complexes that lie within the signal."""
    at, reach = np.rint(qrs_time_ms / step_ms).astype(int), round(_QRS_REACH_MS / step_ms)
    at = at[(at >= 0) & (at < steps_mv.shape[1])]
    around = at[:, None] + np.arange(-reach, reach + 1)
    return np.asarray(steps_mv.take(around, axis=1, mode="clip"))


def _likeness(complexes_mv: Floats) -> Floats:
    # Two steps together forgive a complex that is timed half a step off.
    shapes = complexes_mv[..., 1:] + complexes_mv[..., :-1]
    sizes_mv = np.sqrt(np.vecdot(shapes, shapes))
    shapes /= sizes_mv[..., None] + _LEAST_MV
    best = np.zeros_like(sizes_mv)
    for lag in range(1, _N_NEIGHBOURS + 1):
        alike = np.vecdot(shapes[:, lag:], shapes[:, :-lag])
        np.maximum(best[:, lag:], alike, out=best[:, lag:])
        np.maximum(best[:, :-lag], alike, out=best[:, :-lag])
    n_seen = (sizes_mv > 0).sum(axis=1)  # A complex in a lead's gap does not count.
    return np.asarray(best.sum(axis=1) / np.where(n_seen > 1, n_seen, np.nan))


def noise_features(quality: SignalQuality) -> Floats:
    """Return (n_leads, 5): logs of ratios, which hardly depend on the gain."""
    sizes_mv = [
        quality.qrs_step_mv,
        quality.background_step_mv,
        quality.worst_background_step_mv,
        quality.swing_mv,
        quality.worst_swing_mv,
    ]
    qrs, *others = np.log(np.array(sizes_mv) + 3 * _LEAST_MV)
    return np.column_stack([*(others - qrs), np.log(1.01 - quality.likeness)])
