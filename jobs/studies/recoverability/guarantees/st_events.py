"""Can limb leads give the chest leads' ST level? Events are threshold crossings, not diagnoses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from leadwise.jobs.studies.recoverability.scoring import majority_wrong, observe_strips
from leadwise.jobs.studies.recoverability.segments.published_delineation import delineate_lead_ii
from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.leads.sets import CHEST, LIMB, rows_of
from leadwise.tasks.reconstruction.bases import Moments, fit_basis
from leadwise.tasks.reconstruction.calibration import (
    exceeds,
    flag_threshold_mv,
    risk_threshold,
    set_apart,
)
from leadwise.tasks.reconstruction.reconstructors import (
    Observed,
    Reconstructor,
    energy_sums,
    root_mean_square,
)
from leadwise.tasks.reconstruction.strips import (
    J_POINT,
    LOST,
    P_OFFSET,
    P_ONSET,
    QRS_ONSET,
    StripFiducials,
    Strips,
    stack_fiducials,
)
from leadwise.tasks.signal.beats import samples_in
from leadwise.tasks.statistics.bootstrap import mean_over, ratio
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey, Value

ST_EVENT_MV = 0.1

_CHEST_ROWS = rows_of(CHEST)
_MARGINS_MV = np.linspace(0, ST_EVENT_MV, 201)
_N_SPLITS = 100


@dataclass(frozen=True, kw_only=True)
class StReadings:
    """The records whose ST level can be measured. Each array is (n_records,)."""

    patient_id: tuple[str, ...]
    true_peak_mv: Floats  # The deviation of the chest lead that has most.
    estimated_peak_mv: Floats
    error_mv: Floats  # The absolute error in deviation, averaged over the chest leads.
    energy_mv: Floats  # The ST segment's off-dipole energy, averaged likewise.

    @property
    def positive(self) -> Bools:
        return self.true_peak_mv >= ST_EVENT_MV

    @property
    def predicted(self) -> Bools:
        return self.estimated_peak_mv >= ST_EVENT_MV

    @property
    def faithful(self) -> Bools:
        return np.asarray(self.positive == self.predicted)


def read_st(
    reconstructor: Reconstructor,
    strips: Strips,
    fiducials: StripFiducials,
    moments: dict[str, Moments],
) -> StReadings:
    """Measure the truth and the estimate from limb leads, both at the same fiducial points."""
    observed = observe_strips(strips, fiducials, LIMB)
    estimate_mv = reconstructor.reconstruct(observed)
    levels_mv = [st_deviation_mv(mv, fiducials.sample) for mv in (strips.signal_mv, estimate_mv)]
    return _readings(strips, levels_mv, _energy_mv(estimate_mv, observed, moments), st_peak_mv)


def read_st_as_first_published(
    reconstructor: Reconstructor,
    strips: Strips,
    fiducials: StripFiducials,
    moments: dict[str, Moments],
) -> StReadings:
    """Measure as the withdrawn first version did, with its faults.

    Between segments the estimate holds each true lead's mean, so hidden leads set the baseline.
    The fiducial points are found again on the estimate, and only elevation counts.
    """
    observed = observe_strips(strips, replace(fiducials, lent=True), LIMB)
    estimate_mv = np.where(
        fiducials.segments.any(axis=1, keepdims=True),
        reconstructor.reconstruct(observed),
        strips.signal_mv.mean(axis=2, keepdims=True),
    )
    found = [delineate_lead_ii(record_mv) for record_mv in estimate_mv]
    again = stack_fiducials(found, estimate_mv.shape[2], "next_mark")
    levels_mv = [
        first_version_st_deviation_mv(strips.signal_mv, fiducials.sample),
        first_version_st_deviation_mv(estimate_mv, again.sample),
    ]
    return _readings(strips, levels_mv, _energy_mv(estimate_mv, observed, moments), _highest_mv)


def count_baseline_fallbacks(strips: Strips, fiducials: StripFiducials) -> list[Estimate]:
    """Return the share of beats whose PR baseline had to be guessed."""
    measured = fiducials.sample[..., J_POINT] != LOST
    share = ratio((baseline_span(fiducials.sample)[2] & measured).sum(axis=1), measured.sum(axis=1))
    statistics = {"baseline_fallback_share": mean_over(share, strips.patient_id)}
    return ResultKey("st_safety").under(subset="beats").estimates(statistics)


def _highest_mv(deviation_mv: Floats) -> Floats:
    return np.asarray(deviation_mv[:, _CHEST_ROWS].max(axis=1))


def _energy_mv(estimate_mv: Floats, observed: Observed, moments: dict[str, Moments]) -> Floats:
    sums = energy_sums(estimate_mv, observed, fit_basis(moments["ST"]), "ST")
    return np.asarray(root_mean_square(sums[:, _CHEST_ROWS]).mean(axis=1))


def _readings(
    strips: Strips, levels_mv: list[Floats], energy_mv: Floats, peak_mv: Callable[[Floats], Floats]
) -> StReadings:
    true_mv, estimated_mv = levels_mv
    error_mv = np.abs(estimated_mv - true_mv)[:, _CHEST_ROWS].mean(axis=1)
    kept = np.isfinite(error_mv)
    return StReadings(
        patient_id=tuple(compress(strips.patient_id, kept)),
        true_peak_mv=peak_mv(true_mv[kept]),
        estimated_peak_mv=peak_mv(estimated_mv[kept]),
        error_mv=error_mv[kept],
        energy_mv=energy_mv[kept],
    )


def count_st_events(
    test: StReadings, calibration: StReadings | None, method: str, alpha: float, experiment: str
) -> list[Estimate]:
    """Return the rates of false and missed events, and how often the flag catches them.

    Args:
        calibration: Sets the flag. If None, half of the test patients do, as published.
    """
    positive, predicted, patients = test.positive, test.predicted, test.patient_id
    false, missed = predicted & ~positive, positive & ~predicted
    statistics = {
        "prevalence": mean_over(positive, patients),
        "sensitivity": mean_over(predicted, patients, positive),
        "specificity": mean_over(~predicted, patients, ~positive),
        "false_event_rate": mean_over(false, patients),
        "missed_event_rate": mean_over(missed, patients),
        "wrong_rate": mean_over(false | missed, patients),
        "majority_wrong_rate": mean_over(majority_wrong(positive), patients),
        "st_error_mv": mean_over(test.error_mv, patients),
        "n_records": len(patients),
        "n_false_events": float(false.sum()),
        "n_missed_events": float(missed.sum()),
        **_flag_statistics(test, calibration, alpha),
    }
    return ResultKey(experiment).under(method=method).estimates(statistics, len(patients))


def set_st_alarm(
    test: StReadings, calibration: StReadings, method: str, alpha: float
) -> list[Estimate]:
    """Lower the alarm level, by conformal risk control, until at most `alpha` of events pass.

    That holds on average over calibrations, so both sets' patients are also split again and again.
    """
    events_mv = [each.estimated_peak_mv[each.positive] for each in (calibration, test)]
    patients = [p for each in (calibration, test) for p in compress(each.patient_id, each.positive)]
    level_mv = _alarm_level_mv(events_mv[0], alpha)
    alarm = test.estimated_peak_mv >= level_mv
    statistics: dict[str, Value] = {
        "alarm_level_mv": level_mv,
        "sensitivity": mean_over(alarm, test.patient_id, test.positive),
        "specificity": mean_over(~alarm, test.patient_id, ~test.positive),
        "alarm_rate": mean_over(alarm, test.patient_id),
        "sensitivity_over_splits": _resplit(np.concatenate(events_mv), patients, alpha),
    }
    too_few = f"no level can be promised from {len(events_mv[0])} calibration events"
    reason = too_few if np.isnan(level_mv) else None
    key = ResultKey("st_alarm", null_because=reason).under(method=method)
    return key.estimates(statistics, len(calibration.patient_id))


def _alarm_level_mv(events_mv: Floats, alpha: float) -> float:
    """Return the highest level that can be promised, given events' estimated peaks; else NaN."""
    misses = events_mv[:, None] < ST_EVENT_MV - _MARGINS_MV
    margin_mv = risk_threshold(misses.astype(float), _MARGINS_MV, alpha)
    return np.nan if margin_mv is None else ST_EVENT_MV - margin_mv


