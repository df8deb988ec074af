"""What is wrong with a recording, in words that name the likely cause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.leads.standard import LEADS, TWELVE_FROM_EIGHT
from leadwise.tasks.signal.beats import samples_between
from leadwise.tasks.signal.gaps import shared_by, touches, without_brief_ends
from leadwise.tasks.signal.kinds import FEW_BEATS
from leadwise.tasks.signal.median import (
    QRS_MS,
    BeatSettings,
    Complexes,
    MedianBeat,
    find_complexes,
    median_of,
)
from leadwise.tasks.signal.short_arrays import diff, lower_median, quick_median

_QRS = samples_between(*QRS_MS)
_LEAST_BEATS_TO_JUDGE = 4
# A live lead's complexes repeat, or are steeper than the rest. Noise gives about 1 for both.
_LEAST_CONTRAST = 3

# A beat's largest swing is 0.5 to 10 mV, so a factor of 1,000 falls well outside.
PLAUSIBLE_SWING_MV = (0.05, 50.0)
# The median lead's swing lies between 0.3 and 3.8 mV in all of 5,600 hospital records.
_USUAL_SWING_MV = (0.25, 4.0)
_MOST_LONE_SWING_MV = 12.0  # Fewer than six leads may all be small, or all tall.
_LEAST_LEADS_FOR_GAIN = 6
# Rounding and filtering lead by lead break the limb identities a little.
LIMB_TOLERANCE_MV = 0.055
LIMB_TOLERANCE_SHARE = 0.08
LIMB_IDENTITIES = {"III": "II − I", "aVR": "−(I + II)/2", "aVL": "I − II/2", "aVF": "II − I/2"}
NOISE_PEAKS_PER_BEAT = 6

_LIMB_FIELD = TWELVE_FROM_EIGHT[:6, :2].astype(np.float32)


def dead_leads(beat: MedianBeat, leads: Sequence[str]) -> list[str]:
    """Return those of `leads` that are flat, or hold only noise, hum or drift at the QRS times."""
    # A combination that the standard leads give has no row, and lives or dies with them.
    judged = [beat.rows.index(lead) for lead in leads if lead in beat.rows]
    dead = np.isnan(beat.beat_mv[judged, 0])
    if (n_beats := len(beat.beats_mv)) >= _LEAST_BEATS_TO_JUDGE:
        steps_mv = diff(beat.beats_mv[:, judged])
        at_qrs_mv, energy = steps_mv[..., _QRS], np.square(steps_mv).sum(axis=0)
        mean_mv = at_qrs_mv.sum(axis=0) / n_beats
        variance = np.square(at_qrs_mv - mean_mv).sum(axis=0).sum(axis=1) / (n_beats - 1)
        repeats = n_beats * np.vecdot(mean_mv, mean_mv) > _LEAST_CONTRAST * variance
        at_qrs = energy[:, _QRS].sum(axis=1) / mean_mv.shape[1]
        stands_out = at_qrs > _LEAST_CONTRAST * lower_median(energy)
        dead |= ~(repeats | stands_out)
    return [beat.rows[row] for row in compress(judged, dead)]


def about_gaps(beat: MedianBeat, seconds: float) -> list[str]:
    """Return a sentence on how much of a recording was used, if that is not all of it."""
    if not len(without_brief_ends(shared_by(beat.gaps.values(), 1), seconds)):
        return []
    leads = set(compress(beat.rows, np.isfinite(beat.beat_mv[:, 0])))
    where = "" if leads <= beat.gaps.keys() else f" in {', '.join(beat.gaps)}"
    used, whole = (f"{round(each, 2):,.8g}" for each in (beat.used_s, seconds))
    return [f"{used} s of {whole} s were used. The rest is gaps or padding{where}."]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A fault in a recording. One that does not exclude it from studies is a warning."""

    name: str
    message: str
    excludes: bool


_DOUBTFUL_ORDER = Problem(
    name="lead_order",
    message="its first two channels were taken for I and II, but look more like II and III. Say "
    "which they are: --channel I,II,V1,V2,V3,V4,V5,V6 or --channel II,III,V1,V2,V3,V4,V5,V6.",
    excludes=False,
)


def assess(
    recording: Recording, settings: BeatSettings
) -> tuple[MedianBeat | None, tuple[Problem, ...]]:
    """Return a recording's median beat, if it has one, and its problems, the gravest first."""
    try:
        found = find_complexes(recording, settings)
    except InputError as error:
        return None, _no_beat(error, recording.leads)
    return assess_complexes(found, settings)


