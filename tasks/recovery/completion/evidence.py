"""Complete some records from one lead set, and keep what calibration and scoring need of each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.lead_vectors import lead_vectors, undetermined
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.certificates.moments import ANY_TIME, Moments
from leadwise.tasks.recovery.completion.bands import count_outside
from leadwise.tasks.recovery.completion.calibration import Cases
from leadwise.tasks.recovery.completion.completer import Completer
from leadwise.tasks.recovery.completion.st_answer import st_event
from leadwise.tasks.recovery.lead_sets import Leads
from leadwise.tasks.recovery.reconstructors.linear import LeastSquares
from leadwise.tasks.recovery.reconstructors.observing import hide_other_leads
from leadwise.tasks.recovery.strips.marks import SEGMENTS, Marks
from leadwise.tasks.recovery.strips.strips import Strips
from leadwise.tasks.statistics.averages import ratio

BEAT_PARTS = (*SEGMENTS, "between")
OLS_SPREAD_MV = 0.1  # Any constant would do: calibration scales it for each lead and part.


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """Records' errors in the leads that do not follow from those observed."""

    patient_id: tuple[str, ...]
    rmse_mv: Floats  # (n_records, 2): ours, then OLS's.
    variance_kept: Floats  # (n_records, 2): the estimate's variance over the truth's.


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """How records lie in any band, and how their ST level is judged. Records come first."""

    patient_id: tuple[str, ...]
    label: tuple[str | None, ...]
    n_samples: Ints  # (n_records, n_parts), in the order of `BEAT_PARTS`.
    outside: Ints  # (n_records, n_leads, n_parts, n_factors), as `count_outside` gives it.
    ols_outside: Ints
    spread_sum_mv: Floats  # (n_records, n_leads, n_parts).
    rmse_mv: Floats  # (n_records,).
    st_score: Floats  # (n_records,).
    st_event: Floats  # (n_records,).


Records = TypeVar("Records", Accuracy, Cases, Evidence)


def fit_ols(strips: Strips) -> LeastSquares:
    """Return OLS fitted on every sample, which is the best one map for whole records."""
    parts = [Moments.of(record_mv) for record_mv in strips.signal_mv]
    total = Moments.pooled([Moments.of(np.empty((len(LEADS), 0))), *parts])
    return LeastSquares(moments={ANY_TIME: total}, per_segment=False)


def measure_accuracy(
    completer: Completer, ols: LeastSquares, strips: Strips, leads: Leads
) -> Accuracy:
    observed, missing = hide_other_leads(strips.signal_mv, leads), undetermined(lead_vectors(leads))
    true_mv = strips.signal_mv[:, missing]
    estimates_mv = [method.reconstruct(observed)[:, missing] for method in (completer, ols)]
    variances = [mv.var(axis=2).sum(axis=1) for mv in estimates_mv]
    return Accuracy(
        patient_id=strips.patient_id,
        rmse_mv=np.column_stack([_rmse_mv(mv - true_mv) for mv in estimates_mv]),
        variance_kept=ratio(np.column_stack(variances), true_mv.var(axis=2).sum(axis=1)[:, None]),
    )


def gather_evidence(
    completer: Completer, ols: LeastSquares, strips: Strips, marks: Marks, leads: Leads
) -> Evidence:
    """Hide all but `leads`. Our bands never see the marks, but OLS's are lent them."""
    observed, missing = hide_other_leads(strips.signal_mv, leads), undetermined(lead_vectors(leads))
    completion = completer.complete(observed.signal_mv, leads)
    error_mv = (completion.signal_mv - strips.signal_mv)[:, missing]
    ols_error_mv = (ols.reconstruct(observed) - strips.signal_mv)[:, missing]
    spread_mv = completion.spread_mv[:, missing]
    part = np.where(marks.segments.any(axis=1), marks.segments.argmax(axis=1), len(SEGMENTS))
    in_part = part[..., None] == np.arange(len(BEAT_PARTS))
    return Evidence(
        patient_id=strips.patient_id,
        label=strips.label,
        n_samples=in_part.sum(axis=1),
        outside=count_outside(error_mv / spread_mv, part, len(BEAT_PARTS)),
        ols_outside=count_outside(ols_error_mv / OLS_SPREAD_MV, part, len(BEAT_PARTS)),
        spread_sum_mv=spread_mv @ in_part,
        rmse_mv=_rmse_mv(error_mv),
        st_score=completion.st_score,
        st_event=st_event(strips.signal_mv, marks.sample),
    )


def joined(parts: Sequence[Records]) -> Records:
    """Return the records of all parts, in order."""
    values: dict[str, Any] = {}
    for field in fields(parts[0]):
        each = [getattr(part, field.name) for part in parts]
        is_text = isinstance(each[0], tuple)
        values[field.name] = tuple(chain(*each)) if is_text else np.concatenate(each)
    return type(parts[0])(**values)


def _rmse_mv(error_mv: Floats) -> Floats:
    return np.asarray(np.sqrt(np.mean(error_mv**2, axis=(1, 2))))
