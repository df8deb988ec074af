"""A recording's median beat."""

from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.beats.artefacts import remove_artefacts
from leadwise.tasks.beats.averaging import cut_beats, dominant_beats, pointwise_median, whole_beats
from leadwise.tasks.beats.filtering import band_pass, resample
from leadwise.tasks.beats.neurokit import find_r_peaks
from leadwise.tasks.beats.qrs import find_qrs
from leadwise.tasks.beats.settings import BeatSettings
from leadwise.tasks.beats.window import N_SAMPLES, RATE_HZ
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recordings.observe import observe
from leadwise.tasks.recordings.recording import Recording

# Of the largest lead's swing. A dead lead may still hold a calibration pulse, or a bit of noise.
_DEAD_LEAD_SHARE = 0.003
_MOST_MV = 1e12  # Squares would overflow far beyond this.


@dataclass(frozen=True, kw_only=True)
class MedianBeat:
    """A median beat and what it came from. Its time `t` lies at `r_time_s + t` in the recording.

    Its rows are the twelve leads, and then any of the recording's `combinations_mv`.
    """

    beat_mv: Floats  # (n_rows, N_SAMPLES), NaN in a missing lead.
    filtered_mv: Floats  # (n_rows, n_samples) at `RATE_HZ`, NaN in a missing lead.
    r_time_s: Floats  # (n_complexes,): every QRS, from the start of the recording.
    used: Bools  # (n_complexes,): those in the median.


def median_beat(recording: Recording, settings: BeatSettings) -> MedianBeat:
    """Resample and filter a recording, and take the median of its beats.

    Only the leads present are used, also to find the beats.

    Raises:
        InputError: If it holds no whole beat.
    """
    if recording.seconds < N_SAMPLES / RATE_HZ:
        raise InputError(f"it lasts {recording.seconds:.2g} s, and a beat needs 1 s. Record more.")
    held = observe(recording)
    leads, signal_mv, span_s = held.leads, held.signal_mv, (0.0, recording.seconds)
    if np.abs(signal_mv).max() > _MOST_MV:
        raise InputError("its values are far too large for an ECG. The units are likely wrong.")
    if settings.reject_artefacts:
        signal_mv, span_s = remove_artefacts(signal_mv, recording.rate_hz)
    filtered_mv = band_pass(resample(signal_mv, recording.rate_hz))

    # Padding would pass for the typical level of the signal, and any ripple then for a beat.
    start, stop = (round(end_s * RATE_HZ) for end_s in span_s)
    r_samples = start + _find_beats(filtered_mv[:, start:stop], leads, settings)
    used = whole_beats(r_samples, start, stop)
    if not used.any():
        raise InputError("no whole beat was found. Check that it is an ECG, and check its rate.")
    beats_mv = cut_beats(filtered_mv, r_samples[used])
    if settings.reject_artefacts:
        dominant = dominant_beats(beats_mv)
        used[np.flatnonzero(used)] = dominant
        beats_mv = beats_mv[dominant]
    beat_mv = pointwise_median(beats_mv)
    swing_mv = np.ptp(beat_mv, axis=1)
    beat_mv[swing_mv < _DEAD_LEAD_SHARE * swing_mv.max()] = np.nan
    rows = (*LEADS, *recording.combinations_mv)
    return MedianBeat(
        beat_mv=_in_rows(beat_mv, leads, rows),
        filtered_mv=_in_rows(filtered_mv, leads, rows),
        r_time_s=r_samples / RATE_HZ,
        used=used,
    )


def _find_beats(filtered_mv: Floats, leads: tuple[str, ...], settings: BeatSettings) -> Floats:
    if filtered_mv.shape[1] < N_SAMPLES:
        return np.empty(0)
    if settings.detector == "neurokit":
        return find_r_peaks(filtered_mv, leads).astype(float)
    return find_qrs(filtered_mv)


def _in_rows(values: Floats, leads: tuple[str, ...], rows: tuple[str, ...]) -> Floats:
    placed = np.full((len(rows), values.shape[1]), np.nan)
    placed[[rows.index(lead) for lead in leads]] = values
    return placed
