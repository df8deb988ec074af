import numpy as np
import pytest

from leadwise.jobs.studies.recoverability.guarantees.st_events import (
    baseline_span,
    first_version_st_deviation_mv,
    st_deviation_mv,
)
from leadwise.jobs.studies.recoverability.segments.published_delineation import delineate_lead_ii
from leadwise.tasks.reconstruction.strips import (
    J_POINT,
    LOST,
    QRS_ONSET,
    stack_fiducials,
)

BEAT = np.array([10, 20, 26, 35, 47, 65])


def beats(n=3):
    return BEAT + 80 * np.arange(n)[:, None]


def trace_mv(p_height_mv, st_mv):
    signal_mv = np.full(240, 0.3)
    for p_onset, p_offset, _, j_point, t_onset, _ in beats():
        signal_mv[p_onset:p_offset] += p_height_mv
        signal_mv[j_point:t_onset] += st_mv
    return signal_mv[None, None]


def test_spans_are_half_open_and_st_runs_from_the_j_point_to_the_t_wave():
    segments = stack_fiducials([beats(1)], 80, "within_beat").segments[0]
    spans = [np.flatnonzero(inside)[[0, -1]].tolist() for inside in segments]
    assert spans == [[10, 19], [26, 34], [35, 46], [47, 64]]


def test_a_lost_fiducial_point_stretches_a_span_only_as_published():
    fiducials = beats()
    fiducials[0, J_POINT] = LOST
    paired, published = (
        stack_fiducials([fiducials], 240, pairing).segments[0, 1].sum()
        for pairing in ("within_beat", "next_mark")
    )
    assert (paired, published) == (2 * 9, 80 + 2 * 9)


@pytest.mark.parametrize("p_height_mv", [0, 0.15, -0.3])
@pytest.mark.parametrize("st_mv", [0.2, -0.12])
def test_a_known_st_offset_is_recovered_whatever_the_p_wave(p_height_mv, st_mv):
    found_mv = st_deviation_mv(trace_mv(p_height_mv, st_mv), beats()[None])
    assert found_mv.item() == pytest.approx(st_mv)


def test_the_first_version_let_the_p_wave_into_the_baseline():
    found_mv = first_version_st_deviation_mv(trace_mv(0.16, 0.2), beats()[None])
    assert found_mv.item() == pytest.approx(0.2 - 0.16 * 10 / 16)


def test_lost_or_unlikely_fiducial_points_fall_back_on_fixed_spans():
    fiducials = beats()
    fiducials[1, 1], fiducials[2, QRS_ONSET] = LOST, fiducials[2, J_POINT] - 17
    start, stop, guessed = baseline_span(fiducials)
    assert (start % 80).tolist() == [20, 24, 20]
    assert (stop % 80).tolist() == [26, 26, 25]
    assert guessed.tolist() == [False, True, False]


def test_a_record_without_fiducial_points_has_no_segments_and_no_st_level():
    fiducials = stack_fiducials([delineate_lead_ii(np.zeros((12, 240)))], 240, "next_mark")
    assert not fiducials.segments.any()
    assert np.isnan(st_deviation_mv(trace_mv(0, 0.2), fiducials.sample)).all()
