"""The dipole model's beat taken apart into its waves, for measurements to be read from."""

import numpy as np
import torch

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads import TWELVE_FROM_EIGHT
from leadwise.tasks.surrogate.dipole import Dipole, pulse
from leadwise.tasks.surrogate.dipole_parameters import (
    ATRIAL_NODES,
    RECOVERY_NODES,
    VENTRICULAR_NODES,
)
from leadwise.tasks.surrogate.trained import Trained

WAVES = {
    "P": ATRIAL_NODES,
    "Ta": ("atrial_recovery",),
    "QRS": VENTRICULAR_NODES,
    "ST": ("st",),
    "T": RECOVERY_NODES,
    "U": ("u",),
}


def waves_mv(trained: Trained, parameters: Floats, time_ms: Floats) -> dict[str, Floats]:
    """Return each wave of one beat alone: no neighbouring beats, and a baseline of zero.

    Args:
        trained: A dipole model.
        parameters: (n_records, n_parameters).
        time_ms: (n_times,), from the R peak, inside the window or not.

    Returns:
        For each of `WAVES`, (n_records, 12, n_times) in float32.
    """
    model, decoder = Dipole(), trained.decoder().float()
    curve_inputs, weight_inputs = decoder.local_inputs(trained.position(parameters).float())
    centre_ms, width_ms, half_plateau_ms = (each[:, :-1] for each in curve_inputs[:3])
    apart_ms = (centre_ms.new_tensor(time_ms) - centre_ms).abs()
    curves = pulse(apart_ms - half_plateau_ms, width_ms.reciprocal())
    weights_mv = model.lead_weights(weight_inputs, dict(decoder.field))
    weights_mv @= torch.from_numpy(TWELVE_FROM_EIGHT.T.astype(np.float32))
    names = [source.name for source in model.sources]
    rows = {wave: [names.index(node) for node in nodes] for wave, nodes in WAVES.items()}
    return {wave: (weights_mv[:, row].mT @ curves[:, row]).numpy() for wave, row in rows.items()}
