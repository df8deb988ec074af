"""How much a completion holds outside the directions that its observed leads see.

True leads have such energy too, so much of it marks an unusual recording, and proves no error.
"""

from collections.abc import Sequence

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.lead_vectors import lead_vectors, undetermined
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.certificates.basis import segment_bases
from leadwise.tasks.recovery.certificates.moments import Moments
from leadwise.tasks.recovery.completion.completer import Completion
from leadwise.tasks.recovery.completion.windows import Excerpts
from leadwise.tasks.recovery.reconstructors.interface import Observed
from leadwise.tasks.recovery.reconstructors.observing import usual_segments
from leadwise.tasks.recovery.reconstructors.scores import energy_sums, root_mean_square


def off_dipole_mv(
    completion: Completion,
    moments: dict[str, Moments],
    seen_mv: Floats,
    leads: Sequence[str],
    excerpts: Excerpts | None = None,
) -> Floats:
    """Return (n_records,): the largest RMS of a rebuilt lead over P, QRS, ST and T.

    It is NaN without beats, and 0 if no lead was rebuilt. The last three arguments are those that
    the completion was made from.
    """
    segments = usual_segments(completion.qrs_sample, seen_mv.shape[2])
    if excerpts:
        seen_mv, segments = excerpts.of(seen_mv), excerpts.of(segments)
    observed = Observed(leads=tuple(leads), signal_mv=seen_mv, segments=segments)
    sums = np.zeros((len(seen_mv), len(LEADS), 2))
    for segment, basis in segment_bases(moments).items():
        sums += energy_sums(completion.signal_mv, observed, basis, segment)
    rebuilt = undetermined(lead_vectors(leads))
    return np.asarray(root_mean_square(sums)[:, rebuilt].max(axis=1, initial=0))
