"""The patient is the unit of calibration: who calibrates, and with which record."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy

from leadwise.tasks.arrays import Bools, Ints
from leadwise.tasks.seeding import stream_seed


def set_apart(patient_id: Sequence[str], n_records: int, seed: int = 42) -> Bools:
    """Pick all the records of random patients, up to `n_records` records."""
    counts = Counter(patient_id)
    order = sorted(counts, key=lambda patient: stream_seed(seed, "set apart", patient))
    totals = np.cumsum([counts[patient] for patient in order])
    picked = set(order[: np.count_nonzero(totals <= n_records)])
    return np.array([patient in picked for patient in patient_id], dtype=bool)


def first_of_each(patient_id: Sequence[str], among: Bools) -> Ints:
    """Return the index of each patient's first record of those `among`, in the order of the ids."""
    rows = np.flatnonzero(among)
    return rows[np.unique(np.asarray(patient_id, dtype=str)[rows], return_index=True)[1]]


def join_by_signal(records: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Map ids that share a signal, even through others, to one. A record is (id, its digest)."""
    patients = scipy.cluster.hierarchy.DisjointSet(patient for patient, _ in records)
    first_with: dict[str, str] = {}
    for patient, digest in records:
        patients.merge(first_with.setdefault(digest, patient), patient)
    return {patient: patients[patient] for patient in patients}
