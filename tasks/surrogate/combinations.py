"""Leads other than the twelve, such as V2 − V1, as further rows of a beat.

*Combinations* are (n_combinations, 8): each one's weights, in mV, on the independent leads.
"""

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads import INDEPENDENT_LEADS, INDEPENDENT_ROWS, LEADS
from leadwise.tasks.surrogate.missing_leads import LeadMoments
from leadwise.tasks.surrogate.scaler import Scaler

NO_COMBINATIONS = np.empty((0, len(INDEPENDENT_LEADS)))


def with_combinations(twelve: Floats, combinations: Floats) -> Floats:
    """Return (..., 12 + n_combinations, n_samples) from (..., 12, n_samples), both in mV."""
    return np.concatenate([twelve, combinations @ twelve[..., INDEPENDENT_ROWS, :]], axis=-2)


def widen_scaler(scaler: Scaler, combinations: Floats) -> Scaler:
    """Return a scaler under which a combination is as noisy as one scaled lead."""
    median_mv = combinations @ scaler.median_mv[INDEPENDENT_ROWS]
    iqr_mv = np.linalg.norm(combinations * scaler.iqr_mv[INDEPENDENT_ROWS], axis=1)
    return Scaler(
        median_mv=np.append(scaler.median_mv, median_mv.astype(scaler.median_mv.dtype)),
        iqr_mv=np.append(scaler.iqr_mv, iqr_mv.astype(scaler.iqr_mv.dtype)),
    )


def scaled_rows(scaler: Scaler, combinations: Floats) -> Floats:
    """Return (12 + n_combinations, 12): each scaled row from the twelve scaled leads."""
    rows_mv = with_combinations(np.diag(scaler.iqr_mv), combinations)
    return rows_mv / widen_scaler(scaler, combinations).iqr_mv[:, None]


def fill_twelve(moments: LeadMoments, rows: Floats, beats: Floats) -> Floats:
    """Return the twelve leads of scaled beats, each missing one expected from all the `rows`."""
    wider = LeadMoments(mean=rows @ moments.mean, covariance=rows @ moments.covariance @ rows.T)
    return wider.fill(beats)[:, : len(LEADS)]
