"""Some of the twelve standard leads, as the settings of the published studies name them."""

from leadwise.tasks.errors import InputError
from leadwise.tasks.lead_names import parse_leads
from leadwise.tasks.leads import LEADS


def parse_subset(name: str) -> tuple[str, ...]:
    """Return the leads of a name such as ``I+II+V5``, in the standard order."""
    leads = parse_leads(name)
    if others := [lead for lead in leads if lead not in LEADS]:
        raise InputError(f"{others[0]} is no standard lead. Name some of {', '.join(LEADS)}.")
    if len(leads) == len(LEADS):
        raise InputError(f"{name} leaves out no lead. Name fewer.")
    return tuple(sorted(leads, key=LEADS.index))
