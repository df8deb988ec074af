"""The median beat that is measured, in the recording's own band up to 150 Hz.

No high-pass filter is applied, since one that removed wander would also move the ST segment.
A curve through the same point of every beat is subtracted instead. It is flat where beats repeat.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import scipy

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.signal.block_filters import FirFilter
from leadwise.tasks.signal.filtering import resample_by, resampling_ratio
from leadwise.tasks.signal.kinds import ECTOPIC, NOISY
from leadwise.tasks.signal.median import Complexes, MedianBeat, in_rows
from leadwise.tasks.signal.short_arrays import diff, quick_median, windows

DIAGNOSTIC_RATE_HZ = 500
DIAGNOSTIC_BAND_HZ = (0.05, 150.0)
_SAMPLE_MS = 1000 / DIAGNOSTIC_RATE_HZ
# From the QRS's time. It holds a PR of 400 ms and a QT of 700 ms.
DIAGNOSTIC_TIME_MS = np.arange(-600, 800, _SAMPLE_MS)
STEP_MV = 2.0**-10  # Beats are rounded to this, which is under 1 µV, so they pack without loss.


def _offsets(first_ms: float, last_ms: float) -> Ints:
    return np.arange(round(first_ms / _SAMPLE_MS), round(last_ms / _SAMPLE_MS) + 1)


_BEAT = _offsets(*DIAGNOSTIC_TIME_MS[[0, -1]])
_QRS = _offsets(-60, 60)
_LAGS = _offsets(-8, 8)
_BEFORE_QRS = _offsets(-140, -30)
_N_LEVEL = len(_offsets(0, 16))  # A mean over so many samples cancels most hum, at 50 or 60 Hz.
# Sums each stretch's steps. The earlier it is, the likelier to hold a P wave, or the last beat's T.
_ROUGHNESS = windows(np.eye(len(_BEFORE_QRS) - 1), _N_LEVEL - 1).sum(axis=2)
_ROUGHNESS *= np.linspace(2, 1, _ROUGHNESS.shape[1])
# Average over the times that give the median's error: outside the QRS, and in it.
_IN_QRS = np.abs(DIAGNOSTIC_TIME_MS) <= 40
_IN_P_ST_OR_T = np.isin(DIAGNOSTIC_TIME_MS, np.arange(-200, 351, 10)) & ~_IN_QRS
_ERROR_MEANS = np.array([each / each.sum() for each in (_IN_P_ST_OR_T, _IN_QRS)], np.float32)
_REACH_S = 1.0  # Holds a beat's window, and the resampling filter beyond it.
_LEAST_UNDISTURBED = 3
_MAINS_HZ = (50, 60)
_HUM_BLOCK_S = 0.5  # Holds whole cycles of both, and is short enough to follow their drift.
_LEAST_HUM_MV = 0.02  # A QRS alone gives less.


@dataclass(frozen=True, kw_only=True)
class DiagnosticBeat:
    """The median of the dominant beats, at `DIAGNOSTIC_TIME_MS` whatever the recording's rate."""

    rows: tuple[str, ...]  # The twelve leads, and then any combinations such as V2-V1.
    beat_mv: Floats  # (n_rows, n_times), float32, zero just before the QRS; NaN in a missing lead.
    noise_mv: Floats  # (n_rows,): the standard error of a sample of the median, outside the QRS.
    qrs_noise_mv: Floats  # (n_rows,): the same inside the QRS, which breathing moves.
    n_beats: int
    rate_hz: float  # The recording's own.
    high_pass_hz: float | None = None  # If the file or the user states one.
    is_on_torso: bool = False  # As in `Recording`.

    @property
    def is_seen(self) -> Bools:
        """Tell which of the rows hold a signal."""
        return np.asarray(np.isfinite(self.beat_mv[:, 0]))

    @property
    def leads(self) -> tuple[str, ...]:
        """The rows that hold a signal."""
        return tuple(self.rows[row] for row in np.flatnonzero(self.is_seen))


