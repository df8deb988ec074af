"""The one-dimensional U-Net behind both the masked regressor and the diffusion model."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, interpolate

from leadwise.tasks.errors import InputError
from leadwise.tasks.leads import LEADS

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
            _Block(a * width, b * width, code_width) for a, b in ((1, 1), (1, 2), (2, 4))
        )
        self.middle = _Block(4 * width, 4 * width, code_width)
        self.up = nn.ModuleList(
            _Block(a * width, b * width, code_width) for a, b in ((8, 2), (4, 1), (2, 1))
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


class _Block(nn.Module):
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
