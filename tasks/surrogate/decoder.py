"""From parameters to beats, in torch: the one drawing that training and derivatives share."""

from collections.abc import Mapping, Sequence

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
        self.source_inputs = _Inputs(model, np.concatenate([curve_wiring, weight_wiring]))
        self.lead_inputs = _Inputs(model, model.wiring(model.lead_inputs))
        self.n_curve_inputs = len(curve_wiring)
        self.time_ms = _constant(1000 * TIME_S)

        # The limb leads are sums of I and II in mV, so in scaled units they also have an offset.
        self.twelve_from_eight = _constant(scaled_twelve_from_eight(scaler))
        median_mv, iqr_mv = (
            each[INDEPENDENT_ROWS].astype(np.float64) for each in (scaler.median_mv, scaler.iqr_mv)
        )
        rest_mv = np.zeros(8) if model.draws_mv else median_mv
        self.baseline = _constant(scaler.scale((TWELVE_FROM_EIGHT @ rest_mv)[:, None]))
        self.to_scaled = _constant(1 / iqr_mv if model.draws_mv else np.ones(8))

    def local_inputs(self, position: Tensor) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        """Return the inputs of the model's `curves` and of its `lead_weights`."""
        by_source = self.source_inputs(position).unsqueeze(3).unbind(1)
        by_lead = self.lead_inputs(position).unsqueeze(2)
        by_lead = by_lead.expand(-1, -1, len(self.model.sources), -1).unbind(1)
        return by_source[: self.n_curve_inputs], by_source[self.n_curve_inputs :] + by_lead

    def weights(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return the model's lead weights in scaled units, (n_records, n_sources, 8)."""
        return self.model.lead_weights(inputs, dict(self.field)) * self.to_scaled

    def forward(self, position: Tensor) -> Tensor:
        """Return scaled beats, (n_records, 12, n_samples)."""
        curve_inputs, weight_inputs = self.local_inputs(position)
        curves = self.model.curves(curve_inputs, self.time_ms)
        weights = self.weights(weight_inputs) @ self.twelve_from_eight.T
        return torch.baddbmm(self.baseline, weights.mT, curves)


class _Inputs(nn.Module):
    """Weighted sums of parameters, from (n_inputs, n_places, n_parameters) coefficients."""

    def __init__(self, model: Surrogate, coefficients: Floats) -> None:
        super().__init__()
        self.wiring = _constant(
            (coefficients * model.half_range).reshape(-1, len(model.parameters))
        )
        self.central = _constant(coefficients @ model.midpoint)

    def forward(self, position: Tensor) -> Tensor:
        """Return (n_records, n_inputs, n_places)."""
        return self.central + (position @ self.wiring.T).view(len(position), *self.central.shape)


def scaled_twelve_from_eight(scaler: Scaler) -> Floats:
    """Return (12, 8): how each scaled lead changes with each scaled independent lead."""
    return TWELVE_FROM_EIGHT * scaler.iqr_mv[INDEPENDENT_ROWS] / scaler.iqr_mv[:, None]


def _constant(values: Floats) -> Tensor:
    return nn.Buffer(torch.tensor(values, dtype=torch.float64), persistent=False)
