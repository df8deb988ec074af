"""Train and calibrate the estimator of missing leads' amplitudes, on twelve-lead tracings.

Each record is delineated again from each lead set that it is seen through, as `complete` would
delineate it. The truth is what its twelve leads give at their own fiducial points.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from leadwise.tasks.arrays import Bools, Floats, Ints
from leadwise.tasks.io.patients import Patient
from leadwise.tasks.leads.names import lead_vectors, undetermined
from leadwise.tasks.leads.sets import COMMON_SETS, Leads, projector, span_of
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS, LEADS
from leadwise.tasks.measurements.delineation import Delineator, delineate
from leadwise.tasks.reconstruction.amplitude_inputs import (
    REPORTED,
    AmplitudeInputs,
    amplitude_inputs,
    amplitudes_mv,
)
from leadwise.tasks.reconstruction.amplitude_network import (
    N_FOLDS,
    AmplitudeNetwork,
    AmplitudeRecipe,
    AmplitudeTrainer,
)
from leadwise.tasks.reconstruction.amplitudes import (
    MOST_RANK,
    STRETCHES,
    AmplitudeCalibration,
    AmplitudeEstimator,
    certainties,
    meet_criteria,
)
from leadwise.tasks.reconstruction.calibration import (
    HOME_SHARE,
    ErrorTargets,
    conformal_quantile,
    first_of_each,
)
from leadwise.tasks.reconstruction.corrector_training import (
    UNKNOWN_SHARE,
    draw_leads,
    lead_covariance_mv2,
)
from leadwise.tasks.reconstruction.evidence import among, joined
from leadwise.tasks.seeding import random_stream, stream_seed
from leadwise.tasks.signal.tracing import Tracing, Tracings, with_only
from leadwise.tasks.training import Checkpoint, seeded, train_epochs, weights_of

N_GROUPS = len(COMMON_SETS) + MOST_RANK  # Each common set, and then other sets of each rank.

# With a margin as wide as the bands', under half of the records would be answered on high voltage.
_HOME_SHARE_OF_MISSES = 0.7
_BLOCK_SIZE = 32  # Records that share their drawn lead sets.
_N_COVARIANCE_RECORDS = 1000


@dataclass(frozen=True, kw_only=True)
class AmplitudeCases:
    """What is known of each view of a record: each has one in every group of lead sets."""

    patient_id: tuple[str, ...]
    group: Ints
    missing: Bools  # (n_views, 12).
    true_mv: Floats


Views = tuple[AmplitudeInputs, AmplitudeCases]


def beat_covariance_mv2(tracings: Tracings) -> Floats:
    some = (tracings[at] for at in range(min(len(tracings), _N_COVARIANCE_RECORDS)))
    beats_mv = [each.beat.beat_mv for each in some if _has_twelve(each)]
    return lead_covariance_mv2(beats_mv) if beats_mv else np.eye(len(INDEPENDENT_ROWS))


def view_records(
    delineator: Delineator,
    tracings: Tracings,
    patients: Mapping[str, tuple[str, Patient]],
    covariance_mv2: Floats,
    seed: int,
) -> list[Views]:
    """See the records in `patients`, which gives each one's patient, through every group."""
    rows = [row for row, record_id in enumerate(tracings.record_id) if record_id in patients]
    views: list[Views] = []
    for first in range(0, len(rows), _BLOCK_SIZE):
        some = {tracings.record_id[at]: tracings[at] for at in rows[first : first + _BLOCK_SIZE]}
        if whole := {record_id: each for record_id, each in some.items() if _has_twelve(each)}:
            rng = random_stream(seed, "amplitude views", min(whole))
            own = [patients[record_id] for record_id in whole]
            views += _view_block(delineator, list(whole.values()), own, covariance_mv2, rng)
    return [_joined(views)] if views else []


def _has_twelve(tracing: Tracing) -> bool:
    return bool(tracing.beat.is_seen[: len(LEADS)].all())


def _joined(views: Sequence[Views]) -> Views:
    return joined([inputs for inputs, _ in views]), joined([cases for _, cases in views])


def _view_block(
    delineator: Delineator,
    tracings: list[Tracing],
    patients: list[tuple[str, Patient]],
    covariance_mv2: Floats,
    rng: np.random.Generator,
) -> Iterator[Views]:
    twelve_mv = np.array([each.beat.beat_mv[: len(LEADS)] for each in tracings])
    true_mv = amplitudes_mv(twelve_mv, delineate(delineator, tracings))
    others = [_draw_other(rng, rank) for rank in range(1, MOST_RANK + 1)]
    for group, leads in enumerate([*COMMON_SETS, *others]):
        seen = [with_only(each, leads) for each in tracings]
        told = [Patient() if rng.random() < UNKNOWN_SHARE else each for _, each in patients]
        yield (
            amplitude_inputs(seen, delineate(delineator, seen), told, covariance_mv2),
            AmplitudeCases(
                patient_id=tuple(patient_id for patient_id, _ in patients),
                group=np.full(len(seen), group),
                missing=np.tile(undetermined(lead_vectors(leads)), (len(seen), 1)),
                true_mv=true_mv,
            ),
        )


