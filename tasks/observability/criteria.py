"""One-number summaries of Fisher matrices. Most take (..., n_parameters, n_parameters)."""

import numpy as np
import scipy

from leadwise.tasks.arrays import Floats

# Places on the last axis of `criteria`.
LOG_DET, TRACE_INVERSE, MIN_EIGENVALUE = range(3)


def criteria(fisher: Floats, ridge: float, *, singular: bool = False) -> Floats:
    """Return (n_matrices, 3): the D, A and E criteria of each matrix plus the ridge.

    Args:
        fisher: (n_matrices, n_parameters, n_parameters).
        singular: The caller knows that every matrix is. That saves the eigenvalues, which cost
            several times the rest.
    """
    # A parameter that no lead of the set sees has only the ridge, and need not be factorised.
    seen = np.flatnonzero(fisher.diagonal(axis1=1, axis2=2).any(axis=0))
    n_unseen = fisher.shape[-1] - len(seen)
    result = np.full((len(fisher), 3), [n_unseen * np.log(ridge), n_unseen / ridge, ridge])
    if n_unseen:
        fisher = fisher.take(seen, axis=1).take(seen, axis=2)
    elif not singular:
        result[:, MIN_EIGENVALUE] += np.linalg.eigvalsh(fisher)[:, 0].clip(min=0)
    if len(seen):
        inverse_root = _inverse_roots(fisher, ridge)
        result[:, LOG_DET] -= 2 * np.log(inverse_root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        entries = inverse_root.reshape(len(fisher), -1)
        result[:, TRACE_INVERSE] += np.vecdot(entries, entries)
    return result


def log_det(fisher: Floats, ridge: float) -> Floats:
    """Return the D criterion alone."""
    root = np.linalg.cholesky(_ridged(fisher, ridge))
    return np.asarray(2 * np.log(root.diagonal(axis1=-2, axis2=-1)).sum(axis=-1))


def floored_log_det(fisher: Floats, floor: float) -> Floats:
    """Return the D criterion with no ridge, but no eigenvalue taken as less than `floor`."""
    return np.asarray(np.log(np.linalg.eigvalsh(fisher).clip(min=floor)).sum(axis=-1))


def cramer_rao_bounds(fisher: Floats, ridge: float) -> Floats:
    """Return (..., n_parameters): the least SD of an unbiased estimate, in half-ranges."""
    return np.asarray(np.sqrt(np.linalg.inv(_ridged(fisher, ridge)).diagonal(axis1=-2, axis2=-1)))


def effective_rank(fisher: Floats) -> Floats:
    """Return the exponential of the entropy of the eigenvalues' shares."""
    eigenvalues = np.linalg.eigvalsh(fisher).clip(min=0)
    shares = eigenvalues / eigenvalues.sum(axis=-1, keepdims=True)
    return np.asarray(np.exp(scipy.special.entr(shares).sum(axis=-1)))


def _ridged(fisher: Floats, ridge: float) -> Floats:
    ridged = fisher.copy()
    np.einsum("...ii->...i", ridged)[...] += ridge
    return ridged


def _inverse_roots(fisher: Floats, ridge: float) -> Floats:
    """Return the inverses of the ridged matrices' Cholesky factors."""
    matrices = _ridged(fisher, ridge)
    # LAPACK works in place on the transposes. The batched routines of NumPy and torch have no
    # triangular inverse, and take twice as long.
    for matrix in matrices.mT:
        root, failed = scipy.linalg.lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError(f"A ridge of {ridge} is lost in rounding. Raise it.")
        scipy.linalg.lapack.dtrtri(root, lower=True, overwrite_c=True)
    return matrices
