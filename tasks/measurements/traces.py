"""Reading values off each lead's trace, be it observed or fitted, and naming them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.leads.standard import LEADS

ST_AFTER_J_MS = 60
ST_SHARE = 0.3  # Of the time from the end of the QRS to the end of the T wave.
LEAST_WAVE_MV = 0.02  # A smaller deflection is not a wave.


def interpolate(beat_mv: Floats, when_ms: Floats, time_ms: Floats) -> Floats:
    """Return (n_records, n_rows, n_points) at (n_records, n_points) times, held in the window.

    Args:
        beat_mv: (n_records, n_rows, n_times).
        time_ms: (n_times,), evenly spaced.
    """
    position = ((when_ms - time_ms[0]) / (time_ms[1] - time_ms[0])).clip(0, len(time_ms) - 1)
    whole = np.fmin(position, len(time_ms) - 2).astype(int)
    places, flat_mv = flat_places(beat_mv, whole), beat_mv.ravel()
    before_mv, after_mv = flat_mv.take(places), flat_mv[1:].take(places)
    fraction = (position - whole).astype(beat_mv.dtype)[:, None]
    return np.asarray(before_mv + fraction * (after_mv - before_mv))


def flat_places(beat_mv: Floats, samples: Ints) -> Ints:
    """Return where each row's (n_records, n_points) samples lie in the flattened beats."""
    n_records, n_rows, n_times = beat_mv.shape
    starts = n_times * np.arange(n_records * n_rows).reshape(n_records, n_rows, 1)
    return np.asarray(starts + samples[:, None])


def signed_peak(wave_mv: Floats) -> Floats:
    """Return the value of largest magnitude along the last axis."""
    at = np.abs(wave_mv).argmax(axis=-1, keepdims=True)
    return np.take_along_axis(wave_mv, at, axis=-1)[..., 0]


def lead_columns(measures: Iterable[str], rows: Sequence[str] = LEADS) -> list[str]:
    """Return a name, such as ``v1_r_mv``, for each lead of each measure."""
    return [f"{lead.lower()}_{measure}" for measure in measures for lead in rows]


def per_lead(measures: Mapping[str, Floats], rows: Sequence[str] = LEADS) -> dict[str, Floats]:
    """Return the named columns of (n_records, n_rows) measures."""
    columns = (column for by_lead in measures.values() for column in by_lead.T)
    return dict(zip(lead_columns(measures, rows), columns, strict=True))
