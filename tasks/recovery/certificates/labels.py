"""Each lead's tier in each segment, in words."""

from dataclasses import dataclass

from leadwise.tasks.lead_vectors import lead_vectors, undetermined
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.certificates.basis import segment_bases
from leadwise.tasks.recovery.certificates.certificate import certify
from leadwise.tasks.recovery.certificates.moments import Moments
from leadwise.tasks.recovery.lead_sets import Leads

OBSERVED, DERIVED = "observed", "derived"
# There is no tier III: only a simulation can show that a part is independent of the leads seen.
IDENTIFIABLE, NOT_IDENTIFIABLE = "I: identifiable", "II: not identifiable"


@dataclass(frozen=True, kw_only=True)
class SegmentTiers:
    tier: dict[str, str]  # By lead.
    rank: int
    noise_gain: float


def label_tiers(moments: dict[str, Moments], leads: Leads) -> dict[str, SegmentTiers]:
    """Return the tiers in each segment that has a basis. Each lead is judged by itself."""
    missing = undetermined(lead_vectors(leads))
    found = {}
    for segment, basis in segment_bases(moments).items():
        certificate, tier = certify(basis, leads), {}
        for row, lead in enumerate(LEADS):
            if missing[row]:
                tier[lead] = IDENTIFIABLE if certificate.identifiable[row] else NOT_IDENTIFIABLE
            else:
                tier[lead] = OBSERVED if lead in leads else DERIVED
        found[segment] = SegmentTiers(
            tier=tier, rank=int(certificate.rank), noise_gain=float(certificate.noise_gain)
        )
    return found
