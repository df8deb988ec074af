"""Complete a recording that is too long to hold, by way of files in the output folder.

It is read twice in pieces, to choose its leads and to filter them. At the model's rate an hour fits
in memory. The QRS detector weighs the leads over all that it is given, so it is given that much.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from leadwise.jobs.answers.completion.compute import (
    Attempt,
    Completed,
    CompletionMethod,
    by_arithmetic,
    complete_leads,
    failure,
    is_unusual,
    measure_leads,
    with_gaps,
)
from leadwise.jobs.answers.completion.files import ARRAYS
from leadwise.jobs.answers.completion.spool import Spool, SpoolError
from leadwise.jobs.answers.completion.usable import (
    ChosenLeads,
    choose_in_pieces,
    filtered,
    sound_samples,
)
from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.cohorts.open import Input
from leadwise.tasks.io.observe import Observation, observe
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.io.pieces import Piece, read_pieces
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.reconstruction.calibration import Calibration, calibration_for
from leadwise.tasks.reconstruction.windows import Excerpts
from leadwise.tasks.signal.beats import N_SAMPLES, RATE_HZ
from leadwise.tasks.signal.filtering import resampling_ratio
from leadwise.tasks.signal.survey import held_leads

_PART_S = 3_600
_MARGIN_S = 30  # The detector judges a complex by the 14 s around it.
_FADE_S = 2  # Two parts may time a complex a sample apart, which would leave a step at their cut.
_OPENING_S = 60  # More than is drawn.


@contextmanager
def completed_in_pieces(
    each: Input, method: CompletionMethod, folder: Path, n_threads: int
) -> Iterator[tuple[Attempt, dict[str, Spool]]]:
    """Yield the findings on the whole with its opening samples, and each of `ARRAYS` in full."""
    with ExitStack() as stack:
        whole: dict[str, Spool] = {}
        try:
            chosen = choose_in_pieces(each.source, method.leads, n_threads)
            n_samples = _at_model_rate(chosen.seconds, chosen.rate_hz)
            for name in ARRAYS:
                whole[name] = stack.enter_context(closing(Spool(folder, len(LEADS), n_samples)))
            with closing(Spool(folder, len(chosen.leads), n_samples)) as seen:
                for piece in read_pieces(each.source):
                    seen.put(*_filter_piece(piece, chosen))
                attempt = _complete_parts(method, method.patient(each), chosen, seen, whole)
        except SpoolError:
            raise
        except (InputError, OSError) as error:
            attempt = failure(each, error)
        yield attempt, whole


def _at_model_rate(time_s: float, rate_hz: float) -> int:
    """Count the resampled samples before a time."""
    return math.ceil(round(time_s * rate_hz) * resampling_ratio(rate_hz))


def _filter_piece(piece: Piece, chosen: ChosenLeads) -> tuple[int, Floats]:
    """Return where a piece starts at the model's rate, and its leads between its cuts."""
    rate_hz, ratio = chosen.rate_hz, resampling_ratio(chosen.rate_hz)
    first, stop = (_at_model_rate(time_s, rate_hz) for time_s in (piece.start_s, piece.stop_s))
    piece_mv = np.full((len(chosen.leads), stop - first), np.nan, np.float32)
    if piece.recording and (leads := held_leads(piece.recording, chosen.leads)):
        # It is lengthened back to a sample that the two rates share, to fall on the whole's grid.
        n_periods, n_early = divmod(round(piece.offset_s * rate_hz), ratio.denominator)
        signal_mv = np.pad(
            observe(piece.recording, leads).signal_mv, [(0, 0), (n_early, 0)], "edge"
        )
        rows = [chosen.leads.index(lead) for lead in leads]
        gaps = [own - (piece.offset_s - n_early / rate_hz) for own in chosen.gaps()]
        used = Observation(leads=leads, signal_mv=signal_mv, rate_hz=rate_hz)
        at = first - n_periods * ratio.numerator
        piece_mv[rows] = filtered(used, [gaps[row] for row in rows])[:, at : at + stop - first]
    return first, piece_mv


