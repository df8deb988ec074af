"""Complete a batch of users' recordings, of any rates, lengths and leads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.cohorts.inputs import Input
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.read import read_recording
from leadwise.tasks.recovery.completion.calibration import calibration_for
from leadwise.tasks.recovery.completion.completed import Completed, complete_leads
from leadwise.tasks.recovery.completion.pack import PackedCompleter
from leadwise.tasks.recovery.completion.usable import Usable, usable_leads
from leadwise.tasks.recovery.lead_sets import Leads


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What came of one recording. A faulty file gives a reason, and no error."""

    completed: Completed | None = None
    failed_because: str | None = None
    warnings: tuple[str, ...] = ()


def complete_recordings(
    inputs: Sequence[Input], *, packed: PackedCompleter, leads: Leads | None
) -> list[Attempt]:
    """Complete each recording from `leads`, or else from those that it holds."""
    attempts: dict[int, Attempt] = {}
    alike: defaultdict[tuple[Leads, int], dict[int, Usable]] = defaultdict(dict)
    for index, found in enumerate(_read(each, leads) for each in inputs):
        if isinstance(found, Usable):
            alike[found.leads, found.signal_mv.shape[1]][index] = found
        else:
            attempts[index] = found
    for group in alike.values():
        attempts.update(zip(group, _complete_alike(packed, list(group.values())), strict=True))
    return [attempts[index] for index in range(len(inputs))]


def list_lead_sets(inputs: Sequence[Input]) -> list[Leads]:
    """Return the leads that each sound recording would be completed from, if none were named."""
    found = (_read(each, None) for each in inputs)
    return [each.leads for each in found if isinstance(each, Usable)]


def _read(recording: Input, leads: Leads | None) -> Usable | Attempt:
    path = recording.source.files[0]
    try:
        return usable_leads(read_recording(path, recording.source.options), leads)
    except InputError as error:
        return Attempt(failed_because=str(error).removeprefix(f"{path.name}: "))
    except OSError as error:
        return Attempt(failed_because=f"it cannot be read ({error.strerror}).")


def _complete_alike(packed: PackedCompleter, group: list[Usable]) -> list[Attempt]:
    leads, signal_mv = group[0].leads, np.array([each.signal_mv for each in group])
    calibration = calibration_for(packed.calibrations, leads)
    try:
        found = complete_leads(packed.completer, packed.moments, calibration, signal_mv, leads)
    except InputError as error:
        return [Attempt(failed_because=str(error))] * len(group)
    return [
        Attempt(completed=completed, warnings=usable.warnings)
        for completed, usable in zip(found, group, strict=True)
    ]