def assess_complexes(
    found: Complexes, settings: BeatSettings
) -> tuple[MedianBeat | None, tuple[Problem, ...]]:
    """Return the same from the complexes that were found in it."""
    try:
        beat = median_of(found, settings)
    except InputError as error:
        return None, _no_beat(error, found.leads)
    swings_mv = beat.beat_mv.max(axis=1) - beat.beat_mv.min(axis=1)
    is_held = np.isfinite(swings_mv)
    return beat, (
        *_implausible_amplitude(sorted(swings_mv[is_held].tolist())),
        *_broken_limb_identity(beat.beats_mv, swings_mv[:2].max()),
        *_excessive_magnitude(found.peak_mv, settings.exclude_above_mv),
        *_missing_leads(list(compress(LEADS, is_held.tolist()))),
        *([_DOUBTFUL_ORDER] if found.is_order_doubtful else []),
        *_few_beats(beat),
    )


def _no_beat(error: InputError, leads: Sequence[str]) -> tuple[Problem, ...]:
    return Problem(name="no_beat", message=str(error), excludes=True), *_missing_leads(leads)


def _missing_leads(held: Sequence[str]) -> Iterator[Problem]:
    if missing := [lead for lead in LEADS if lead not in held]:
        yield Problem(
            name="missing_leads",
            message=f"missing or flat leads: {', '.join(missing)}. Studies need all twelve.",
            excludes=True,
        )


def _implausible_amplitude(swings_mv: Sequence[float]) -> Iterator[Problem]:
    """Judge the leads' swings, which are in order."""
    swing_mv, usual_mv = swings_mv[-1], swings_mv[len(swings_mv) // 2]
    least_mv, most_mv = PLAUSIBLE_SWING_MV
    is_enough = len(swings_mv) >= _LEAST_LEADS_FOR_GAIN
    low_mv, high_mv = _USUAL_SWING_MV if is_enough else (0, _MOST_LONE_SWING_MV)
    if not least_mv <= swing_mv <= most_mv:
        yield Problem(
            name="amplitude",
            message=f"its beats span {swing_mv:.4g} mV, far too "
            f"{'little' if swing_mv < least_mv else 'much'} for an ECG. "
            "The units are likely wrong. Give the true scale with --override-units-per-mv.",
            excludes=True,
        )
    elif not low_mv <= usual_mv <= high_mv:
        yield Problem(
            name="doubtful_gain",
            message=f"its usual lead spans {usual_mv:.2g} mV, which is "
            f"{'less' if usual_mv < low_mv else 'more'} than nearly any heart gives. Check its "
            "gain, which --override-units-per-mv replaces.",
            excludes=False,
        )


def _broken_limb_identity(beats_mv: Floats, swing_mv: float) -> Iterator[Problem]:
    """Take the median of each beat's error: medians taken lead by lead do not add up exactly."""
    tolerance_mv = max(LIMB_TOLERANCE_MV, LIMB_TOLERANCE_SHARE * swing_mv)
    limbs_mv = beats_mv[:, :6, _QRS]
    each_mv = limbs_mv - _LIMB_FIELD @ limbs_mv[:, :2]
    if each_mv.max() - each_mv.min() <= tolerance_mv:
        return
    errors_mv = np.ptp(quick_median(each_mv), axis=1)
    for lead, identity in LIMB_IDENTITIES.items():
        if (error_mv := errors_mv[LEADS.index(lead)]) > tolerance_mv:
            yield Problem(
                name="limb_identity",
                message=f"lead {lead} differs from {identity} by {error_mv:.2f} mV. The leads' "
                "gains are likely wrong: --override-units-per-mv replaces them. If they are "
                "misnamed, --channel renames them.",
                excludes=True,
            )
            return


def _excessive_magnitude(peak_mv: float, limit_mv: float | None) -> Iterator[Problem]:
    if limit_mv is not None and peak_mv > limit_mv:
        yield Problem(
            name="magnitude",
            message=f"it reaches {peak_mv:.1f} mV, and exclude_above_mv is {limit_mv:g}.",
            excludes=True,
        )


def _few_beats(beat: MedianBeat) -> Iterator[Problem]:
    n_used, n_found = len(beat.beats_mv), len(beat.used)
    if n_used >= FEW_BEATS:
        return
    gaps = shared_by(beat.gaps.values(), 1)
    n_sound = n_found - touches(gaps, beat.r_time_s, beat.r_time_s).sum()
    if n_sound > NOISE_PEAKS_PER_BEAT * n_used:
        yield Problem(
            name="noise",
            message=f"no shape repeats among its {n_found} peaks, so it is likely noise.",
            excludes=True,
        )
    else:
        yield Problem(
            name="few_beats",
            message=f"the median rests on {n_used} of {n_found} beats, so it keeps their noise.",
            excludes=False,
        )