def diagnostic_beat(found: Complexes, beat: MedianBeat, recording: Recording) -> DiagnosticBeat:
    """Return the median of the same beats and leads as `beat`, from the unfiltered signal."""
    intrudes = ~beat.used & ((found.kind == ECTOPIC) | (found.kind == NOISY))
    time_s, intruder_s = found.r_time_s[beat.used], found.r_time_s[intrudes]
    beats_mv = _cut(found.clean_mv, found.rate_hz, time_s, _undisturbed(time_s, intruder_s))
    median_mv, errors_mv = _median(beats_mv)
    if found.rate_hz > 2 * DIAGNOSTIC_BAND_HZ[1]:
        median_mv = _low_pass().apply(median_mv)
    values = np.concatenate([errors_mv.T, _rounded(median_mv)], axis=1)
    values = in_rows(values, found.leads, beat.rows)
    values[np.isnan(beat.beat_mv[:, 0])] = np.nan
    return DiagnosticBeat(
        rows=beat.rows,
        beat_mv=values[:, 2:].copy(),
        noise_mv=values[:, 0].copy(),
        qrs_noise_mv=values[:, 1].copy(),
        n_beats=len(beats_mv),
        rate_hz=found.rate_hz,
        high_pass_hz=recording.high_pass_hz,
        is_on_torso=recording.is_on_torso,
    )


def _cut(signal_mv: Floats, rate_hz: float, time_s: Floats, wanted: Bools) -> Floats:
    """Return (n_wanted, n_leads, n_times): beats that are aligned, and free of baseline wander.

    Args:
        signal_mv: (n_leads, n_samples) at any rate, with gaps and pacing spikes bridged.
        time_s: (n_beats,): the QRS times of beats of one shape, in order.
        wanted: (n_beats,): those to return. The rest too show where the baseline is.
    """
    first = max(0, int((time_s[0] - _REACH_S) * rate_hz))
    part_mv = signal_mv[:, first : int((time_s[-1] + _REACH_S) * rate_hz)]
    padded_mv, span, new_hz = _resampled(part_mv, rate_hz)
    _remove_hum(padded_mv[:, span], new_hz)
    samples = span.start + np.rint((time_s - first / rate_hz) * new_hz).astype(int)
    samples = _aligned(padded_mv, samples)
    _remove_wander(padded_mv[:, span], samples - span.start)
    padded_mv[:, : span.start] = padded_mv[:, span.stop :] = 0
    return np.asarray(windows(padded_mv, len(_BEAT)).swapaxes(0, 1)[samples[wanted] + _BEAT[0]])


