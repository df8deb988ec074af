"""Complete users' recordings of any rates, lengths and leads."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from leadwise.jobs.answers.completion.usable import (
    Usable,
    choose_in_pieces,
    sound_samples,
    usable_leads,
)
from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.open import Input
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.io.pieces import read_pieces
from leadwise.tasks.leads.names import lead_vectors, undetermined
from leadwise.tasks.leads.sets import Leads
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.electrodes import INVERTED
from leadwise.tasks.measurements.examination import MeasurementModel, examine
from leadwise.tasks.reconstruction.amplitudes import LeadAmplitudes, estimate_amplitudes
from leadwise.tasks.reconstruction.calibration import Calibration, calibration_for, exceeds
from leadwise.tasks.reconstruction.evidence import off_dipole_mv
from leadwise.tasks.reconstruction.pack import PackedCompleter
from leadwise.tasks.reconstruction.reconstructors import usual_segments
from leadwise.tasks.reconstruction.windows import Excerpts
from leadwise.tasks.signal.tracing import Tracing

_UNMEASURED = "it holds no run of whole, conducted beats, so no amplitude or finding is given."


@dataclass(frozen=True, kw_only=True)
class CompletionMethod:
    """The trained parts that complete recordings, and what the user said of all of them."""

    packed: PackedCompleter
    measuring: MeasurementModel
    leads: Leads | None = None  # None stands for those that each holds.
    stated: Patient = Patient()  # noqa: RUF009

    def patient(self, each: Input) -> Patient:
        return self.stated.filled_from(each.details)


@dataclass(frozen=True, kw_only=True)
class Completed:
    """One record. The arrays are (12, n_samples), and an observed lead is its own band."""

    leads: tuple[str, ...]  # Those observed.
    signal_mv: Floats
    low_mv: Floats
    high_mv: Floats
    band_width_mv: float | None  # The mean in the reconstructed leads, if there are any.
    segment_reach_mv: Floats  # (12, len(SEGMENTS)): the band's mean half-width in each segment.
    off_dipole_mv: float | None  # None without beats.
    off_dipole_flag: bool | None  # None then too, and if too few patients calibrated it.
    amplitudes: LeadAmplitudes | None = None  # None if no beat could be measured.


def complete_leads(
    packed: PackedCompleter,
    signal_mv: Floats,
    leads: Sequence[str],
    patients: Sequence[Patient] = (),
    excerpts: Excerpts | None = None,
) -> list[Completed]:
    """Complete (n_records, len(leads), n_samples), which are at 100 Hz and 0.5 to 40 Hz."""
    calibration = calibration_for(packed.calibrations, leads)
    if np.isinf(calibration.factors).any():
        promises = calibration.promises
        raise InputError(
            f"no band can promise {promises.coverage:.0%} from the {calibration.n_patients} "
            "patients who calibrated it. Give --calibrate clean twelve-lead recordings of "
            f"{promises.least_patients} at the very least, and better 100."
        )
    completion = packed.completer.complete(signal_mv, leads, excerpts, patients=patients)
    spread_mv = completion.spread_mv
    reach_mv = calibration.factors[:, None].astype(spread_mv.dtype) * spread_mv
    energy_mv = off_dipole_mv(completion, packed.moments, signal_mv, leads, excerpts)
    missing = undetermined(lead_vectors(leads))
    segments = usual_segments(completion.qrs_sample, signal_mv.shape[2])
    segments = excerpts.of(segments) if excerpts else segments
    segments = segments | ~segments.any(axis=2, keepdims=True)  # Without beats, all of it counts.
    by_segment_mv = reach_mv @ (segments / segments.sum(axis=2, keepdims=True)).mT
    return [
        Completed(
            leads=tuple(leads),
            signal_mv=record_mv,
            low_mv=record_mv - reach_mv[row],
            high_mv=record_mv + reach_mv[row],
            band_width_mv=2 * float(reach_mv[row, missing].mean()) if missing.any() else None,
            segment_reach_mv=by_segment_mv[row],
            off_dipole_mv=None if np.isnan(energy_mv[row]) else float(energy_mv[row]),
            off_dipole_flag=is_unusual(calibration, float(energy_mv[row])),
        )
        for row, record_mv in enumerate(completion.signal_mv)
    ]


def is_unusual(calibration: Calibration, energy_mv: float) -> bool | None:
    flag = exceeds(np.array(energy_mv), calibration.flag_threshold_mv)
    return None if np.isnan(flag) else bool(flag)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What came of one recording. A faulty file gives a reason, and no error."""

    completed: Completed | None = None
    failed_because: str | None = None
    warnings: tuple[str, ...] = ()
    long_s: float | None = None  # Its length, if it was left to be completed in pieces.


def failure(each: Input, error: InputError | OSError) -> Attempt:
    if isinstance(error, InputError):
        return Attempt(failed_because=str(error).removeprefix(f"{each.source.file.name}: "))
    return Attempt(failed_because=f"it cannot be read ({error.strerror}).")