def _draw_other(rng: np.random.Generator, rank: int) -> Leads:
    return next(
        leads
        for leads in (draw_leads(rng) for _ in count())
        if min(len(span_of(leads)), MOST_RANK) == rank
        and not any(np.allclose(projector(leads), projector(each)) for each in COMMON_SETS)
    )


def train_amplitude_estimator(
    shards: Sequence[Sequence[Views]],
    covariance_mv2: Floats,
    recipe: AmplitudeRecipe,
    promises: ErrorTargets,
    seed: int,
) -> AmplitudeEstimator | None:
    """Return None if too few patients have twelve sound leads."""
    views = [each for shard in shards for each in shard]
    if len({each for _, cases in views for each in cases.patient_id}) < recipe.least_patients:
        return None
    inputs, cases = _joined(views)
    folds = {each: stream_seed(seed, "fold", each) % N_FOLDS for each in set(cases.patient_id)}
    fold = np.array([folds[each] for each in cases.patient_id])
    with seeded(stream_seed(seed, "amplitude weights")):
        network = AmplitudeNetwork(recipe.width)
    trainer = AmplitudeTrainer(
        network, inputs, cases.true_mv, fold, epochs=recipe.epochs, seed=seed
    )
    train_epochs(trainer, Checkpoint(), recipe.epochs)
    estimator = AmplitudeEstimator(
        weights={name: each.astype(np.float16) for name, each in weights_of(network).items()},
        covariance_mv2=covariance_mv2,
        coverage=promises.coverage,
        missed_rate=promises.missed_finding_rate,
    )
    calibrations = []
    for group in range(N_GROUPS):
        own = cases.group == group
        seen, known = among(inputs, own), among(cases, own)
        unseen_mv = estimator.quantiles_mv(seen)[fold[own], np.arange(own.sum())]
        calibrations.append(_calibrate(group, unseen_mv, seen, known, promises))
    return replace(estimator, calibrations=tuple(calibrations))


def _calibrate(
    group: int,
    quantiles_mv: Floats,
    inputs: AmplitudeInputs,
    cases: AmplitudeCases,
    promises: ErrorTargets,
) -> AmplitudeCalibration:
    leads = COMMON_SETS[group] if group < len(COMMON_SETS) else None
    certainty = certainties(quantiles_mv, inputs, cases.missing).T
    is_true = meet_criteria(cases.true_mv, cases.true_mv, inputs.patients).T == 1
    misses = [
        np.fmax(-own[first_of_each(cases.patient_id, has)], 0)
        for own, has in zip(certainty, is_true, strict=True)
    ]
    first = first_of_each(cases.patient_id, np.ones(len(cases.group), bool))
    alpha = _HOME_SHARE_OF_MISSES * promises.missed_finding_rate
    return AmplitudeCalibration(
        seen=projector(leads) if leads else None,
        rank=len(span_of(leads)) if leads else group - len(COMMON_SETS) + 1,
        stretches=_stretches(
            quantiles_mv[first], cases.true_mv[first], cases.missing[first], promises.coverage
        ),
        absent_beyond=np.array([conformal_quantile(each, alpha) for each in misses]),
        present_beyond=np.array(
            [
                _present_beyond(own[first], has[first], promises.false_finding_rate)
                for own, has in zip(certainty, is_true, strict=True)
            ]
        ),
    )


def _stretches(quantiles_mv: Floats, true_mv: Floats, missing: Bools, coverage: float) -> Floats:
    low_mv, median_mv, high_mv = np.moveaxis(quantiles_mv, -1, 0)
    above, below = ((true_mv - median_mv) / (side_mv - median_mv) for side_mv in (high_mv, low_mv))
    needed = np.where(missing[:, None], np.maximum(above, below), np.nan)[:, : len(REPORTED)]
    return np.asarray(np.nanquantile(needed, 1 - HOME_SHARE * (1 - coverage), axis=(0, 2)))


def _present_beyond(certainty: Floats, is_true: Bools, alpha: float) -> float:
    """Return the least certainty beyond which at most `alpha` of estimated findings are false.

    Where the cases are too few to show that, a finding must hold throughout its intervals.
    """
    called = np.isfinite(certainty) & (certainty > STRETCHES[:, None])
    safe = ((called & ~is_true).sum(axis=1) + 1) <= alpha * (called.sum(axis=1) + 1)
    return float(STRETCHES[safe | (STRETCHES >= 1)][0])
