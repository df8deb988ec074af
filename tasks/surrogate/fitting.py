"""Estimate each record's parameters from its beat."""

import torch

from leadwise.tasks.beats.shard import Beats
from leadwise.tasks.surrogate.trained import BATCH_SIZE, Fit, Trained


def fit_shard(trained: Trained, beats: Beats) -> Fit:
    """Return the encoder's estimate for each record of a shard."""
    network, model = trained.network(), trained.model
    scaled = torch.tensor(trained.scaler.scale(beats.beat_mv), dtype=torch.float32)
    latent = torch.cat([network(batch) for batch in scaled.split(BATCH_SIZE)])
    position = latent.double().tanh().numpy()
    return Fit(record_id=beats.record_id, parameters=model.midpoint + model.half_range * position)
