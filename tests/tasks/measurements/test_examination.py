from dataclasses import replace

import numpy as np
import pytest

from leadwise.jobs.answers.models import Models
from leadwise.tasks.io.observe import keep_leads
from leadwise.tasks.io.read import read_recording
from leadwise.tasks.measurements.electrodes import INVERTED
from leadwise.tasks.measurements.examination import examine
from leadwise.tasks.signal.tracing import trace_recording
from tests.support.drawn import drawn_ecg
from tests.support.ecgs import ecg, with_signal


@pytest.fixture(scope="module")
def examined(tmp_path_factory):
    model = Models(store=tmp_path_factory.mktemp("empty")).measurement_model().value
    return lambda *each: examine(model, map(str, range(len(each))), map(trace_recording, each))


def test_a_drawn_beat_measures_as_it_was_drawn(examined):
    (found,) = examined(drawn_ecg())

    values = found.measurement.values
    peaks_mv = [values[f"ii_{name}_mv"] for name in ("q", "r", "s", "st", "t")]
    assert peaks_mv == pytest.approx([-0.1, 1.2, -0.3, 0, 0.3], abs=0.02)
    assert [values[f"{wave}_axis_deg"] for wave in ("p", "qrs", "t")] == pytest.approx(
        [41] * 3, abs=2
    )
    assert values["sokolow_lyon_mv"] == pytest.approx(1.2 * (0.8 + 1.5), abs=0.04)
    assert values["rr_mean_ms"] == pytest.approx(900.7, abs=0.5)
    assert values["qtc_bazett_ms"] == pytest.approx(values["qt_ms"] / 0.9007**0.5, abs=0.5)
    assert values["qtc_fridericia_ms"] == pytest.approx(
        values["qt_ms"] / 0.9007 ** (1 / 3), abs=0.5
    )
    assert found.sd["qtc_bazett_ms"] > found.sd["qt_ms"]
    assert found.sd.keys() == values.keys()


def test_what_the_leads_cannot_show_is_null_with_the_reason(examined):
    lead_sets = (["II"], ["I", "II"], ["V2-V1"])

    lone, limbs, patch = examined(*(keep_leads(ecg(), leads) for leads in lead_sets))

    for name in ("qrs_axis_deg", "v1_r_mv", "v1_q_mv", "cornell_mv"):
        assert (lone.measurement.values[name], lone.sd[name]) == (None, None)
    assert "two limb leads" in lone.measurement.axis_null_because
    assert limbs.measurement.qrs_axis_deg is not None
    assert "all twelve" in limbs.measurement.axis_null_because
    assert "V1, V3, V5, V6" in limbs.measurement.voltage_null_because
    assert patch.measurement.values["v2-v1_st_mv"] is not None
    assert [each.measurement.record_id for each in (lone, limbs, patch)] == ["0", "1", "2"]


def test_noise_and_a_low_rate_widen_the_intervals(examined):
    quiet, noisy, slow = examined(drawn_ecg(), drawn_ecg(noise_mv=0.08), drawn_ecg(rate_hz=100))

    assert noisy.sd["ii_st_mv"] > 2 * quiet.sd["ii_st_mv"]
    assert slow.sd["ii_r_mv"] > 3 * quiet.sd["ii_r_mv"]


@pytest.mark.parametrize(("cutoff_hz", "says"), [(None, False), (0.05, False), (0.15, True)])
def test_st_says_when_a_high_pass_filter_affects_it(examined, cutoff_hz, says):
    (found,) = examined(replace(ecg(), high_pass_hz=cutoff_hz))

    assert ("0.15 Hz" in (found.measurement.st_affected_because or "")) == says
    assert (found.measurement.st_affected_because is None) != says


@pytest.mark.parametrize("rate_bpm", [30, 110, 150, 220])
def test_pr_and_qt_fit_into_the_cycle_or_are_null_with_the_reason(examined, rate_bpm):
    (found,) = examined(drawn_ecg(np.arange(0.5, 10, 60 / rate_bpm)))

    row = found.measurement
    assert row.heart_rate_bpm == pytest.approx(rate_bpm, rel=0.01)
    assert (row.pr_ms or 0) + (row.qt_ms or 0) <= row.rr_mean_ms
    assert (row.pr_ms is None) == bool(row.pr_null_because)
    assert (row.qt_ms is None) == bool(row.qt_null_because) == (row.qtc_bazett_ms is None)


def test_a_mixed_recordings_beat_is_delineated_in_its_own_rhythm(examined):
    fast_s = 90 + np.random.default_rng(0).uniform(0.3, 0.55, 140).cumsum()

    (found,) = examined(drawn_ecg(np.r_[np.arange(0.5, 90), fast_s], seconds=150, rate_hz=250))

    assert "mixed_rhythm" in found.flags
    assert found.measurement.pr_ms == pytest.approx(160, abs=25)


def test_a_lone_lead_that_is_upside_down_is_turned_over(examined, real_data):
    lone = keep_leads(read_recording(real_data / "ptbxl/records500/00000/00001_hr"), ["I"])

    upright, inverted = examined(lone, with_signal(lone, -lone.signal_mv))

    assert INVERTED not in upright.flags
    assert "turned over" in inverted.flags[INVERTED]
    assert inverted.measurement.values == pytest.approx(upright.measurement.values, abs=0.01)


def test_a_real_q_wave_stays_a_q_wave_in_noise(examined, real_data):
    recording = read_recording(real_data / "georgia/E00271.hea")
    noise_mv = np.random.default_rng(0).normal(0, 0.015, (6, *recording.signal_mv.shape))

    found = examined(*(with_signal(recording, recording.signal_mv + each) for each in noise_mv))

    assert [each.measurement.values["iii_q_mv"] for each in found] == pytest.approx(
        [-0.54] * 6, abs=0.05
    )
