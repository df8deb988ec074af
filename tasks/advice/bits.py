"""What a noisy beat tells of a model's shared parameters, in bits.

It is half the log determinant of the posterior precision over the prior's. The prior is the spread
between people, so the figure depends on neither a parameter's unit nor its bounds. Parameters that
belong to one lead, such as its baseline, are marginalised.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.lead_vectors import lead_vectors, span

_SETS_AT_ONCE = 32  # Their matrices stay in the processor's cache.


@dataclass(frozen=True, kw_only=True)
class BeatInformation:
    """One beat's Fisher blocks, in mV² per squared prior SD. A lead's own parameters come first."""

    blocks: Floats  # (8, 8, n_parameters, n_parameters)
    n_own: int

    def bits(self, precisions: Floats) -> Floats:
        """Return (n_sets,), from the sets' `seen_precisions`."""
        size = self.blocks.shape[-1]
        flat = precisions.reshape(len(precisions), -1)
        batches = np.split(flat, range(_SETS_AT_ONCE, len(flat), _SETS_AT_ONCE))
        blocks = self.blocks.reshape(flat.shape[1], -1)
        return np.concatenate(
            [bits_of((batch @ blocks).reshape(-1, size, size), self.n_own) for batch in batches]
        )


def bits_of(fisher: Floats, n_own: int = 0) -> Floats:
    """Return the bits in (..., n, n) matrices, per squared prior SD, which it overwrites."""
    np.einsum("...ii->...i", fisher)[...] += 1
    # The trailing block of a Cholesky factor is that of the Schur complement.
    roots = np.linalg.cholesky(fisher).diagonal(axis1=-2, axis2=-1)
    return np.asarray(np.log2(roots[..., n_own:]).sum(axis=-1))


def seen_precisions(sets: Sequence[Sequence[str]], covariance_mv2: Floats) -> Floats:
    """Return (n_sets, 8, 8): the precision of the independent leads when only a set is seen."""
    spans = (span(lead_vectors(leads)) for leads in sets)
    return np.array(
        [seen.T @ np.linalg.solve(seen @ covariance_mv2 @ seen.T, seen) for seen in spans]
    )
