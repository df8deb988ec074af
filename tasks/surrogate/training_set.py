"""The beats that a surrogate learns from, gathered once for all models and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.shard import Beats, Roster
from leadwise.tasks.beats.window import N_SAMPLES
from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS
from leadwise.tasks.seeding import random_stream
from leadwise.tasks.surrogate.scaler import Scaler, fit_scaler
from leadwise.tasks.terms import Split


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """Scaled beats, each array (n_records, 12, n_samples) in float32."""

    scaler: Scaler
    train: Floats
    validation: Floats  # Only early stopping reads it. It may be empty.


def keep_single_class(beats: Beats, roster: Roster) -> Beats:
    """Return a shard's records that have exactly one label, a study class."""
    kept = np.array([label is not None for label in roster.label], dtype=bool)
    return replace(
        beats, record_id=tuple(compress(beats.record_id, kept)), beat_mv=beats.beat_mv[kept]
    )


def gather_training_set(shards: Sequence[Beats], *, max_records: int) -> TrainingSet:
    """Return at most `max_records` beats of each of the training and validation splits."""
    train_mv = _sample_mv(shards, "train", max_records)
    if len(train_mv) < 2:
        raise InputError(
            f"A surrogate needs at least 2 training records, but there are {len(train_mv)}. Give "
            "more recordings; if they have no labels, turn off the setting single_class_only."
        )
    scaler = fit_scaler(train_mv)
    return TrainingSet(
        scaler=scaler,
        train=scaler.scale(train_mv),
        validation=scaler.scale(_sample_mv(shards, "validation", max_records)),
    )


def _sample_mv(shards: Sequence[Beats], split: Split, max_records: int) -> Floats:
    beats_mv = [beat for shard in shards if shard.split == split for beat in shard.beat_mv]
    chosen = random_stream(0, "training sample", split).permutation(len(beats_mv))[:max_records]
    sample_mv = np.array([beats_mv[row] for row in np.sort(chosen)], np.float32, order="C")
    return sample_mv.reshape(-1, len(LEADS), N_SAMPLES)
