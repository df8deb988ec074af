import numpy as np
import pytest

from leadwise.jobs.studies.devices.scores import score_errors, score_findings
from leadwise.jobs.studies.devices.tables import list_device_errors, list_device_findings
from leadwise.jobs.studies.devices.trials import Readout
from leadwise.tasks.devices.goals import UNITS
from leadwise.tasks.diagnosis.findings.labels import Labels
from leadwise.tasks.statistics.auroc import RocCurve, sensitivities

IDS = tuple(map(str, range(60)))
TRUTH = np.c_[np.arange(60) < 20, np.arange(60) < 9].astype(float)


def labelled(truth=TRUTH):
    return Labels(names=("common", "rare"), record_id=IDS, patient_id=IDS, truth=truth)


def readout(probability=TRUTH, value=0.0):
    measured = {name: np.zeros((60, 1)) + np.reshape(value, (-1, 1)) for name in UNITS}
    return Readout(seconds=np.ones(60), probability=probability[None], measured=measured)


def test_a_refused_case_is_a_missed_one():
    probability = TRUTH.copy()
    probability[:5] = np.nan
    scores = score_findings([readout(probability)], labelled())
    assert (scores.auroc.value[0], scores.sensitivity.value[0]) == (0.75, 0.75)


def test_a_record_without_labels_is_left_out():
    truth = TRUTH.copy()
    truth[:5] = np.nan
    assert score_findings([readout()], labelled(truth)).auroc.value[0] == 1


def test_scores_are_the_mean_over_seeds_and_null_for_a_rare_finding():
    perfect = score_findings([readout()], labelled())
    mixed = score_findings([readout(), readout(np.zeros((60, 2)))], labelled())
    common, rare = list_device_findings("a", mixed, perfect, labelled(), [])
    assert (common.auroc, common.loss, common.n_cases) == (0.75, 0.25, 20)
    assert (rare.auroc, rare.loss_low, rare.n_cases) == (None, None, 9)
    assert "under 10" in rare.null_because


def test_errors_count_the_values_that_a_device_loses():
    values = np.r_[np.full(30, np.nan), np.full(15, 3.0), np.full(15, -1.0)]
    errors = score_errors([readout(value=values)], readout(), labelled())
    row = list_device_errors("a", errors)[0]
    assert (row.rmse, row.bias, row.lost_share, row.n_records) == pytest.approx(
        (5**0.5, 1, 0.5, 30)
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_resampled_sensitivity_is_the_plain_one_with_records_repeated(seed):
    rng = np.random.default_rng(seed)
    positive, repeats = rng.random(80) < 0.3, rng.integers(0, 3, 80)
    score = (rng.normal(size=80) + positive).round(1)
    plain = sensitivities(score.repeat(repeats)[None, None], positive.repeat(repeats)[:, None])
    weighted = RocCurve(score, positive).sensitivity(repeats[None].astype(np.float32))
    assert weighted == pytest.approx(plain[0])