def _resampled(signal_mv: Floats, rate_hz: float) -> tuple[Floats, slice, float]:
    """Return a float32 copy with room at both ends, where the signal lies in it, and its rate."""
    up, down = resampling_ratio(rate_hz, DIAGNOSTIC_RATE_HZ, 100).as_integer_ratio()
    some_mv = signal_mv[:, :: round(rate_hz / 10)]
    level_mv = some_mv.sum(axis=1, keepdims=True) / some_mv.shape[1]
    n_room = round(_REACH_S * DIAGNOSTIC_RATE_HZ)
    span = slice(n_room, n_room - (-signal_mv.shape[1] * up // down))
    padded_mv = np.zeros((len(signal_mv), span.stop + n_room), np.float32)
    if up == down:
        np.subtract(signal_mv, level_mv, out=padded_mv[:, span])
    else:
        padded_mv[:, span] = resample_by(signal_mv, up, down, level_mv, "float32")
    return padded_mv, span, rate_hz * up / down


def _remove_hum(signal_mv: Floats, rate_hz: float) -> None:
    """Subtract in place any mains hum. Beats would align on it, and so the median would keep it.

    A fitted sinusoid does not ring after the QRS, as a notch filter does.
    """
    waves, to_sizes = _mains(rate_hz)
    n_leads, n_samples, n_block = *signal_mv.shape, waves.shape[1]
    if not (n_blocks := n_samples // n_block):
        return
    sizes_mv = signal_mv[:, : n_blocks * n_block].reshape(n_leads, n_blocks, n_block) @ to_sizes
    powers = np.sort(np.vecdot(sizes_mv, sizes_mv))
    if powers[:, n_blocks // 2].max() > _LEAST_HUM_MV**2:
        sizes_mv = np.concatenate([sizes_mv, sizes_mv[:, -1:]], axis=1)
        signal_mv -= (sizes_mv @ waves).reshape(n_leads, -1)[:, :n_samples]


@lru_cache(maxsize=16)
def _mains(rate_hz: float) -> tuple[Floats, Floats]:
    """Return (4, n_block) sines and cosines, and the (n_block, 4) map to a block's size in each."""
    time_s = np.arange(round(_HUM_BLOCK_S * rate_hz)) / rate_hz
    phases = 2 * np.pi * np.outer(_MAINS_HZ, time_s)
    waves = np.vstack([np.sin(phases), np.cos(phases)])
    # A level and a slope are fitted too, so that wander does not pass for hum.
    to_sizes = np.linalg.pinv(np.vstack([waves, time_s**0, time_s]))[:, : len(waves)]
    return waves.astype(np.float32), to_sizes.astype(np.float32)


def _aligned(signal_mv: Floats, samples: Ints) -> Ints:
    """Move each beat to where its QRS best matches their mean, and keep their mean time."""
    n_reach, first = len(_QRS) + len(_LAGS) - 1, _QRS[0] + _LAGS[0]
    around_mv = windows(signal_mv, n_reach).swapaxes(0, 1)[samples + first]
    # Slopes do not feel wander, or a raised ST segment at the window's end.
    slopes = around_mv[..., 2:] - around_mv[..., :-2]
    template, reach = slopes.sum(axis=0), len(_LAGS) // 2
    # With zeros between them, the leads can be matched end to end.
    template[:, :reach] = template[:, -reach:] = 0
    template = template.ravel()[reach:-reach]
    matches = np.vecdot(windows(slopes.reshape(len(samples), -1), len(template)), template)
    lags = _LAGS[matches.argmax(axis=1)]
    return np.asarray(samples + lags - round(int(lags.sum()) / len(lags)))


def _remove_wander(signal_mv: Floats, samples: Ints) -> None:
    """Subtract in place a piecewise cubic through the flattest stretch before each QRS."""
    knots, levels_mv = _isoelectric_points(signal_mv, samples)
    if len(knots) == 1:
        signal_mv -= levels_mv.T
        return
    lengths = diff(knots).astype(np.float32)[:, None]
    secant = (levels_mv[1:] - levels_mv[:-1]) / lengths
    # Beside a long stretch without knots, a steep tangent would make the curve overshoot.
    inner = (levels_mv[2:] - levels_mv[:-2]) / (lengths[1:] + lengths[:-1])
    tangent = np.concatenate([secant[:1], inner, secant[-1:]])
    cubic = (tangent[:-1] + tangent[1:] - 2 * secant) / lengths**2
    # (n_pieces, n_leads, 4). Before the first knot and after the last, the curve is straight.
    terms = np.zeros((len(knots) + 1, len(signal_mv), 4), np.float32)
    terms[0, :, 0], terms[0, :, 1] = levels_mv[0] - int(knots[0]) * tangent[0], tangent[0]
    terms[1:, :, 0], terms[1:, :, 1], terms[1:-1, :, 3] = levels_mv, tangent, cubic
    terms[1:-1, :, 2] = (secant - tangent[:-1]) / lengths - cubic * lengths
    pieces = list(pairwise([0, *knots.tolist(), signal_mv.shape[1]]))
    powers = _powers(max(stop - start for start, stop in pieces).bit_length())
    wander_mv = np.empty(signal_mv.shape, np.float32)
    for own, (start, stop) in zip(terms, pieces, strict=True):
        np.matmul(own, powers[:, : stop - start], out=wander_mv[:, start:stop])
    signal_mv -= wander_mv


def _isoelectric_points(signal_mv: Floats, samples: Ints) -> tuple[Ints, Floats]:
    """Return where the flattest stretch before each QRS lies, and its (n_points, n_leads) level."""
    at = np.minimum(np.maximum(samples[:, None] + _BEFORE_QRS, 0), signal_mv.shape[1] - 1)
    before_mv = signal_mv.T[at]
    sum_mv = before_mv.sum(axis=0)
    roughness = np.abs(sum_mv[1:] - sum_mv[:-1]).sum(axis=1) @ _ROUGHNESS
    start = int(roughness.argmin())
    knots, levels_mv = at[:, start + _N_LEVEL // 2], before_mv[:, start : start + _N_LEVEL]
    is_new = np.concatenate([[True], diff(knots) > 0])
    return knots[is_new], levels_mv[is_new].sum(axis=1) / _N_LEVEL


@lru_cache(maxsize=8)
def _powers(n_bits: int) -> Floats:
    return (np.arange(2.0**n_bits) ** np.arange(4)[:, None]).astype(np.float32)


def _undisturbed(time_s: Floats, intruder_s: Floats) -> Bools:
    """Tell which beats have no other kind of complex in their window, or all if those are few."""
    if not len(intruder_s):
        return np.ones(len(time_s), dtype=bool)
    edges_s = time_s + DIAGNOSTIC_TIME_MS[[0, -1], None] / 1000
    first, stop = np.searchsorted(intruder_s, edges_s)
    is_alone = first == stop
    is_enough = is_alone.sum() >= max(_LEAST_UNDISTURBED, 0.4 * len(time_s))
    return np.asarray(is_alone | ~is_enough)


def median_of_medians(
    beats: Sequence[DiagnosticBeat], rows: tuple[str, ...], leads: Sequence[str]
) -> DiagnosticBeat:
    """Return the median of each of `leads`, over those of some beats that hold it."""
    beat_mv = np.full((len(rows), len(DIAGNOSTIC_TIME_MS)), np.nan, np.float32)
    errors_mv = np.full((2, len(rows)), np.nan, np.float32)
    seen = [beat.leads for beat in beats]
    for lead in leads:
        held = [(b, b.rows.index(lead)) for b, own in zip(beats, seen, strict=True) if lead in own]
        if not held:
            continue
        median_mv, between_mv = _median(np.array([beat.beat_mv[at, None] for beat, at in held]))
        within_mv = np.median([(b.noise_mv[at], b.qrs_noise_mv[at]) for b, at in held], axis=0)
        row = rows.index(lead)
        beat_mv[row] = _rounded(median_mv[0])
        errors_mv[:, row] = np.maximum(between_mv[:, 0], within_mv / len(held) ** 0.5)
    return replace(
        beats[0],
        rows=rows,
        beat_mv=beat_mv,
        noise_mv=errors_mv[0],
        qrs_noise_mv=errors_mv[1],
        n_beats=sum(beat.n_beats for beat in beats),
    )


def _median(beats_mv: Floats) -> tuple[Floats, Floats]:
    """Return the median of (n_beats, n_leads, n_times), and its (2, n_leads) standard errors."""
    n_beats, median_mv = len(beats_mv), quick_median(beats_mv)
    if n_beats == 1:  # Only the steps between its own samples tell of its noise.
        return median_mv, np.tile(np.abs(diff(median_mv)).mean(axis=1), (2, 1))
    apart_mv = beats_mv - median_mv
    sums_mv = _ERROR_MEANS @ np.abs(apart_mv, out=apart_mv).sum(axis=0).T
    # For normal noise, one √(π/2) gives the SD and another the median's standard error.
    return median_mv, sums_mv * (np.pi / 2 / n_beats / (n_beats - 1) ** 0.5)


def _rounded(beat_mv: Floats) -> Floats:
    return np.asarray(np.rint(beat_mv / STEP_MV) * STEP_MV)


@cache
def _low_pass() -> FirFilter:
    n_taps = len(_offsets(-12, 12))
    taps = scipy.signal.firwin(n_taps, DIAGNOSTIC_BAND_HZ[1], fs=DIAGNOSTIC_RATE_HZ)
    return FirFilter.of(taps.astype(np.float32))
