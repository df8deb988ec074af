"""A recording cut down to some leads."""

from collections.abc import Sequence

from leadwise.tasks.recordings.channels import Channel, assemble
from leadwise.tasks.recordings.observe import observe
from leadwise.tasks.recordings.recording import ReadOptions, Recording


def keep_leads(recording: Recording, leads: Sequence[str]) -> Recording:
    """Return what would be read from a file that held only these leads, each any combination.

    Raises:
        InputError: If a lead is neither held nor follows from those that are.
    """
    kept = observe(recording, leads)
    channels = (
        Channel(lead=lead, stored=lead_mv, rate_hz=kept.rate_hz, units_per_mv=1)
        for lead, lead_mv in zip(kept.leads, kept.signal_mv, strict=True)
    )
    return assemble(channels, ReadOptions())
