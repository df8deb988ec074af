"""The dipole model's encoder, and how it is trained.

At fast rates the next QRS lies in the window, anywhere. Principal components cannot hold that
and a small cohort cannot teach it, so it is found by correlation, reported, and blanked out.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import torch
from torch import Tensor, nn

from leadwise.tasks.gpu import take_leads
from leadwise.tasks.leads.standard import INDEPENDENT_ROWS, LEADS
from leadwise.tasks.signal.beats import N_SAMPLES, SAMPLE_MS, sample_at, samples_between, samples_in
from leadwise.tasks.surrogate.dipole import Dipole
from leadwise.tasks.surrogate.encoders import EncoderNetwork, ProjectedMlp, Projection
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.terms import Size

_P_AND_QRS = samples_between(-260, 70)
_PR_SEGMENT = samples_between(-90, -70)
_QRS_START = sample_at(-70)
_SHORTEST_LAG, _USUAL_LAG, _LAG_SPREAD = map(samples_in, (280, 800, 60))
_BLANK_SLOPE = 0.15 * SAMPLE_MS  # Of the logistic step that blanks the next beat: 0.15 per ms.

# The size of echo that is looked for. Less would take a U wave for the next beat.
_ECHO_GAIN = 0.6
_NEIGHBOUR_DELAY = Dipole().parameter_names.index("neighbour_delay_ms")


@dataclass(frozen=True, kw_only=True)
class DipoleMlp(ProjectedMlp):
    """A residual perceptron on the principal components of one beat at unit size."""

    n_components: Annotated[int, "Principal components that the network reads"] = 64
    width: Annotated[int, "Units in each layer"] = 160

    def build(self, n_outputs: int, training_beats: Tensor | None = None) -> EncoderNetwork:
        network = _DipoleNetwork(self, n_outputs)
        if training_beats is not None:
            network.fit(training_beats)
        return network


class _DipoleNetwork(EncoderNetwork):
    def __init__(self, encoder: DipoleMlp, n_outputs: int) -> None:
        super().__init__(encoder.perceptron(encoder.n_components + 2), encoder.width, n_outputs)
        self.projection = Projection(encoder.n_components)
        self.zero = nn.Buffer(torch.zeros(len(LEADS), 1))
        self.usual_size = nn.Buffer(torch.ones(()))
        self.start = nn.Buffer(torch.zeros(n_outputs))

        model = Dipole()
        spread = torch.tensor(model.typical_latent()[1], dtype=torch.float32)
        spread[_NEIGHBOUR_DELAY] *= 0.3  # The echo leaves little of it to learn.
        self.spread = nn.Buffer(spread, persistent=False)
        in_mv = torch.tensor([each.unit == "mV" for each in model.parameters])
        self.in_mv = nn.Buffer(in_mv, persistent=False)
        self.is_delay = nn.Buffer(torch.arange(n_outputs) == _NEIGHBOUR_DELAY, persistent=False)
        self.delay_midpoint, self.delay_half_range = (
            model.midpoint[_NEIGHBOUR_DELAY],
            model.half_range[_NEIGHBOUR_DELAY],
        )

    def fit(self, beats: Tensor) -> None:
        self.zero.copy_(beats.mean((0, 2))[:, None])
        self.usual_size.copy_(_size(beats).median())
        self.projection.fit(torch.cat([self._simplify(batch)[0] for batch in beats.split(256)]))

    def start_at(self, latent: Tensor) -> None:
        self.start.copy_(latent)
        self.head.bias.zero_()

    def forward(self, beat: Tensor) -> Tensor:
        single, size, lag, strength = self._simplify(beat)
        # The echo's two features are brought to about the size of a principal component.
        scaled_lag = (lag - _USUAL_LAG) / _LAG_SPREAD
        features = torch.cat([self.projection(single), scaled_lag, 2 * strength], dim=1)
        rr_position = (SAMPLE_MS * lag - self.delay_midpoint) / self.delay_half_range
        start = torch.where(self.is_delay, rr_position.clamp(-0.95, 0.95).atanh(), self.start)
        latent = start + self.spread * super().forward(features)
        return torch.where(self.in_mv, size * latent, latent)

    def _simplify(self, beat: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the beat alone at the usual size; its size; and its echo's lag and strength."""
        size = (_size(beat) / self.usual_size).clamp(min=0.01)
        beat = (beat - self.zero) / size[..., None]
        lag, strength = find_echo(beat)
        sample = torch.arange(N_SAMPLES, device=beat.device)
        blank = torch.sigmoid(_BLANK_SLOPE * (sample - _QRS_START - lag[..., None]))
        return beat.lerp(beat[..., _PR_SEGMENT].mean(2, keepdim=True), blank), size, lag, strength


def _size(beat: Tensor) -> Tensor:
    """Return (n_records, 1): the mean over leads of the SD in time."""
    return (beat - beat.mean(2, keepdim=True)).square().mean(2).sqrt().mean(1, keepdim=True)


def find_echo(beat: Tensor) -> tuple[Tensor, Tensor]:
    """Return the lag, in samples, at which the P wave and QRS come again, and their size there.

    Slopes are compared, as they hold little of the T wave and nothing of the baseline. Where
    nothing comes again, the lag is one that leaves the window.

    Args:
        beat: (n_records, 12, n_samples). Both results are (n_records, 1).
    """
    slope = take_leads(beat, INDEPENDENT_ROWS).diff()
    template = slope[..., _P_AND_QRS]
    sample = torch.arange(N_SAMPLES, device=beat.device)
    lags = sample[_SHORTEST_LAG:]
    lands = sample[_P_AND_QRS, None] + lags  # (n_template_samples, n_lags)
    inside = (lands < slope.shape[2]).to(beat.dtype)
    lands = lands.clamp(max=slope.shape[2] - 1).expand(len(beat), -1, -1)
    match = ((template.mT @ slope).gather(2, lands) * inside).sum(1)
    energy = template.square().sum(1) @ inside
    floor = 1e-4 * energy[:, :1] + 1e-12
    # At the fastest rates two beats follow, and the nearer must win.
    explained = (2 * match - _ECHO_GAIN * energy) * (_SHORTEST_LAG / lags) ** 2
    # A soft maximum puts the lag between samples.
    weight = (
        (8 * explained / (explained.amax(1, keepdim=True) + floor / 10)).clamp(min=-30).softmax(1)
    )
    lag, match, energy = ((weight * each).sum(1, keepdim=True) for each in (lags, match, energy))
    return lag, match / (energy + 10 * floor)


_FULL = Recipe(
    encoder=DipoleMlp(),
    epochs=34,
    max_steps=2_600,
    batch_size=100,
    encoder_rate=0.005,
    field_rate=0.05,
    field_penalty=1.5e-4,
    gain_jitter=0.1,
    mixing=0.1,
    lead_jitter=0.06,
    time_jitter=0.05,
    refinement_steps=5,
)


def dipole_recipe(size: Size) -> Recipe:
    """Return the recipe. A quick one costs a few CPU seconds, whatever the cohort."""
    if size == "full":
        return _FULL
    brief = replace(_FULL, epochs=80, min_epoch_records=0, max_steps=250, batch_size=64)
    return replace(brief, max_records=2_000, n_stages=1)
