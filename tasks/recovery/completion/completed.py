"""Twelve leads with their bands, the answer on ST level and the off-dipole flag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.recovery.calibration.risk import exceeds
from leadwise.tasks.recovery.certificates.moments import Moments
from leadwise.tasks.recovery.completion.calibration import Calibration
from leadwise.tasks.recovery.completion.completer import Completer
from leadwise.tasks.recovery.completion.off_dipole import off_dipole_mv
from leadwise.tasks.recovery.completion.st_answer import ANSWERS, answer_st


@dataclass(frozen=True, kw_only=True)
class Completed:
    """One record. The arrays are (12, n_samples), and an observed lead is its own band."""

    leads: tuple[str, ...]  # Those observed.
    signal_mv: Floats
    low_mv: Floats
    high_mv: Floats
    st_answer: str  # One of `ANSWERS`.
    off_dipole_mv: float | None  # None without beats.
    off_dipole_flag: bool | None  # None then too, and if too few patients calibrated it.


def complete_leads(
    completer: Completer,
    moments: dict[str, Moments],
    calibration: Calibration,
    signal_mv: Floats,
    leads: Sequence[str],
) -> list[Completed]:
    """Complete (n_records, len(leads), n_samples), which are at 100 Hz and 0.5 to 40 Hz."""
    if np.isinf(calibration.factors).any():
        promises = calibration.promises
        raise InputError(
            f"no band can promise {promises.coverage:.0%} from the {calibration.n_patients} "
            "patients who calibrated it. Give --calibrate clean twelve-lead recordings of "
            f"{promises.least_patients} at the very least, and better 100."
        )
    completion = completer.complete(signal_mv, leads)
    spread_mv = completion.spread_mv
    reach_mv = calibration.factors[:, None].astype(spread_mv.dtype) * spread_mv
    answers = answer_st(completion.st_score, calibration.st_threshold)
    energy_mv = off_dipole_mv(completion, moments, signal_mv, leads)
    flags = exceeds(energy_mv, calibration.flag_threshold_mv)
    return [
        Completed(
            leads=tuple(leads),
            signal_mv=record_mv,
            low_mv=record_mv - reach_mv[row],
            high_mv=record_mv + reach_mv[row],
            st_answer=ANSWERS[answers[row]],
            off_dipole_mv=None if np.isnan(energy_mv[row]) else float(energy_mv[row]),
            off_dipole_flag=None if np.isnan(flags[row]) else bool(flags[row]),
        )
        for row, record_mv in enumerate(completion.signal_mv)
    ]
