"""A recording's median beat."""

from dataclasses import dataclass
from itertools import compress
from typing import Annotated, Literal

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.errors import InputError, require_positive
from leadwise.tasks.io.observe import observe
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.leads.standard import DERIVED_LIMB_LEADS, LEADS
from leadwise.tasks.signal.beats import (
    BEAT_MS,
    BEFORE_R_MS,
    N_SAMPLES,
    R_SAMPLE,
    RATE_HZ,
)
from leadwise.tasks.signal.filtering import Filtered, filter_signal
from leadwise.tasks.signal.gaps import NO_GAPS, as_mask, close_up, shared_by, touches
from leadwise.tasks.signal.kinds import FEW_BEATS, classify_beats, measured_beats
from leadwise.tasks.signal.qrs import find_qrs
from leadwise.tasks.signal.r_peaks import find_r_peaks
from leadwise.tasks.signal.short_arrays import diff, quick_median, windows
from leadwise.tasks.terms import Protocol, Size


@dataclass(frozen=True, kw_only=True)
class BeatSettings:
    """How a recording becomes its median beat."""

    detector: Annotated[
        Literal["slope", "neurokit"],
        "`slope` times each QRS on all the leads present; `neurokit` finds R peaks on lead II",
    ] = "slope"
    reject_artefacts: Annotated[
        bool,
        "Leave out flat stretches, calibration pulses, pacing spikes and ectopic beats",
    ] = True
    exclude_above_mv: Annotated[
        float | None, "Exclude a record whose filtered signal ever passes this magnitude, in mV"
    ] = None

    def __post_init__(self) -> None:
        require_positive(self)

    @property
    def finds_default_beats(self) -> bool:
        """Whether its beats are those of the default settings, which measurements always use."""
        return self.detector == "slope" and self.reject_artefacts


def beat_settings(protocol: Protocol, size: Size) -> BeatSettings:
    """Return a protocol's settings. Beats are cheap, so both sizes share them."""
    if protocol == "published":
        return BeatSettings(detector="neurokit", reject_artefacts=False, exclude_above_mv=20.0)
    return BeatSettings()


DEFAULT_SETTINGS = BeatSettings()
QRS_MS = (-80, 80)  # From the R time. It holds all but the widest complexes.
BEAT_S = BEAT_MS / 1000

_LOBES = 6  # Of the interpolating kernel, which has a lobe for each sample at any rate.
_TAP_OFFSETS = np.arange(1 - _LOBES, _LOBES + 1)
_CUT_BLOCK = 20  # Samples. A beat is a whole number of these.
_CUT_REACH = np.arange(N_SAMPLES + len(_TAP_OFFSETS) - 1) - R_SAMPLE + _TAP_OFFSETS[0]
# Which tap takes each sample of a block's reach to each of its own. Beyond the last there is a 0.
_CUT_TAPS = np.arange(_CUT_BLOCK + len(_TAP_OFFSETS) - 1)[:, None] - np.arange(_CUT_BLOCK)
_CUT_TAPS[~np.isin(_CUT_TAPS, range(len(_TAP_OFFSETS)))] = len(_TAP_OFFSETS)
# Of the largest lead's swing. A dead lead may still hold a calibration pulse, or a bit of noise.
_DEAD_LEAD_SHARE = 0.003
_MOST_MV = 1e12  # Squares would overflow far beyond this.
# A lead whose gaps would leave less of the beats than this is given up, and the beats are kept.
_LEAST_SHARE_LEFT = 0.1
_T_WAVE_S = 0.4  # The T wave of a beat in a gap can pass for a QRS until this much later.
_RINGING_S = 0.03  # How far the filters spread the step at a gap's edge.


