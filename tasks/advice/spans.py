"""What a set of leads spans. Sets with one span follow from each other by arithmetic."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.lead_vectors import lead_vectors, span
from leadwise.tasks.recovery.lead_sets import Leads


@lru_cache(maxsize=1024)
def span_of(leads: Leads) -> Floats:
    """Return (rank, 8) orthonormal rows, which must not be changed."""
    return span(np.concatenate([_vector(lead) for lead in leads]))


def projector(leads: Leads) -> Floats:
    """Return (64,): the same for all sets with one span."""
    return np.asarray((span_of(leads).T @ span_of(leads)).ravel())


def seen_precisions(sets: Sequence[Leads], covariance_mv2: Floats) -> Floats:
    """Return (n_sets, 8, 8): the precision of the independent leads when only a set is seen."""
    return np.array(
        [
            seen.T @ np.linalg.solve(seen @ covariance_mv2 @ seen.T, seen)
            for seen in map(span_of, sets)
        ]
    )


@lru_cache(maxsize=128)
def _vector(lead: str) -> Floats:
    return lead_vectors([lead])
