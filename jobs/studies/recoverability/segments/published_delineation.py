"""The published variant of delineation: NeuroKit2's wavelet method on lead II."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.io.source import RecordingSource
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.reconstruction.strip_reading import read_strip
from leadwise.tasks.reconstruction.strips import (
    LOST,
    N_FIDUCIALS,
    Pairing,
    StripFiducials,
    Strips,
    stack_fiducials,
)
from leadwise.tasks.signal.beats import RATE_HZ

_KEYS = [f"ECG_{wave}_{end}" for wave in "PRT" for end in ("Onsets", "Offsets")]
_NO_FIDUCIALS = np.empty((0, N_FIDUCIALS), dtype=np.int32)


def delineate_recording(source: RecordingSource, *, seconds: int, filtered: bool) -> Ints:
    strip_mv = read_strip(source, seconds=seconds, filtered=filtered)
    return _NO_FIDUCIALS if strip_mv is None else delineate_lead_ii(strip_mv)


def delineate_lead_ii(signal_mv: Floats) -> Ints:
    """Return (n_beats, N_FIDUCIALS) for a strip, (12, n_samples); no beats if that fails."""
    trace_mv = signal_mv[LEADS.index("II")].astype(np.float64)
    with warnings.catch_warnings(action="ignore"):
        import neurokit2  # Takes seconds, and the default protocol does not need it.

        try:
            peaks = neurokit2.ecg_findpeaks(trace_mv, sampling_rate=RATE_HZ)["ECG_R_Peaks"]
            _, waves = neurokit2.ecg_delineate(trace_mv, peaks, RATE_HZ, method="dwt")
        except (IndexError, KeyError, ValueError, ZeroDivisionError):  # Too few beats.
            return _NO_FIDUCIALS
    fiducials = np.full((len(peaks), N_FIDUCIALS), LOST, dtype=np.int32)
    for column, key in enumerate(_KEYS):
        # NeuroKit2 drops a point that falls before the strip, so the first beat may lack one.
        found = np.nan_to_num(np.array(waves[key], dtype=float), nan=LOST)
        fiducials[len(peaks) - len(found) :, column] = found
    return fiducials


def gather_lead_ii_fiducials(
    strips: Strips, record_ids: Sequence[str], fiducials: Sequence[Ints], pairing: Pairing
) -> StripFiducials:
    """Pick the strips' fiducial points from among those of all the candidates."""
    by_id = dict(zip(record_ids, fiducials, strict=True))
    found = [by_id[record_id] for record_id in strips.record_id]
    return replace(stack_fiducials(found, strips.signal_mv.shape[2], pairing), lent=True)
