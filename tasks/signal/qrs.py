"""Find the QRS complexes of any set of leads.

Every peak of the leads' steepness is a candidate. Each is scored alone, and against the complex
that would precede it, and the sequence with the best total is taken. Polarity does not matter.
A complex is timed by its centre of slope energy. Unlike the tallest peak, that does not jump from
R to S between similar beats or between leads.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.signal.beats import N_SAMPLES, SAMPLE_MS, sample_offsets, samples_in
from leadwise.tasks.signal.block_filters import FirFilter
from leadwise.tasks.signal.short_arrays import diff, lower_median, nearby

# The terms of a score, in log odds. All but the first and the last multiply log ratios.
_ANY_PEAK = 4.4
_LESS_STEEP = 0.7  # Than a typical complex. Tall ectopic beats set that, so it counts little.
_LESS_STEEP_IN_MANY_LEADS = 1.1  # A beat is seldom small in them all.
_LESS_SHARP = 3.0  # P, T and flutter waves can be as steep as a QRS, but they are rounded.
_SMALL_AND_ROUND = 5.8  # As a blocked P wave is.
_JAGGED = 4.6  # Muscle noise is sharper for its steepness than any QRS.
_ABOVE_NOISE = 1.6
_TOO_SOON = 7.7  # After the previous complex.
_SOON_AND_UNLIKE = 6.0  # The beats of a tachycardia are alike.
_LIKE_A_T_WAVE = 2.4  # Less steep than the previous complex, and within its reach.
_AFTER_A_P_WAVE = 1.3  # The reverse.
_ALIKE = 1.2

_REFRACTORY_MS = 180
_TOO_SOON_MS = 300
_SOON_MS = 450
_T_WAVE_MS = (350, 750)  # Its slopes count in full until the first, and fade out by the second.
_P_WAVE_MS = (250, 500)
_QRS_SHARPNESS = 0.5  # Bend over slope. With less a peak is round, and with more it is jagged.
_SMALL = 0.5  # Of a typical complex.
_MOST_CONTRAST = 7.4  # To the noise. More makes a peak no likelier to be a beat.

_CANDIDATES_APART_MS = 120
_N_BEFORE = _T_WAVE_MS[1] // _CANDIDATES_APART_MS  # The candidates that can bear on the next.
_LEAST_HEIGHT = 0.07  # Of a typical complex.
_LEAST_LOCAL_HEIGHT = 0.2  # Of the whole signal's, so that a long pause stays a pause.
_BLOCK = samples_in(2000)  # Holds a beat, down to 30 a minute.
_NOISE_BLOCK = samples_in(600)
_NOISE_STEP = samples_in(30)  # Closer samples would add little to the noise's level.
_MOST_ENERGY = 3  # Of a lead's typical complex.
_EDGE = samples_in(50)  # Filters ring here, and a complex would be cut in half.
_TINY = np.float32(1e-30)

_QRS_REACH = sample_offsets(-70, 70)
_SHAPE_REACH = sample_offsets(-100, 100)
_BESIDE = np.outer([-1, 1], sample_offsets(100, 460)[:: samples_in(40)]).ravel()
_STEEPNESS_MEAN, _SHARPNESS_MEAN = (
    FirFilter.of((taps / taps.sum()).astype(np.float32))
    for taps in (np.hanning(len(_QRS_REACH)), np.hanning(len(sample_offsets(-50, 50))))
)
_EARLIER = np.arange(1, _N_BEFORE + 1)
# Smoothed with a parabola, energy peaks at its own centroid within 120 ms.
_CENTROID_REACH = sample_offsets(-190, 190)
_CENTROID_TAPS = np.maximum(1 - ((_CENTROID_REACH[:, None] - _QRS_REACH) * SAMPLE_MS / 120) ** 2, 0)


@dataclass(frozen=True, kw_only=True)
class _Envelopes:
    """All the leads as one, each scaled to its typical complex and weighed by its noise."""

    steepness: Floats  # (n_samples,): the slope's RMS over a QRS.
    sharpness: Floats  # (n_samples,): the second derivative's.
    # These two weigh a lead the same throughout, so that like beats get like times and shapes.
    energy: Floats  # (n_samples,): the slope squared.
    slope: Floats  # (n_leads, n_samples)


def find_qrs(filtered_mv: Floats, sound: Bools | None = None) -> Floats:
    """Return the time of each QRS complex, in fractional samples.

    Args:
        filtered_mv: (n_leads, n_samples) at `RATE_HZ`, band-passed, without NaN.
        sound: (n_leads, n_samples): False in a gap, where the other leads decide alone.
    """
    slope, bend = _derivatives(filtered_mv)
    if sound is None:
        return _find_in(_envelopes(slope, bend, None))
    # Gaps are cut out, or their silence would pass for the height of a typical complex.
    rows = np.flatnonzero(sound.sum(axis=1) >= samples_in(_REFRACTORY_MS))
    kept = np.flatnonzero(sound[rows].any(axis=0))
    if len(kept) < N_SAMPLES:
        return np.empty(0)
    part = np.ix_(rows, kept)
    found = _find_in(_envelopes(slope[part], bend[part], sound[part]))
    return np.interp(found, np.arange(len(kept)), kept)


def _derivatives(filtered_mv: Floats) -> tuple[Floats, Floats]:
    """Return the slope, which passes 8 to 27 Hz, and the bend, which passes 30 Hz and more."""
    first_mv, last_mv = filtered_mv[:, :1], filtered_mv[:, -1:]
    mv = np.concatenate([first_mv, first_mv, filtered_mv, last_mv, last_mv], 1, dtype=np.float32)
    slope = 2 * (mv[:, 3:-1] - mv[:, 1:-3]) + mv[:, 4:] - mv[:, :-4]
    return slope, 2 * diff(diff(mv[:, 1:-1]))


def _envelopes(slope: Floats, bend: Floats, sound: Bools | None) -> _Envelopes:
    """Weigh and cap each lead, so that neither noise nor an artefact in one can make a beat."""
    energy = slope**2
    if sound is None:
        typical = _typical_peak(energy)
    else:
        typical = np.array([_typical_peak(row[at]) for row, at in zip(energy, sound, strict=True)])
    total = energy + bend**2
    cap = np.sqrt(np.maximum(typical, total / _MOST_ENERGY))
    weight, steady = _weights(total, typical, sound)
    steep, sharp = np.abs(slope) / cap, np.abs(bend) / cap
    return _Envelopes(
        steepness=_running_rms((steep * weight).sum(axis=0), _STEEPNESS_MEAN),
        sharpness=_running_rms((sharp * weight).sum(axis=0), _SHARPNESS_MEAN),
        energy=np.dot(steady, np.square(steep if sound is None else steep * sound)),
        slope=slope * np.sqrt(steady[:, None] / typical),
    )


def _weights(total: Floats, typical: Floats, sound: Bools | None) -> tuple[Floats, Floats]:
    """Return each lead's share at each of (n_leads, n_samples), and its mean weight."""
    n_leads, n_samples = total.shape
    n_blocks = n_samples // _NOISE_BLOCK
    if n_leads == 1 or not n_blocks:
        return np.full((n_leads, 1), 1 / n_leads, np.float32), np.ones(n_leads, np.float32)
    blocks = total[:, : n_blocks * _NOISE_BLOCK].reshape(n_leads, n_blocks, -1)
    weight = typical / (typical + 100 * lower_median(blocks[..., ::_NOISE_STEP])) + _TINY
    lengths = np.full(n_blocks, _NOISE_BLOCK)
    lengths[-1] += n_samples % _NOISE_BLOCK
    steady = weight.sum(axis=1) / n_blocks
    if sound is None:
        return (weight / weight.sum(axis=0)).repeat(lengths, axis=1), steady
    shares = weight.repeat(lengths, axis=1) * sound
    return shares / shares.sum(axis=0), steady


