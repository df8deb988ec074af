"""Each lead set's Fisher information under a device's noise, at its absolute level.

Its bits are half the log determinant of the posterior precision over the prior's. The prior is the
spread between people, so they depend on neither a parameter's unit nor its bounds. Parameters that
belong to one lead, such as its baseline, are marginalised.
"""

from collections.abc import Sequence

import numpy as np

from leadwise.jobs.studies.lead_advice.evidence.packing import (
    TOO_FEW_PATIENTS,
    PartialAdvice,
    set_scores,
)
from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.devices.advice import split_patients
from leadwise.tasks.devices.goals import PARAMETERS
from leadwise.tasks.leads.sets import Leads, seen_precisions
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS
from leadwise.tasks.observability.design import Design
from leadwise.tasks.observability.fisher import (
    Nuisances,
    ObservedLeads,
    PooledInformation,
    record_information,
)
from leadwise.tasks.observability.noise import DeviceNoise
from leadwise.tasks.observability.optimality import log_det
from leadwise.tasks.statistics.bootstrap import bootstrap, ratio
from leadwise.tasks.statistics.estimate import LEAST_RECORDS
from leadwise.tasks.surrogate.trained import Trained

_SETS_AT_ONCE = 32  # Their matrices stay in the processor's cache.


def record_bits(
    trained: Trained, design: Design, sets: Sequence[Leads], noise: DeviceNoise, n_beats: int
) -> Floats:
    """Return what each record's own median of `n_beats` tells, (n_records, n_sets)."""
    order, batches = _observed(trained, sets, noise, n_beats)
    prior_sd = _prior_sd(trained)
    bits = np.empty((len(sets), len(design)))
    if len(design):
        by_record = [
            np.concatenate([_bits(some.fisher(each).numpy(), prior_sd) for each in batches])
            for some in record_information(trained, design.parameters)
        ]
        bits[order] = np.concatenate(by_record, axis=1)
    return np.ascontiguousarray(bits.T)


def pooled_bits(
    trained: Trained, design: Design, sets: Sequence[Leads], noise: DeviceNoise, n_beats: int
) -> Floats:
    """Return the bits of the records' mean Fisher matrix, (n_sets,)."""
    bits = np.full(len(sets), np.nan)
    if len(design):
        order, batches = _observed(trained, sets, noise, n_beats)
        fisher = np.concatenate(list(map(PooledInformation(trained, design).fisher, batches)))
        bits[order] = _bits(fisher, _prior_sd(trained))
    return bits


def _observed(
    trained: Trained, sets: Sequence[Leads], noise: DeviceNoise, n_beats: int
) -> tuple[Ints, list[ObservedLeads]]:
    """Return an order of the sets, and their noise in a median beat in batches of like size."""
    iqr_mv = trained.scaler.iqr_mv[INDEPENDENT_ROWS].astype(np.float64)
    precisions = seen_precisions(sets, noise.on_median_beat_mv2(n_beats)) * np.outer(iqr_mv, iqr_mv)
    order = precisions.any(axis=2).sum(axis=1).argsort(kind="stable")
    batches = np.split(precisions[order], range(_SETS_AT_ONCE, len(sets), _SETS_AT_ONCE))
    return order, list(map(ObservedLeads, batches))


def _prior_sd(trained: Trained) -> Floats:
    nuisances = Nuisances(trained.model)
    return np.asarray(nuisances.prior_precision[nuisances.shared] ** -0.5)


def _bits(fisher: Floats, prior_sd: Floats) -> Floats:
    return np.asarray(log_det(fisher * np.outer(prior_sd, prior_sd), 1) / np.log(4))


def score_information(
    validation: tuple[Design, Floats],
    test: tuple[Design, Floats],
    pooled: Floats,
    draws: int,
    stalled_because: str | None = None,
) -> PartialAdvice:
    """Return the evidence of designs and their records' bits, (n_records, n_sets)."""
    counts = [len(set(design.patient_id)) for design, _ in (validation, test)]
    if stalled_because or min(counts) < LEAST_RECORDS:
        return PartialAdvice(lacking={PARAMETERS: stalled_because or TOO_FEW_PATIENTS})
    (choosing, chosen_bits), (tested, bits) = validation, test

    def mean_bits(weights: Floats) -> Floats:
        counted = weights * tested.weight
        return ratio(counted @ bits, counted.sum(axis=1, keepdims=True))[:, None]

    scored = bootstrap(mean_bits, tested.patient_id, draws=draws)
    chosen = (choosing.weight @ chosen_bits)[None]
    return PartialAdvice(
        scores={PARAMETERS: set_scores([PARAMETERS], chosen, scored, split_patients(*counts))},
        columns={"pooled_information_bits": pooled},
    )
