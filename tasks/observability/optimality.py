"""What a Fisher matrix is worth: the criteria of optimal design, bounds and effective rank."""

import numpy as np
import scipy
import torch
from torch import Tensor

from leadwise.tasks.arrays import Floats
from leadwise.tasks.gpu import constant, on_gpu

# Places on the last axis of `criteria`.
LOG_DET, TRACE_INVERSE, MIN_EIGENVALUE = range(3)

# On real records these leave the E criterion within 0.01% of a full eigensolver's.
_LANCZOS_STEPS = 12


def criteria(fisher: Tensor, ridge: float, *, singular: bool = False, exact: bool = True) -> Floats:
    """Return (..., 3): the D, A and E criteria of each matrix plus the ridge.

    Args:
        fisher: (..., n_parameters, n_parameters). It is overwritten.
        singular: The caller knows that every matrix is. That saves finding the E criterion.
        exact: If false, E is approximated from above, in a fifth of the time.
    """
    matrices = fisher.flatten(0, -3)
    is_blind = (matrices.diagonal(0, 1, 2) == 0).any(1).numpy(force=True)
    inverse_root = _inverse_roots(matrices, ridge)
    result = np.full((len(matrices), 3), ridge, dtype=float)
    result[:, LOG_DET] = -2 * inverse_root.diagonal(0, 1, 2).log().sum(1).numpy(force=True)
    norm = torch.linalg.vector_norm(inverse_root, dim=(1, 2))
    result[:, TRACE_INVERSE] = norm.square().numpy(force=True)
    if not singular:
        if exact:
            least = (
                1 / np.linalg.eigvalsh((inverse_root.mT @ inverse_root).numpy(force=True))[:, -1]
            )
        else:
            least = 1 / _largest_eigenvalues(inverse_root)
        result[:, MIN_EIGENVALUE] = np.where(is_blind, ridge, least.clip(min=ridge))
    return result.reshape(*fisher.shape[:-2], 3)


def _inverse_roots(fisher: Tensor, ridge: float) -> Tensor:
    """Return the inverses of the ridged matrices' Cholesky factors."""
    lost = np.linalg.LinAlgError(f"A ridge of {ridge} is lost in rounding. Raise it.")
    fisher.diagonal(0, 1, 2).add_(ridge)
    if on_gpu(fisher.device):
        root, failed = torch.linalg.cholesky_ex(fisher)
        if failed.any():
            raise lost
        identity = constant(np.eye(fisher.shape[-1]), fisher).expand_as(root)
        inverse: Tensor = torch.linalg.solve_triangular(root, identity, upper=False)
        return inverse
    # LAPACK works in place on the transposes. On a CPU the batched routines take twice as long,
    # and keywords a tenth longer.
    factorise, solve = scipy.linalg.lapack.dpotrf, scipy.linalg.blas.dtrsm
    inverses = np.tile(np.eye(fisher.shape[-1]), (len(fisher), 1, 1))
    for matrix, identity in zip(fisher.numpy().mT, inverses.mT, strict=True):
        root, failed = factorise(matrix, 1, 0, 1)  # lower, clean, overwrite_a
        if failed:
            raise lost
        solve(1.0, root, identity, 1, 1, 1, 0, 1)  # side, lower, trans_a, diag, overwrite_b
    return torch.from_numpy(inverses)


def _largest_eigenvalues(root: Tensor) -> Floats:
    """Return that of each RᵀR by Lanczos's method."""
    single = root.float()
    square = single.mT @ single
    n_steps = min(_LANCZOS_STEPS, square.shape[-1])
    start = constant(np.random.default_rng(0).normal(size=square.shape[-1]), square)
    vector = torch.nn.functional.normalize(start @ square)
    before, beta = torch.zeros_like(vector), vector.new_zeros(len(vector), 1)
    alphas, betas = [], []
    for _ in range(n_steps):
        product = (vector[:, None] @ square)[:, 0].addcmul_(beta, before, value=-1)
        alphas.append(alpha := (product * vector).sum(1, keepdim=True))
        betas.append(beta := product.addcmul_(alpha, vector, value=-1).norm(dim=1, keepdim=True))
        before, vector = vector, product.div_(beta.clamp(min=1e-20))
    below = torch.cat(betas, dim=1)[:, :-1].diag_embed(-1)
    tridiagonal = (torch.cat(alphas, dim=1).diag_embed() + below).numpy(force=True)
    return np.asarray(np.linalg.eigvalsh(tridiagonal.astype(np.float64))[:, -1])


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
