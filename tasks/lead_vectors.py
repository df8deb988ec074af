"""Leads as linear combinations of the independent eight, and the best linear guess from them."""

import re
from collections.abc import Sequence

import numpy as np

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS, TWELVE_FROM_EIGHT

_TERM = re.compile(rf"([+-])(?:(\d{{0,6}}\.?\d{{1,20}})\*)?({'|'.join(LEADS)})(?=[+-]|$)")
_ZERO = 1e-9


def lead_vectors(leads: Sequence[str]) -> Floats:
    """Return (n_leads, 8), for names such as ``III``, ``V2-V1`` or ``0.5*V1+0.5*V2``."""
    if isinstance(leads, str) or not leads:
        raise InputError(f"{leads!r} is no list of leads. Give one such as ('I', 'II', 'V2').")
    return np.array([lead_weights(lead) for lead in leads]) @ TWELVE_FROM_EIGHT


def lead_weights(lead: str) -> Floats:
    """Return (12,): the weight that a name gives each standard lead."""
    signed = lead if lead.startswith(("+", "-")) else f"+{lead}"
    if _TERM.sub("", signed):
        raise InputError(
            f"{lead!r} is no lead. Name one of {', '.join(LEADS)}, or a combination such as V2-V1."
        )
    weights = np.zeros(len(LEADS))
    for sign, weight, name in _TERM.findall(signed):
        weights[LEADS.index(name)] += float(sign + (weight or "1"))
    if np.allclose(weights @ TWELVE_FROM_EIGHT, 0):
        raise InputError(f"{lead!r} is always zero. Leave it out.")
    return weights


def span(vectors: Floats) -> Floats:
    """Return (rank, 8): orthonormal rows that see all that (n_leads, 8) `vectors` see."""
    _, sizes, directions = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(directions[sizes > _ZERO])


def filling(vectors: Floats, covariance_mv2: Floats) -> Floats:
    """Return (8, 8): from the eight leads to their regression on what `vectors` see of them.

    It depends on the span of the vectors only, so I and II give what the six limb leads give.
    """
    seen = span(vectors)
    across = covariance_mv2 @ seen.T
    return np.asarray(across @ np.linalg.solve(seen @ across, seen))


def undetermined(vectors: Floats, targets: Floats = TWELVE_FROM_EIGHT) -> Bools:
    """Return which `targets`, by default the twelve leads, do not follow from `vectors`."""
    seen = span(vectors)
    return np.asarray(np.abs(targets - targets @ seen.T @ seen).max(axis=1) > _ZERO)
