"""The electrodes behind the leads. A driven right-leg one measures nothing, and is left out."""

from itertools import compress

import numpy as np

from leadwise.tasks.advice.spans import span_of
from leadwise.tasks.lead_vectors import undetermined
from leadwise.tasks.leads import INDEPENDENT_LEADS
from leadwise.tasks.recovery.lead_sets import Leads

LIMB_ELECTRODES = ("RA", "LA", "LL")
CHEST_ELECTRODES = INDEPENDENT_LEADS[2:]
ELECTRODES = (*LIMB_ELECTRODES, *CHEST_ELECTRODES)

# (8, 9). A chest lead is taken against Wilson's terminal, the mean of the limb electrodes.
EIGHT_FROM_ELECTRODES = np.eye(8, 9, k=1)
EIGHT_FROM_ELECTRODES[:2, 0] = -1
EIGHT_FROM_ELECTRODES[2:, :3] = -1 / 3


def electrodes_of(leads: Leads) -> tuple[str, ...]:
    """Return the electrodes that some leads are measured between."""
    weights = span_of(leads) @ EIGHT_FROM_ELECTRODES
    return tuple(compress(ELECTRODES, np.abs(weights).max(axis=0) > 1e-9))


def free_leads(leads: Leads) -> tuple[str, ...]:
    """Return those of I and II that the leads' electrodes give, and the leads themselves do not."""
    if not set(LIMB_ELECTRODES) <= set(electrodes_of(leads)):
        return ()
    limb_leads = INDEPENDENT_LEADS[:2]
    return tuple(compress(limb_leads, undetermined(span_of(leads), np.eye(2, 8))))
