"""What every surrogate offers, the decoder that draws its beats, and the decoder's Jacobian.

A beat is a sum of sources. Each is a curve in time, seen in each independent lead with a weight:

    beat[lead, sample] = Σ_source weight[source, lead] · curve[source, sample]

A source's curve and weights depend on a few local inputs, each a fixed weighted sum of the
record's parameters. That is why the Jacobian is a short sum of outer products.

Each local input of each source moves the beat by one pattern over leads times one curve in time,
and a fixed matrix ties the inputs to the parameters:

    J[lead, sample, p] = Σ_term leads[term, lead] · curves[term, sample] · wiring[term, p]

Products of J with itself then need only the Gram matrices of those patterns and curves.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads.standard import INDEPENDENT_LEADS, INDEPENDENT_ROWS, TWELVE_FROM_EIGHT
from leadwise.tasks.signal.beats import TIME_S
from leadwise.tasks.surrogate.scaler import Scaler

# Parameter name to coefficient. The empty sum is zero.
WeightedSum = Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """A quantity that the model estimates for each record."""

    name: str
    unit: str  # Empty for a pure number.
    low: float
    high: float
    group: str
    meaning: str
    start: float | None = None  # Where training may start it; None is the middle of its range.
    spread: float | None = None  # Its rough SD between people; None is all of its range.
    scan_step: float | None = None  # Refinement also searches its range in steps of this size.


@dataclass(frozen=True, kw_only=True)
class Source:
    """The local inputs of one source. All sources of a model have equally many of each kind."""

    name: str
    curve_inputs: tuple[WeightedSum, ...]
    weight_inputs: tuple[WeightedSum, ...]


@dataclass(frozen=True, kw_only=True)
class Surrogate(ABC):
    """A model that fits a beat with named, bounded parameters. It holds no learned values."""

    name: ClassVar[str]
    # If true, it draws in mV from zero. If false, in scaled units from the scaler's median.
    draws_mv: ClassVar[bool]
    # For each independent lead, equally many inputs that change that lead's weights alone.
    lead_inputs: ClassVar[tuple[tuple[WeightedSum, ...], ...]] = ((),) * len(INDEPENDENT_LEADS)

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """The parameters, in the order of every parameter axis."""

    @property
    @abstractmethod
    def sources(self) -> tuple[Source, ...]:
        """The sources, in the order of every source axis."""

    @abstractmethod
    def curves(self, inputs: Sequence[Tensor], time_ms: Tensor) -> Tensor:
        """Return (n_records, n_sources, n_samples), computed sample by sample.

        Args:
            inputs: The curve inputs, each (n_records, n_sources, 1 or n_samples). An entry of the
                result may depend only on the inputs' entries at the same place.
            time_ms: (n_samples,), from the R peak.
        """

    @abstractmethod
    def lead_weights(self, inputs: Sequence[Tensor], field: Mapping[str, Tensor]) -> Tensor:
        """Return (n_records, n_sources, 8), computed lead by lead.

        Args:
            inputs: The weight inputs and then the lead inputs, each (n_records, n_sources, 1 or
                8). An entry of the result may depend only on the inputs' entries at the same place.
            field: The lead field, which all records share.
        """

    @abstractmethod
    def initial_field(self, rng: np.random.Generator, scaler: Scaler) -> dict[str, Floats]:
        """Return the lead field from which training starts."""

    @abstractmethod
    def parameter_penalty(self, latent: Tensor) -> Tensor:
        """Return the prior's mean cost for (n_records, n_parameters) values before their tanh."""

    @abstractmethod
    def field_penalty(self, field: Mapping[str, Tensor]) -> Tensor:
        """Return the prior's cost for a lead field."""

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def midpoint(self) -> Floats:
        """(n_parameters,), the middle of each range."""
        return np.array([(each.low + each.high) / 2 for each in self.parameters])

    @property
    def half_range(self) -> Floats:
        """(n_parameters,). A parameter is ``midpoint + half_range * position``, |position| ≤ 1."""
        return np.array([(each.high - each.low) / 2 for each in self.parameters])

    def typical_latent(self) -> tuple[Floats, Floats]:
        """Return each parameter's start and spread as latents: positions before their tanh."""
        start = np.array([each.start for each in self.parameters], dtype=float)
        spread = np.array([each.spread for each in self.parameters], dtype=float)
        position = np.nan_to_num((start - self.midpoint) / self.half_range)
        latent_spread = spread / self.half_range / (1 - position**2)
        return np.arctanh(position), np.nan_to_num(latent_spread, nan=1.0)

    def wiring(self, inputs: Sequence[Sequence[WeightedSum]]) -> Floats:
        """Return each source's sums as coefficients: (n_inputs, n_sources, n_parameters)."""
        names = self.parameter_names
        coefficients = np.zeros((len(inputs[0]), len(inputs), len(names)))
        for source, sums in enumerate(inputs):
            for slot, weighted_sum in enumerate(sums):
                for name, coefficient in weighted_sum.items():
                    coefficients[slot, source, names.index(name)] = coefficient
        return coefficients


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
        is_common = (curve_wiring == curve_wiring[:, :1]).all(axis=(1, 2))
        self.common_inputs = np.flatnonzero(is_common).tolist()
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


