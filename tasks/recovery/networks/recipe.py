"""How a published network is sized and fed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from leadwise.tasks.checks import require_positive


@dataclass(frozen=True, kw_only=True)
class NetworkRecipe:
    """A network's width, and its batches. The rate is constant, so any epoch may be the last."""

    width: Annotated[int, "Channels of the first layer"]
    learning_rate: Annotated[float, "Adam's rate"]
    batch_size: Annotated[int, "Windows in a batch"] = 64
    window_samples: Annotated[int, "Samples in a window; a shorter strip is taken whole"] = 1000
    windows_per_record: Annotated[int, "Random windows of each record in an epoch"] = 1

    def __post_init__(self) -> None:
        require_positive(self)

    def adam(self, module: nn.Module) -> torch.optim.Adam:
        return torch.optim.Adam(module.parameters(), self.learning_rate, fused=True)

    def batches(self, signal: Tensor) -> Iterator[Tensor]:
        """Yield an epoch's shuffled windows of (n_records, 12, n_samples), cut afresh."""
        windows = signal.unfold(2, min(self.window_samples, signal.shape[2]), 1)
        order = torch.randperm(self.windows_per_record * len(signal), device=signal.device)
        for rows in (order % len(signal)).split(self.batch_size):
            yield windows[rows, :, torch.randint_like(rows, windows.shape[2])]
