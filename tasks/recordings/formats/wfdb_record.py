"""WFDB records: a header, with samples in .dat files or in the Challenge's .mat form."""

import struct
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.recordings.channels import Channel
from leadwise.tasks.recordings.formats.wfdb_header import Signal, read_header
from leadwise.tasks.recordings.limits import check_size, read_bytes

_INVALID_SAMPLE = -32768


def read_wfdb(path: Path) -> list[Channel]:
    header = read_header(path)
    channels = []
    for file_name in dict.fromkeys(signal.file_name for signal in header.signals if signal.lead):
        signals = [signal for signal in header.signals if signal.file_name == file_name]
        stored = _read_samples(path, signals, header.n_samples)
        channels += [
            Channel(
                lead=signal.lead,
                stored=samples,
                rate_hz=header.rate_hz and header.rate_hz * signal.per_frame,
                units_per_mv=signal.units_per_mv,
                baseline=signal.baseline,
            )
            for signal, samples in zip(signals, stored, strict=True)
            if signal.lead
        ]
    return channels


def _read_samples(
    header_path: Path, signals: list[Signal], n_samples: int | None
) -> Floats | Ints | list[Floats]:
    """Return (n_signals, n_samples) stored values from the one file that `signals` share."""
    path = header_path.parent / signals[0].file_name
    if not path.is_file():
        # A renamed header may still hold a name that identifies the patient.
        usual = (f"{header_path.stem}.dat", f"{header_path.stem}.mat")
        name = path.name if path.name in usual else "that it names"
        raise InputError(f"the signal file {name} is missing. Put it beside the header.")
    try:
        data = read_bytes(path)
    except InputError as error:
        raise InputError(f"its signal file is unusable: {error}") from None

    if path.suffix.lower() == ".mat" and not _is_challenge_mat(data, signals):
        stored = _decode_matlab(data, len(signals))
    elif all((signal.format, signal.per_frame, signal.skew) == (16, 1, 0) for signal in signals):
        stored = _decode_16_bit(data, signals)
    else:
        return _decode_with_wfdb(data, signals, n_samples)

    if n_samples and stored.shape[1] < n_samples:
        raise InputError(
            f"its signal file is truncated: it holds {stored.shape[1]:,} of {n_samples:,} "
            "samples a lead. Copy it again."
        )
    stored = stored[:, :n_samples]
    check_size(stored.shape[1])
    invalid = stored == _INVALID_SAMPLE
    return np.where(invalid, np.float32("nan"), stored) if invalid.any() else stored


def _is_challenge_mat(data: bytes, signals: list[Signal]) -> bool:
    """Return whether this is MATLAB 4 with a row of 16-bit samples a signal, as the header says."""
    start = struct.pack("<2i", 30, len(signals))
    return data.startswith(start) and data[20 : signals[0].byte_offset] == b"val\0"


def _decode_16_bit(data: bytes, signals: list[Signal]) -> Ints:
    body = memoryview(data)[signals[0].byte_offset :]
    n_frames = len(body) // (2 * len(signals))
    return np.frombuffer(body, "<i2", n_frames * len(signals)).reshape(n_frames, len(signals)).T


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
