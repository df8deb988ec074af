"""What a user hands to an answer: paths, arrays and recordings, alone or in a list."""

import os
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from leadwise.orchestrator.terminal import tell
from leadwise.tasks.errors import InputError, refuse_urls
from leadwise.tasks.io.channels import Channel
from leadwise.tasks.io.cohorts.listing import record_ids
from leadwise.tasks.io.cohorts.open import Input, find_recordings
from leadwise.tasks.io.labels import LEAD_ORDERS
from leadwise.tasks.io.observe import observe
from leadwise.tasks.io.recording import MAX_CHANNELS, ReadOptions, Recording
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS

OneInput = str | Path | Recording | ArrayLike
Recordings = OneInput | Sequence[OneInput]

_LONE_ID = "recording"
_SHAPES = "(n_samples,), (n_leads, n_samples) or (n_records, n_leads, n_samples)"
_BYTES_A_SAMPLE = 2  # As in the files by whose size work is shared out.


@dataclass(frozen=True, kw_only=True)
class MemorySource(RecordingSource):
    """A recording that was given as a value, and is in no file."""

    name: str
    held: tuple[Channel, ...]

    @property
    def file(self) -> Path:
        return Path(self.name)

    @property
    def n_bytes(self) -> int:
        return _BYTES_A_SAMPLE * sum(len(channel.stored) for channel in self.held)

    def channels(self) -> list[Channel]:
        return list(self.held)


def paths_among(given: Recordings) -> list[Path]:
    """Return the files and folders that were given."""
    paths = [each for each in _items(given) if isinstance(each, str | os.PathLike)]
    refuse_urls(*paths)
    return [Path(path).expanduser() for path in paths]


def find_inputs(
    given: Recordings, options: ReadOptions, *, without: Container[Path] = ()
) -> list[Input]:
    """Return each recording once, in the order given, and with an id of its own.

    A recording in memory is named by its place among them all, from 0.

    Args:
        without: Resolved paths of files and folders to pass over, such as earlier answers.
    """
    items, paths = _items(given), iter(paths_among(given))
    inputs: list[Input] = []
    listed: set[RecordingSource] = set()
    for item in items:
        if isinstance(item, str | os.PathLike):
            found = find_recordings(next(paths), options, without=without, tell=tell)
            inputs += [each for each in found if each.source not in listed]
            listed.update(each.source for each in found)
            continue
        held = list(_channels(item, options))
        for channels in held:
            name = _LONE_ID if len(items) == len(held) == 1 else str(len(inputs))
            source = MemorySource(files=(), options=options, name=name, held=channels)
            inputs.append(Input(record_id=name, patient_id=name, source=source))
    if not inputs:
        raise InputError("No recording was given. Pass a path, an array, or a list of them.")
    return _told_apart(inputs)


def _items(given: Recordings) -> Sequence[OneInput]:
    if isinstance(given, Iterator):  # As from `Path.glob`.
        raise InputError("An iterator was given. Pass a list, as in sorted(folder.glob(...)).")
    # Numbers, or lists of them, are one array, as `tolist` or JSON gives it.
    is_list = isinstance(given, list | tuple) and not (
        given and (isinstance(given[0], Real) or _is_row(given[0]))
    )
    return given if is_list else [given]  # type: ignore[return-value, list-item]


def _is_row(item: object) -> bool:
    return isinstance(item, list | tuple) and bool(item) and isinstance(item[0], Real)


def _told_apart(inputs: list[Input]) -> list[Input]:
    """Name more fully the recordings whose ids clash, as files of two folders can."""
    uses = Counter(each.record_id for each in inputs)
    clashing = [at for at, each in enumerate(inputs) if uses[each.record_id] > 1]
    places = [
        "/".join([*(path.parent.name for path in each.source.paths[:1]), each.record_id])
        for each in (inputs[at] for at in clashing)
    ]
    # The suffix keeps the dots of an id.
    names = record_ids([f"{place}.x" for place in places], keep_folders=True)
    for at, name in zip(clashing, names, strict=True):
        own = inputs[at]
        patient_id = name if own.patient_id == own.record_id else own.patient_id
        inputs[at] = replace(own, record_id=name, patient_id=patient_id)
    return inputs


def _channels(item: OneInput, options: ReadOptions) -> Iterator[tuple[Channel, ...]]:
    """Yield the channels of each recording that a value holds."""
    if isinstance(item, Recording):
        held = observe(item)
        yield tuple(
            Channel(
                label=f"ML{lead}" if item.is_on_torso and lead in LEADS[:3] else lead,
                stored=lead_mv,
                rate_hz=item.rate_hz,
                units_per_mv=1,
                high_pass_hz=item.high_pass_hz,
            )
            for lead, lead_mv in zip(held.leads, held.signal_mv, strict=True)
        )
        return
    signal = _as_records(item)
    if options.rate_hz is None:
        raise InputError("An array has no sampling rate. Pass it, as in rate_hz=500.")
    n_leads = signal.shape[1]
    names = [name if isinstance(name, str) else "" for name in getattr(item, "columns", ())]
    labels = names if len(names) == n_leads else [""] * n_leads
    if not (any(labels) or options.channels or n_leads in (len(options.leads), *LEAD_ORDERS)):
        shape = np.asarray(item).shape
        raise InputError(
            f"An array of shape {shape} was taken for {n_leads} of a recording's leads. "
            f'Name each, as in leads="I,II,V2". For many recordings of one lead, pass '
            "(n_records, 1, n_samples)."
        )
    units = options.units_per_mv or 1
    for record in signal:
        yield tuple(
            Channel(label=label, stored=row, rate_hz=options.rate_hz, units_per_mv=units)
            for label, row in zip(labels, record, strict=True)
        )


def _as_records(item: object) -> np.ndarray:
    """Return (n_records, n_leads, n_samples). Of the last two axes, time is the longer."""
    try:
        signal = np.asarray(item)
        signal = signal if signal.dtype.kind in "iuf" else signal.astype(float)
    except (TypeError, ValueError):
        raise InputError(
            f"A {type(item).__name__} was given that is no array of numbers. Pass a path, a "
            f"Recording, or millivolts of shape {_SHAPES}."
        ) from None
    shape = signal.shape
    signal = signal.reshape((1,) * (3 - signal.ndim) + shape)
    if not 0 < len(shape) <= 3 or not signal.size or min(signal.shape[1:]) > MAX_CHANNELS:
        raise InputError(f"An array of shape {shape} holds no recordings. Pass {_SHAPES}.")
    return signal if signal.shape[1] <= signal.shape[2] else signal.swapaxes(1, 2)