def complete_recordings(inputs: Sequence[Input], *, method: CompletionMethod) -> list[Attempt]:
    """Complete each short recording."""
    attempts: dict[int, Attempt] = {}
    alike: defaultdict[tuple[Leads, int], dict[int, Usable]] = defaultdict(dict)
    for index, found in enumerate(_read(each, method.leads) for each in inputs):
        if isinstance(found, Usable):
            alike[found.leads, int(found.sound.sum())][index] = found
        else:
            attempts[index] = found
    for group in alike.values():
        patients = [method.patient(inputs[index]) for index in group]
        done = _complete_alike(method, list(group.values()), patients)
        attempts.update(zip(group, done, strict=True))
    return [attempts[index] for index in range(len(inputs))]


def list_lead_sets(inputs: Sequence[Input]) -> list[Leads]:
    """Return the leads that each sound recording would be completed from, if none were named."""
    lead_sets = []
    for each in inputs:
        if isinstance(found := _read(each, None), Usable):
            lead_sets.append(found.leads)
        elif found.long_s:
            with suppress(InputError, OSError):
                lead_sets.append(choose_in_pieces(each.source, None, n_threads=1).leads)
    return lead_sets


def _read(each: Input, leads: Leads | None) -> Usable | Attempt:
    try:
        piece = next(read_pieces(each.source))
        if piece.is_whole and piece.recording:
            return usable_leads(piece.recording, leads)
    except (InputError, OSError) as error:
        return failure(each, error)
    return Attempt(long_s=piece.total_s)


def _complete_alike(
    method: CompletionMethod, group: list[Usable], patients: list[Patient]
) -> list[Attempt]:
    # The gaps are cut out, so that nothing is made of them.
    signal_mv = np.array([each.signal_mv[:, each.sound] for each in group])
    try:
        found = complete_leads(method.packed, signal_mv, group[0].leads, patients)
    except InputError as error:
        return [Attempt(failed_because=str(error))] * len(group)
    measured = measure_leads(method, [each.tracing for each in group], patients)
    return [
        Attempt(
            completed=replace(with_gaps(completed, usable.signal_mv), amplitudes=amplitudes),
            warnings=(*warnings, *usable.warnings),
        )
        for completed, usable, (amplitudes, warnings) in zip(found, group, measured, strict=True)
    ]


def measure_leads(
    method: CompletionMethod, tracings: Sequence[Tracing | None], patients: Sequence[Patient]
) -> list[tuple[LeadAmplitudes | None, list[str]]]:
    """Return each record's amplitudes, and the doubts that `analyze` would have of its leads."""
    assert method.packed.amplitudes
    held = {at: each for at, each in enumerate(tracings) if each}
    examined = examine(method.measuring, map(str, held), held.values())
    estimated = estimate_amplitudes(method.packed.amplitudes, examined, [patients[i] for i in held])
    found: list[tuple[LeadAmplitudes | None, list[str]]] = [(None, [_UNMEASURED])] * len(tracings)
    for at, examination, amplitudes in zip(held, examined, estimated, strict=True):
        flags = dict(examination.flags)
        if INVERTED in flags:
            flags[INVERTED] += " Its signals were completed as it was recorded."
        if because := examination.measurement.st_affected_because:
            flags["st"] = f"its ST levels and findings are in doubt: {because}."
        found[at] = amplitudes, list(flags.values())
    return found


def by_arithmetic(leads: Leads, seen_mv: Floats) -> Floats:
    """Return the twelve leads from (n_leads, n_samples), NaN where its sound ones give none."""
    vectors = lead_vectors(leads)
    weights = (lead_vectors(LEADS) @ np.linalg.pinv(vectors)).round(9)
    for row, lead in enumerate(LEADS):
        if lead in leads:
            weights[row] = np.array(leads) == lead
    known_mv: Floats = weights @ np.nan_to_num(seen_mv)
    known_mv[((weights != 0) @ np.isnan(seen_mv)) | undetermined(vectors)[:, None]] = np.nan
    return known_mv


def with_gaps(completed: Completed, seen_mv: Floats) -> Completed:
    """Put back the gaps of `seen_mv`, which were cut out before it was completed."""
    sound = sound_samples(seen_mv)
    if sound.all():
        return completed
    known_mv = by_arithmetic(completed.leads, seen_mv[:, ~sound])

    def spread(sound_mv: Floats) -> Floats:
        whole_mv = np.empty((len(LEADS), len(sound)), sound_mv.dtype)
        whole_mv[:, sound], whole_mv[:, ~sound] = sound_mv, known_mv
        return whole_mv

    return replace(
        completed,
        signal_mv=spread(completed.signal_mv),
        low_mv=spread(completed.low_mv),
        high_mv=spread(completed.high_mv),
    )
