"""Statistics of RR intervals. None grows with a recording's length."""

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.signal.kinds import DOMINANT, NOISY
from leadwise.tasks.signal.short_arrays import diff, quantiles, windows

# Unless it names a unit or a share, each is a fraction of the median interval.
RR_STATISTICS = (
    "rr_median_ms",
    "rr_sd",
    "rr_iqr",
    "rr_low",  # The 10th percentile.
    "rr_high",  # The 90th.
    "rr_modal_share",  # Of intervals within 4% of the median.
    "rr_change_rms",  # Of the changes between successive intervals.
    "rr_change_low",  # Their lower quartile.
    "rr_change_median",
    "rr_change_high",  # Their upper quartile.
    "rr_change_share",  # Of changes over 50 ms.
    "rr_pattern_change",  # The least median change over 2, 3 or 4 intervals: small in bigeminy.
    "rr_autocorrelation",  # Of successive intervals.
    "rr_match_share",  # Of pairs of nearby intervals that are within 4%.
    "rr_pair_match_share",  # The same where the next two match as well, as in sample entropy.
    "rr_nearest_pair",  # How far two successive intervals lie from their best match, as a median.
    "nn_share",  # Of intervals between two dominant beats.
    "nn_iqr",  # As above, of those intervals alone.
    "nn_change_median",
    "noisy_share",  # Of complexes.
    "paced_share",
    "ectopic_share",
    "ventricular_spike_share",  # Of complexes that start with a pacing spike.
    "atrial_spike_share",  # Of complexes with one where a P wave would start.
)

_SAME_RR = 0.04
_N_NEARBY = 8  # Intervals that a strip of 10 s would show together.


def interval_statistics(rr_s: Floats, kind: Ints) -> dict[str, float]:
    """Return those of `RR_STATISTICS` that (n_complexes - 1,) intervals give, NaN if unknown."""
    if np.isnan(rr_s).all():
        return {}
    # Noise breaks up intervals, so it is left out wherever enough of them remain.
    clean_s = np.where((kind[:-1] == NOISY) | (kind[1:] == NOISY), np.nan, rr_s)
    rr_s = clean_s if np.count_nonzero(np.isfinite(diff(clean_s))) >= 4 else rr_s
    low_s, first_s, median_s, third_s, high_s = quantiles(rr_s, 0.1, 0.25, 0.5, 0.75, 0.9)
    rr = rr_s / median_s
    is_nn = (kind[:-1] == DOMINANT) & (kind[1:] == DOMINANT)
    known = rr[np.isfinite(rr)]
    found = {"rr_median_ms": 1000 * median_s, "nn_share": _share(is_nn)}
    if len(known) < 2:
        return found
    nn = np.where(is_nn, rr, np.nan)
    nn_first, nn_third = quantiles(nn, 0.25, 0.75)
    deviations = known - known.sum() / len(known)
    sum_of_squares = float(deviations @ deviations)
    return found | {
        "rr_sd": (sum_of_squares / (len(known) - 1)) ** 0.5,
        "rr_iqr": (third_s - first_s) / median_s,
        "rr_low": low_s / median_s,
        "rr_high": high_s / median_s,
        "rr_modal_share": _share(np.abs(known - 1) < _SAME_RR),
        "nn_iqr": nn_third - nn_first,
        "nn_change_median": quantiles(np.abs(diff(nn[np.isfinite(nn)])), 0.5)[0],
        **_sequence_statistics(rr, median_s, sum_of_squares / len(known)),
    }


def _sequence_statistics(rr: Floats, median_s: float, variance: float) -> dict[str, float]:
    padded = np.concatenate([rr, np.full(_N_NEARBY, np.nan)])
    apart = np.abs(windows(padded, len(rr))[1:] - rr)  # (n_lags, n_intervals)
    changes = apart[0][np.isfinite(apart[0])]
    if not len(changes):
        return {}
    pairs_apart = np.maximum(apart[:, :-1], apart[:, 1:])
    low, median, high = quantiles(changes, 0.25, 0.5, 0.75)
    mean_square = changes @ changes / len(changes)
    return {
        "rr_change_rms": np.sqrt(mean_square),
        "rr_change_low": low,
        "rr_change_median": median,
        "rr_change_high": high,
        "rr_change_share": _share(changes * median_s > 0.05),
        "rr_pattern_change": np.fmin.reduce([quantiles(row, 0.5)[0] for row in apart[1:4]]),
        "rr_autocorrelation": max(1 - mean_square / (2 * variance + 1e-12), -1),
        "rr_match_share": _share_alike(apart),
        "rr_pair_match_share": _share_alike(pairs_apart),
        "rr_nearest_pair": quantiles(np.fmin.reduce(pairs_apart), 0.5)[0],
    }


def _share(holds: Bools) -> float:
    return np.count_nonzero(holds) / len(holds)


def _share_alike(apart: Floats) -> float:
    n_known = np.count_nonzero(np.isfinite(apart))
    return np.count_nonzero(apart < _SAME_RR) / n_known if n_known else np.nan
