"""WFDB records, in one segment or many. The common formats are read a stretch at a time."""

import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from itertools import accumulate, compress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import Channel
from leadwise.tasks.io.formats.wfdb_header import Header, Signal, read_header
from leadwise.tasks.io.labels import name_channels
from leadwise.tasks.io.recording import MIB, Samples, check_size
from leadwise.tasks.io.samples import require_samples, rows_on_demand, without_invalid
from leadwise.tasks.io.source import (
    File,
    MissingFileError,
    RecordingSource,
    checked_size,
    read_bytes,
    read_range,
)

_NO_SEGMENT = "~"
_BITS = {16: 16, 32: 32, 80: 8, 212: 12}  # By format, of those that are read a stretch at a time.
_SMALL_BYTES = MIB  # Such a file is read at once.


class WfdbSource(RecordingSource):
    """A header, and the signal files that it names."""

    @property
    def header(self) -> File:
        return next(file for file in self.files if file.name.lower().endswith(".hea"))

    def channels(self) -> list[Channel]:
        header = read_header(self.header)
        if header.segments:
            return self._joined_channels(header)
        leads = name_channels([signal.label for signal in header.signals], self.options).leads
        used = [s for s, lead in zip(header.signals, leads, strict=True) if lead and s.is_recorded]
        stored = self._stored(header, used)
        return [
            _channel(signal, stored[at], header.rate_hz)
            if at in stored and signal.is_recorded
            else Channel(label=signal.label)
            for at, signal in enumerate(header.signals)
        ]

    def _stored(self, header: Header, used: Iterable[Signal]) -> dict[int, Samples]:
        """Return, by their places, the values of the signals in the files that `used` lie in."""
        stored: dict[int, Samples] = {}
        for name in dict.fromkeys(signal.file_name for signal in used):
            signals = {at: s for at, s in enumerate(header.signals) if s.file_name == name}
            rows = _decode_samples(*self._beside(name), list(signals.values()), header.n_samples)
            stored.update(zip(signals, rows, strict=True))
        return stored

    def _joined_channels(self, record: Header) -> list[Channel]:
        """Lay a record's segments end to end. A signal has a gap in each one that lacks it."""
        starts = list(accumulate((length for _, length in record.segments), initial=0))
        headers = {
            name: read_header(self._beside(f"{name}.hea")[0])
            for name in dict.fromkeys(name for name, _ in record.segments if name != _NO_SEGMENT)
        }
        signals: dict[str, Signal] = {}
        for header in headers.values():
            own = {signal.label: signal for signal in header.signals}
            is_plain = len(own) == len(header.signals) and header.rate_hz == record.rate_hz
            if header.segments or not is_plain or any(s.per_frame != 1 for s in own.values()):
                raise InputError(
                    "its segments differ in rate, repeat a label or have segments of their own. "
                    "Pass a segment's header."
                )
            signals |= {label: signal for label, signal in own.items() if label not in signals}
        leads = name_channels(list(signals), self.options).leads
        used = list(compress(signals.values(), leads))

        def read(first: int, stop: int) -> Floats:
            joined = np.full((len(used), stop - first), np.nan)
            for (name, length), start in zip(record.segments, starts, strict=False):
                span = slice(max(first - start, 0), min(stop - start, length))
                if name != _NO_SEGMENT and span.start < span.stop:
                    out = joined[:, start + span.start - first : start + span.stop - first]
                    self._read_segment(replace(headers[name], n_samples=length), span, used, out)
            return joined

        rows = dict(zip(used, rows_on_demand(read, len(used), starts[-1]), strict=True))
        return [
            _channel(each, rows[each], record.rate_hz) if each in rows else Channel(label=label)
            for label, each in signals.items()
        ]

    def _read_segment(self, header: Header, span: slice, used: list[Signal], out: Floats) -> None:
        """Write the signals that a segment holds, at the gains and baselines of `used`."""
        rows = {signal.label: row for row, signal in enumerate(used)}
        own = {at: s for at, s in enumerate(header.signals) if s.label in rows and s.is_recorded}
        stored = self._stored(header, own.values())
        for at, signal in own.items():
            like = used[rows[signal.label]]
            if (like.units_per_mv is None) != (signal.units_per_mv is None):
                raise InputError("only some of its segments give a gain. Pass a segment's header.")
            gain = (like.units_per_mv or 1) / (signal.units_per_mv or 1)
            out[rows[signal.label]] = (stored[at][span] - signal.baseline) * gain + like.baseline

    def _beside(self, name: str) -> tuple[File, int]:
        """Return a file that the header names, and its size."""
        header = self.header
        listed = (file for file in self.files if file.name == name)
        file = header.parent / name if isinstance(header, Path) else next(listed, None)
        try:
            with suppress(MissingFileError):
                if file:
                    return file, checked_size(file)
        except InputError as error:
            raise InputError(f"its signal file is unusable: {error}") from None
        # A renamed header may still hold a name that identifies the patient.
        stem = header.name.rpartition(".")[0]
        if name.endswith(".hea"):
            raise InputError(
                "the header of one of its segments is missing. Put it beside this one."
            )
        shown = name if name in (f"{stem}.dat", f"{stem}.mat") else "that it names"
        raise InputError(f"the signal file {shown} is missing. Put it beside the header.")


