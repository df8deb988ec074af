"""Write a recording as WFDB. `wfdb.wrsamp` takes several times as long as making the signal."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from leadwise.tasks.leads import LEADS
from leadwise.tasks.recordings.recording import Recording

_UNITS_PER_MV = 1000


def write_wfdb(header: Path, recording: Recording, comments: Iterable[str] = ()) -> None:
    """Write a header and its signal file: the leads present, in format 16, in whole µV."""
    leads = recording.leads
    signal_mv = recording.signal_mv[[LEADS.index(lead) for lead in leads]]
    stored = np.rint(signal_mv * _UNITS_PER_MV).astype("<i2")
    checksums = stored.sum(axis=1, dtype=np.int16)
    signal_file = header.with_suffix(".dat")
    lines = [f"{header.stem} {len(leads)} {recording.rate_hz:g} {stored.shape[1]}"]
    lines += [
        f"{signal_file.name} 16 {_UNITS_PER_MV}(0)/mV 16 0 {first} {checksum} 0 {lead}"
        for lead, first, checksum in zip(leads, stored[:, 0], checksums, strict=True)
    ]
    lines += [f"# {comment}" for comment in comments]
    signal_file.write_bytes(stored.T.tobytes())
    header.write_text("\n".join(lines) + "\n", encoding="utf-8")
