"""EDF and EDF+, read a stretch at a time. The format is at https://www.edfplus.info/specs.

edfio maps the whole file, which a bucket does not allow, and which counts as memory once read.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leadwise.tasks.arrays import Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import Channel, units_per_mv
from leadwise.tasks.io.labels import name_channels
from leadwise.tasks.io.recording import MIB, Samples, check_size
from leadwise.tasks.io.samples import rows_on_demand
from leadwise.tasks.io.source import File, RecordingSource, checked_size, decode, read_range

_HEADER_BYTES = 256  # For the file, and again for each signal.
# The width of each of the signals' fields, and whether we read it.
_FIELDS = ((16, True), (80, False), *[(8, True)] * 5, (80, True), (8, True))
_ANNOTATIONS = "EDF Annotations"
_BLOCK_START = re.compile(rb"\+(\d+(?:\.\d*)?)\x14\x14")
_HIGH_PASS = re.compile(rb"\bHPF?\s*[:=]?\s*(\d*[.,]?\d+)\s*(s)?", re.IGNORECASE)
_SAMPLE = np.dtype("<i2")
_READ_BYTES = 16 * MIB


class _EdfSignal(NamedTuple):
    label: str
    unit: str
    physical: tuple[float, float]  # The values that the two below stand for.
    digital: tuple[float, float]
    high_pass_hz: float | None
    first: int  # Its first sample's place in a block.
    per_block: int


@dataclass(frozen=True, kw_only=True)
class _Blocks:
    """The file's data records. Each holds the same span of time, of one signal after another."""

    file: File
    offset: int
    n_blocks: int
    n_samples: int  # In a block, of all the signals.
    seconds: float
    clock: _EdfSignal | None  # It gives each block's time, if the file may have breaks.

    def read(self, signals: Sequence[_EdfSignal], first: int, stop: int) -> Ints:
        """Return (n_signals, stop - first) of signals that have one rate."""
        per_block = signals[0].per_block
        blocks = range(first // per_block, -(-stop // per_block))
        if self.clock:
            self._refuse_breaks(self.clock, blocks)
        if self.n_samples * _SAMPLE.itemsize > _READ_BYTES:
            return np.array([self._within_blocks(each, blocks, first, stop) for each in signals])
        parts = [
            np.array([some[:, each.first : each.first + per_block].ravel() for each in signals])
            for some in self._whole_blocks(blocks)
        ]
        return np.hstack(parts)[:, first % per_block :][:, : stop - first]

    def _whole_blocks(self, blocks: range) -> Iterator[Ints]:
        n_together = max(1, _READ_BYTES // (self.n_samples * _SAMPLE.itemsize))
        for at in blocks[::n_together]:
            n_samples = min(n_together, blocks.stop - at) * self.n_samples
            yield self._samples(at * self.n_samples, n_samples).reshape(-1, self.n_samples)

    def _within_blocks(self, signal: _EdfSignal, blocks: range, first: int, stop: int) -> Ints:
        """Some programs write a whole recording as one block."""
        parts = []
        for block in blocks:
            start, end = np.clip(np.array([first, stop]) - block * signal.per_block, 0, None)
            at = block * self.n_samples + signal.first + int(start)
            parts.append(self._samples(at, int(min(end, signal.per_block) - start)))
        return np.concatenate(parts)

    def _samples(self, first: int, n_samples: int) -> Ints:
        offset = self.offset + first * _SAMPLE.itemsize
        return np.frombuffer(read_range(self.file, offset, n_samples * _SAMPLE.itemsize), _SAMPLE)

    def _refuse_breaks(self, clock: _EdfSignal, blocks: range) -> None:
        """Compare the blocks' start times, allowing for rounding."""
        if len(blocks) < 2:
            return
        starts_s = [
            float(start)
            for some in self._whole_blocks(blocks)
            for text in some[:, clock.first : clock.first + clock.per_block]
            for start in _BLOCK_START.findall(text.tobytes())[:1]
        ]
        if len(breaks := np.flatnonzero(np.abs(np.diff(starts_s) - self.seconds) > 0.001)):
            raise InputError(
                "the recording has breaks in time, one of them after "
                f"{(blocks.start + breaks[0] + 1) * self.seconds:,g} s of signal. "
                "Choose a continuous part with --start and --duration."
            )


class EdfSource(RecordingSource):
    """An EDF file with no breaks in time."""

    def channels(self) -> list[Channel]:
        blocks, signals = _read_header(self.file)
        labels = [signal.label or "signal" for signal in signals]  # EDF has no standard order.
        leads = name_channels(labels, self.options).leads
        used = [signal for signal, lead in zip(signals, leads, strict=True) if lead]
        stored: dict[_EdfSignal, Samples] = {}
        for per_block in {signal.per_block for signal in used}:
            alike = [signal for signal in used if signal.per_block == per_block]
            read = partial(blocks.read, alike)
            rows = rows_on_demand(read, len(alike), per_block * blocks.n_blocks)
            stored.update(zip(alike, rows, strict=True))
        return [
            _channel(label, signal, stored[signal], blocks.seconds, self.options.units_per_mv)
            if signal in stored
            else Channel(label=label)
            for label, signal in zip(labels, signals, strict=True)
        ]


def _read_header(file: File) -> tuple[_Blocks, list[_EdfSignal]]:
    """Return the layout of the blocks, and the signals that are no annotations."""
    size = checked_size(file)
    start = read_range(file, 0, _HEADER_BYTES)
    promised, seconds, n_signals = int(start[236:244]), float(start[244:252]), int(start[252:256])
    check_size(0, n_signals)
    if not start.startswith(b"0") or n_signals < 1 or not seconds > 0:
        raise InputError("it is no EDF file with signals in it. Export it again as EDF or EDF+.")
    signals = list(_signals(read_range(file, _HEADER_BYTES, n_signals * _HEADER_BYTES), n_signals))
    offset, n_samples = _HEADER_BYTES * (1 + n_signals), sum(each.per_block for each in signals)
    n_blocks = max(size - offset, 0) // (n_samples * _SAMPLE.itemsize)
    if n_blocks < promised:
        raise InputError(
            f"the file is truncated: it holds {n_blocks:,} of {promised:,} blocks. Copy it again."
        )
    clock = next((each for each in signals if each.label == _ANNOTATIONS), None)
    blocks = _Blocks(
        file=file,
        offset=offset,
        n_blocks=n_blocks,  # A recorder that was cut off leaves its count too low, or at -1.
        n_samples=n_samples,
        seconds=seconds,
        clock=clock if start[192:].startswith(b"EDF+D") else None,
    )
    return blocks, [each for each in signals if each.label != _ANNOTATIONS]


def _signals(header: bytes, n_signals: int) -> Iterator[_EdfSignal]:
    columns, at, first = [], 0, 0
    for width, is_read in _FIELDS:
        if is_read:
            columns.append([header[at + n * width :][:width].strip() for n in range(n_signals)])
        at += n_signals * width
    for label, unit, *ranges, filters, per_block in zip(*columns, strict=True):
        low, high, digital_low, digital_high = map(float, ranges)
        if int(per_block) < 0:
            raise InputError("its header is damaged. Copy or export it again.")
        yield _EdfSignal(
            label=label.decode("latin-1"),
            unit=unit.decode() if unit.isascii() else decode(unit),
            physical=(low, high),
            digital=(digital_low, digital_high),
            high_pass_hz=_high_pass_hz(filters),
            first=first,
            per_block=int(per_block),
        )
        first += int(per_block)


def _high_pass_hz(filters: bytes) -> float | None:
    """Read ``HP:0.5Hz LP:40Hz``. Some recorders give a time constant, as ``HP:0.3s``."""
    if not (found := _HIGH_PASS.search(filters)):
        return None
    value = float(found[1].replace(b",", b"."))
    return 1 / (math.tau * value) if found[2] and value else value


def _channel(
    label: str, signal: _EdfSignal, stored: Samples, block_s: float, given_per_mv: float | None
) -> Channel:
    """Where the file names no unit, `given_per_mv` is the user's, for its physical values."""
    (low, high), (digital_low, digital_high) = signal.physical, signal.digital
    rate_hz = signal.per_block / block_s
    plain = Channel(label=label, stored=stored, rate_hz=rate_hz, high_pass_hz=signal.high_pass_hz)
    if high == low or digital_high == digital_low:
        return plain
    gain = (digital_high - digital_low) / (high - low)
    physical_per_mv = units_per_mv(signal.unit) or given_per_mv
    return replace(
        plain,
        units_per_mv=physical_per_mv and gain * physical_per_mv,
        baseline=digital_low - gain * low,
    )