@dataclass(frozen=True, kw_only=True)
class Complexes:
    """The QRS complexes of a recording or of a piece of one, and the beats cut around them."""

    leads: tuple[str, ...]
    seconds: float
    r_time_s: Floats  # (n_complexes,): every QRS.
    kind: Ints  # (n_complexes,): places in `QRS_KINDS`.
    spike_s: Floats  # (n_spikes,): the times of pacing spikes.
    cut: Ints  # (n_cut,): those whose beats are below. A long recording keeps only a sample.
    beats_mv: Floats  # (n_cut, n_leads, N_SAMPLES), float32, NaN in a lead that a gap touches.
    gaps: dict[str, Floats]  # By lead. They include padding, and lie a beat or more apart.
    peak_mv: float  # The filtered signal's greatest magnitude.
    is_order_doubtful: bool  # As in `Recording`.
    # The signal, with gaps, padding and pacing spikes bridged. A long recording keeps no sample.
    rate_hz: float
    clean_mv: Floats  # (n_leads, n_samples) at that rate, unfiltered.
    filtered_mv: Floats  # (n_leads, n_samples) at the beats' rate and band.

    @property
    def rows(self) -> tuple[str, ...]:
        """The twelve leads, and then any combinations."""
        return (*LEADS, *[lead for lead in self.leads if lead not in LEADS])

    def blind(self) -> Floats:
        """Return the gaps that all the leads share."""
        return shared_by(self.gaps.values(), len(self.leads))

    def rr_s(self, part: slice = slice(None)) -> Floats:
        """Return the intervals between successive complexes, NaN where a gap may hide another."""
        r_time_s = self.r_time_s[part]
        if not len(blind := self.blind()):
            return diff(r_time_s)
        hides = touches(blind[blind[:, 0] > 0], r_time_s[:-1] - _T_WAVE_S, r_time_s[1:])
        return np.where(hides, np.nan, diff(r_time_s))


@dataclass(frozen=True, kw_only=True)
class MedianBeat:
    """A median beat and what it came from. Its time `t` lies at `r_time_s + t` in the recording."""

    rows: tuple[str, ...]  # The twelve leads, and then any of the recording's `combinations_mv`.
    beat_mv: Floats  # (n_rows, N_SAMPLES), NaN in a missing lead.
    beats_mv: Floats  # (n_used, n_rows, N_SAMPLES): those that it is the median of.
    r_time_s: Floats  # (n_complexes,): every QRS, from the start of the recording.
    used: Bools  # (n_complexes,): those in the median.
    heart_rate_bpm: float | None
    gaps: dict[str, Floats]  # By lead, of those in the median that have any.
    used_s: float  # How long none of its leads has a gap.

    @property
    def r_samples(self) -> Floats:
        """The times of the complexes in the median, in fractional samples."""
        return self.r_time_s[self.used] * RATE_HZ


def median_beat(recording: Recording, settings: BeatSettings) -> MedianBeat:
    """Resample and filter a recording, and take the median of the beats that no gap touches.

    Only the leads present are used, also to find the beats.

    Raises:
        InputError: If it holds no whole beat.
    """
    return median_of(find_complexes(recording, settings), settings)


def find_complexes(recording: Recording, settings: BeatSettings) -> Complexes:
    """Find a recording's gaps and QRS complexes, and cut out each whole beat.

    Raises:
        InputError: If it is too short or too large to hold one.
    """
    if recording.seconds < BEAT_S:
        raise InputError(f"it lasts {recording.seconds:.2g} s, and a beat needs 1 s. Record more.")
    held = observe(recording)
    if max(np.fmax.reduce(held.signal_mv, None), -np.fmin.reduce(held.signal_mv, None)) > _MOST_MV:
        raise InputError("its values are far too large for an ECG. The units are likely wrong.")
    filtered = filter_signal(held, reject_artefacts=settings.reject_artefacts)
    r_samples, whole = _detect(filtered, settings, held.leads)
    filtered_mv = filtered.signal_mv.astype(np.float32, order="C")
    r_time_s, beats_mv = r_samples / RATE_HZ, cut_beats(filtered_mv, r_samples)
    for lead, own in filtered.gaps.items():
        in_gap = touches(own, r_time_s + QRS_MS[0] / 1000, r_time_s + QRS_MS[1] / 1000)
        beats_mv[in_gap, held.leads.index(lead)] = np.nan
    kind = classify_beats(beats_mv, r_time_s, filtered.spike_s)
    for lead, own in filtered.gaps.items():
        beats_mv[touched_beats(own, r_samples), held.leads.index(lead)] = np.nan
    return Complexes(
        leads=held.leads,
        seconds=recording.seconds,
        r_time_s=r_time_s,
        kind=kind,
        spike_s=filtered.spike_s,
        cut=whole.nonzero()[0],
        beats_mv=beats_mv[whole],
        gaps=_gaps_and_padding(filtered, held.leads, recording.seconds),
        peak_mv=float(np.abs(filtered_mv).max()),
        is_order_doubtful=recording.is_order_doubtful,
        rate_hz=held.rate_hz,
        clean_mv=filtered.clean_mv,
        filtered_mv=filtered_mv,
    )


