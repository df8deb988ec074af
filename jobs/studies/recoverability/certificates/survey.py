"""Certificates of many lead sets, for many resampled bases, at once.

A set's observed rows enter only through their 3 × 3 Gram matrix, which is a sum over its leads.
Most sets see all three directions, and need only its inverse, which has a closed form. For the
others, its eigenvectors stand in for the SVD of `certify`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.leads.sets import Leads, rows_of
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.reconstruction.bases import Basis
from leadwise.tasks.reconstruction.certificates import CUTOFF

LEAD_STATISTICS = ("lead_gain", "blindness", "blind_share", "ambiguity_mv")
_TINY = np.finfo(float).tiny


@dataclass(frozen=True, kw_only=True)
class CertificateSurvey:
    """The statistics of `Certificate`, each (n_bases, n_sets) or (n_bases, n_sets, 12)."""

    rank: Floats
    noise_gain: Floats
    lead_gain: Floats
    blindness: Floats
    blind_share: Floats
    ambiguity_mv: Floats


def survey(bases: Basis, lead_sets: Sequence[Leads]) -> CertificateSurvey:
    """Certify each set for each of some bases of rank 3, which lie along the first axis."""
    membership = np.zeros((len(lead_sets), len(LEADS)))
    for row, leads in zip(membership, lead_sets, strict=True):
        row[rows_of(leads)] = 1
    directions, shape = bases.directions, (len(bases.directions), len(lead_sets))
    outer = (directions[..., :, None] * directions[..., None, :]).reshape(-1, len(LEADS), 9)
    gram = (outer.transpose(2, 0, 1) @ membership.T).reshape(3, 3, *shape)
    inverse, sees_all = _invert(gram)
    rank, noise_gain2 = np.full(shape, 3), _largest_eigenvalue(inverse)
    lead_gain2 = inverse.reshape(9, *shape).transpose(1, 2, 0) @ outer.mT
    blindness, ambiguity_mv = np.zeros_like(lead_gain2), np.zeros_like(lead_gain2)

    blind = np.nonzero(~sees_all)
    values, axes = np.linalg.eigh(np.moveaxis(gram[:, :, ~sees_all], 2, 0))
    seen = values > CUTOFF**2 * values[:, -1:]
    gains2 = 1 / np.where(seen, values, np.inf)
    along = directions[blind[0]] @ axes  # (n_blind, 12, 3): each lead along those axes.
    unseen = along * ~seen[:, None]
    covariance = axes.mT @ bases.coordinate_covariance_mv2[blind[0]] @ axes
    rank[blind], noise_gain2[blind] = seen.sum(axis=1), gains2.max(axis=1)
    lead_gain2[blind] = np.einsum("blk,blk,bk->bl", along, along, gains2)
    blindness[blind] = np.sqrt(np.einsum("blk,blk->bl", unseen, unseen))
    variance_mv2 = np.einsum("blk,blk->bl", unseen @ _given(covariance, seen), unseen)
    ambiguity_mv[blind] = np.sqrt(variance_mv2.clip(0))

    length = np.linalg.norm(directions, axis=2)[:, None]
    return CertificateSurvey(
        rank=rank,
        noise_gain=np.sqrt(noise_gain2),
        lead_gain=np.sqrt(lead_gain2),
        blindness=blindness,
        blind_share=blindness / np.where(length > 0, length, 1),
        ambiguity_mv=ambiguity_mv,
    )


def _invert(gram: Floats) -> tuple[Floats, Bools]:
    """Return the inverses of (3, 3, ...), or zero, and which have no eigenvalue that is cut off."""
    adjugate = np.cross(gram[[1, 2, 0]], gram[[2, 0, 1]], axis=1)
    determinant = (gram[0] * adjugate[0]).sum(axis=0)
    first, first_two = _largest_eigenvalue(gram), _largest_eigenvalue(adjugate)
    least = CUTOFF**2 * first
    sees_all = (first_two > least * first) & (determinant > least * first_two)
    return adjugate / np.where(sees_all, determinant, np.inf), sees_all


def _largest_eigenvalue(matrices: Floats) -> Floats:
    """Return that of symmetric (3, 3, ...), as the trigonometric root of its cubic."""
    (a, b, c), (_, d, e), (_, _, f) = matrices
    mean = (a + d + f) / 3
    a, d, f = a - mean, d - mean, f - mean
    spread = np.sqrt((a * a + d * d + f * f + 2 * (b * b + c * c + e * e)) / 6)
    determinant = a * (d * f - e * e) - b * (b * f - c * e) + c * (b * e - c * d)
    cosine = determinant / (2 * spread * spread * spread + _TINY)
    return np.asarray(mean + 2 * spread * np.cos(np.arccos(cosine.clip(-1, 1)) / 3))


def _given(covariance: Floats, seen: Bools) -> Floats:
    """Return what is left of (n, 3, 3) covariances, once the seen coordinates are known."""
    for axis in range(3):
        column, variance = covariance[:, axis], covariance[:, axis, axis]
        gain = column / np.where(seen[:, axis] & (variance > 0), variance, np.inf)[:, None]
        covariance = covariance - gain[:, :, None] * column[:, None]
    return covariance
