"""Networks that read a scaled beat and give each parameter's value before its tanh."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from leadwise.tasks.errors import InputError
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS, LEADS
from leadwise.tasks.signal.beats import N_SAMPLES
from leadwise.tasks.training import DrawnDropout


class EncoderNetwork(nn.Module):
    """Maps (n_records, 12, n_samples) to (n_records, n_outputs)."""

    def __init__(self, body: nn.Module, width: int, n_outputs: int) -> None:
        super().__init__()
        self.body = body
        self.head = nn.Linear(width, n_outputs)

    def start_at(self, latent: Tensor) -> None:
        """Make `latent` the output while the last layer's weights are zero."""
        self.head.bias.copy_(latent)

    def forward(self, beat: Tensor) -> Tensor:
        output: Tensor = self.head(self.body(beat))
        return output


@dataclass(frozen=True, kw_only=True)
class Encoder(ABC):
    """An architecture. It holds no learned values."""

    @property
    def cpu_s_per_record(self) -> float:
        """About how long one core takes to train it, and a decoder, on one beat."""
        return 1e-4

    @abstractmethod
    def build(self, n_outputs: int, training_beats: Tensor | None = None) -> EncoderNetwork:
        """Return a new network. Without training beats it is only fit to load weights into."""


@dataclass(frozen=True, kw_only=True)
class ProjectedMlp(Encoder):
    """A residual perceptron on the principal components of the eight independent leads."""

    n_components: Annotated[int, "Principal components that the network reads"] = 96
    width: Annotated[int, "Units in each layer"] = 128
    n_blocks: Annotated[int, "Residual blocks"] = 2

    def build(self, n_outputs: int, training_beats: Tensor | None = None) -> EncoderNetwork:
        projection = Projection(self.n_components)
        if training_beats is not None:
            projection.fit(training_beats)
        body = nn.Sequential(projection, *self.perceptron(self.n_components))
        return EncoderNetwork(body, self.width, n_outputs)

    def perceptron(self, n_inputs: int) -> nn.Sequential:
        """Return the layers from (n_records, n_inputs) to (n_records, width)."""
        blocks = (
            _Residual(
                nn.Sequential(
                    nn.LayerNorm(self.width),
                    nn.Linear(self.width, self.width),
                    nn.SiLU(),
                    nn.Linear(self.width, self.width),
                ),
                nn.Identity(),
            )
            for _ in range(self.n_blocks)
        )
        return nn.Sequential(nn.Linear(n_inputs, self.width), *blocks)


@dataclass(frozen=True, kw_only=True)
class ResNet(Encoder):
    """The published convolutional network, on all twelve leads."""

    widths: Annotated[tuple[int, ...], "Channels in each stage of two blocks"] = (32, 64, 128, 256)
    dropout: Annotated[float, "Share of features dropped before the last layer"] = 0.2

    def __post_init__(self) -> None:
        if not 0 <= self.dropout < 1:
            raise InputError(f"dropout is {self.dropout}. Make it 0 or more, and less than 1.")

    @property
    def cpu_s_per_record(self) -> float:
        return super().cpu_s_per_record + 2e-8 * self.widths[-1] ** 2

    def build(self, n_outputs: int, training_beats: Tensor | None = None) -> EncoderNetwork:
        return EncoderNetwork(self.layers(len(LEADS)), self.widths[-1], n_outputs)

    def layers(self, n_leads: int) -> nn.Sequential:
        """Return all but the last layer, for (n_records, n_leads, n_samples)."""
        channels = self.widths[0]
        body = nn.Sequential(
            _convolution(n_leads, channels, 15, 2), nn.ReLU(), nn.MaxPool1d(3, 2, 1)
        )
        for stage, width in enumerate(self.widths):
            body.append(_block(channels, width, 2 if stage else 1)).append(_block(width, width, 1))
            channels = width
        body.extend([nn.AdaptiveAvgPool1d(1), nn.Flatten(), DrawnDropout(channels, self.dropout)])
        return body


class Projection(nn.Module):
    """Principal components, half whitened: small ones count for more, but noise stays small."""

    def __init__(self, n_components: int, rows: Sequence[int] = INDEPENDENT_ROWS) -> None:
        super().__init__()
        n_features = len(rows) * N_SAMPLES
        self.rows = nn.Buffer(torch.tensor(rows), persistent=False)
        self.mean = nn.Buffer(torch.zeros(n_features))
        self.axes = nn.Buffer(torch.zeros(n_features, n_components))

    def fit(self, beats: Tensor) -> None:
        features = beats[:, self.rows].flatten(1)
        self.mean.copy_(features.mean(0))
        features -= self.mean
        variance, axes = torch.linalg.eigh((features.T @ features).double() / len(features))
        n_components = self.axes.shape[1]
        variance, axes = variance[-n_components:], axes[:, -n_components:]
        # The floor keeps a cohort with fewer records than components from dividing by zero.
        spread = variance.clamp(min=1e-4).sqrt()
        self.axes.copy_(axes / (spread * spread.mean()).sqrt())

    def forward(self, beat: Tensor) -> Tensor:
        return beat.index_select(1, self.rows).flatten(1).sub_(self.mean) @ self.axes


class _Residual(nn.Module):
    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = shortcut

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.branch(features) + self.shortcut(features)
        return output


def _convolution(n_in: int, n_out: int, kernel: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(n_in, n_out, kernel, stride, kernel // 2, bias=False), nn.BatchNorm1d(n_out)
    )


def _block(n_in: int, n_out: int, stride: int) -> nn.Module:
    branch = nn.Sequential(
        _convolution(n_in, n_out, 7, stride), nn.ReLU(), _convolution(n_out, n_out, 7, 1)
    )
    same_shape = n_in == n_out and stride == 1
    shortcut = nn.Identity() if same_shape else _convolution(n_in, n_out, 1, stride)
    return nn.Sequential(_Residual(branch, shortcut), nn.ReLU())
