"""The leads that the networks know, and the sets of them that a recording can determine.

A set is held as the leads that follow from it, so I and II are the same set as III and aVF.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, product

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.leads.names import lead_vectors, span, undetermined
from leadwise.tasks.leads.standard import DOWER, LEADS

_LIMB_LEADS, _CHEST_LEADS = LEADS[:6], LEADS[6:]
# With I, II and III, these are all the pairs of the nine electrodes.
_PAIRS = (
    *(f"{chest}-{limb}" for chest in _CHEST_LEADS for limb in ("RA", "LA", "LL")),
    *(f"{second}-{first}" for first, second in combinations(_CHEST_LEADS, 2)),
)
KNOWN_LEADS = (*LEADS, *_PAIRS)
VECTORS = lead_vectors(KNOWN_LEADS)  # (n_known, 8)
# The standard lead whose atrial activity stands for each known lead's.
ATRIAL_ROWS = np.array([LEADS.index(lead.partition("-")[0]) for lead in KNOWN_LEADS])

# Leads are compared as views of a dipole, with a little of their own beside it.
_VIEWS = np.linalg.cholesky(DOWER @ DOWER.T + 0.1 * np.eye(8))
_STANDARD = slice(len(LEADS))


def likeness(first: Floats, second: Floats) -> Floats:
    """Return the correlation of each of (n, 8) lead vectors with each of (m, 8), (n, m)."""
    views = [vectors @ _VIEWS for vectors in (first, second)]
    left, right = (view / np.linalg.norm(view, axis=1, keepdims=True) for view in views)
    return np.asarray(left @ right.T)


@cache
def read_as(leads: tuple[str, ...]) -> Floats:
    """Return the leads' vectors, (n_leads, 8).

    A combination that known leads do not account for is taken for the nearest one, to scale.
    """
    vectors = lead_vectors(leads)
    follow = ~undetermined(vectors, VECTORS)
    strange = undetermined(VECTORS[follow], vectors) if follow.any() else np.ones(len(leads), bool)
    nearest = VECTORS[np.abs(likeness(vectors, VECTORS)).argmax(axis=1)]
    own, other = vectors @ _VIEWS, nearest @ _VIEWS
    gain = np.vecdot(own, other) / np.vecdot(other, other)
    return np.where(strange[:, None], gain[:, None] * nearest, vectors)


@cache
def _lead_set(leads: tuple[str, ...]) -> Bools:
    return ~undetermined(read_as(leads), VECTORS)


def lead_set(leads: Sequence[str]) -> Bools:
    """Return which of `KNOWN_LEADS` follow from these leads."""
    return _lead_set(tuple(leads)).copy()


def distinct(held: Bools) -> tuple[Bools, Ints]:
    """Return the different sets among (n_records, n_known), and each record's place among them."""
    codes = held @ (1 << np.arange(len(KNOWN_LEADS)))
    _, first, place = np.unique(codes, return_index=True, return_inverse=True)
    return held[first], place


def leads_to_read(held: Bools) -> Bools:
    """Return a set's standard leads, and those of its electrode pairs that add to them."""
    return _leads_to_read(held.tobytes()).copy()


@cache
def _leads_to_read(held: bytes) -> Bools:
    read = np.frombuffer(held, bool).copy()
    if (standard := read[_STANDARD]).any():
        read[len(LEADS) :] &= undetermined(VECTORS[_STANDARD][standard], VECTORS[len(LEADS) :])
    return read


@cache
def usual_sets() -> Bools:
    """Return (n_sets, n_known): every set of standard leads, and each pair alone and with I."""
    limbs = [_LIMB_LEADS, (), *((lead,) for lead in _LIMB_LEADS)]
    chests = [some for n in range(6, -1, -1) for some in combinations(_CHEST_LEADS, n)]
    sets = [limb + chest for limb, chest in product(limbs, chests) if limb or chest]
    sets += [(*limb, pair) for limb in ((), ("I",)) for pair in _PAIRS]
    return distinct(np.array([lead_set(leads) for leads in sets]))[0]


def nearest_set(held: Bools, sets: Bools) -> int:
    """Return the place of the set among (n_sets, n_known) that sees most nearly the same."""
    if (same := (sets == held).all(axis=1)).any():
        return int(same.argmax())
    gaps = _seen(sets.tobytes()) - _seen(held.tobytes())
    return int(np.square(gaps).sum(axis=(1, 2)).argmin())


@cache
def _seen(sets: bytes) -> Floats:
    """Return (n_sets, 8, 8): the covariance of the eight leads that each set accounts for."""
    each = np.frombuffer(sets, bool).reshape(-1, len(KNOWN_LEADS))
    return np.array([(seen := span(VECTORS[own] @ _VIEWS) @ _VIEWS.T).T @ seen for own in each])
