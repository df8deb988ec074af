"""The heart's rate."""

import numpy as np

from leadwise.tasks.arrays import Floats


def heart_rate_bpm(r_time_s: Floats) -> float | None:
    """Return the mean rate of (n_complexes,) QRS times; None for fewer than two."""
    return float(60 / np.diff(r_time_s).mean()) if len(r_time_s) > 1 else None
