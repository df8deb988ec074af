"""What every surrogate offers. Training, derivatives and analyses know nothing else of one.

A beat is a sum of sources. Each is a curve in time, seen in each independent lead with a weight:

    beat[lead, sample] = Σ_source weight[source, lead] · curve[source, sample]

A source's curve and weights depend on a few local inputs, each a fixed weighted sum of the
record's parameters. That is why the Jacobian is a short sum of outer products.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads import INDEPENDENT_LEADS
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
    """A model that redraws a beat from named, bounded parameters. It holds no learned values."""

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
