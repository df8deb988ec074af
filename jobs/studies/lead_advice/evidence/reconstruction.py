"""Try the completer on many lead sets. Each record lends an excerpt, as patients differ most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.jobs.studies.lead_advice.evidence.packing import (
    TOO_FEW_PATIENTS,
    PartialAdvice,
    set_scores,
    spread_out,
)
from leadwise.tasks.arrays import Floats
from leadwise.tasks.devices.advice import Covariances, among_eight, split_patients
from leadwise.tasks.devices.goals import RECONSTRUCTION
from leadwise.tasks.devices.sampling_errors import gaussian_draws
from leadwise.tasks.leads.names import undetermined
from leadwise.tasks.leads.sets import Leads, span_of
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.observability.noise import DeviceNoise
from leadwise.tasks.reconstruction.bases import ANY_TIME, Moments, as_resampled, resample_moments
from leadwise.tasks.reconstruction.calibration import calibration_for
from leadwise.tasks.reconstruction.completer import Completer
from leadwise.tasks.reconstruction.evidence import GroundTruth, ground_truth
from leadwise.tasks.reconstruction.pack import PackedCompleter
from leadwise.tasks.reconstruction.strips import Strips
from leadwise.tasks.statistics.bootstrap import bootstrap, mean_of
from leadwise.tasks.statistics.estimate import LEAST_RECORDS

_MOST_COVARIANCE_DRAWS = 200  # Each is a matrix in the model's file.


@dataclass(frozen=True, kw_only=True)
class LeadSetTrial:
    """One lead set. An error is the RMS over all twelve leads, so all sets have one target."""

    leads: Leads
    validation_mv: Floats  # (n_patients,): each patient's error, as is the next.
    test_mv: Floats
    band_width_mv: float  # Over the reconstructed leads. NaN if too few patients calibrate it.


def record_with_noise(strips: Strips, noise: DeviceNoise) -> GroundTruth:
    """Leads are observed with the device's noise, and compared without it."""
    return ground_truth(strips, noise.add_to(strips.signal_mv, strips.record_id))


def try_lead_sets(
    sets: Sequence[Leads],
    *,
    packed: PackedCompleter,
    validation: GroundTruth,
    test: GroundTruth,
    n_samples: int,
) -> list[LeadSetTrial]:
    """Complete `n_samples` of each record as `complete` would."""
    return [_try_lead_set(leads, packed, validation, test, n_samples) for leads in sets]


def _try_lead_set(
    leads: Leads,
    packed: PackedCompleter,
    validation: GroundTruth,
    test: GroundTruth,
    n_samples: int,
) -> LeadSetTrial:
    validation_mv, _ = _errors_mv(packed.completer, validation, leads, n_samples)
    test_mv, spread_mv = _errors_mv(packed.completer, test, leads, n_samples)
    missing = undetermined(span_of(leads))
    widths_mv = (
        2 * calibration_for(packed.calibrations, leads).factors[missing] * spread_mv[missing]
    )
    is_known = missing.any() and np.isfinite(widths_mv).all()
    return LeadSetTrial(
        leads=leads,
        validation_mv=validation_mv,
        test_mv=test_mv,
        band_width_mv=float(widths_mv.mean()) if is_known else np.nan,
    )


def _errors_mv(
    completer: Completer, truth: GroundTruth, leads: Leads, n_samples: int
) -> tuple[Floats, Floats]:
    """Return each patient's error, and each lead's mean spread."""
    if not truth.patient_id:
        return np.empty(0), np.full(len(LEADS), np.nan)
    excerpts = truth.excerpts(n_samples)
    found = completer.complete(truth.seen_mv(leads), leads, excerpts, patients=truth.patients)
    squared_mv2 = np.square(found.signal_mv - excerpts.of(truth.true_mv)).mean(axis=(1, 2))
    _, patient = np.unique(truth.patient_id, return_inverse=True)
    errors_mv = np.sqrt(np.bincount(patient, squared_mv2) / np.bincount(patient))
    return errors_mv.astype(np.float32), found.spread_mv.mean(axis=(0, 2))


def score_reconstruction(
    batches: Sequence[Sequence[LeadSetTrial]], sets: Sequence[Leads], draws: int
) -> PartialAdvice:
    """Return the completer's evidence. It is NaN for those of `sets` that had no trial."""
    trials = [trial for batch in batches for trial in batch]
    counts = len(trials[0].validation_mv), len(trials[0].test_mv)
    if min(counts) < LEAST_RECORDS:
        return PartialAdvice(lacking={RECONSTRUCTION: TOO_FEW_PATIENTS})
    tried = [trial.leads for trial in trials]
    mean_mv = mean_of(np.column_stack([trial.test_mv for trial in trials]))
    scored = bootstrap(
        lambda weights: spread_out(mean_mv(weights)[:, None], tried, sets),
        list(map(str, range(counts[1]))),
        draws=draws,
    )
    chosen = spread_out(np.array([[trial.validation_mv.mean() for trial in trials]]), tried, sets)
    widths_mv = spread_out(np.array([trial.band_width_mv for trial in trials]), tried, sets)
    scores = set_scores([RECONSTRUCTION], chosen, scored, split_patients(*counts))
    return PartialAdvice(scores={RECONSTRUCTION: scores}, columns={"band_width_mv": widths_mv})


def measure_covariances(
    moments: dict[str, Moments], validation: GroundTruth, test: GroundTruth, draws: int
) -> Covariances | None:
    """Return the splits' covariances, or None if one has too few patients."""
    counts = [len(set(truth.patient_id)) for truth in (validation, test)]
    if min(counts) < LEAST_RECORDS:
        return None

    def resampled_mv2(truth: GroundTruth, draws: int) -> Floats:
        records = Moments(products=np.array([Moments.of(x).products for x in truth.true_mv]))
        return among_eight(resample_moments(records, truth.patient_id, draws).covariance_mv2)

    scoring_mv2 = resampled_mv2(test, min(draws, _MOST_COVARIANCE_DRAWS))
    return Covariances(
        fitting=among_eight(moments[ANY_TIME].covariance_mv2),
        choosing=resampled_mv2(validation, 1)[0],
        scoring=gaussian_draws(as_resampled(scoring_mv2, len(test.patient_id))),
        patients=split_patients(*counts),
    )
