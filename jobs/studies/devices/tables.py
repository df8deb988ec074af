"""The tables of what devices find, how far they err, how they differ, and why."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any, ClassVar

import numpy as np

from leadwise.jobs.studies.devices.scores import FindingScores, MeasurementErrors
from leadwise.jobs.studies.devices.trials import Readout
from leadwise.tasks.devices.goals import UNITS
from leadwise.tasks.diagnosis.findings.labels import Labels
from leadwise.tasks.statistics.bootstrap import Resampled
from leadwise.tasks.statistics.estimate import LEAST_RECORDS

MEAN_AUROC = "mean_auroc"

DeviceName = Annotated[str, "The stem of the device's file"]
Low = Annotated[float | None, "Lower end of its 95% confidence interval"]
High = Annotated[float | None, "Upper end of its 95% confidence interval"]


@dataclass(frozen=True, kw_only=True)
class DeviceFindingRow:
    """How well a device's own predictor detects a finding, on the test patients."""

    TABLE: ClassVar[str] = "device_findings"

    device: DeviceName
    finding: Annotated[str, "The finding, such as AF"]
    auroc: Annotated[float | None, "Its AUROC, as a mean over seeds; a refused record ranks last"]
    auroc_low: Low
    auroc_high: High
    sensitivity: Annotated[float | None, "The share of cases that it finds at 90% specificity"]
    sensitivity_low: Low
    sensitivity_high: High
    loss: Annotated[float | None, "Twelve clean leads' AUROC less the device's, paired"]
    loss_low: Low
    loss_high: High
    twelve_lead_auroc: Annotated[float | None, "The AUROC of twelve clean leads"]
    twelve_lead_sensitivity: Annotated[float | None, "Their sensitivity at 90% specificity"]
    is_assessed: Annotated[bool, "Whether `analyze --device` answers for this finding"]
    n_cases: Annotated[int, "Test records that have the finding"]
    n_records: Annotated[int, "Test records that have labels, refused ones too"]
    null_because: Annotated[str | None, "Why the scores are NULL"]


@dataclass(frozen=True, kw_only=True)
class DevicePredictionRow:
    """What a device's own predictor says of a finding in a labelled test record."""

    TABLE: ClassVar[str] = "device_predictions"

    device: DeviceName
    seed: Annotated[int, "The draw of its noise and placement"]
    record_id: Annotated[str, "The recording"]
    finding: Annotated[str, "The finding, such as AF"]
    probability: Annotated[float | None, "Its probability; NULL if the recording is refused"]
    has_finding: Annotated[bool, "Whether the record's labels have it"]


@dataclass(frozen=True, kw_only=True)
class DeviceErrorRow:
    """A device's error in a measurement, against the same leads recorded cleanly."""

    TABLE: ClassVar[str] = "device_errors"

    device: DeviceName
    measurement: Annotated[str, "rate, pr, qrs, qt, or st for the ST level in each of its leads"]
    unit: Annotated[str, "bpm, ms or µV"]
    rmse: Annotated[float | None, "Root mean square of the error, over test records and seeds"]
    rmse_low: Low
    rmse_high: High
    bias: Annotated[float | None, "Mean of the device's value less the clean one"]
    lost_share: Annotated[float | None, "Of the clean leads' values, the share that it lacks"]
    n_records: Annotated[int, "Test records in which both give a value"]
    null_because: Annotated[str | None, "Why the error is NULL"]


@dataclass(frozen=True, kw_only=True)
class DeviceDifferenceRow:
    """A paired difference in AUROC between two devices."""

    TABLE: ClassVar[str] = "device_differences"

    device: DeviceName
    other: Annotated[str, "The device that it is compared with, which was named after it"]
    finding: Annotated[str, "The finding, or mean_auroc for the mean over findings"]
    difference: Annotated[float | None, "The device's AUROC less the other's"]
    difference_low: Low
    difference_high: High


@dataclass(frozen=True, kw_only=True)
class DeviceCostRow:
    """What a device would gain if one of its properties were ideal."""

    TABLE: ClassVar[str] = "device_costs"

    device: DeviceName
    property: Annotated[str, "A key of the device's file. For `leads`, the ideal is all twelve"]
    outcome: Annotated[str, "A finding, mean_auroc for their mean, or a measurement"]
    unit: Annotated[str, "AUROC, or the measurement's"]
    cost: Annotated[float | None, "The rise in AUROC or the fall in RMSE, paired, with one seed"]
    cost_low: Low
    cost_high: High