def _complete_parts(
    method: CompletionMethod,
    patient: Patient,
    chosen: ChosenLeads,
    seen: Spool,
    whole: dict[str, Spool],
) -> Attempt:
    """Fill `whole` in equal parts, each of which sees a margin of its neighbours."""
    leads, packed = chosen.leads, method.packed
    n_parts, margin = math.ceil(seen.n_samples / (_PART_S * RATE_HZ)), _MARGIN_S * RATE_HZ
    parts, n_sound, fade, has_gaps = [], [], _FADE_S * RATE_HZ, False
    for first, stop in pairwise(seen.n_samples * at // n_parts for at in range(n_parts + 1)):
        n_before = min(first, margin)
        seen_mv = seen.get(first - n_before, stop + margin)
        own, sound = slice(n_before, n_before + stop - first + fade), sound_samples(seen_mv)
        has_gaps |= not sound.all()
        if sound.sum() < N_SAMPLES or not sound[own].any():
            known_mv = by_arithmetic(leads, seen_mv[:, own])
            for spool in whole.values():
                spool.put(first, known_mv)
            continue
        excerpts = Excerpts(np.array([sound[:n_before].sum()]), int(sound[own].sum()))
        [part] = complete_leads(packed, seen_mv[None, :, sound], leads, [patient], excerpts)
        part = with_gaps(part, seen_mv[:, own])
        for name, spool in whole.items():
            _fade_in(spool, first, getattr(part, name), fade if first else 0)
        part = _with_opening(part, whole, 0)  # Its samples are let go before the next is made.
        parts.append(part)
        n_sound.append(excerpts.n_samples)
    if not parts:
        raise InputError("its leads are never sound together. Name fewer with --leads.")
    pooled = _pooled(parts, n_sound, calibration_for(packed.calibrations, leads))
    [(amplitudes, warnings)] = measure_leads(method, [chosen.tracing], [patient])
    return Attempt(
        completed=replace(_with_opening(pooled, whole, _OPENING_S), amplitudes=amplitudes),
        warnings=(*warnings, *chosen.warnings(has_gaps=has_gaps)),
    )


def _fade_in(spool: Spool, first: int, part_mv: Floats, n_shared: int) -> None:
    """Write a part, which gradually takes over the samples that it shares with the one before."""
    apart_mv = np.nan_to_num(spool.get(first, first + n_shared) - part_mv[:, :n_shared])
    part_mv[:, :n_shared] += np.linspace(1, 0, n_shared) * apart_mv
    spool.put(first, part_mv)


def _with_opening(completed: Completed, whole: dict[str, Spool], seconds: int) -> Completed:
    signal_mv, low_mv, high_mv = (whole[name].get(0, seconds * RATE_HZ) for name in ARRAYS)
    return replace(completed, signal_mv=signal_mv, low_mv=low_mv, high_mv=high_mv)


def _pooled(parts: Sequence[Completed], n_sound: list[int], calibration: Calibration) -> Completed:
    """Weigh each part by its sound samples. One without beats has no energy."""
    weights = np.array(n_sound)
    widths_mv, energies_mv = np.array(
        [(each.band_width_mv, each.off_dipole_mv) for each in parts], dtype=float
    ).T
    energy_mv = math.nan
    if (known := ~np.isnan(energies_mv)).any():
        energy_mv = math.sqrt(np.average(energies_mv[known] ** 2, weights=weights[known]))
    width_mv = float(np.average(widths_mv, weights=weights))
    return replace(
        parts[0],
        band_width_mv=None if math.isnan(width_mv) else width_mv,
        segment_reach_mv=np.average([each.segment_reach_mv for each in parts], 0, weights),
        off_dipole_mv=None if math.isnan(energy_mv) else energy_mv,
        off_dipole_flag=is_unusual(calibration, energy_mv),
    )
