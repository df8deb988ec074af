from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from leadwise.jobs.studies.lead_advice.completer.amplitudes import (
    beat_covariance_mv2,
    train_amplitude_estimator,
    view_records,
)
from leadwise.jobs.studies.shipped.model import shipped_part
from leadwise.storage import codec
from leadwise.tasks.io.observe import keep_leads
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.leads.sets import LIMB, THREE_SPANNING
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.measurements.examination import examine, measurement_model
from leadwise.tasks.reconstruction.amplitude_inputs import KINDS, REPORTED
from leadwise.tasks.reconstruction.amplitude_network import AmplitudeRecipe
from leadwise.tasks.reconstruction.amplitudes import FINDINGS, certainties, estimate_amplitudes
from leadwise.tasks.reconstruction.calibration import ErrorTargets
from leadwise.tasks.reconstruction.evidence import among
from leadwise.tasks.signal.tracing import PackedTracing, Tracings, trace_recording, with_only
from tests.support.ecgs import ecg, with_signal

N_TRAINING = 128
RECIPE = AmplitudeRecipe(width=24, epochs=10, least_patients=100)


@cache
def recording(seed):
    """Hearts differ in size, so that about half have a high voltage."""
    plain = ecg(seed, rate_hz=250, seconds=4)
    return with_signal(plain, plain.signal_mv * np.random.default_rng(seed).uniform(0.5, 1.9))


@cache
def views():
    ids = tuple(map(str, range(N_TRAINING)))
    packed = tuple(PackedTracing.of(trace_recording(recording(int(i)))) for i in ids)
    tracings = Tracings(record_id=ids, packed=packed)
    covariance_mv2, patients = beat_covariance_mv2(tracings), {i: (i, Patient()) for i in ids}
    found = view_records(shipped_part("pack_delineator"), tracings, patients, covariance_mv2, 0)
    return [found], covariance_mv2


@cache
def estimator():
    trained = train_amplitude_estimator(*views(), RECIPE, ErrorTargets(), 0)
    return codec.decode_named(codec.encode(trained).data)


@cache
def answers(leads):
    """Return those of hearts that it never saw."""
    model = measurement_model(*map(shipped_part, ("pack_delineator", "pack_electrode_checks")))
    seeds = range(N_TRAINING, N_TRAINING + 60)
    tracings = [trace_recording(keep_leads(recording(seed), leads)) for seed in seeds]
    examined = examine(model, map(str, seeds), tracings)
    return estimate_amplitudes(estimator(), examined, [Patient()] * len(seeds))


@pytest.mark.parametrize("leads", [THREE_SPANNING, ("II", "V4-V1")])
def test_intervals_hold_what_the_twelve_leads_measure_and_few_findings_are_lost(leads):
    pairs = list(zip(answers(leads), answers(LEADS), strict=True))

    inside = [(a.low_mv <= b.value_mv) & (b.value_mv <= a.high_mv) for a, b in pairs]
    has_bounds = np.isfinite([a.low_mv for a, _ in pairs])
    assert 0.88 < np.array(inside)[has_bounds].mean() < 0.99
    told = [(a.findings["HIGH_VOLTAGE"], b.findings["HIGH_VOLTAGE"]) for a, b in pairs]
    assert told.count(("absent", "present")) <= 1
    assert min(told.count(("absent", "absent")), told.count(("present", "present"))) > 3


def test_a_finding_with_too_few_cases_to_calibrate_is_never_called_absent():
    assert {each.findings["ST_ELEVATION"] for each in answers(LIMB)} <= {"cannot tell", "present"}


def test_twelve_leads_decide_every_finding_and_need_no_interval():
    found = answers(LEADS)[0]
    assert "cannot tell" not in found.findings.values()
    assert np.isnan(found.low_mv).all()
    assert found.value_mv.shape == (len(REPORTED), len(LEADS))


def test_certainty_is_how_far_the_intervals_stretch_before_a_criterion_is_in_doubt():
    [[(inputs, cases)]], _ = views()
    one = among(inputs, np.arange(len(cases.group)) < 3)
    one = replace(one, linear_mv=np.zeros_like(one.linear_mv))
    one.linear_mv[2, KINDS.index("st_j"), [1, 2]] = 0.1
    quantiles_mv = np.zeros((3, len(KINDS), 12, 3)) + np.array([-0.05, 0, 0.05])
    quantiles_mv[1, KINDS.index("st_j"), [10, 11]] += 0.15

    found = certainties(quantiles_mv, one, np.tile(np.arange(12) >= 6, (3, 1)))

    assert found[:, FINDINGS.index("ST_ELEVATION")] == pytest.approx([-2, 1, np.inf], abs=0.05)


def test_a_view_of_a_tracing_holds_the_leads_that_a_recording_of_them_would():
    leads = ("I", "III", "V2-V1")
    seen = with_only(trace_recording(recording(0)), leads).beat
    alone = trace_recording(keep_leads(recording(0), leads)).beat
    assert (seen.rows, seen.leads) == (alone.rows, alone.leads)


def test_too_few_patients_train_nothing():
    few = replace(RECIPE, least_patients=N_TRAINING + 1)
    assert train_amplitude_estimator(*views(), few, ErrorTargets(), 0) is None
