"""How far the default reconstructor can be trusted: its accuracy and its bands.

`splits` is (n_splits, n_records), true where a record calibrates. The other records test.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import scipy

from leadwise.jobs.studies.recoverability.scoring import LeastSquares
from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.leads.names import lead_vectors, undetermined
from leadwise.tasks.leads.sets import Leads, rows_of
from leadwise.tasks.leads.standard import LEADS, lead_set_name
from leadwise.tasks.reconstruction.bases import ANY_TIME, Moments
from leadwise.tasks.reconstruction.calibration import (
    FACTORS,
    ErrorTargets,
    by_patient,
    count_outside,
    default_factors,
    first_of_each,
    set_apart,
    tight_factors,
)
from leadwise.tasks.reconstruction.completer import Completer, Completion
from leadwise.tasks.reconstruction.evidence import joined
from leadwise.tasks.reconstruction.strips import SEGMENTS, StripFiducials, Strips
from leadwise.tasks.statistics.bootstrap import (
    Resampled,
    bootstrap,
    correlation_of,
    mean_of,
    mean_over,
    median_of,
    ratio,
)
from leadwise.tasks.statistics.estimate import Estimate
from leadwise.tasks.statistics.results import ResultKey, Value

BEAT_PARTS = (*SEGMENTS, "between")
OLS_SPREAD_MV = 0.1  # Any constant would do: calibration scales it for each lead and part.
_WORST_SHARE = 0.05
_BATCH_RECORDS = 400


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """Records' errors in the leads that do not follow from those observed."""

    patient_id: tuple[str, ...]
    rmse_mv: Floats  # (n_records, 2): ours, then OLS's.
    variance_kept: Floats  # (n_records, 2): the estimate's variance over the truth's.


@dataclass(frozen=True, kw_only=True)
class CompletionErrors:
    """How records lie in any band. Records come first."""

    patient_id: tuple[str, ...]
    label: tuple[str | None, ...]
    n_samples: Ints  # (n_records, n_parts), in the order of `BEAT_PARTS`.
    outside: Ints  # (n_records, n_leads, n_parts, n_factors), as `count_outside` gives it.
    ols_outside: Ints
    spread_sum_mv: Floats  # (n_records, n_leads, n_parts).
    rmse_mv: Floats  # As in `Accuracy`.
    variance_kept: Floats

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy(
            patient_id=self.patient_id, rmse_mv=self.rmse_mv, variance_kept=self.variance_kept
        )


def fit_ols(strips: Strips) -> LeastSquares:
    """Return OLS fitted on every sample, which is the best one map for whole records."""
    parts = [Moments.of(record_mv) for record_mv in strips.signal_mv]
    total = Moments.pooled([Moments.of(np.empty((len(LEADS), 0))), *parts])
    return LeastSquares(moments={ANY_TIME: total}, per_segment=False)


def measure_accuracy(
    completer: Completer, ols: LeastSquares, strips: Strips, leads: Leads, device: str = "cpu"
) -> Accuracy:
    return joined(
        [
            _accuracy(some, leads, *_reconstruct(completer, ols, some, leads, device))
            for _, some in _batches(strips)
        ]
    )


def _batches(strips: Strips) -> Iterator[tuple[slice, Strips]]:
    """Yield a few records at a time, or one empty batch. Scoring takes ten times their memory."""
    of_records = {k: v for k, v in vars(strips).items() if isinstance(v, tuple | np.ndarray)}
    for start in range(0, max(1, len(strips.record_id)), _BATCH_RECORDS):
        rows = slice(start, start + _BATCH_RECORDS)
        some: dict[str, Any] = {name: values[rows] for name, values in of_records.items()}
        yield rows, replace(strips, **some)


def _reconstruct(
    completer: Completer, ols: LeastSquares, strips: Strips, leads: Leads, device: str
) -> tuple[Completion, Floats]:
    seen_mv = strips.signal_mv[:, rows_of(leads)]
    completion = completer.complete(seen_mv, leads, device=device, patients=strips.patients)
    return completion, ols.map(ols.moments[ANY_TIME], leads, seen_mv.mT).mT


def _accuracy(strips: Strips, leads: Leads, completion: Completion, ols_mv: Floats) -> Accuracy:
    missing = undetermined(lead_vectors(leads))
    true_mv = strips.signal_mv[:, missing]
    estimates_mv = [mv[:, missing] for mv in (completion.signal_mv, ols_mv)]
    variances = [mv.var(axis=2).sum(axis=1) for mv in estimates_mv]
    return Accuracy(
        patient_id=strips.patient_id,
        rmse_mv=np.column_stack([_rmse_mv(mv - true_mv) for mv in estimates_mv]),
        variance_kept=ratio(np.column_stack(variances), true_mv.var(axis=2).sum(axis=1)[:, None]),
    )


