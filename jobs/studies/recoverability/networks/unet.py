"""The published masked U-Net, and what the other published networks share with it."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, interpolate

from leadwise.tasks.arrays import Floats
from leadwise.tasks.errors import InputError, require_positive
from leadwise.tasks.gpu import on_gpu
from leadwise.tasks.leads import sets
from leadwise.tasks.leads.sets import Leads, rows_of
from leadwise.tasks.leads.standard import LEADS
from leadwise.tasks.reconstruction.reconstructors import Observed
from leadwise.tasks.reconstruction.strips import Strips
from leadwise.tasks.reconstruction.training import Network
from leadwise.tasks.signal.beats import samples_in
from leadwise.tasks.training import AdamW, Draws, Trainer, descend, torch_stream

UNET_CPU_S = 2e-8  # To train on one sample, for each unit of squared width.


@dataclass(frozen=True, kw_only=True)
class NetworkRecipe:
    """A network's width, and its batches. The rate is constant, so any epoch may be the last."""

    width: Annotated[int, "Channels of the first layer"]
    learning_rate: Annotated[float, "Adam's rate"]
    batch_size: Annotated[int, "Windows in a batch"] = 64
    window_samples: Annotated[int, "Samples in a window; a shorter strip is taken whole"] = (
        samples_in(10_000)
    )
    windows_per_record: Annotated[int, "Random windows of each record in an epoch"] = 1

    def __post_init__(self) -> None:
        require_positive(self)

    @property
    def work_per_record(self) -> int:
        """What the cost of a record in an epoch grows with."""
        return self.windows_per_record * self.window_samples * self.width**2


class WindowTrainer(Trainer):
    """Trains on shuffled windows of (n_records, 12, n_samples), cut afresh in each epoch."""

    def __init__(self, module: nn.Module, signal: Tensor, recipe: NetworkRecipe, seed: int) -> None:
        super().__init__(module)
        self.recipe, self.seed = recipe, seed
        self.windows = signal.unfold(2, min(recipe.window_samples, signal.shape[2]), 1)

    def adam(self, module: nn.Module) -> AdamW:
        return self.adamw(module.parameters(), lr=self.recipe.learning_rate, weight_decay=0)

    def draw_epoch(self, epoch: int) -> Iterator[Draws]:
        generator = torch_stream(self.seed, "epoch", epoch)
        n_records, _, n_starts, _ = self.windows.shape
        order = torch.randperm(self.recipe.windows_per_record * n_records, generator=generator)
        for rows in (order % n_records).split(self.recipe.batch_size):
            starts = torch.randint(n_starts, rows.shape, generator=generator)
            yield rows, starts, *self.draw_batch(len(rows), generator)

    def step(self, draws: Draws) -> None:
        rows, starts, *others = draws
        self.learn(self.windows[rows, :, starts], others)

    def draw_batch(self, n_windows: int, generator: torch.Generator) -> Draws:
        """Return what else is random in a batch."""
        return ()

    @abstractmethod
    def learn(self, signal: Tensor, draws: Draws) -> None:
        """Take a step on (n_windows, 12, n_samples), with what `draw_batch` gave."""


# Samples of one lead that pass through a network at a time.
_BATCH_SAMPLES, _GPU_BATCH_SAMPLES = 8_000, 256_000