def list_device_findings(
    device: str,
    scores: FindingScores,
    twelve_leads: FindingScores,
    labels: Labels,
    not_assessed: list[str],
) -> list[DeviceFindingRow]:
    loss = twelve_leads.auroc - scores.auroc
    too_few = f"under {LEAST_RECORDS} test records have the finding, or lack it"
    return [
        DeviceFindingRow(
            device=device,
            finding=finding,
            **_columns("auroc", scores.auroc[at]),
            **_columns("sensitivity", scores.sensitivity[at]),
            **_columns("loss", loss[at]),
            twelve_lead_auroc=_known(twelve_leads.auroc.value[at]),
            twelve_lead_sensitivity=_known(twelve_leads.sensitivity.value[at]),
            is_assessed=finding not in not_assessed,
            n_cases=int(np.nansum(labels.truth[:, at])),
            n_records=int(np.isfinite(labels.truth[:, at]).sum()),
            null_because=too_few if math.isnan(scores.auroc.value[at]) else None,
        )
        for at, finding in enumerate(labels.names)
    ]


def list_device_predictions(
    device: str, seed: int, draw: Readout, labels: Labels
) -> list[DevicePredictionRow]:
    return [
        DevicePredictionRow(
            device=device,
            seed=seed,
            record_id=labels.record_id[record],
            finding=labels.names[at],
            probability=_known(draw.probability[-1, record, at]),
            has_finding=bool(labels.truth[record, at]),
        )
        for record, at in np.argwhere(np.isfinite(labels.truth)).tolist()
    ]


def list_device_errors(device: str, errors: MeasurementErrors) -> list[DeviceErrorRow]:
    rows = []
    for at, (measurement, unit) in enumerate(UNITS.items()):
        is_known = errors.n_compared[at] >= LEAST_RECORDS
        row = DeviceErrorRow(
            device=device,
            measurement=measurement,
            unit=unit,
            **_columns("rmse", errors.rmse[at] if is_known else None),
            bias=_known(errors.bias[at]) if is_known else None,
            lost_share=_known(errors.lost_share[at]),
            n_records=int(errors.n_compared[at]),
            null_because=None if is_known else f"under {LEAST_RECORDS} test records give it",
        )
        rows.append(row)
    return rows


def list_device_differences(
    scores: list[tuple[str, FindingScores]], labels: Labels
) -> list[DeviceDifferenceRow]:
    return [
        DeviceDifferenceRow(
            device=device, other=other, finding=finding, **_columns("difference", difference)
        )
        for (device, own), (other, theirs) in combinations(scores, 2)
        for finding, difference in _auroc_differences(own, theirs, labels).items()
    ]


def list_finding_costs(
    device: str, key: str, ideal: FindingScores, real: FindingScores, labels: Labels
) -> list[DeviceCostRow]:
    return [
        DeviceCostRow(
            device=device, property=key, outcome=finding, unit="AUROC", **_columns("cost", gain)
        )
        for finding, gain in _auroc_differences(ideal, real, labels).items()
    ]


def list_error_costs(
    device: str, key: str, ideal: MeasurementErrors, real: MeasurementErrors
) -> list[DeviceCostRow]:
    fall, n_compared = real.rmse - ideal.rmse, real.n_compared
    return [
        DeviceCostRow(
            device=device,
            property=key,
            outcome=measurement,
            unit=unit,
            **_columns("cost", fall[at] if n_compared[at] >= LEAST_RECORDS else None),
        )
        for at, (measurement, unit) in enumerate(UNITS.items())
    ]


def _auroc_differences(
    first: FindingScores, second: FindingScores, labels: Labels
) -> Mapping[str, Resampled]:
    each = first.auroc - second.auroc
    by_finding = {finding: each[at] for at, finding in enumerate(labels.names)}
    return {MEAN_AUROC: first.mean_auroc - second.mean_auroc} | by_finding


def _columns(name: str, statistic: Resampled | None) -> dict[str, Any]:
    value = _known(statistic.value) if statistic is not None else None
    low, high = statistic.interval() if statistic and value is not None else (None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _known(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None
