"""Leads as linear combinations of the independent eight, and the best linear guess from them."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.linalg import orth

from leadwise.tasks.arrays import Bools, Floats
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS, TWELVE_FROM_EIGHT

_TERM = re.compile(rf"([+-])(?:(\d*\.?\d+)\*)?({'|'.join(LEADS)})(?=[+-]|$)")


def lead_vectors(leads: Sequence[str]) -> Floats:
    """Return (n_leads, 8), for names such as ``III``, ``V2-V1`` or ``0.5*V1+0.5*V2``."""
    if isinstance(leads, str) or not leads:
        raise InputError(f"{leads!r} is no list of leads. Give one such as ('I', 'II', 'V2').")
    return np.array([_vector(lead) for lead in leads])


def filling(vectors: Floats, covariance_mv2: Floats) -> Floats:
    """Return (8, 8): from the eight leads to their regression on what `vectors` see of them.

    It depends on the span of the vectors only, so I and II give what the six limb leads give.
    """
    seen = orth(vectors.T)
    across = covariance_mv2 @ seen
    return np.asarray(across @ np.linalg.solve(seen.T @ across, seen.T))


def undetermined(vectors: Floats) -> Bools:
    """Return (12,): which of the twelve leads do not follow from `vectors` by arithmetic."""
    unseen = TWELVE_FROM_EIGHT - TWELVE_FROM_EIGHT @ np.linalg.pinv(vectors) @ vectors
    return np.asarray(np.abs(unseen).max(axis=1) > 1e-9)


def _vector(lead: str) -> Floats:
    text = lead.replace(" ", "")
    text = text if text.startswith(("+", "-")) else f"+{text}"
    if _TERM.sub("", text):
        raise InputError(
            f"{lead!r} is no lead. Name one of {', '.join(LEADS)}, or a combination such as V2-V1."
        )
    vector = np.zeros(TWELVE_FROM_EIGHT.shape[1])
    for sign, weight, name in _TERM.findall(text):
        vector += float(sign + (weight or "1")) * TWELVE_FROM_EIGHT[LEADS.index(name)]
    if np.allclose(vector, 0):
        raise InputError(f"{lead!r} is always zero. Leave it out.")
    return vector
