"""The records in arrays of many recordings, which a folder or a manifest may hold."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from posixpath import splitext
from typing import NamedTuple

from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import choose_stretch
from leadwise.tasks.io.cohorts.listing import (
    ListedRecord,
    ListedSource,
    Listing,
    PackedSource,
    share_patients,
    unpack,
)
from leadwise.tasks.io.delimited import is_blank
from leadwise.tasks.io.formats.arrays import ArraySource, Stack
from leadwise.tasks.io.formats.contents import NoSignalError
from leadwise.tasks.io.labels import about_order
from leadwise.tasks.io.s3 import N_CONNECTIONS
from leadwise.tasks.io.source import File, RecordingSource, faults_of

_NO_PATIENT_IDS = (
    "The array gives no patient several records, so each record counts as a patient. A manifest "
    "can give its records patients, labels and splits."
)
_PLAIN_WFDB = ((".hea", ".dat"), (".hea", ".mat"))  # A folder lists only the header of these.
# What a file holds: many recordings, something else, or (None) one recording, sound or not.
_Held = Stack | NoSignalError | None


class _Found(NamedTuple):
    entry: ListedRecord
    longer_id: str = ""  # For when another record has the same id.
    patient: str = ""  # As its file has it.


def list_stack(name: str, source: RecordingSource) -> Listing:
    """List an array that is itself the cohort."""
    with faults_of(source.file):
        if not isinstance(source, ArraySource) or source.stack() is None:
            raise InputError(
                "it holds one recording. Name an array of records by leads by samples, a folder "
                "of recordings, or a manifest."
            )
    entries = unstacked([ListedRecord(record_id=name, patient_id=name, source=source)])
    notes = () if share_patients(entries) else (_NO_PATIENT_IDS,)
    return Listing(name=name, entries=entries, notes=(*_about_order(entries[0].source), *notes))


def _about_order(source: ListedSource | None) -> list[str]:
    """One record speaks for its array. A fault is left for each record to report."""
    assert isinstance(source, ArraySource)
    with suppress(InputError), faults_of(source.file):
        stretch = choose_stretch(source.channels(), source.options)
        return about_order(list(stretch.by_lead) if stretch.naming.is_order_assumed else [])
    return []


def unstacked(entries: Sequence[ListedRecord]) -> list[ListedRecord]:
    """Put each record of a stack in its file's place, and drop arrays that are no recordings.

    A file that is alone stays, so that reading it says what is wrong.
    """
    record = _asked_for(entries[0]) if entries else None
    if taken := {file for entry in entries if entry.source for file in _parts_of(entry.source)}:
        entries = [e for e in entries if not e.source or unpack(e.source).file not in taken]
    if record is None and not _has_arrays(entries):
        return list(entries)
    held = _look_in(entries)
    counts = {each.n_records for each in held if isinstance(each, Stack)}
    found: list[_Found] = []
    for entry, each in zip(entries, held, strict=True):
        if isinstance(each, Stack):
            found += _records(entry, each, _chosen(entry, each))
        elif record is None and (len(entries) == 1 or not (each or _is_labels(entry, counts))):
            found.append(_Found(entry))
    if record is not None and not found:
        stack = next((each for each in held if isinstance(each, Stack)), None)
        fix = stack.how_to_choose if stack else "--record is only for arrays of many recordings."
        raise InputError(f"There is no record {record}. {fix}")
    return _named(found)


def _parts_of(source: ListedSource) -> Sequence[File]:
    """A WFDB header may name the headers of its segments, or a .mat file of another stem."""
    is_plain = isinstance(source, PackedSource) and source.place.endings in _PLAIN_WFDB
    return () if is_plain else unpack(source).files[1:]


def _has_arrays(entries: Iterable[ListedRecord]) -> bool:
    return any(isinstance(entry.source, ArraySource) for entry in entries)


def picked_from_stacks(
    entries: Sequence[ListedRecord], cells: Iterable[tuple[str, str, str]]
) -> list[ListedRecord]:
    """Give each row of a manifest the record that it names in a stack, or all if it names none.

    Args:
        cells: Each row's `record`, `record_id` and `patient_id`, any of which may be empty.
    """
    if not _has_arrays(entries):
        return list(entries)
    found: list[_Found] = []
    for entry, stack, (record, own_id, patient) in zip(
        entries, _look_in(entries), cells, strict=True
    ):
        if not isinstance(stack, Stack):
            found.append(_Found(entry))
        elif not (record or own_id):
            found += _records(entry, stack, _chosen(entry, stack), patient)
        elif not stack.ids and stack.index_of(record) is None:
            # To take an id that counts from 1 for an index would shift every label by a record.
            raise InputError(
                f"the array of record {own_id or record} has no ids. Give each row's index in it, "
                f"from 0 to {stack.n_records - 1}, in a column named record."
            )
        elif (index := stack.index_of(record or own_id)) is None:
            found.append(_Found(replace(entry, source=None, record_id=own_id or record)))
        else:
            (picked,) = _records(entry, stack, [index], patient)
            picked.entry.record_id = own_id or picked.entry.record_id
            found.append(picked._replace(longer_id="") if own_id else picked)
    if not any(each.entry.source for each in found):
        raise InputError("none of its records is in its array. Use the ids that the array has.")
    return _named(found)


def is_stacked(source: ListedSource | None) -> bool:
    """Return whether a record is one of many in its file, whose name then does not identify it."""
    return isinstance(source, ArraySource) and source.index is not None


def _look_in(entries: Sequence[ListedRecord]) -> list[_Held]:
    """Open each file once, however many entries name it, with several requests to S3 in flight."""

    def key(source: ArraySource) -> tuple[File, str | None]:
        return source.file, source.options.array

    sources = [each.source if isinstance(each.source, ArraySource) else None for each in entries]
    distinct = {key(source): source for source in sources if source}
    if all(source.paths for source in distinct.values()):
        held = dict(zip(distinct, map(_held, distinct.values()), strict=True))
    else:  # Threads that each silence warnings would leave them silenced.
        with warnings.catch_warnings(), ThreadPoolExecutor(N_CONNECTIONS) as pool:
            held = dict(zip(distinct, pool.map(_held, distinct.values()), strict=True))
    return [held[key(source)] if source else None for source in sources]


def _held(source: ArraySource) -> _Held:
    try:
        with faults_of(source.file):
            try:
                stack = source.stack()
            except NoSignalError as error:
                return error.with_traceback(None)
            _ = stack and (stack.ids, stack.patients)  # Any fault in these is the file's.
            return stack
    except InputError:
        return None


def _is_labels(entry: ListedRecord, counts: set[int]) -> bool:
    """Return whether a file lies beside an array of so many recordings to describe them."""
    if counts and isinstance(entry.source, ArraySource):
        with suppress(InputError), faults_of(entry.source.file):
            return entry.source.describes_records(counts)
    return False


def _chosen(entry: ListedRecord, stack: Stack) -> Sequence[int]:
    record = _asked_for(entry)
    if record is None:
        return range(stack.n_records)
    return [] if (index := stack.index_of(record)) is None else [index]


def _asked_for(entry: ListedRecord) -> str | None:
    return entry.source.options.record if entry.source else None


def _records(
    entry: ListedRecord, stack: Stack, indices: Sequence[int], patient_id: str = ""
) -> Iterator[_Found]:
    assert isinstance(entry.source, ArraySource)
    stem = splitext(entry.source.file.name)[0]
    for index in indices:
        record = replace(
            entry,
            record_id=(stack.ids and stack.ids[index]) or f"{stem}_{index}",
            patient_id=patient_id,
            source=entry.source.record(stack, index),
            details=dict(entry.details),
        )
        patient = stack.patients[index] if stack.patients else ""
        yield _Found(record, f"{entry.record_id}_{index}", patient)


def _named(found: Sequence[_Found]) -> list[ListedRecord]:
    """Settle ids that clash, and name each patient by a record.

    A file's own number for a patient may be the hospital's, so it only groups records.
    """
    uses = Counter(each.entry.record_id for each in found)
    first_record: dict[str, str] = {}
    for entry, longer_id, patient in found:
        if longer_id and uses[entry.record_id] > 1:
            entry.record_id = longer_id
        if not entry.patient_id:
            own = entry.record_id
            entry.patient_id = (
                own if _is_unknown(patient) else first_record.setdefault(patient, own)
            )
    return [each.entry for each in found]


def _is_unknown(patient: str) -> bool:
    return is_blank(patient) or patient == "nan"
