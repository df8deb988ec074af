from dataclasses import replace

import numpy as np
import pytest

from leadwise.jobs.studies.lead_advice.evidence.reconstruction import (
    score_reconstruction,
    try_lead_sets,
)
from leadwise.tasks.leads.sets import THREE_SPANNING
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS
from tests.support.completer import known, small_completer, small_pack, unseen_sample
from tests.support.strips import synthetic_sample


def trial(truth, leads=THREE_SPANNING, n_samples=100):
    packed = small_pack(THREE_SPANNING)
    return try_lead_sets([leads], packed=packed, validation=truth, test=truth, n_samples=n_samples)[
        0
    ]


def test_a_patient_has_the_error_of_their_records_together_and_the_band_is_that_of_complete():
    records = replace(known(*unseen_sample()), patient_id=tuple(f"{i // 2:02}" for i in range(100)))

    found = trial(records, n_samples=400)

    completed = small_completer().complete(records.seen_mv(THREE_SPANNING), THREE_SPANNING)
    error_mv = (completed.signal_mv - records.true_mv).reshape(50, -1)
    np.testing.assert_allclose(found.test_mv, np.sqrt((error_mv**2).mean(axis=1)), rtol=1e-4)
    (calibration,) = small_pack(THREE_SPANNING).calibrations
    widths_mv = 2 * calibration.factors[:, None] * completed.spread_mv
    assert found.band_width_mv == pytest.approx(widths_mv[widths_mv > 0].mean(), rel=1e-4)


def test_all_the_leads_have_only_the_noise_as_their_error_and_no_band():
    clean = known(*unseen_sample())
    noisy = replace(clean, recorded_mv=1.1 * clean.true_mv)

    found = trial(noisy, INDEPENDENT_LEADS, n_samples=400)

    noise_mv = 0.1 * np.sqrt((clean.true_mv**2).mean(axis=(1, 2)))
    assert found.test_mv.mean() == pytest.approx(noise_mv.mean(), rel=0.01)
    assert np.isnan(found.band_width_mv)


@pytest.mark.parametrize("n_records", [0, 5])
def test_too_few_patients_give_no_evidence(n_records):
    found = trial(known(*synthetic_sample(n_records, seconds=4)))
    assert (
        "under 10" in score_reconstruction([[found]], [THREE_SPANNING], 5).lacking["reconstruction"]
    )
