"""Sets calibration cases apart from test cases, within one sample."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from leadwise.tasks.arrays import Bools
from leadwise.tasks.seeding import stream_seed


def set_apart(patient_id: Sequence[str], n_records: int, seed: int = 42) -> Bools:
    """Pick all the records of random patients, up to `n_records` records."""
    counts = Counter(patient_id)
    order = sorted(counts, key=lambda patient: stream_seed(seed, "set apart", patient))
    totals = np.cumsum([counts[patient] for patient in order])
    picked = set(order[: np.count_nonzero(totals <= n_records)])
    return np.array([patient in picked for patient in patient_id], dtype=bool)
