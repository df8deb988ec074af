import numpy as np
import pytest

from leadwise.jobs.studies.core.parts import Core, core_settings
from leadwise.jobs.studies.shipped.data import LUDB, RDB, PublicData
from leadwise.jobs.studies.shipped.delineation import scores
from leadwise.jobs.studies.shipped.delineation.calibration import TimingErrors, calibrate
from leadwise.jobs.studies.shipped.delineation.card import card
from leadwise.jobs.studies.shipped.delineation.cohorts import without_patients
from leadwise.jobs.studies.shipped.delineation.experiment import DELINEATION
from leadwise.jobs.studies.shipped.delineation.extremes import Stretcher
from leadwise.jobs.studies.shipped.delineation.references import Reference, annotated, gather
from leadwise.jobs.studies.shipped.delineation.splits import split_rdb
from leadwise.jobs.studies.shipped.delineation.training import Schedule, train_network
from leadwise.jobs.studies.shipped.delineation.variation import BeatVariation
from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.tasks.measurements.delineation import (
    T_TIMES,
    TIMES,
    delineate,
    run_network,
    with_intervals,
)
from leadwise.tasks.measurements.delineation_network import GRID_MS
from leadwise.tasks.signal.kinds import DOMINANT, ECTOPIC
from leadwise.tasks.signal.rhythm import QrsComplexes
from leadwise.tasks.signal.tracing import trace_recording
from tests.support.drawn import drawn_ecg
from tests.support.ecgs import ecg, with_signal
from tests.support.evaluate import evaluate


def labelled(recordings):
    """Return the beats, with the shipped delineator's points for their references."""
    tracings = [trace_recording(each) for each in recordings]
    points = delineate(shipped_part("pack_delineator"), tracings)
    times_ms = np.transpose([getattr(points, name) for name in TIMES])
    references = (Reference(rhythm="sinus", times_ms=own_ms, has_p=1) for own_ms in times_ms)
    return gather([*zip(map(str, range(len(tracings))), tracings, references, strict=True)])


@pytest.fixture(scope="module")
def beats():
    return labelled([ecg(seed) for seed in range(8)])


def test_a_reference_is_the_median_over_leads_and_leaves_out_ectopic_beats():
    r_ms = np.array([1000, 2000, 2600, 3200])[:, None]
    kind = np.array([DOMINANT, DOMINANT, ECTOPIC, ECTOPIC])
    wide_ms = 50 * (kind == ECTOPIC)[:, None]
    by_lead = [
        {
            "P": np.add(r_ms[:2], [-200, -90]),
            "QRS": np.add(r_ms + wide_ms, [-40, j_ms]),
            "T": np.add(r_ms, [150, 360]),
        }
        for j_ms in (40, 50, 90)
    ]
    complexes = QrsComplexes(time_s=r_ms[:, 0] / 1000, kind=kind)

    found = annotated(by_lead, complexes, "")
    without_p = annotated([each | {"P": each["P"][:1]} for each in by_lead], complexes, "")

    assert found.times_ms.tolist() == [-200, -90, -40, 50, 360, 160, 90, 400, 110]
    assert (found.has_p, without_p.has_p) == (True, False)
    assert np.isnan(without_p.times_ms[TIMES.index("pr_ms")])


def test_each_rhythm_of_rdb_has_thirty_test_records_whatever_the_order():
    ids = [f"{rhythm}{n:04}" for rhythm, count in (("AF", 180), ("AT", 77)) for n in range(count)]

    splits = split_rdb(ids)

    assert splits == split_rdb(ids[::-1])
    assert all(sum(splits[i] == "test" for i in ids if i[:2] == r) >= 30 for r in ("AF", "AT"))


def test_a_patient_is_recognised_in_another_cut_of_the_recording(beats):
    again = labelled([with_signal(ecg(2), ecg(2).signal_mv[:, 777:])])

    kept = without_patients(beats, [again]).record_id

    assert "2" not in kept
    assert len(kept) >= 6