def gather_evidence(
    completer: Completer,
    ols: LeastSquares,
    strips: Strips,
    fiducials: StripFiducials,
    leads: Leads,
    device: str = "cpu",
) -> CompletionErrors:
    """Hide all but `leads`. Our bands never see the fiducial points, but OLS's are lent them."""
    return joined(
        [
            _errors(
                some,
                fiducials.segments[rows],
                leads,
                *_reconstruct(completer, ols, some, leads, device),
            )
            for rows, some in _batches(strips)
        ]
    )


def _errors(
    strips: Strips, segments: Bools, leads: Leads, completion: Completion, ols_mv: Floats
) -> CompletionErrors:
    missing = undetermined(lead_vectors(leads))
    error_mv = (completion.signal_mv - strips.signal_mv)[:, missing]
    ols_error_mv = (ols_mv - strips.signal_mv)[:, missing]
    spread_mv = completion.spread_mv[:, missing]
    part = np.where(segments.any(axis=1), segments.argmax(axis=1), len(SEGMENTS))
    in_part = part[..., None] == np.arange(len(BEAT_PARTS))
    return CompletionErrors(
        **vars(_accuracy(strips, leads, completion, ols_mv)),
        label=strips.label,
        n_samples=in_part.sum(axis=1),
        outside=count_outside(error_mv / spread_mv, part, len(BEAT_PARTS)),
        ols_outside=count_outside(ols_error_mv / OLS_SPREAD_MV, part, len(BEAT_PARTS)),
        spread_sum_mv=spread_mv @ in_part,
    )


def _rmse_mv(error_mv: Floats) -> Floats:
    return np.asarray(np.sqrt(np.mean(error_mv**2, axis=(1, 2))))


@dataclass(frozen=True, kw_only=True)
class BandTrials:
    """Averages over the missing leads, and over the splits that tested a record; else NaN.

    The arrays are (n_records, n_parts + 1): each of `BEAT_PARTS`, and then the whole record.
    """

    coverage: Floats
    width_mv: Floats


def _our_trials(evidence: CompletionErrors, factors: Floats, splits: Bools) -> BandTrials:
    by_part = factors[..., None].repeat(len(BEAT_PARTS), axis=2)
    return _trials(evidence.outside, evidence.spread_sum_mv, evidence.n_samples, by_part, splits)


def _ols_trials(evidence: CompletionErrors, tested: Bools, alpha: float) -> BandTrials:
    """Give each lead and part the one width that misses `alpha` of the tested samples."""
    outside, n_samples = evidence.ols_outside, evidence.n_samples
    allowed = np.nan_to_num(alpha) * n_samples[tested].sum(axis=0)[:, None]
    factors = FACTORS[np.abs(outside[tested].sum(axis=0) - allowed)[..., :-1].argmin(axis=2)]
    spread_sum_mv = OLS_SPREAD_MV * n_samples[:, None]
    return _trials(outside, spread_sum_mv, n_samples, factors[None], ~tested[None])


def _shares(evidence: CompletionErrors) -> Floats:
    whole = evidence.outside.sum(axis=2), evidence.n_samples.sum(axis=1)
    return by_patient(*whole, evidence.patient_id)


def _trials(
    outside: Ints, spread_sum_mv: Floats, n_samples: Ints, factors: Floats, splits: Bools
) -> BandTrials:
    n_leads = outside.shape[1]
    n_outside, width_sum_mv = np.zeros((2, *n_samples.shape))
    for factor, calibrates in zip(factors, splits, strict=True):
        column = np.searchsorted(FACTORS, factor)[None, ..., None]
        tested = ~calibrates[:, None]
        n_outside += tested * np.take_along_axis(outside, column, axis=3).sum(axis=(1, 3))
        widths_mv = 2 * np.where(spread_sum_mv > 0, factor, 0) * spread_sum_mv
        width_sum_mv += np.where(tested, widths_mv.sum(axis=1), 0)
    n_tested = n_leads * n_samples * (~splits).sum(axis=0)[:, None]

    def per_sample(sums: Floats) -> Floats:
        whole = ratio(sums.sum(axis=1), n_tested.sum(axis=1))
        return np.column_stack([ratio(sums, n_tested), whole])

    return BandTrials(coverage=1 - per_sample(n_outside), width_mv=per_sample(width_sum_mv))


def compare_with_ols(parts: Sequence[Accuracy], *, leads: Leads, patients: str) -> list[Estimate]:
    """Return medians over records, and `rmse_gain`: the share of OLS's median RMSE that is saved.

    Args:
        patients: Who they are, in words for the column `subset`.
    """
    accuracy = joined(parts)
    medians = median_of(np.hstack([accuracy.rmse_mv, accuracy.variance_kept]))

    def statistic(weights: Floats) -> Floats:
        found = medians(weights)
        return np.column_stack([found, 1 - ratio(found[:, 0], found[:, 1])])

    found = bootstrap(statistic, accuracy.patient_id)
    ours = {"median_rmse_mv": found[0], "variance_kept": found[2], "rmse_gain": found[4]}
    ols = {"median_rmse_mv": found[1], "variance_kept": found[3]}
    key = ResultKey("completion_accuracy").under(leads=lead_set_name(leads), subset=patients)
    return replace(key, model="ours").estimates(ours) + replace(key, model="ols").estimates(ols)


