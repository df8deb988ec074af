"""ISHNE Holter files: a header, and then 16-bit samples that are read as they are wanted."""

import struct

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import Channel
from leadwise.tasks.io.samples import require_samples, rows_on_demand, without_invalid
from leadwise.tasks.io.source import RecordingSource, checked_size, read_range
from leadwise.tasks.leads.standard import LEADS

ISHNE_SIGNATURE = rb"ISHNE1\.0"

# The fields that are skipped hold names, dates and the checksum, which removing those leaves stale.
_HEADER = struct.Struct("<8s2x ii4xi 130x h24s24x24s 42x h 248x")
_LEAD_FIELD = struct.Struct("<12h")
_MAX_LEADS = 12
_LABELS = dict(enumerate(("X", "Y", "Z", *LEADS, "ES", "AS", "AI"), start=2))
_LEAD_FAULT = -32768


class IshneSource(RecordingSource):
    """An ISHNE file of any length."""

    def channels(self) -> list[Channel]:
        size = checked_size(self.file)
        header = read_range(self.file, 0, _HEADER.size)
        if len(header) < _HEADER.size:
            raise InputError("the file is truncated within its header. Copy it again.")
        _, n_comment_bytes, count, offset, n_leads, codes, steps_nv, rate_hz = _HEADER.unpack(
            header
        )
        if not 0 < n_leads <= _MAX_LEADS:
            raise InputError(f"its header does not count 1 to {_MAX_LEADS} leads. Export it again.")
        offset, n_samples = _extent(size, {offset, _HEADER.size + n_comment_bytes}, count, n_leads)

        def read(first: int, stop: int) -> Floats | Ints:
            data = read_range(self.file, offset + 2 * n_leads * first, 2 * n_leads * (stop - first))
            return without_invalid(np.frombuffer(data, "<i2").reshape(-1, n_leads).T, _LEAD_FAULT)

        rows = rows_on_demand(read, n_leads, n_samples)
        require_samples((size - offset) // (2 * n_leads), n_samples)
        return [
            Channel(
                label=_LABELS.get(code, "ECG"),  # Most Holters say only "bipolar".
                stored=row,
                rate_hz=rate_hz if rate_hz > 0 else None,
                units_per_mv=1e6 / step_nv if step_nv > 0 else None,
            )
            for row, code, step_nv in zip(
                rows, _LEAD_FIELD.unpack(codes), _LEAD_FIELD.unpack(steps_nv), strict=False
            )
        ]


def _extent(size: int, offsets: set[int], count: int, n_leads: int) -> tuple[int, int]:
    """Return where the samples start, and how many each lead has.

    The header gives the start twice, and a wrong one would swap the leads. Its count is of one
    lead's samples, or in some files of all. The file's size settles both.
    """
    offsets = {offset for offset in offsets if offset >= _HEADER.size}
    for offset in sorted(offsets):
        n_samples, rest = divmod(size - offset, 2 * n_leads)
        if not rest and count > 0 and count in (n_samples, n_samples * n_leads):
            return offset, n_samples
    if len(offsets) != 1:
        raise InputError("its header does not say where the samples start. Export it again.")
    offset = offsets.pop()
    return offset, count if count > 0 else max(size - offset, 0) // (2 * n_leads)
