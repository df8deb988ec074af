"""How far a median beat would move if other beats of the same heart had been recorded."""

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.averaging import cut_beats
from leadwise.tasks.beats.median import MedianBeat
from leadwise.tasks.beats.window import N_SAMPLES, RATE_HZ
from leadwise.tasks.leads import LEADS

N_PATTERNS = 16
_MEDIAN_OVER_MEAN = np.sqrt(np.pi / 2)  # The ratio of their standard errors, for normal noise.


def median_scatter_mv(beat: MedianBeat) -> Floats:
    """Return (N_PATTERNS, 12, n_samples), zero in a missing lead.

    Their sum under standard normal weights is a draw of the median's error. They are single
    beats' departures, so they keep how breathing moves whole waves, and all leads together.
    """
    r_samples = beat.r_time_s[beat.used] * RATE_HZ
    n_taken = min(len(r_samples), N_PATTERNS)
    taken = r_samples[np.linspace(0, len(r_samples) - 1, n_taken).astype(int)]
    beats_mv = np.nan_to_num(cut_beats(beat.filtered_mv[: len(LEADS)], taken))
    scale = _MEDIAN_OVER_MEAN / np.sqrt(len(r_samples) * max(1, n_taken - 1))
    scatter_mv = np.zeros((N_PATTERNS, len(LEADS), N_SAMPLES), dtype=np.float32)
    scatter_mv[:n_taken] = scale * (beats_mv - beats_mv.mean(axis=0))
    return scatter_mv