def touched_beats(gaps: Floats, r_samples: Floats) -> Bools:
    """Tell which of the beats at (n_beats,) fractional samples reach into a gap."""
    starts_s = r_samples / RATE_HZ - BEFORE_R_MS / 1000
    return touches(gaps, starts_s - 1 / RATE_HZ, starts_s + BEAT_S + 1 / RATE_HZ)


def _gaps_and_padding(
    filtered: Filtered, leads: tuple[str, ...], seconds: float
) -> dict[str, Floats]:
    start_s, stop_s = filtered.span_s
    ends = np.array([end for end in [(0, start_s), (stop_s, seconds)] if end[0] < end[1]])
    padded = dict.fromkeys(leads, ends) if len(ends) else {}
    return padded | {
        lead: close_up(shared_by([own, ends.reshape(-1, 2)], 1), BEAT_S)
        for lead, own in filtered.gaps.items()
    }


def median_of(found: Complexes, settings: BeatSettings) -> MedianBeat:
    """Return the median of the beats that are sound in every lead that is kept.

    Raises:
        InputError: If there is no such beat.
    """
    touched = np.isnan(found.beats_mv[..., 0])
    kept = _leads_to_keep(touched, found.leads)
    chosen = (~(touched @ kept)).nonzero()[0]
    if not len(chosen):
        if (blind_s := diff(found.blind()).sum()) > found.seconds / 2:
            raise InputError(
                f"no whole beat was found, as gaps or padding take {blind_s:,.1f} s of its "
                f"{found.seconds:,.1f} s. Record it again."
            )
        raise InputError("no whole beat was found. Check that it is an ECG, and check its rate.")
    if settings.reject_artefacts:
        measured = measured_beats(found.kind[found.cut[chosen]])
        # If no shape repeats, one beat stands for them all, and is flagged as too few.
        chosen = chosen[measured] if measured.any() else chosen[:1]
    leads = tuple(compress(found.leads, kept.tolist()))
    beats_mv = found.beats_mv[chosen[:, None], kept]
    beat_mv = quick_median(beats_mv).astype(float)
    swing_mv = beat_mv.max(axis=1) - beat_mv.min(axis=1)
    beat_mv[swing_mv < _DEAD_LEAD_SHARE * swing_mv.max()] = np.nan
    used = np.zeros(len(found.r_time_s), dtype=bool)
    used[found.cut[chosen]] = True
    rows, rr_s = found.rows, found.rr_s()
    rr_s = rr_s[np.isfinite(rr_s)]
    gaps = {lead: own for lead, own in found.gaps.items() if lead in leads}
    return MedianBeat(
        rows=rows,
        beat_mv=in_rows(beat_mv, leads, rows),
        beats_mv=in_rows(beats_mv, leads, rows),
        r_time_s=found.r_time_s,
        used=used,
        heart_rate_bpm=60 / float(rr_s.sum() / len(rr_s)) if len(rr_s) else None,
        gaps=gaps,
        used_s=round(found.seconds - float(diff(shared_by(gaps.values(), 1)).sum()), 6),
    )


