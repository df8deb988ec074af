"""Completes a batch of recordings, and writes their files from the process that computed them."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from leadwise.jobs.answers.completion.compute import (
    Attempt,
    Completed,
    CompletionMethod,
    complete_recordings,
)
from leadwise.jobs.answers.completion.drawing import save_bands
from leadwise.jobs.answers.completion.files import LeadSet, OutputFolder, write_record
from leadwise.jobs.answers.completion.long import completed_in_pieces
from leadwise.jobs.answers.completion.spool import Spool
from leadwise.jobs.answers.completion.summary import completed_row, failed_row
from leadwise.jobs.answers.completion.terminal import Row
from leadwise.jobs.answers.output import written
from leadwise.storage.store import PARTIAL_SUFFIX
from leadwise.tasks.io.cohorts.open import Input
from leadwise.tasks.leads.sets import Leads

_LONGEST_SENT_S = 2 * 3600  # Its arrays take 100 MB, and several times that on their way.


@dataclass(frozen=True, kw_only=True)
class Delivered:
    """What is left of a recording once its files are written."""

    row: Row
    leads: Leads | None = None  # None if it failed.
    completed: Completed | None = None  # Only if the signals are kept.


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """How recordings are completed, and where their signals go."""

    method: CompletionMethod
    origin: str  # Of the model.
    out: OutputFolder | None
    keeps_signals: bool
    n_threads: int
    marker: Path | None = (
        None  # If workers may take part: a file in `out` that proves they reach it.
    )
    _lead_sets: dict[Leads, LeadSet] = field(default_factory=dict)

    def lead_set(self, leads: Leads) -> LeadSet:
        if leads not in self._lead_sets:
            self._lead_sets[leads] = LeadSet.of(leads, self.method.packed, self.origin)
        return self._lead_sets[leads]

    def deliver(self, given: Input, attempt: Attempt) -> Delivered:
        """Finish a recording. A long one is only now completed, by way of temporary files."""
        if attempt.long_s is None:
            return self._deliver(given, attempt, {})
        folder = self.out.path if self.out else Path(tempfile.gettempdir())
        with completed_in_pieces(given, self.method, folder, self.n_threads) as (found, whole):
            return self._deliver(given, found, whole)

    def _deliver(self, given: Input, attempt: Attempt, whole: dict[str, Spool]) -> Delivered:
        if not (completed := attempt.completed):
            return Delivered(row=failed_row(given.record_id, attempt.failed_because))
        lead_set, patient = self.lead_set(completed.leads), self.method.patient(given)
        if files := self.out.files(given.record_id) if self.out else None:
            write_record(files, completed, lead_set, whole)
        if files and files.drawing:
            remarks = [*(f"Warning: {warning}" for warning in attempt.warnings), self.origin]
            save_bands(files.drawing, given.record_id, completed, lead_set, remarks)
        row = completed_row(given.record_id, files, completed, lead_set, attempt.warnings)
        return Delivered(
            row=row | {"age_used": patient.age, "sex_used": patient.sex},
            leads=completed.leads,
            completed=_in_full(completed, whole) if self.keeps_signals else None,
        )


def complete_batch(inputs: Sequence[Input], *, delivery: Delivery) -> list[Delivered | Attempt]:
    """Deliver each recording, or return its attempt if only the driver can."""
    attempts = complete_recordings(inputs, method=delivery.method)
    if delivery.marker and not _is_ours(delivery.marker):
        return list(attempts)
    return [
        attempt
        if delivery.keeps_signals and (attempt.long_s or 0) > _LONGEST_SENT_S
        else delivery.deliver(given, attempt)
        for given, attempt in zip(inputs, attempts, strict=True)
    ]


@contextmanager
def marked(folder: Path) -> Iterator[Path]:
    """Yield a file that is in this folder, and in no other of the same name on another node."""
    marker = folder.absolute() / f"{os.urandom(8).hex()}{PARTIAL_SUFFIX}"
    try:
        with written(marker):
            pass
        yield marker
    finally:
        with suppress(OSError):
            marker.unlink()


def _is_ours(marker: Path) -> bool:
    """What is written is private, so a worker must also be the same user."""
    with suppress(OSError):
        return marker.stat().st_uid == os.geteuid() and os.access(marker.parent, os.W_OK)
    return False


def _in_full(completed: Completed, whole: dict[str, Spool]) -> Completed:
    arrays: dict[str, Any] = {name: each.get(0, each.n_samples) for name, each in whole.items()}
    return replace(completed, **arrays)