def test_varied_beats_keep_their_qrs_between_its_points_and_reach_the_extremes(beats):
    rng = np.random.default_rng(0)

    varied = BeatVariation(beats, np.ones(len(beats))).draw(400, rng)

    times_ms = dict(zip(TIMES, with_intervals(varied.points_ms).T, strict=True))
    near = np.abs(GRID_MS[1:]) < 150
    speed = np.linalg.norm(np.diff(varied.beat_mv, axis=1), axis=2)
    fastest_ms = GRID_MS[1:][near][speed[:, near].argmax(axis=1)]
    assert (
        np.mean((times_ms["qrs_onset_ms"] < fastest_ms) & (fastest_ms < times_ms["qrs_offset_ms"]))
        > 0.9
    )
    assert np.nanmin(times_ms["pr_ms"]) < 85 < 400 < np.nanmax(times_ms["pr_ms"])
    assert times_ms["qt_ms"].min() < 250 < 700 < times_ms["qt_ms"].max()
    assert (np.isnan(times_ms["pr_ms"]) == (varied.has_p == 0)).all()


def test_a_little_training_finds_the_points_of_a_new_patient(beats):
    schedule = Schedule(n_steps=60, learning_rate=8e-3)

    weights = train_network(None, [beats.take(np.arange(6))], [1], schedule)

    found_ms = run_network(weights, beats.beat_mv[6:], beats.rr_context[6:]).points_ms
    assert np.median(np.abs(found_ms - beats.times_ms[6:, :5])) < 15


def test_calibration_removes_a_bias_and_covers_95_percent_of_new_errors():
    rng = np.random.default_rng(0)
    spread_ms = rng.uniform(2, 20, (2, 4000, 1)).repeat(len(TIMES), axis=2)
    noise_ms = rng.laplace(size=spread_ms.shape) * np.hypot(6, spread_ms)
    has_no_p = np.arange(4000) % 2 == 1
    noise_ms[0][np.ix_(has_no_p, T_TIMES)] *= 1.5
    bias_ms = with_intervals(np.array([[8.0, 0, 0, 0, -5]]))

    found = calibrate(
        {},
        [TimingErrors(error_ms=noise_ms[0] + bias_ms, spread_ms=spread_ms[0], has_no_p=has_no_p)],
    )

    assert found.shift_ms == pytest.approx([-8, 0, 0, 0, 5], abs=1)
    assert found.widening_without_p == pytest.approx(1.5, abs=0.15)
    holds = np.abs(noise_ms[1]) <= 1.96 * np.hypot(found.sd_floor_ms, found.sd_scale * spread_ms[1])
    for among in (spread_ms[1] < 6, spread_ms[1] > 14):
        assert holds[among].mean() == pytest.approx(0.955, abs=0.02)


def test_an_extreme_has_the_qt_and_the_rate_that_it_claims():
    recording = drawn_ecg()
    (times_ms,) = labelled([recording]).times_ms
    stretcher = Stretcher(recording, trace_recording(recording), times_ms)

    for extreme in stretcher.extremes(np.random.default_rng(0)):
        if extreme.value in (45, 150):
            rate_bpm = trace_recording(extreme.recording).rhythm.heart_rate_bpm
            assert rate_bpm == pytest.approx(extreme.value, rel=0.02)
        elif extreme.value == 600 and "downslope" not in extreme.way:
            assert labelled([extreme.recording]).times_ms[0, 7] == pytest.approx(600, abs=30)


def test_a_refused_record_counts_against_the_share_answered():
    reference = Reference(rhythm="sinus", times_ms=np.full(len(TIMES), 100.0), has_p=1)
    readings = {str(n): np.full((2, len(TIMES)), [[102.0], [5]]) for n in range(20)}
    readings["0"] *= np.nan

    rows = scores.score_cohort("c", [{"twelve": readings}], dict.fromkeys(readings, reference))

    of_qt = {r.metric: r.value for r in rows if (r.feature, r.condition) == ("qt_ms", "all")}
    assert (of_qt["answered"], of_qt["mean_ms"], of_qt["covered"]) == (0.95, 2, 1)


def test_the_quick_study_scores_real_records_and_fills_the_card(real_data):
    core = Core(None, core_settings("default", "quick"), "default", "quick")

    scored = evaluate(DELINEATION.lay_out(PublicData(real_data, core)))

    rows = [row for each in scored for row in each]
    wanted = ("twelve", "all", "qrs_ms", "sd_ms")
    sd_ms = {
        r.subset: r.value for r in rows if (r.leads, r.condition, r.feature, r.metric) == wanted
    }
    # RDB is read by the shipped delineator, and LUDB by ones that have hardly trained.
    assert sd_ms[RDB] < 12
    assert LUDB in sd_ms
    assert f"± {sd_ms[RDB]:.1f} (" in card(rows)
