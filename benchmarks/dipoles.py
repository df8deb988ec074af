"""The cohort and the trained dipole model that benchmarks of measurements and diagnosis share."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leadwise.jobs.studies.shards import shard_cohort
from leadwise.jobs.studies.surrogates import train_surrogate
from leadwise.tasks.beats.settings import BeatSettings
from leadwise.tasks.cohorts.cohort import Cohort
from leadwise.tasks.cohorts.open import open_cohort
from leadwise.tasks.cohorts.settings import CohortSettings
from leadwise.tasks.surrogate.dipole import Dipole
from leadwise.tasks.surrogate.dipole_recipe import dipole_recipe
from leadwise.tasks.surrogate.trained import Trained
from leadwise.tasks.synthetic.cohort import write_synthetic_cohort
from leadwise.tasks.terms import Size
from tests.support.evaluate import evaluate

SEED = 42


@contextmanager
def benchmark_cohort() -> Iterator[Cohort]:
    """Yield PTB-XL if there are real recordings, and otherwise a synthetic cohort."""
    if real_data := os.environ.get("LEADWISE_REAL_DATA"):
        yield open_cohort(Path(real_data) / "ptbxl", CohortSettings())
        return
    with tempfile.TemporaryDirectory() as folder:
        write_synthetic_cohort(Path(folder), 600, SEED)
        yield open_cohort(Path(folder), CohortSettings())


def trained_dipole(cohort: Cohort, size: Size) -> Trained:
    sharded = shard_cohort(cohort, BeatSettings())
    return evaluate(train_surrogate(sharded, Dipole(), SEED, dipole_recipe(size)))
