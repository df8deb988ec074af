"""A device's scores, each in the same resamples of the patients, so that differences are paired."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leadwise.jobs.studies.devices.trials import Readout
from leadwise.tasks.arrays import Floats
from leadwise.tasks.devices.goals import UNITS
from leadwise.tasks.diagnosis.findings.labels import Labels
from leadwise.tasks.statistics.auroc import RocCurve
from leadwise.tasks.statistics.bootstrap import Resampled, bootstrap, mean_of, ratio
from leadwise.tasks.statistics.estimate import LEAST_RECORDS


@dataclass(frozen=True, kw_only=True)
class FindingScores:
    """Means over the draws of noise, (n_findings,) each. A finding with too few cases is NaN."""

    auroc: Resampled
    sensitivity: Resampled

    @property
    def mean_auroc(self) -> Resampled:
        known = np.isfinite(self.auroc.value)
        return Resampled(
            value=ratio(self.auroc.value[known].sum(), known.sum()),
            draws=ratio(self.auroc.draws[:, known].sum(axis=1), known.sum()),
            n_records=self.auroc.n_records,
        )


@dataclass(frozen=True, kw_only=True)
class MeasurementErrors:
    """Each field is (n_measurements,), in the order of `UNITS`."""

    rmse: Resampled
    bias: Floats
    n_compared: Floats  # Records in which both the device and the clean leads give a value.
    lost_share: Floats  # Of the clean leads' values, those that the device does not give.


def score_findings(draws: Sequence[Readout], labels: Labels, predictor: int = 0) -> FindingScores:
    """Score one of the readouts' predictors. A refused record raises no alarm, so it ranks last."""
    truth, known = labels.truth == 1, np.isfinite(labels.truth)
    n_rarer = np.minimum(truth.sum(axis=0), (labels.truth == 0).sum(axis=0))
    scored = np.flatnonzero(n_rarer >= LEAST_RECORDS)
    scores = [np.nan_to_num(draw.probability[predictor], nan=-1) for draw in draws]
    curves = {at: [RocCurve(each[:, at], truth[:, at]) for each in scores] for at in scored}

    def statistic(weights: Floats) -> Floats:
        found = np.full((len(weights), 2, len(labels.names)), np.nan)
        for at, own in curves.items():
            counted = weights * known[:, at]
            found[:, 0, at] = np.mean([curve.auroc(counted) for curve in own], axis=0)
            found[:, 1, at] = np.mean([curve.sensitivity(counted) for curve in own], axis=0)
        return found

    both = bootstrap(statistic, labels.patient_id)
    return FindingScores(auroc=both[0], sensitivity=both[1])


def score_errors(draws: Sequence[Readout], clean: Readout, labels: Labels) -> MeasurementErrors:
    """Compare a device's measurements with those of the same leads, recorded cleanly."""
    squares, means, lost = [], [], []
    for name in UNITS:
        reference = clean.measured[name][..., None]
        errors = np.stack([draw.measured[name] for draw in draws], axis=2) - reference
        n_known = np.isfinite(errors).sum(axis=(1, 2))
        squares.append(ratio(np.nansum(errors**2, axis=(1, 2)), n_known))
        means.append(ratio(np.asarray(np.nansum(errors)), n_known.sum()))
        lost.append(1 - ratio(n_known.sum(), len(draws) * np.isfinite(reference).sum()))
    mean_square = mean_of(np.transpose(squares))
    return MeasurementErrors(
        rmse=bootstrap(lambda weights: np.sqrt(mean_square(weights)), labels.patient_id),
        bias=np.array(means),
        n_compared=np.isfinite(squares).sum(axis=1),
        lost_share=np.array(lost),
    )
