from dataclasses import replace

import numpy as np

from benchmarks.dipoles import trained_dipole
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
        error_ms = (column(rows, name) - ludb.reference[name])[np.isfinite(ludb.reference[name])]
        assert np.isfinite(error_ms).mean() >= 0.95
        assert abs(np.nanmean(error_ms)) <= 10
        assert np.nanstd(error_ms, ddof=1) <= greatest_sd_ms