def _running_rms(values: Floats, mean: FirFilter) -> Floats:
    squares = np.zeros((1, len(values) + 2), np.float32)  # There is silence beyond the ends.
    np.square(values, out=squares[0, 1:-1])
    return np.asarray(np.sqrt(mean.apply(squares)[0, 1:-1]) + np.float32(1e-6))


def _block_maxima(values: Floats) -> Floats:
    starts = np.arange(max(1, values.shape[-1] // _BLOCK)) * _BLOCK
    return np.maximum.reduceat(values, starts, axis=-1)


def _typical_peak(values: Floats) -> Floats:
    return lower_median(_block_maxima(values))[..., None] + _TINY


def _local_height(envelope: Floats, peaks: Ints) -> Floats:
    """Return the height of a typical complex in the 14 s around each peak."""
    maxima = _block_maxima(envelope)
    heights = lower_median(nearby(maxima, 7))
    heights = np.maximum(heights, _LEAST_LOCAL_HEIGHT * lower_median(maxima))
    return np.asarray(heights.take(peaks // _BLOCK, mode="clip"))


def _find_in(leads: _Envelopes) -> Floats:
    both = leads.steepness + leads.sharpness
    peaks = scipy.signal.find_peaks(both, distance=samples_in(_CANDIDATES_APART_MS))[0]
    peaks = peaks[(peaks >= _EDGE) & (peaks < len(both) - _EDGE)]
    scores = _scores_alone(leads, peaks)
    # No other can be saved by its likeness to the complexes on both sides.
    hopeful = scores > -2 * _ALIKE
    peaks = peaks[hopeful]
    return _centres(leads.energy, peaks[_best_sequence(scores[hopeful], _links(leads, peaks))])


def _scores_alone(leads: _Envelopes, peaks: Ints) -> Floats:
    steep, sharp = leads.steepness[peaks], leads.sharpness[peaks]
    height = steep / _local_height(leads.steepness, peaks)
    shape = sharp / steep / _QRS_SHARPNESS
    noise = lower_median(leads.sharpness.take(peaks[:, None] + _BESIDE, mode="clip"))
    less_steep = _LESS_STEEP + _LESS_STEEP_IN_MANY_LEADS * (1 - 1 / len(leads.slope))
    scores = (
        _ANY_PEAK
        - less_steep * _log_excess(1 / height)
        - _LESS_SHARP * _log_excess(_local_height(leads.sharpness, peaks) / sharp)
        - _SMALL_AND_ROUND * _log_excess(_SMALL / height) * _log_excess(1 / shape)
        - _JAGGED * _log_excess(np.minimum(shape, 1 / _QRS_SHARPNESS))
        + _ABOVE_NOISE * np.log(np.minimum(sharp / noise, _MOST_CONTRAST))
    )
    return np.where(height > _LEAST_HEIGHT, scores, -np.inf)


def _links(leads: _Envelopes, peaks: Ints) -> Floats:
    """Return (n_peaks, _N_BEFORE): the score for following each earlier peak, the nearest first."""
    before = np.maximum(np.arange(len(peaks))[:, None] - _EARLIER, 0)
    timing = _timing_terms().take(peaks[:, None] - peaks[before], axis=1, mode="clip")
    too_soon, soon, in_t_wave, in_p_wave = timing
    shapes = leads.slope.take(peaks[:, None] + _SHAPE_REACH, axis=1, mode="clip")
    shapes = shapes.swapaxes(0, 1).reshape(len(peaks), len(shapes) * len(_SHAPE_REACH))
    power = np.vecdot(shapes, shapes) + _TINY
    overlap = 2 * np.vecdot(shapes[:, None], shapes[before]) / (power[:, None] + power[before])
    alike = np.maximum(2 * overlap - 1, 0)
    steep = leads.steepness[peaks]
    fall = np.log(steep[before] / steep[:, None]).clip(-1, 1)
    of_waves = np.maximum(in_t_wave * fall, -in_p_wave * fall)
    return np.asarray(_ALIKE * alike - too_soon - soon * (1 - alike) - of_waves)


@cache
def _timing_terms() -> Floats:
    """Return the costs that `_links` weighs, by interval in samples. The last are all 0."""
    rr_ms = np.maximum(sample_offsets(0, _T_WAVE_MS[1]), 1) * SAMPLE_MS
    too_soon = _TOO_SOON * _log_excess(_TOO_SOON_MS / rr_ms)
    return np.array(
        [
            np.where(rr_ms >= _REFRACTORY_MS, too_soon, np.inf),
            _SOON_AND_UNLIKE * _log_excess(_SOON_MS / rr_ms),
            np.interp(rr_ms, _T_WAVE_MS, [_LIKE_A_T_WAVE, 0]),
            np.interp(rr_ms, _P_WAVE_MS, [_AFTER_A_P_WAVE, 0]),
        ]
    )


def _log_excess(ratio: Floats) -> Floats:
    return np.log(np.maximum(ratio, 1))


def _best_sequence(scores: Floats, links: Floats) -> list[int]:
    """Return the peaks whose scores and links have the greatest sum, by Viterbi's algorithm."""
    totals, previous = list[float](), list[int]()  # Of the best sequence that ends at each peak.
    far_total, far = 0.0, -1  # The best of those that end too early to bear on this peak.
    for peak, (score, own) in enumerate(zip(scores.tolist(), links.tolist(), strict=True)):
        if peak > _N_BEFORE and totals[peak - _N_BEFORE - 1] > far_total:
            far = peak - _N_BEFORE - 1
            far_total = totals[far]
        best_total, best, earlier = far_total, far, peak
        for link in own[:peak]:
            earlier -= 1
            if totals[earlier] + link > best_total:
                best_total, best = totals[earlier] + link, earlier
        totals.append(best_total + score)
        previous.append(best)
    chosen, peak = [], totals.index(max(totals)) if totals else -1
    while peak >= 0:
        chosen.append(peak)
        peak = previous[peak]
    return chosen[::-1]


def _centres(energy: Floats, peaks: Ints) -> Floats:
    """Move each peak to the centroid of the energy around it."""
    smooth = energy.take(peaks[:, None] + _CENTROID_REACH, mode="clip") @ _CENTROID_TAPS
    top = smooth[:, 1:-1].argmax(axis=1) + 1
    before, at, after = smooth[np.arange(len(peaks)), top + np.array([[-1], [0], [1]])]
    curvature = np.maximum(2 * at - before - after, _TINY)
    centres = peaks + _QRS_REACH[top] + ((after - before) / (2 * curvature)).clip(-0.5, 0.5)
    return np.asarray(centres.clip(0.0, len(energy) - 1.0))
