"""Which leads of a recording it can be completed from, and those leads as the model takes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.labels import about_channels
from leadwise.tasks.io.observe import Observation, keep_leads, observe
from leadwise.tasks.io.recording import Recording
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.sets import LIMB, Leads
from leadwise.tasks.leads.standard import LEADS, TWELVE_FROM_EIGHT
from leadwise.tasks.signal.beats import RATE_HZ
from leadwise.tasks.signal.filtering import band_pass, resample
from leadwise.tasks.signal.gaps import NO_GAPS, as_mask, bridge, runs, shared_by, without_brief_ends
from leadwise.tasks.signal.median import BeatSettings, MedianBeat
from leadwise.tasks.signal.quality import about_gaps, dead_leads
from leadwise.tasks.signal.survey import Survey, survey, survey_recording
from leadwise.tasks.signal.tracing import Tracing


@dataclass(frozen=True, kw_only=True)
class ChosenLeads:
    """The live leads of a recording of any length, without their samples."""

    leads: Leads
    beat: MedianBeat
    tracing: Tracing | None  # None if it has no run of conducted beats to measure.
    rate_hz: float
    seconds: float
    remarks: tuple[str, ...]

    def gaps(self) -> list[Floats]:
        """Return each lead's. A combination that the standard leads give has their gaps."""
        gaps = self.beat.gaps
        each = (
            gaps.get(lead, NO_GAPS) if lead in LEADS else shared_by(gaps.values(), 1)
            for lead in self.leads
        )
        return [without_brief_ends(own, self.seconds) for own in each]

    def warnings(self, *, has_gaps: bool) -> tuple[str, ...]:
        if not has_gaps:
            return self.remarks
        about = about_gaps(self.beat, self.seconds)
        return (*self.remarks, *about, "Nothing is reconstructed in a gap.")


@dataclass(frozen=True, kw_only=True)
class Usable:
    """Some live leads of a recording. Its other leads had no part in any of this."""

    leads: tuple[str, ...]
    signal_mv: Floats  # (n_leads, n_samples), float32, at 100 Hz and 0.5 to 40 Hz. NaN in a gap.
    tracing: Tracing | None
    warnings: tuple[str, ...]

    @property
    def sound(self) -> Bools:
        return sound_samples(self.signal_mv)

    def longest_sound_mv(self) -> Floats:
        """Return the longest stretch without a gap."""
        return self.signal_mv[:, slice(*max(runs(self.sound), key=lambda run: run[1] - run[0]))]


def sound_samples(signal_mv: Floats) -> Bools:
    """Tell where none of (n_leads, n_samples) has a gap."""
    return np.asarray(~np.isnan(signal_mv).any(axis=0))


def usable_leads(recording: Recording, leads: Sequence[str] | None) -> Usable:
    """Return the named leads, or else all the live ones that the recording holds.

    Raises:
        InputError: If a named lead is missing or dead, or if these leads are no sound ECG.
    """
    chosen = _choose(partial(_survey_whole, recording), leads)
    signal_mv = filtered(observe(recording, chosen.leads), chosen.gaps())
    return Usable(
        leads=chosen.leads,
        signal_mv=signal_mv,
        tracing=chosen.tracing,
        warnings=chosen.warnings(has_gaps=bool(np.isnan(signal_mv).any())),
    )


def choose_in_pieces(
    source: RecordingSource, leads: Sequence[str] | None, n_threads: int
) -> ChosenLeads:
    """Choose and raise as `usable_leads` does, without holding the recording."""
    return _choose(partial(_survey_pieces, source, n_threads), leads)


_Surveyed = tuple[Survey, Floats]  # With its `_limb_errors_mv`.


def _survey_whole(recording: Recording, leads: Sequence[str] | None) -> _Surveyed:
    kept = keep_leads(recording, leads) if leads else recording
    found = survey_recording(kept, BeatSettings())
    return found, np.empty(0) if leads else _limb_errors_mv(kept)


def _survey_pieces(
    source: RecordingSource, n_threads: int, leads: Sequence[str] | None
) -> _Surveyed:
    errors_mv: list[Floats] = []
    found = survey(
        source,
        BeatSettings(),
        leads,
        visit=lambda piece: errors_mv.append(_limb_errors_mv(piece)),
        n_threads=n_threads,
    )
    return found, np.fmax.reduce(errors_mv)


def _limb_errors_mv(recording: Recording) -> Floats:
    """Return how far III, aVR, aVL and aVF ever lie from what I and II give."""
    limbs_mv = recording.signal_mv[:6]
    errors_mv = np.abs(limbs_mv - TWELVE_FROM_EIGHT[:6, :2] @ limbs_mv[:2])
    return np.asarray(np.fmax.reduce(errors_mv[2:], axis=1))


def _choose(
    look: Callable[[Sequence[str] | None], _Surveyed], leads: Sequence[str] | None
) -> ChosenLeads:
    found, errors_mv = look(leads)
    beat = found.beat
    # Signals can be completed even where no beat can be measured.
    harmless = ("missing_leads", "no_beat") if beat else ("missing_leads",)
    problems = [each for each in found.problems if each.name not in harmless]
    # Mere arithmetic on I and II, as a reader's is, adds nothing.
    derived = set(compress(LEADS[2:], errors_mv < 1e-9))
    used = tuple(leads or (lead for lead in found.leads if lead not in derived))
    if beat and (dead := dead_leads(beat, leads or found.leads)):
        names, live = ", ".join(dead), [lead for lead in used if lead not in dead]
        # Other limb leads may have been derived from a dead one, and would pass for sound.
        if leads or not live or set(dead) & set(LIMB):
            raise InputError(
                f"lead {names} is dead: it shows no heartbeat. "
                "Name only sound leads with --leads, or record it again."
            )
        rest = _choose(look, live)
        return replace(rest, remarks=(f"lead {names} is dead, and was not used.", *rest.remarks))
    if beat is None or any(problem.excludes for problem in problems):
        raise InputError(next(problem.message for problem in problems if problem.excludes))
    return ChosenLeads(
        leads=used,
        beat=beat,
        tracing=found.tracing,
        rate_hz=found.opening.rate_hz,
        seconds=found.seconds,
        remarks=(*(each.message for each in problems), *about_channels(found.opening)),
    )


def filtered(used: Observation, gaps: Sequence[Floats]) -> Floats:
    """Return the leads at the model's rate and band, with NaN in each one's `gaps`."""

    def lost(rate_hz: float, n_samples: int) -> Bools:
        return np.array([as_mask(own, rate_hz, n_samples) for own in gaps])

    signal_mv, missing = used.signal_mv, np.isnan(used.signal_mv)
    if not missing.any() and not any(map(len, gaps)):
        return band_pass(resample(signal_mv, used.rate_hz)).astype(np.float32)
    signal_mv = bridge(signal_mv, missing | lost(used.rate_hz, signal_mv.shape[1]), used.rate_hz)
    filtered_mv = band_pass(resample(signal_mv, used.rate_hz)).astype(np.float32)
    at = np.rint(np.arange(filtered_mv.shape[1]) * used.rate_hz / RATE_HZ).astype(int)
    filtered_mv[lost(RATE_HZ, len(at)) | missing.take(at, axis=1, mode="clip")] = np.nan
    return filtered_mv