@torch.inference_mode()
def draw_leads(draw: Callable[[Tensor], Tensor], signal: Floats, device: str = "cpu") -> Floats:
    """Return the twelve leads that `draw` makes of (n_records, n_channels, n_samples)."""
    n_records, _, n_samples = signal.shape
    drawn = np.empty((n_records, len(LEADS), n_samples), dtype=np.float32)
    size = max(1, (_GPU_BATCH_SAMPLES if on_gpu(device) else _BATCH_SAMPLES) // n_samples)
    for start in range(0, n_records, size):
        batch = torch.tensor(signal[start : start + size], dtype=torch.float32, device=device)
        drawn[start : start + size] = draw(batch).numpy(force=True)
    return drawn


def with_observed(signal_mv: Floats, observed: Observed) -> Floats:
    """Return a copy of (n_records, 12, n_samples) that holds the observed leads exactly."""
    merged_mv = signal_mv.astype(observed.signal_mv.dtype)
    merged_mv[:, rows_of(observed.leads)] = observed.signal_mv
    return merged_mv


def among_zeros(observed: Observed) -> Floats:
    """Return (n_records, 12, n_samples), zero in the missing leads."""
    n_records, _, n_samples = observed.signal_mv.shape
    return with_observed(np.zeros((n_records, len(LEADS), n_samples), np.float32), observed)


_GROUPS = 8
_KERNEL = 5


class Unet(nn.Module):
    """Maps (n, n_inputs, n_samples) to twelve leads, in units of `scale_mv`, (12, 1)."""

    scale_mv: Tensor

    def __init__(self, n_inputs: int, width: int, *, takes_step: bool) -> None:
        super().__init__()
        if width % _GROUPS:
            raise InputError(f"A U-Net's width is {width}. Make it a multiple of {_GROUPS}.")
        code_width = 4 * width if takes_step else 0
        self.register_buffer("scale_mv", torch.ones(len(LEADS), 1))
        self.step_code = _StepCode(code_width) if takes_step else None
        self.stem = nn.Conv1d(n_inputs, width, _KERNEL, padding="same")
        self.down = nn.ModuleList(
            _UnetBlock(a * width, b * width, code_width) for a, b in ((1, 1), (1, 2), (2, 4))
        )
        self.middle = _UnetBlock(4 * width, 4 * width, code_width)
        self.up = nn.ModuleList(
            _UnetBlock(a * width, b * width, code_width) for a, b in ((8, 2), (4, 1), (2, 1))
        )
        self.head = _layer(width, len(LEADS))

    def forward(self, inputs: Tensor, step: Tensor | None = None) -> Tensor:
        code = self.step_code(step) if self.step_code else None
        hidden = self.stem(inputs)
        skips: list[Tensor] = []
        for block in self.down:
            hidden = block(avg_pool1d(hidden, 2) if skips else hidden, code)
            skips.append(hidden)
        hidden = self.middle(hidden, code)
        for block, skip in zip(self.up, reversed(skips), strict=True):
            hidden = block(torch.cat([interpolate(hidden, skip.shape[2]), skip], dim=1), code)
        leads: Tensor = self.head(hidden)
        return leads


class _StepCode(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.n_frequencies = width // 2

    def forward(self, step: Tensor) -> Tensor:
        angles = step[:, None] * torch.logspace(0, -4, self.n_frequencies, device=step.device)
        code: Tensor = self.layers(torch.cat([angles.sin(), angles.cos()], dim=1))
        return code


class _UnetBlock(nn.Module):
    def __init__(self, n_in: int, n_out: int, code_width: int) -> None:
        super().__init__()
        self.first, self.second = _layer(n_in, n_out), _layer(n_out, n_out)
        self.from_code = nn.Linear(code_width, n_out) if code_width else None
        self.shortcut = nn.Identity() if n_in == n_out else nn.Conv1d(n_in, n_out, 1)

    def forward(self, inputs: Tensor, code: Tensor | None) -> Tensor:
        hidden = self.first(inputs)
        if self.from_code:
            hidden = hidden + self.from_code(code)[..., None]
        outputs: Tensor = self.second(hidden) + self.shortcut(inputs)
        return outputs


def _layer(n_in: int, n_out: int) -> nn.Sequential:
    return nn.Sequential(
        nn.GroupNorm(_GROUPS, n_in), nn.SiLU(), nn.Conv1d(n_in, n_out, _KERNEL, padding="same")
    )


_NAMED_SETS = (
    sets.FIVE_SPANNING,
    sets.LIMB,
    sets.THREE_SPANNING,
    sets.LEAD_I,
    sets.LEAD_II,
)
_LEAST_SCALE_MV = 0.05


class MaskedTrainer(WindowTrainer):
    """Scales the leads, and lowers the error in those that random masks hide."""

    def __init__(self, unet: Unet, signal_mv: Floats, recipe: NetworkRecipe, seed: int) -> None:
        sizes_mv = np.percentile(np.abs(signal_mv), 95, axis=(0, 2))
        unet.scale_mv.copy_(torch.tensor(sizes_mv).clamp(min=_LEAST_SCALE_MV)[:, None])
        signal = torch.tensor(signal_mv, device=unet.scale_mv.device) / unet.scale_mv
        super().__init__(unet, signal, recipe, seed)
        self.optimiser = self.adam(unet)
        self.named_masks = torch.stack([mask_of(leads) for leads in _NAMED_SETS])

    def draw_batch(self, n_windows: int, generator: torch.Generator) -> Draws:
        """Return (n_windows, 12, 1) masks: half are of named sets, and half of 3 to 8 leads."""
        ranks = torch.rand(n_windows, len(LEADS), 1, generator=generator).argsort(dim=1)
        at_random = ranks < torch.randint(3, 9, (n_windows, 1, 1), generator=generator)
        named = self.named_masks[torch.randint(len(_NAMED_SETS), (n_windows,), generator=generator)]
        is_named = torch.rand(n_windows, 1, 1, generator=generator) < 0.5
        return (torch.where(is_named, named, at_random),)

    def learn(self, signal: Tensor, draws: Draws) -> None:
        (mask,) = draws
        error = (self.module(condition(signal, mask)) - signal) * (1 - mask)
        descend(self.optimiser, error.square().mean() / (1 - mask).mean())


def mask_of(leads: Leads) -> Tensor:
    """Return (12, 1): one for each of `leads`, and otherwise zero."""
    mask = torch.zeros(len(LEADS), 1)
    mask[rows_of(leads)] = 1
    return mask


def condition(signal: Tensor, mask: Tensor) -> Tensor:
    """Return (n, 24, n_samples): the leads, with missing ones zeroed, and then the mask."""
    return torch.cat([signal * mask, mask.expand_as(signal)], dim=1)


@dataclass(frozen=True, kw_only=True)
class MaskedUnet(Network):
    """It returns the observed leads exactly."""

    recipe: NetworkRecipe

    @property
    def cpu_s_per_record(self) -> float:
        return UNET_CPU_S * self.recipe.work_per_record

    def build(self) -> nn.Module:
        return Unet(2 * len(LEADS), self.recipe.width, takes_step=False)

    def trainer(self, module: nn.Module, strips: Strips) -> Trainer:
        return MaskedTrainer(cast(Unet, module), strips.signal_mv, self.recipe, self.seed)

    def reconstruct(self, observed: Observed) -> Floats:
        unet, mask = cast(Unet, self.module()), mask_of(observed.leads)
        estimate_mv = draw_leads(
            lambda seen_mv: unet(condition(seen_mv / unet.scale_mv, mask)) * unet.scale_mv,
            among_zeros(observed),
        )
        return with_observed(estimate_mv, observed)
