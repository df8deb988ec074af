from dataclasses import replace

import numpy as np
import pytest
import torch

from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.tasks.fingerprints import changed_outputs
from leadwise.tasks.io.observe import keep_leads
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements import delineation
from leadwise.tasks.measurements.delineation import (
    TIMES,
    NetworkOutput,
    calibrated_points,
    delineate,
    probe_delineator,
)
from leadwise.tasks.measurements.delineation_network import (
    GRID_MS,
    DelineationNetwork,
    lead_sizes,
    quantiles_ms,
    rr_context,
    with_views,
)
from leadwise.tasks.signal.kinds import DOMINANT, ECTOPIC
from leadwise.tasks.signal.rhythm import QrsComplexes
from leadwise.tasks.signal.synthetic import Recorder, draw_heart, record_heart
from leadwise.tasks.signal.tracing import trace_recording
from leadwise.tasks.training import to_tensors
from tests.support.ecgs import ecg, with_signal


@pytest.fixture(scope="module")
def delineator():
    return shipped_part("pack_delineator")


def times_of(delineator, *recordings):
    points = delineate(delineator, [trace_recording(each) for each in recordings])
    return np.transpose([getattr(points, name) for name in TIMES])


def recorded(*, rate_hz=500, has_p=True, **timing):
    rng = np.random.default_rng(3)
    heart = replace(draw_heart(rng, ()), **{"pr_s": 0.16, "qrs_s": 0.095, "qtc_s": 0.39} | timing)
    heart.moment[:4] *= has_p
    device = Recorder(name="test", rate_hz=rate_hz, noise_mv=0.006, wander_mv=0.03, mains_mv=0.0)
    return record_heart(rng, heart, device)[0]


@pytest.mark.parametrize("leads", [LEADS, ("I", "II", "V2"), ("II",), ("V5-V1",)])
@pytest.mark.parametrize(
    ("name", "timing", "change_ms"),
    [
        ("pr_ms", {"pr_s": 0.30}, 140),
        ("qrs_ms", {"qrs_s": 0.15}, 55),
        ("qt_ms", {"qtc_s": 0.53}, 120),  # Its T wave has faded before the end of its QT.
    ],
)
def test_an_interval_follows_the_hearts_own_from_any_leads(
    delineator, leads, name, timing, change_ms
):
    pair = (keep_leads(each, leads) for each in (recorded(), recorded(**timing)))

    usual_ms, long_ms = times_of(delineator, *pair)[:, TIMES.index(name)]

    assert long_ms - usual_ms == pytest.approx(change_ms, abs=20)


def test_a_low_rate_moves_no_interval_far(delineator):
    fast_ms, slow_ms = times_of(delineator, recorded(), recorded(rate_hz=100))

    np.testing.assert_allclose(slow_ms[5:], fast_ms[5:], atol=14)


def test_neither_sign_nor_unit_moves_a_point(delineator):
    tracing = trace_recording(ecg())
    gains = 1000 * np.resize(np.float32([1, -1, -1]), (12, 1))
    other = replace(tracing, beat=replace(tracing.beat, beat_mv=gains * tracing.beat.beat_mv))

    points = delineate(delineator, [tracing, other])

    for name in TIMES:
        assert np.ptp(getattr(points, name)) < 0.5


def test_a_record_reads_the_same_alone_and_beside_others_with_other_leads(delineator):
    recordings = ecg(0), keep_leads(ecg(1), ["V2-V1"]), keep_leads(ecg(2), ["I"])

    alone_ms = np.vstack([times_of(delineator, each) for each in recordings])

    np.testing.assert_allclose(times_of(delineator, *recordings), alone_ms, atol=0.05)
    assert delineate(delineator, []).qt_ms.shape == (0,)


def test_a_beat_without_a_p_wave_has_no_pr_and_says_why(delineator):
    points = delineate(delineator, [trace_recording(recorded(has_p=p)) for p in (True, False)])

    assert points.p_null_because == (None, delineation.NO_P_WAVE)
    assert np.isnan([points.pr_ms[1], points.p_offset_ms[1], points.sd_ms["pr_ms"][1]]).all()
    assert np.isfinite(points.qt_ms).all()


