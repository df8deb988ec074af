from dataclasses import replace

import numpy as np

from benchmarks.inputs import trained_dipole
from benchmarks.ludb_intervals import GREATEST_SD_MS, Ludb, column
from leadwise.tasks.cohorts.open import open_cohort
from leadwise.tasks.cohorts.settings import CohortSettings
from leadwise.tasks.measurements.boundaries import BoundaryRules


def test_intervals_agree_with_cardiologists_even_from_a_quickly_trained_model(real_data):
    cohort = open_cohort(real_data / "ptbxl", CohortSettings())
    trained = trained_dipole(replace(cohort, records=cohort.records[:400]), "quick")
    ludb = Ludb(real_data / "ludb", trained)

    rows = ludb.measure(BoundaryRules())

    for name, greatest_sd_ms in GREATEST_SD_MS.items():
        ours, theirs = column(rows, name), ludb.reference[name]
        both = np.isfinite(ours - theirs)
        assert both.sum() >= 0.95 * np.isfinite(theirs).sum()
        assert abs(np.mean((ours - theirs)[both])) <= 10
        assert np.std((ours - theirs)[both], ddof=1) <= greatest_sd_ms
        assert np.corrcoef(ours[both], theirs[both])[0, 1] >= 0.8
    # A floor for this small model, which withholds 11 of 15. The benchmark scores the full one.
    assert np.isnan(column(rows, "pr_ms")[np.isnan(ludb.reference["pr_ms"])]).mean() >= 0.7
