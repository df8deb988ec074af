from dataclasses import replace

import numpy as np
import pytest

from leadwise.jobs.studies.core.parts import Core, core_settings
from leadwise.jobs.studies.core.tracings import try_tracing
from leadwise.jobs.studies.shipped.data import PublicData
from leadwise.jobs.studies.shipped.electrodes import scoring
from leadwise.jobs.studies.shipped.electrodes.card import card
from leadwise.jobs.studies.shipped.electrodes.experiment import ELECTRODES, electrode_checks
from leadwise.jobs.studies.shipped.electrodes.wiring import sound_beats, train_wiring
from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.tasks.io.observe import keep_leads
from leadwise.tasks.measurements.faults import FAULTS
from leadwise.tasks.measurements.plausibility import log_odds
from leadwise.tasks.signal.tracing import trace_recording
from tests.support.ecgs import ecg, with_signal
from tests.support.estimates import values
from tests.support.evaluate import evaluate


@pytest.fixture(scope="module")
def tracings():
    return {str(seed): trace_recording(ecg(seed, 100, 5)) for seed in range(40)}


def test_refused_and_partial_records_do_not_train(tracings):
    partial = trace_recording(keep_leads(ecg(), ["I", "II"]))
    beats = sound_beats(tracings | {"partial": partial, "refused": None})

    assert len(beats.beat_mv) == len(tracings)


def test_training_learns_to_tell_a_fault_in_other_hearts(tracings):
    unseen, seen = dict(list(tracings.items())[:8]), dict(list(tracings.items())[8:])
    weights = train_wiring([sound_beats(seen)], n_epochs=60, seed=0)
    beats, arms = sound_beats(unseen), FAULTS[0]

    sound, lone = log_odds(weights, beats)
    swapped, _ = log_odds(weights, replace(beats, beat_mv=arms.applied_to(beats.beat_mv)))

    assert sound[:, 0].max() < 0
    assert lone[:, 0].max() < 0
    np.testing.assert_allclose(swapped[:, 0], -sound[:, 0], atol=1e-3)


def test_a_refusal_is_a_false_alarm_and_a_missed_fault(tracings):
    some = dict(list(tracings.items())[:9]) | {"refused": None}
    checks = shipped_part("pack_electrode_checks")

    found = values(scoring.score_cables(checks, [some], dict.fromkeys(some, True), "made up"))

    assert found["made up / twelve / normal", "flagged"] == pytest.approx(0.1)
    assert found["made up / twelve / all inverted", "flagged"] == pytest.approx(0.9)


def test_a_recording_that_analyze_refuses_has_no_tracing():
    in_microvolts = with_signal(ecg(), 1000 * ecg().signal_mv)

    assert try_tracing(in_microvolts) is None
    assert try_tracing(ecg(), ["II"]).beat.leads == ("II",)


def test_the_study_trains_the_checks_and_fills_the_card(real_data):
    parts = {}
    core = Core(None, core_settings("default", "quick"), "default", "quick", own_parts=parts)
    data = PublicData(real_data, core)
    parts["pack_electrode_checks"] = electrode_checks(data)

    rows = [row for each in evaluate(ELECTRODES.lay_out(data)) for row in each]
    lines = {line.split(" | ")[0]: line for line in card(rows).splitlines()}

    assert lines["| V1 with V3"].split(" | ")[2].endswith("%)")
    assert "—" not in lines["| cinc2011, acceptable"]
    assert "—" not in lines["| None: refused"].split(" | ")[2:5]