@dataclass(frozen=True, kw_only=True)
class Jacobian:
    """How the eight independent leads, in scaled units, change with each parameter's position."""

    leads: Tensor  # (n_records, n_terms, 8)
    curves: Tensor  # (n_records, n_terms, n_samples)
    wiring: Tensor  # (n_terms, n_parameters)

    def information(self, lead_precision: Tensor) -> Tensor:
        """Return each record's JᵀWJ under white noise, (n_records, n_parameters, n_parameters).

        This is its Fisher matrix, and the left side of its Gauss–Newton equations.

        Args:
            lead_precision: (8, 8) or (n_records, 8, 8), zero for leads that are not observed.
        """
        gram = (self.leads @ lead_precision @ self.leads.mT).mul_(self.curves @ self.curves.mT)
        return (gram @ self.wiring).mT.contiguous() @ self.wiring

    def transpose_times(self, signal: Tensor) -> Tensor:
        """Return Jᵀ signal, (n_records, n_parameters), for (n_records, 8, n_samples).

        For weighted residuals this is the right side of the Gauss–Newton equations.
        """
        return ((self.curves @ signal.mT) * self.leads).sum(-1) @ self.wiring


def differentiate(decoder: Decoder, position: Tensor) -> Jacobian:
    """Return the Jacobian at (n_records, n_parameters) positions, in two backward passes."""
    model = decoder.model
    curve_inputs, weight_inputs = decoder.local_inputs(position)
    curves, curve_slopes = _with_slopes(
        lambda inputs: model.curves(inputs, decoder.time_ms), curve_inputs, len(decoder.time_ms)
    )
    weights, slopes = _with_slopes(decoder.weights, weight_inputs, len(INDEPENDENT_LEADS))
    n_by_source = len(model.sources[0].weight_inputs)
    one_lead = position.new_ones(len(position), len(INDEPENDENT_LEADS)).diag_embed()
    # The product rule: an input changes either a source's curve or its weights.
    terms = [(weights, slope) for slope in curve_slopes]
    terms += [(slope, curves) for slope in slopes[:n_by_source]]
    wirings = list(decoder.source_inputs.wiring.split(len(model.sources)))
    # An input that all sources share needs only a term for each lead, as does a lead's own.
    for slot in decoder.common_inputs:
        terms[slot] = one_lead, terms[slot][0].mT @ terms[slot][1]
        wirings[slot] = wirings[slot][:1].expand(len(INDEPENDENT_LEADS), -1)
    terms += [(one_lead, slope.mT @ curves) for slope in slopes[n_by_source:]]
    wiring = torch.cat([*wirings, decoder.lead_inputs.wiring])
    (wired,) = wiring.any(dim=1).nonzero(as_tuple=True)
    leads, curves = (
        torch.cat(each, dim=1).index_select(1, wired) for each in zip(*terms, strict=True)
    )
    return Jacobian(leads=leads, curves=curves, wiring=wiring[wired])


def _with_slopes(
    function: Callable[[Sequence[Tensor]], Tensor], inputs: Sequence[Tensor], length: int
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """Return an entry-by-entry function's values, and their derivatives in each input.

    Every entry gets its own copy of the inputs, so the gradient of the sum holds them all.
    """
    copies = [each.detach().expand(-1, -1, length).requires_grad_() for each in inputs]
    with torch.enable_grad():
        values = function(copies)
        slopes = torch.autograd.grad(values.sum(), copies)
    return values.detach(), slopes