def _channel(signal: Signal, stored: Samples, frames_per_s: float | None) -> Channel:
    return Channel(
        label=signal.label,
        stored=stored,
        rate_hz=frames_per_s and frames_per_s * signal.per_frame,
        units_per_mv=signal.units_per_mv,
        baseline=signal.baseline,
    )


def _decode_samples(
    file: File, size: int, signals: list[Signal], n_samples: int | None
) -> Sequence[Samples]:
    """Return the stored values of each of the `signals` that share a file."""
    data, is_held = read_range(file, 0, min(size, _SMALL_BYTES)), size <= _SMALL_BYTES

    def read(offset: int, n_bytes: int) -> bytes:
        return data[offset : offset + n_bytes] if is_held else read_range(file, offset, n_bytes)

    first, n_signals = signals[0], len(signals)
    if first.file_name.lower().endswith(".mat") and not _is_challenge_mat(data, signals):
        stored = _decode_matlab(read_bytes(file), n_signals)
        require_samples(stored.shape[1], n_samples or 0)
        return list(without_invalid(stored[:, :n_samples], np.iinfo(np.int16).min))
    kinds = {(signal.format, signal.per_frame, signal.skew) for signal in signals}
    if first.format not in _BITS or kinds != {(first.format, 1, 0)}:
        return _decode_with_wfdb(read_bytes(file), signals, n_samples)
    bits = _BITS[first.format]
    n_held = max(size - first.byte_offset, 0) * 8 // (bits * n_signals)
    require_samples(n_held, n_samples or 0)

    def read_rows(start: int, stop: int) -> Floats | Ints:
        # Format 212 packs samples in pairs.
        n_skipped, n_values = start * n_signals % 2, (stop - start) * n_signals
        offset = first.byte_offset + (start * n_signals - n_skipped) * bits // 8
        values = _unpack(read(offset, -(-(n_skipped + n_values) * bits // 8)), bits)
        frames = values[n_skipped : n_skipped + n_values].reshape(-1, n_signals)
        return without_invalid(frames.T, -(2 ** (bits - 1)))

    if is_held:
        return list(read_rows(0, n_samples or n_held))
    return rows_on_demand(read_rows, n_signals, n_samples or n_held)


def _unpack(data: bytes, bits: int) -> Ints:
    if bits == 8:
        return np.frombuffer(data, np.uint8).astype(np.int16) - 128
    if bits != 12:
        return np.frombuffer(data, f"<i{bits // 8}")
    # Two low bytes lie around one that holds both high halves. Shifting down extends the sign.
    triples = np.frombuffer(data + bytes(-len(data) % 3), np.uint8).reshape(-1, 3).astype(np.int16)
    highs = np.column_stack([triples[:, 1] << 12, triples[:, 1] >> 4 << 12]) >> 4
    return np.asarray(highs | triples[:, ::2]).ravel()


def _is_challenge_mat(data: bytes, signals: list[Signal]) -> bool:
    """Return whether this is MATLAB 4 with a row of 16-bit samples a signal, as the header says."""
    start = struct.pack("<2i", 30, len(signals))
    return data.startswith(start) and data[20 : signals[0].byte_offset] == b"val\0"


def _decode_matlab(data: bytes, n_signals: int) -> Floats | Ints:
    """Read a .mat file saved again by MATLAB or SciPy, which moves the samples within it."""
    from scipy.io import loadmat, whosmat

    shape = {name: shape for name, shape, _ in whosmat(BytesIO(data))}.get("val", ())
    if len(shape) != 2 or shape[0] != n_signals:
        raise InputError(f"its .mat file should hold a matrix 'val' with {n_signals} rows.")
    check_size(shape[1])
    return np.asarray(loadmat(BytesIO(data), variable_names=["val"])["val"])


def _decode_with_wfdb(data: bytes, signals: list[Signal], n_samples: int | None) -> list[Floats]:
    """Leave a rare format to wfdb, behind a clean header that asks for the stored values."""
    import wfdb

    # Without a length in the header, assume the densest uncompressed format: a byte a sample.
    n_frames = n_samples or len(data) // sum(signal.per_frame for signal in signals)
    for signal in signals:
        check_size((n_frames + signal.skew) * signal.per_frame)
    lines = [f"record {len(signals)} 1 {n_samples or ''}"] + [
        f"record.dat {s.format}x{s.per_frame}:{s.skew}+{s.byte_offset} 1(0) 0 0 {s.first_value:.0f}"
        for s in signals
    ]
    with TemporaryDirectory() as folder:
        record = Path(folder, "record")
        record.with_suffix(".hea").write_text("\n".join(lines) + "\n")
        record.with_suffix(".dat").write_bytes(data)
        try:
            return list(wfdb.rdrecord(str(record), smooth_frames=False).e_p_signal)
        except (KeyError, ValueError):
            raise InputError(
                "its signal file is truncated, or not in the format that the header states. "
                "Copy both again."
            ) from None