def test_one_noisy_lead_is_less_sure_than_twelve_quiet_ones(delineator):
    quiet = [ecg(seed) for seed in range(25)]
    noise_mv = np.random.default_rng(0).normal(0, 0.08, quiet[0].signal_mv.shape)
    noisy = [keep_leads(with_signal(each, each.signal_mv + noise_mv), ["I"]) for each in quiet]

    twelve, one = (
        delineate(delineator, list(map(trace_recording, each))).sd_ms for each in (quiet, noisy)
    )

    for name in ("qrs_ms", "qt_ms"):
        assert np.median(one[name] / twelve[name]) > 1.2


def judged(delineator, points_ms=(-200, -100, -40, 50, 350), rr_ms=800, **spreads_ms):
    output = NetworkOutput(
        points_ms=np.array([points_ms], float),
        spread_ms=np.array([[spreads_ms.get(name, 5.0) for name in TIMES]]),
        p_probability=np.ones(1),
    )
    return calibrated_points(delineator, output, np.array([rr_ms], float))


@pytest.mark.parametrize(
    ("given", "p_because", "t_because"),
    [
        ({}, None, None),
        ({"rr_ms": np.nan}, None, None),
        ({"rr_ms": 500}, delineation.P_ON_T, None),
        ({"rr_ms": 395}, delineation.P_ON_T, delineation.T_IN_NEXT_BEAT),
        ({"pr_ms": 90}, delineation.P_UNCLEAR, None),
        ({"qt_ms": 120, "rr_ms": 500}, None, delineation.T_UNCLEAR),
    ],
)
def test_a_wave_that_is_unclear_or_overlaps_a_neighbour_is_withheld(
    delineator, given, p_because, t_because
):
    points = judged(delineator, **given)

    assert (*points.p_null_because, *points.t_null_because) == (p_because, t_because)
    assert np.isnan([points.pr_ms[0], points.qt_ms[0]]).tolist() == [
        bool(p_because),
        bool(t_because),
    ]


def test_points_that_cross_are_put_in_order(delineator):
    points = judged(delineator, (30, -100, 0, -50, -60))

    assert (np.diff([getattr(points, name)[0] for name in TIMES[:5]]) >= 0).all()


def test_quantiles_fall_between_the_steps_of_the_grid():
    logits = torch.tensor(-(((GRID_MS - 101.3) / 10) ** 2) / 2, dtype=torch.float32)

    assert quantiles_ms(logits, (0.159, 0.5)) == pytest.approx([91.3, 101.3], abs=0.3)


def test_in_bigeminy_the_interval_before_a_conducted_beat_is_the_long_one():
    complexes = QrsComplexes(
        time_s=np.cumsum([1.1, 0.5] * 4), kind=np.array([DOMINANT, ECTOPIC] * 4)
    )

    assert rr_context(complexes)[:2] == pytest.approx([1100, 500])
    for n in (1, 2):
        few = QrsComplexes(time_s=complexes.time_s[:n], kind=complexes.kind[:n])
        assert np.isfinite(rr_context(few)).all()


def test_the_shipped_delineator_was_made_by_this_code(delineator):
    assert not changed_outputs(delineator.fingerprint, probe_delineator())


def test_a_folded_network_reads_a_beat_as_the_trained_one_does():
    network = DelineationNetwork().eval().requires_grad_(False)
    network.load_state_dict(to_tensors(shipped_part("pack_delineator").weights))
    beat_mv = np.random.default_rng(0).normal(size=(1, 3, len(GRID_MS))).cumsum(axis=2)
    context = with_views(np.array([[800, 800, 0.03]]), np.ones((1, 12), dtype=bool))
    expected = network(lead_sizes(beat_mv), context)

    network.fold()

    torch.testing.assert_close(network(lead_sizes(beat_mv), context), expected, atol=1e-3, rtol=0)