def check_one_calibration(
    calibration: CompletionErrors,
    test: CompletionErrors,
    *,
    leads: Leads,
    patients: str,
    promises: ErrorTargets,
) -> list[Estimate]:
    """Return how default bands fare on `test`, when calibrated once."""
    factors = default_factors(_shares(calibration), 1 - promises.coverage)
    return check_bands(test, factors[None], np.zeros((1, len(test.label)), bool), leads, patients)


def check_many_calibrations(
    parts: Sequence[CompletionErrors],
    *,
    leads: Leads,
    patients: str,
    promises: ErrorTargets,
    n_splits: int,
    n_calibrating: int | None = None,
    home: CompletionErrors | None = None,
) -> list[Estimate]:
    """Return the same, averaged over random splits by patient.

    Args:
        n_calibrating: Most records that calibrate. Half of them are always left to test.
        home: Those who set the default bands, which each split tightens as `--calibrate` does.
    """
    pooled = joined(parts)
    half = len(pooled.patient_id) // 2
    at_most = min(half, n_calibrating or half)
    splits = np.array([set_apart(pooled.patient_id, at_most, seed) for seed in range(n_splits)])
    shares, alpha = _shares(pooled), 1 - promises.coverage
    first = first_of_each(pooled.patient_id, pooled.n_samples.sum(axis=1) > 0)
    default = default_factors(_shares(home), alpha) if home else None
    factors = [
        default_factors(own, alpha) if default is None else tight_factors(own, default, alpha)
        for own in (shares[calibrates[first]] for calibrates in splits)
    ]
    return check_bands(pooled, np.array(factors), splits, leads, patients)


def check_bands(
    evidence: CompletionErrors, factors: Floats, splits: Bools, leads: Leads, patients: str
) -> list[Estimate]:
    """Score our bands, given (n_splits, n_missing_leads) factors, and OLS's that hold as much."""
    key = ResultKey("completion_bands", "ours").under(leads=lead_set_name(leads), subset=patients)
    ours, tested = _our_trials(evidence, factors, splits), np.asarray((~splits).any(axis=0))
    missed = 1 - ratio(ours.coverage[tested, -1].sum(), tested.sum())
    ols = _ols_trials(evidence, tested, float(missed))
    rows = _band_rows(evidence, ours, key) + _band_rows(evidence, ols, replace(key, model="ols"))
    statistics = _width_statistics(evidence, ours.width_mv[:, -1], ols.width_mv[:, -1])
    if splits.any():
        statistics["n_calibration_records"] = float(splits.sum(axis=1).mean())
    return rows + key.under(segment="all").estimates(statistics, int(tested.sum()))


def _band_rows(evidence: CompletionErrors, found: BandTrials, key: ResultKey) -> list[Estimate]:
    """Return coverage and width by part of the beat, by class, and in the worst records."""
    labels, everyone = np.array(evidence.label, dtype=object), np.ones(len(evidence.label), bool)
    groups = [(key.under(segment=part), index, everyone) for index, part in enumerate(BEAT_PARTS)]
    groups.append((key.under(segment="all"), -1, everyone))
    for label in sorted(filter(None, set(evidence.label))):
        of_class = key.under(class_=f"class {label}").labelled(class_=label)
        groups.append((of_class, -1, labels == label))
    coverage = found.coverage[:, -1]
    worst = coverage.argsort().argsort() < math.ceil(_WORST_SHARE * np.isfinite(coverage).sum())
    of_worst = key.under(condition=f"worst {_WORST_SHARE:.0%}").labelled(condition="worst")
    groups.append((of_worst, -1, worst))

    rows = []
    for group, column, among in groups:
        infinite = np.isinf(found.width_mv[among, column]).any()
        statistics = {
            "coverage": mean_over(found.coverage[:, column], evidence.patient_id, among),
            "width_mv": mean_over(found.width_mv[:, column], evidence.patient_id, among),
        }
        reason = "too few calibration records make the band infinite" if infinite else None
        rows += group.estimates(statistics, null_because=reason)
    return rows


def _width_statistics(
    evidence: CompletionErrors, ours_mv: Floats, ols_mv: Floats
) -> dict[str, Value]:
    """Return our mean width over OLS's, and the rank correlation of a record's width and error."""
    kept, rmse_mv = np.isfinite(ours_mv + ols_mv), evidence.rmse_mv[:, 0]
    patients = list(compress(evidence.patient_id, kept))
    width, error = (scipy.stats.rankdata(v[kept])[:, None] for v in (ours_mv, rmse_mv))
    return {
        "width_over_ols": _ratio_of_means(ours_mv[kept], ols_mv[kept], patients),
        "width_error_correlation": bootstrap(correlation_of(width, error), patients)[0],
    }


def _ratio_of_means(top: Floats, bottom: Floats, patient_id: Sequence[str]) -> Resampled:
    means = mean_of(np.column_stack([top, bottom]))
    return bootstrap(lambda weights: ratio(*means(weights).T), patient_id)
