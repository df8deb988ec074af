"""From parameters to beats, in torch: the one drawing that training and derivatives share."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.window import TIME_S
from leadwise.tasks.leads import INDEPENDENT_ROWS, TWELVE_FROM_EIGHT
from leadwise.tasks.surrogate.model import Surrogate
from leadwise.tasks.surrogate.scaler import Scaler


class Decoder(nn.Module):
    """A model with a lead field and a scaler. It is built in float64.

    It reads *positions*, (n_records, n_parameters): each parameter's place in its range, from
    −1 to 1. It draws in scaled units.
    """

    def __init__(self, model: Surrogate, field: Mapping[str, Floats], scaler: Scaler) -> None:
        super().__init__()
        self.model = model
        self.field = nn.ParameterDict(
            {name: torch.tensor(values, dtype=torch.float64) for name, values in field.items()}
        )
        curve_wiring = model.wiring([source.curve_inputs for source in model.sources])
        weight_wiring = model.wiring([source.weight_inputs for source in model.sources])
        wiring = np.concatenate([curve_wiring, weight_wiring])
        self.n_curve_inputs = len(curve_wiring)
        self.wiring = _constant(wiring * model.half_range)  # (n_inputs, n_sources, n_parameters)
        self.central_inputs = _constant(wiring @ model.midpoint)
        self.time_ms = _constant(1000 * TIME_S)

        # The limb leads are sums of I and II in mV, so in scaled units they also have an offset.
        self.twelve_from_eight = _constant(scaled_twelve_from_eight(scaler))
        median_mv = scaler.median_mv.astype(np.float64)
        rest_mv = np.zeros(8) if model.zero_mean else median_mv[INDEPENDENT_ROWS]
        self.baseline = _constant(scaler.scale((TWELVE_FROM_EIGHT @ rest_mv)[:, None]))

    def local_inputs(self, position: Tensor) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        """Return the curve inputs and the weight inputs, each (n_records, n_sources, 1)."""
        offsets = (position @ self.wiring.flatten(0, 1).T).unflatten(1, self.wiring.shape[:2])
        inputs = (self.central_inputs + offsets).unsqueeze(-1).unbind(1)
        return inputs[: self.n_curve_inputs], inputs[self.n_curve_inputs :]

    def centred(self, curves: Tensor) -> Tensor:
        """Return curves less their means in time, if the model draws leads of mean zero."""
        return curves - curves.mean(-1, keepdim=True) if self.model.zero_mean else curves

    def forward(self, position: Tensor) -> Tensor:
        """Return scaled beats, (n_records, 12, n_samples)."""
        curve_inputs, weight_inputs = self.local_inputs(position)
        curves = self.centred(self.model.curves(curve_inputs, self.time_ms))
        weights = self.model.lead_weights(weight_inputs, dict(self.field))
        return torch.baddbmm(self.baseline, (weights @ self.twelve_from_eight.T).mT, curves)


def scaled_twelve_from_eight(scaler: Scaler) -> Floats:
    """Return (12, 8): how each scaled lead changes with each scaled independent lead."""
    return TWELVE_FROM_EIGHT * scaler.iqr_mv[INDEPENDENT_ROWS] / scaler.iqr_mv[:, None]


def _constant(values: Floats) -> Tensor:
    return nn.Buffer(torch.tensor(values, dtype=torch.float64), persistent=False)
