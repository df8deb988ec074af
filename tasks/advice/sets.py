"""The lead sets that are scored. No two of them span the same leads."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from leadwise.tasks.advice.electrodes import CHEST_ELECTRODES
from leadwise.tasks.leads import INDEPENDENT_LEADS, LEADS

Leads = tuple[str, ...]

CLINICAL: Leads = ("II", "V1", "V5")
DERIVED_LIMB_LEADS = tuple(lead for lead in LEADS if lead not in INDEPENDENT_LEADS)
DIFFERENCES = tuple(f"{later}-{earlier}" for earlier, later in combinations(CHEST_ELECTRODES, 2))
SINGLE_LEADS = (*LEADS, *DIFFERENCES)


def set_name(leads: Sequence[str]) -> str:
    """Return a set's one spelling, such as ``II+V1+V5`` or ``I+(V2-V1)``."""
    standard = [lead for lead in LEADS if lead in leads]
    others = [f"({lead})" if len(leads) > 1 else lead for lead in leads if lead not in LEADS]
    return "+".join(standard + others)


def _subsets(leads: Sequence[str], least: int = 0, most: int = 8) -> Iterator[Leads]:
    for size in range(least, most + 1):
        yield from combinations(leads, size)


def _derived_sets() -> Iterator[Leads]:
    # Any two limb leads span what I and II do, so these complete all sets of the twelve leads.
    for limb_lead in DERIVED_LIMB_LEADS:
        yield from ((limb_lead, *chest) for chest in _subsets(CHEST_ELECTRODES))
    for difference in DIFFERENCES:
        others = [lead for lead in INDEPENDENT_LEADS if lead not in difference.split("-")]
        yield from ((*beside, difference) for beside in _subsets(others, most=2))
    # Patches, which have chest electrodes only.
    for first, *rest in _subsets(CHEST_ELECTRODES, least=3):
        yield tuple(f"{electrode}-{first}" for electrode in rest)


INDEPENDENT_SETS = tuple(_subsets(INDEPENDENT_LEADS, least=1))
DERIVED_SETS = tuple(_derived_sets())
SCORED_SETS = INDEPENDENT_SETS + DERIVED_SETS
# The completer is slow to score, so of the derived sets it takes the smallest only.
REBUILT_SETS = INDEPENDENT_SETS + tuple(
    leads for leads in DERIVED_SETS if len(leads) == 1 or (len(leads) == 2 and leads[-1] in LEADS)
)
