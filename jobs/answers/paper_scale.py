"""The scale and colours of ECG paper, whatever draws it."""

import math

import numpy as np

from leadwise.tasks.arrays import Floats

MM_PER_S = 25
MM_PER_MV = 10
SQUARE_MM = 5
# Each grid's step in mm, its colour, and its lines' width in points.
RULES = ((1, "#fbdfdf", 0.35), (SQUARE_MM, "#f0a5a5", 0.7))
INK, FAINT_INK, BLUE_INK = "#14181f", "#5f6670", "#1f5fbf"
_TALLEST_LEAD_MM = 60


def gain_mm_per_mv(shown_mv: Floats) -> float:
    """Return the standard gain, or a round one that fits leads far too large or small."""
    swing_mv = float(np.nan_to_num(np.ptp(shown_mv, axis=1)).max())
    if swing_mv == 0 or 1 <= swing_mv * MM_PER_MV <= _TALLEST_LEAD_MM:
        return MM_PER_MV
    most = _TALLEST_LEAD_MM / swing_mv
    decade = 10.0 ** math.floor(math.log10(most))
    return decade * (5 if 5 * decade <= most else 2 if 2 * decade <= most else 1)
