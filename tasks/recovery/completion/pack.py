"""All that `complete` needs, as one value that holds nothing of any patient."""

from collections.abc import Sequence
from dataclasses import dataclass

from leadwise.tasks.recovery.certificates.moments import Moments
from leadwise.tasks.recovery.completion.calibration import Calibration
from leadwise.tasks.recovery.completion.completer import Completer
from leadwise.tasks.recovery.completion.rebuilt import Trial
from leadwise.tasks.surrogate.trained import Trained


@dataclass(frozen=True, kw_only=True)
class PackedCompleter:
    completer: Completer
    moments: dict[str, Moments]  # Of all training records together. Tiers and flags rest on them.
    calibrations: tuple[Calibration, ...]  # Of two for one span, the better comes first.
    dipole: Trained  # It finds the J points of twelve-lead recordings that recalibrate.


def pack_completer(
    completer: Completer,
    moments: dict[str, Moments],
    on_whole_records: Sequence[Calibration],
    trials: Sequence[Trial],
    dipole: Trained,
) -> PackedCompleter:
    """Keep each trial's calibration, and leave its patients behind."""
    calibrations = (*on_whole_records, *(trial.calibration for trial in trials))
    return PackedCompleter(
        completer=completer, moments=moments, calibrations=calibrations, dipole=dipole
    )