def _leads_to_keep(touched: Bools, leads: tuple[str, ...]) -> Bools:
    """Give up the leads that are dead nearly throughout, given (n_beats, n_leads)."""
    kept = np.ones(len(leads), dtype=bool)
    if not touched.any():
        return kept
    most = (~touched).sum(axis=0).max()
    least = max(min(FEW_BEATS, most / 2), _LEAST_SHARE_LEFT * most)
    while (~touched[:, kept].any(axis=1)).sum() < least:
        kept[np.argmax(kept * touched.sum(axis=0))] = False
    # A device goes on deriving the other limb leads from a dead one, and they pass for sound.
    lost = set(compress(leads, ~kept))
    if lost & {"I", "II"} and kept[~np.isin(leads, DERIVED_LIMB_LEADS)].any():
        kept &= ~np.isin(leads, DERIVED_LIMB_LEADS)
    return kept


def _detect(
    filtered: Filtered, settings: BeatSettings, leads: tuple[str, ...]
) -> tuple[Floats, Bools]:
    """Return the time of each QRS in fractional samples, and whether its beat is whole."""
    # Padding would pass for the signal's level, and a ripple in it for a beat.
    start, stop = (round(time_s * RATE_HZ) for time_s in filtered.span_s)
    ecg_mv = filtered.signal_mv[:, start:stop]
    if ecg_mv.shape[1] < N_SAMPLES:
        return np.empty(0), np.empty(0, dtype=bool)
    sound = None
    if filtered.gaps:
        ringing_s = np.array([-_RINGING_S, _RINGING_S]) - start / RATE_HZ
        each = (close_up(filtered.gaps.get(lead, NO_GAPS) + ringing_s, 0) for lead in leads)
        sound = ~np.array([as_mask(own, RATE_HZ, ecg_mv.shape[1]) for own in each])
    if settings.detector == "neurokit":
        peaks = find_r_peaks(ecg_mv, leads)
        found = peaks[slice(None) if sound is None else sound[:, peaks].any(axis=0)].astype(float)
    else:
        found = find_qrs(ecg_mv, sound)
    return start + found, _whole_beats(start + found, start, stop)


def median_at(filtered_mv: Floats, r_samples: Floats) -> Floats:
    """Return (n_leads, N_SAMPLES): the median of the beats at (n_beats,) fractional samples."""
    return quick_median(cut_beats(filtered_mv, r_samples))


def _whole_beats(r_samples: Floats, start: int, stop: int) -> Bools:
    """Tell which beats' windows lie between two samples."""
    starts = np.rint(r_samples) - R_SAMPLE
    return np.asarray((starts >= start) & (starts + N_SAMPLES <= stop))


def cut_beats(filtered_mv: Floats, r_samples: Floats) -> Floats:
    """Return (n_beats, n_leads, N_SAMPLES), with each of `r_samples` at `R_SAMPLE`.

    A fractional time is reached by Lanczos interpolation. Rounding it instead would shift beats by
    up to 5 ms against each other, and blunt the median's QRS.
    """
    whole = r_samples.astype(int)
    angle = np.pi * (_TAP_OFFSETS - (r_samples - whole)[:, None]) + 1e-20  # Never quite 0.
    kernel = np.sin(angle) * np.sin(angle / _LOBES) / angle**2
    taps = np.zeros((len(whole), len(_TAP_OFFSETS) + 1), filtered_mv.dtype)
    taps[:, :-1] = kernel / kernel.sum(axis=1, keepdims=True)
    stretches_mv = filtered_mv.take(whole[:, None] + _CUT_REACH, axis=1, mode="clip")
    blocks_mv = windows(stretches_mv, len(_CUT_TAPS), _CUT_BLOCK).swapaxes(0, 1)
    n_beats, n_leads, n_blocks, n_reach = blocks_mv.shape
    beats_mv = blocks_mv.reshape(n_beats, n_leads * n_blocks, n_reach) @ taps.take(_CUT_TAPS, 1)
    return beats_mv.reshape(n_beats, n_leads, N_SAMPLES)


def in_rows(values: Floats, leads: tuple[str, ...], rows: tuple[str, ...]) -> Floats:
    """Return (..., n_leads, n_samples) with each lead in its row, and NaN in the other rows."""
    if leads == rows:
        return values
    placed = np.full((*values.shape[:-2], len(rows), values.shape[-1]), np.nan, values.dtype)
    placed[..., [rows.index(lead) for lead in leads], :] = values
    return placed
