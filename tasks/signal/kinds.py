"""The kind of each QRS complex, from its shape, its timing and any pacing spike before it.

The dominant family of shapes is the conducted one. It need not be the commonest, if it is narrower
or the others come early.
"""

import statistics

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.signal.beats import sample_offsets, samples_between, samples_in
from leadwise.tasks.signal.families import SAME_SHAPE, Families, group_by_shape
from leadwise.tasks.signal.short_arrays import diff, nearby, order_statistic

QRS_KINDS = ("dominant", "ectopic", "paced", "noisy")
DOMINANT, ECTOPIC, PACED, NOISY = range(len(QRS_KINDS))
FEW_BEATS = 3  # The fewest whose median leaves out an odd one.

# How long before the middle of a QRS its pacing spike lies.
VENTRICULAR_SPIKE_S = (0.01, 0.16)
ATRIAL_SPIKE_S = (0.16, 0.42)
_SPIKE_JITTER_S = 0.02
_LEAST_WITH_SPIKES = 1 / 3  # Of a paced family. Sampling makes some spikes too small to find.

# A filter smears a spike into its complex. These times count from the steepest step.
_STEEPEST = samples_between(-120, 70)
_QUIET, _ONSET = sample_offsets(-60, -30), sample_offsets(-10, 30)
_MIDDLE, _END = sample_offsets(70, 100), sample_offsets(140, 170)
_MOST_QUIET_SLOPE, _LEAST_END_SLOPE = 0.12, 0.25  # Of the steepest step.
_LEAST_MIDDLE_SIZE = 0.85  # Of the onset's. In bundle branch block it has fallen by then.
_PACED_RR_S = (0.55, 1.25)
_LEAST_PACED_TIMING = 0.95  # A pacemaker waits, where an ectopic beat comes early.

_NARROWER = 0.85  # A conducted complex, beside a paced one.
_LEAST_CONDUCTED = 0.05  # Of the complexes in a paced recording.
_LEAST_LIKENESS = 0.7  # Of a beat in the median.
_EXACT_LIKENESS = 0.95
_MOST_NOISE = (0.15, 0.4)  # Between these, the limit is twice the recording's usual noise.
_N_NEARBY = 8  # Intervals that set the usual one.
_N_STEADY = 15  # Intervals over which a rhythm is judged regular.
_PREMATURE = 0.82


def classify_beats(beats_mv: Floats, r_time_s: Floats, spike_s: Floats) -> Ints:
    """Return each complex's place in `QRS_KINDS`.

    Args:
        beats_mv: (n_complexes, n_leads, N_SAMPLES), NaN in a lead whose QRS lies in a gap.
        spike_s: (n_spikes,): the times of pacing spikes, in order.
    """
    if len(r_time_s) < 2:
        return np.full(len(r_time_s), DOMINANT)
    families, rr_s = group_by_shape(beats_mv), diff(r_time_s)
    timing = np.concatenate([[1], rr_s / _running_mean(rr_s, _N_NEARBY)])
    widths, timings = (_of_each(families, values) for values in (families.width, timing))
    with_spikes = [
        follows_spike(r_time_s[own], spike_s, VENTRICULAR_SPIKE_S) for own in families.members
    ]
    is_paced = np.array(
        [np.count_nonzero(each) >= _LEAST_WITH_SPIKES * len(each) for each in with_spikes]
    )
    for family, own in enumerate(families.members):
        if timings[family] > _LEAST_PACED_TIMING and np.count_nonzero(own[1:]) >= FEW_BEATS:
            is_paced[family] |= _has_smeared_spike(beats_mv, own, rr_s)
    best = _family_to_measure(families.members, widths, timings, is_paced)

    kind = _against(families, best, widths[best], timing, timings[best])
    if is_paced.any():
        is_like_one = families.likeness.max(axis=0) > _LEAST_LIKENESS
        kind[is_like_one & is_paced[families.likeness.argmax(axis=0)]] = PACED
        kind[(kind == DOMINANT) & is_paced[best]] = PACED
    if len(spike_s):
        has_spike = np.isfinite(_since_spike_s(r_time_s, spike_s, VENTRICULAR_SPIKE_S))
        if is_paced.any():
            kind[has_spike & (kind != DOMINANT)] = PACED
        elif has_spike.sum() > len(spike_s) / 2:  # Or else the spikes are noise.
            kind[has_spike & (kind == ECTOPIC) & (timing > 1)] = PACED  # It ends a pause.
    kind[(kind == DOMINANT) & _breaks_regular_rhythm(rr_s)] = ECTOPIC
    return kind


def measured_beats(kind: Ints) -> Bools:
    """Tell which beats belong in a median: the dominant ones, or paced ones if those are few."""
    dominant, paced = kind == DOMINANT, kind == PACED
    n_dominant, n_paced = int(np.count_nonzero(dominant)), int(np.count_nonzero(paced))
    return np.asarray(dominant if n_dominant >= min(FEW_BEATS, n_paced) else paced)


def follows_spike(r_time_s: Floats, spike_s: Floats, window_s: tuple[float, float]) -> Bools:
    """Tell which complexes follow a spike within a window, and by about as long as others do."""
    if len(spike_s) == 0:
        return np.zeros(len(r_time_s), dtype=bool)
    since_s = _since_spike_s(r_time_s, spike_s, window_s)
    if len(known_s := since_s[np.isfinite(since_s)]) < 2:
        return np.zeros(len(r_time_s), dtype=bool)
    in_step = np.abs(since_s - statistics.median_low(known_s.tolist())) < _SPIKE_JITTER_S
    return np.asarray(in_step & (in_step.sum() >= 2))