def _resplit(events_mv: Floats, patient_id: list[str], alpha: float) -> float:
    """Return the mean sensitivity when random halves of the patients set the level."""
    shares = []
    for seed in range(_N_SPLITS):
        sets_level = set_apart(patient_id, len(patient_id) // 2, seed)
        level_mv = _alarm_level_mv(events_mv[sets_level], alpha)
        if not np.isnan(level_mv):
            shares.append(np.mean(events_mv[~sets_level] >= level_mv))
    return float(np.mean(shares)) if shares else np.nan


def _flag_statistics(
    test: StReadings, calibration: StReadings | None, alpha: float
) -> dict[str, Value]:
    patients = test.patient_id
    if calibration is None:
        spent = set_apart(patients, len(patients) // 2) & test.faithful
        faithful_mv = test.energy_mv[spent]
    else:
        spent = np.zeros(len(patients), dtype=bool)
        faithful_mv = calibration.energy_mv[calibration.faithful]
    threshold_mv = flag_threshold_mv(faithful_mv, alpha)
    flagged = exceeds(test.energy_mv, threshold_mv)
    # With no threshold every flag is NaN, and so must their count be.
    counted = np.nansum if np.isfinite(threshold_mv) else np.sum
    return {
        "flag_threshold_mv": threshold_mv,
        "false_flag_rate": mean_over(flagged, patients, test.faithful & ~spent),
        "wrong_flag_rate": mean_over(flagged, patients, ~test.faithful),
        "n_false_events_flagged": float(counted(flagged[test.predicted & ~test.positive])),
        "n_missed_events_flagged": float(counted(flagged[test.positive & ~test.predicted])),
    }


def st_deviation_mv(signal_mv: Floats, fiducials: Ints) -> Floats:
    """Return (n_records, n_leads): the median over beats; NaN for a record without a J point.

    The baseline runs from P offset to QRS onset, so the P wave's height does not enter.

    Args:
        signal_mv: (n_records, n_leads, n_samples).
        fiducials: (n_records, n_beats, N_FIDUCIALS), as in `StripFiducials.sample`.
    """
    start, stop, _ = baseline_span(fiducials)
    per_beat = st_per_beat_mv(signal_mv, fiducials, start, stop)
    return np.asarray(np.ma.median(per_beat, axis=2).filled(np.nan))  # type: ignore[no-untyped-call]


def st_peak_mv(deviation_mv: Floats) -> Floats:
    """Return (n_records,): the chest leads' largest deviation, up or down, of (n_records, 12)."""
    return np.asarray(np.abs(deviation_mv[:, _CHEST_ROWS]).max(axis=1))


def baseline_span(fiducials: Ints) -> tuple[Ints, Ints, Bools]:
    """Return each beat's PR segment, and whether it is a guess, for want of a likely P offset."""
    j_point, qrs_onset, p_offset = (fiducials[..., at] for at in (J_POINT, QRS_ONSET, P_OFFSET))
    has_onset = (qrs_onset != LOST) & _within(j_point - qrs_onset, 10, 160)
    stop = np.where(has_onset, qrs_onset, j_point - samples_in(100))
    has_p_wave = (p_offset != LOST) & _within(stop - p_offset, 20, 320)
    return np.where(has_p_wave, p_offset, stop - samples_in(20)), stop, ~has_p_wave


def st_per_beat_mv(
    signal_mv: Floats, fiducials: Ints, start: Ints, stop: Ints
) -> np.ma.MaskedArray:
    """Return (n_records, n_leads, n_beats), masked where a beat cannot be measured."""
    point = fiducials[..., J_POINT] + samples_in(60)
    usable = (fiducials[..., J_POINT] != LOST) & (point < signal_mv.shape[2])
    usable &= (start >= 0) & (stop > start)

    def at(values: Floats, sample: Ints) -> Floats:
        return np.take_along_axis(values, np.where(usable, sample, 0)[:, None], axis=2)

    before = signal_mv.cumsum(axis=2, dtype=np.float64) - signal_mv
    baseline_mv = (at(before, stop) - at(before, start)) / np.maximum(stop - start, 1)[:, None]
    deviation_mv = at(signal_mv, point) - baseline_mv
    return np.ma.masked_array(deviation_mv, np.broadcast_to(~usable[:, None], deviation_mv.shape))


def _within(n_samples: Ints, least_ms: int, most_ms: int) -> Bools:
    return (n_samples >= samples_in(least_ms)) & (n_samples <= samples_in(most_ms))


def first_version_st_deviation_mv(signal_mv: Floats, fiducials: Ints) -> Floats:
    """As first published: the mean over beats, with the P wave in the baseline."""
    per_beat = st_per_beat_mv(
        signal_mv, fiducials, fiducials[..., P_ONSET], fiducials[..., QRS_ONSET]
    )
    return np.asarray(per_beat.mean(axis=2).filled(np.nan))
