"""Surrogates with random lead fields, for tests that need no training."""

import numpy as np

from leadwise.tasks.surrogate.encoders import ProjectedMlp
from leadwise.tasks.surrogate.graph47 import Graph47
from leadwise.tasks.surrogate.scaler import Scaler
from leadwise.tasks.surrogate.trained import Trained


def untrained(model=None, seed=0):
    """Return a `Trained` that can redraw, but not encode."""
    model = model or Graph47()
    rng = np.random.default_rng(seed)
    scaler = Scaler(median_mv=rng.normal(0, 0.02, 12), iqr_mv=rng.uniform(0.05, 0.15, 12))
    return Trained(
        model=model,
        seed=seed,
        scaler=scaler,
        field=model.initial_field(rng, scaler),
        encoder=ProjectedMlp(),
        encoder_weights={},
    )


def random_parameters(model, n_records, seed=0):
    position = np.random.default_rng(seed).uniform(-0.9, 0.9, (n_records, len(model.parameters)))
    return model.midpoint + model.half_range * position
