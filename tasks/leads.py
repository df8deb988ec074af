"""The twelve standard leads, and how eight of them give the rest."""

from collections.abc import Collection

import numpy as np

LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
INDEPENDENT_LEADS = ("I", "II", "V1", "V2", "V3", "V4", "V5", "V6")
DERIVED_LIMB_LEADS = tuple(lead for lead in LEADS if lead not in INDEPENDENT_LEADS)
INDEPENDENT_ROWS = [LEADS.index(lead) for lead in INDEPENDENT_LEADS]

# (12, 8): the twelve leads from the independent ones. It holds in mV, not in scaled units.
TWELVE_FROM_EIGHT = np.zeros((12, 8))
TWELVE_FROM_EIGHT[INDEPENDENT_ROWS] = np.eye(8)
TWELVE_FROM_EIGHT[2:6, :2] = [(-1, 1), (-0.5, -0.5), (1, -0.5), (-0.5, 1)]


def lead_set_name(leads: Collection[str]) -> str:
    """Return a set's one spelling, such as ``II+V1+V5`` or ``I+(V2-V1)``."""
    standard = [lead for lead in LEADS if lead in leads]
    others = [f"({lead})" if len(leads) > 1 else lead for lead in leads if lead not in LEADS]
    return "+".join(standard + others)
