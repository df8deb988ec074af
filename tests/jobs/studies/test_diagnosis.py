from dataclasses import replace

import numpy as np
import pytest

from leadwise.jobs.studies.diagnosis import Diagnosis, diagnose
from leadwise.jobs.studies.shards import Shard, ShardedCohort
from leadwise.jobs.studies.surrogates import FittedSurrogate
from leadwise.orchestrator.task import Skipped
from leadwise.storage import codec
from leadwise.tasks.beats.shard import Beats
from leadwise.tasks.diagnosis.drivers import Driver
from leadwise.tasks.diagnosis.learners import Boosting
from leadwise.tasks.diagnosis.settings import DiagnosisSettings
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.trained import Fit, redraw_mv
from leadwise.tasks.terms import SPLITS
from tests.support.diagnosis import roster_of
from tests.support.evaluate import evaluate
from tests.support.surrogates import random_parameters, untrained

CLASSES = ("low", "high")
TINY = Boosting(rounds=5, depth=2, rate=0.5, bins=16)
SETTINGS = DiagnosisSettings(boosting=TINY, baseline_boosting=TINY, draws=20, contrast_draws=20)


def fitted_cohort(model, sizes=(60, 20, 40), test_seed=2):
    """Return a cohort that a model drew, labelled by its last parameter, and the exact fit."""
    trained, shards, fits = untrained(model), [], []
    for split, size, seed in zip(SPLITS, sizes, (0, 1, test_seed), strict=True):
        parameters = random_parameters(model, size, seed)
        high = parameters[:, -1] > model.midpoint[-1]
        roster = roster_of([CLASSES[each] for each in high.tolist()], split)
        beat_mv = redraw_mv(trained, parameters).astype(np.float32)
        beats = Beats(split=split, record_id=roster.record_id, beat_mv=beat_mv)
        shards.append(Shard(split=split, beats=beats, roster=roster))
        fits.append(Fit(record_id=roster.record_id, parameters=parameters))
    sharded = ShardedCohort(shards=tuple(shards), records=(), counts=None)
    return sharded, FittedSurrogate(model=model, seed=0, trained=trained, fits=tuple(fits))


def rows_of(calls, row_type):
    return [row for table in evaluate(calls) for row in table if isinstance(row, row_type)]


def test_the_study_scores_and_contrasts_every_group_and_explains_the_first_seed():
    sharded, fitted = fitted_cohort(Graph47())

    calls = diagnose(sharded, [fitted, replace(fitted, seed=1)], CLASSES, SETTINGS)

    rows = rows_of(calls, Estimate | Driver)
    estimates = [row for row in rows if isinstance(row, Estimate)]
    figures = {(row.experiment, row.seed, row.item, row.metric): row.value for row in estimates}
    assert len(figures) == len(estimates)
    assert figures["diagnosis_xgboost", None, "C5", "macro_auroc_mean"] > 0.95
    assert figures["diagnosis_logistic", 1, "C0", "macro_auroc"] > 0.7
    assert figures["baseline_contrasts", 0, "C0 minus hand features", "auroc_difference"] > 0
    assert figures["measure_fidelity", 0, "mean_st_level_mv", "pearson_r"] == pytest.approx(1)
    assert sum(key[:2] == ("group_contrasts", 0) for key in figures) == 15 * 3
    strongest = [row for row in rows if isinstance(row, Driver) and row.rank == 1]
    assert {(row.seed, row.descriptor_group) for row in strongest} == {(0, "C5")}
    assert sum(row.quantity == "gain" for row in strongest) > 35


def test_changing_test_records_changes_nothing_that_was_fitted():
    def classifiers_and_predictions(test_seed):
        sharded, fitted = fitted_cohort(Graph47(), test_seed=test_seed)
        diagnosis = Diagnosis(sharded=sharded, classes=CLASSES, settings=SETTINGS)
        parts = [*diagnosis.groups(fitted, TINY).values(), *diagnosis.baselines(fitted, TINY)]
        values = evaluate([[each.classifier for each in parts], parts[0].predictions])
        return [codec.encode(value).data for value in values]

    before, after = classifiers_and_predictions(2), classifiers_and_predictions(3)

    assert before[0] == after[0]
    assert before[1] != after[1]


@pytest.mark.parametrize("sizes", [(60, 0, 0), (5, 1, 1)])
def test_a_tiny_cohort_gives_nulls_with_reasons(sizes):
    sharded, fitted = fitted_cohort(Graph47(), sizes)

    rows = rows_of(diagnose(sharded, [fitted], CLASSES, SETTINGS), Estimate)

    assert {row.value for row in rows if "auroc" in row.metric} == {None}
    assert all(row.null_because for row in rows if row.value is None)


def test_without_labels_the_study_is_skipped_with_the_reason():
    sharded, fitted = fitted_cohort(Graph47())

    skipped = diagnose(sharded, [fitted], (), SETTINGS)

    assert isinstance(skipped, Skipped)
    assert "labels" in skipped.because
