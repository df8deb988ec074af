"""The AUROC for fibrillation on a simulated handheld, beside that on the real one."""

import numpy as np

from leadwise.jobs.studies.devices.scores import score_findings
from leadwise.jobs.studies.devices.trials import Readout
from leadwise.tasks.diagnosis.findings.labels import Labels
from leadwise.tasks.statistics.bootstrap import Resampled
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey

EXPERIMENT = "simulated_handheld"
SIMULATED, REAL, DIFFERENCE = "simulated", "real", "simulated less real"

_AF = "AF"


def compare_handhelds(
    simulated: Readout, simulated_labels: Labels, real: Readout, real_labels: Labels
) -> list[Estimate]:
    """Score the last of the readouts' predictors. The two cohorts are resampled independently."""
    rows: list[Estimate] = []
    aurocs: list[Resampled] = []
    sides = {SIMULATED: (simulated, simulated_labels), REAL: (real, real_labels)}
    for subset, (readout, labels) in sides.items():
        if _AF not in labels.names:
            return []
        at, key = labels.names.index(_AF), ResultKey(EXPERIMENT).under(subset=subset)
        scores = score_findings([readout], labels, predictor=-1)
        aurocs.append(scores.auroc[at])
        rows += key.estimates({"auroc": scores.auroc[at], "sensitivity": scores.sensitivity[at]})
        counts = {
            "n_cases": np.nansum(labels.truth[:, at]),
            "n_refused": np.isnan(readout.seconds).sum(),
        }
        rows += key.exact(counts, len(labels.truth))
    key = ResultKey(EXPERIMENT).under(subset=DIFFERENCE)
    return rows + key.estimates({"auroc": aurocs[0] - aurocs[1]})
