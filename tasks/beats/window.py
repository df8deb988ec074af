"""The time axis that all median beats share."""

import numpy as np

RATE_HZ = 100
N_SAMPLES = 100
R_SAMPLE = 30
TIME_S = (np.arange(N_SAMPLES) - R_SAMPLE) / RATE_HZ