def _since_spike_s(r_time_s: Floats, spike_s: Floats, window_s: tuple[float, float]) -> Floats:
    last = np.searchsorted(spike_s, r_time_s - window_s[0]) - 1
    since_s = r_time_s - np.append(spike_s, -np.inf)[last]
    return np.where(since_s < window_s[1], since_s, np.nan)


def _has_smeared_spike(beats_mv: Floats, own: Bools, rr_s: Floats) -> bool:
    """Return whether a family is steepest at its very onset, and yet goes on for 160 ms or so.

    In one lead, bundle branch block can look the same.
    """
    low_s, high_s = _PACED_RR_S
    if beats_mv.shape[1] < 2 or not low_s < statistics.median(rr_s[own[1:]].tolist()) < high_s:
        return False
    sum_mv = beats_mv[own].sum(axis=0)
    sum_mv = sum_mv[np.isfinite(sum_mv[:, 0])]
    slope = np.sqrt(np.square(diff(sum_mv)).sum(axis=0))
    top = _STEEPEST.start + slope[_STEEPEST].argmax()
    is_abrupt = slope[top + _QUIET].max() < _MOST_QUIET_SLOPE * slope[top]
    if len(sum_mv) < 2 or not is_abrupt or slope[top + _END].max() < _LEAST_END_SLOPE * slope[top]:
        return False
    size = np.linalg.norm(sum_mv - sum_mv[:, top - samples_in(40), None], axis=0)
    return bool(size[top + _MIDDLE].mean() > _LEAST_MIDDLE_SIZE * size[top + _ONSET].max())


def _of_each(families: Families, values: Floats) -> Floats:
    return np.array([statistics.median(values[own].tolist()) for own in families.members])


def _family_to_measure(members: Bools, widths: Floats, timings: Floats, is_paced: Bools) -> int:
    """Return the conducted family, or a paced one if there is none. The rest are (n_families,)."""
    if len(members) == 1:
        return 0
    counts = members.sum(axis=1)
    shares = counts / members.shape[1]
    claims = np.log(shares) - 3 * np.log(widths) + 4 * np.log(np.minimum(timings, 1))
    if is_paced.any():
        is_narrow = (widths < _NARROWER * widths[is_paced][0]) & (shares >= _LEAST_CONDUCTED)
        conducted = ~is_paced & (is_narrow | (shares > shares[is_paced].sum()))
        claims[~(conducted if conducted.any() else is_paced)] = -np.inf
    else:
        claims[counts < min(FEW_BEATS, counts.max() / 2)] = -np.inf
    return int(claims.argmax())


def _against(
    families: Families, best: int, usual_width: float, timing: Floats, usual_timing: float
) -> Ints:
    """Judge each complex against one family, given its interval as a share of those nearby."""
    likeness, noise = families.likeness[best], families.noise
    usual_noise = statistics.median(noise[families.members[best]].tolist())
    is_drowned = noise > min(max(2 * usual_noise, _MOST_NOISE[0]), _MOST_NOISE[1])
    kind = np.where((likeness > _LEAST_LIKENESS) & ~is_drowned, DOMINANT, NOISY)
    if likeness.min() >= SAME_SHAPE:
        return kind
    # Movement does not draw one shape again and again, so what sways before those is a T wave.
    is_common = families.members.sum(axis=1, keepdims=True) >= FEW_BEATS
    sway = families.sway * ~(is_common & (families.likeness > _EXACT_LIKENESS)).any(axis=0)
    log_odds_of_ectopy = (
        1.8 * np.log(1.02 - np.minimum(likeness, 1))  # It is unlike them,
        + 2.5 * np.log(families.width / usual_width)  # wide,
        - 5.4 * np.log(np.minimum(timing / usual_timing, 1))  # early,
        + 3.0 * np.log(np.append(timing[1:], 1).clip(0.6, 1.6))  # followed by a pause,
        + 1.3 * families.members.any(axis=0)  # and seen again,
        - 1.4 * np.log(noise + 0.02)  # with neither muscle noise
        - 2.8 * np.log(np.maximum(sway, 0.35))  # nor movement to explain it.
        - 7.5
    )
    kind[(likeness < SAME_SHAPE) & (log_odds_of_ectopy > 0)] = ECTOPIC
    return kind


def _breaks_regular_rhythm(rr_s: Floats) -> Bools:
    """Tell which complexes come early and leave a pause, as a premature atrial beat does."""
    early = np.zeros(len(rr_s) + 1, dtype=bool)
    early[2:-1] = rr_s[1:-1] < _PREMATURE * np.minimum(rr_s[:-2], rr_s[2:])
    if early.any():
        # In fibrillation no beat is on time, so none is early.
        share = rr_s / order_statistic(nearby(rr_s, min(_N_STEADY, len(rr_s))), 0.5)
        on_time = _running_mean(1.0 * (np.abs(share - 1) < 0.06), _N_STEADY)
        early[1:] &= (share < _PREMATURE) & (on_time > 0.58)
    return early


def _running_mean(values: Floats, length: int) -> Floats:
    return np.asarray(nearby(values, length).sum(axis=1) / length)
