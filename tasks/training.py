"""The one training loop. It stops after any epoch, and goes on from plain data in another task.

All of an epoch's randomness is drawn on the host, from a stream of that epoch's own. So the result
does not depend on where training is cut or on what runs beside it, and a GPU sees the batches
that a CPU sees. A step only computes with those draws, which lets a GPU replay it.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.adamw import adamw

from leadwise.tasks.arrays import Floats
from leadwise.tasks.gpu import ReplayedStep, on_gpu
from leadwise.tasks.seeding import stream_seed

Weights = dict[str, Floats]
# All that sets one step apart from the others: its records, their variations, its learning rate.
Draws = Sequence[Tensor]

# Steps whose draws go to a GPU together. The host draws the next ones while it works.
_STEPS_PER_COPY = 32
_global_generator = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class BestEpoch:
    """The weights with the lowest validation error so far."""

    weights: Weights
    error: float
    epoch: int


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """All that training needs to go on, beside the latest weights."""

    n_epochs_done: int = 0
    # Each optimiser's memory of past gradients, by each tensor's index.
    optimisers: tuple[dict[str, Weights], ...] = ()
    best: BestEpoch | None = None


class DrawnDropout(nn.Module):
    """Dropout on (n_records, width) features, with a mask that is among a step's draws."""

    def __init__(self, width: int, share: float) -> None:
        super().__init__()
        self.width, self.kept = width, 1 - share
        self.mask: Tensor | None = None

    def draw(self, n_records: int, generator: torch.Generator) -> Tensor:
        mask = torch.empty(n_records, self.width).bernoulli_(self.kept, generator=generator)
        return mask.div_(self.kept)

    def forward(self, features: Tensor) -> Tensor:
        return features * self.mask if self.training and self.mask is not None else features


class AdamW:
    """Torch's fused AdamW without its class, which imports the compiler: 0.8 s in each worker."""

    def __init__(self, weights: Iterable[Any], **settings: Any) -> None:
        """Take weights or groups of them, and `lr`, `betas` and `weight_decay`, as torch does."""
        given, usual = list(weights), {"lr": 1e-3, "betas": (0.9, 0.999), "weight_decay": 0.01}
        groups = given if isinstance(given[0], dict) else [{"params": given}]
        self.param_groups: list[dict[str, Any]] = [
            usual | settings | group | {"params": list(group["params"])} for group in groups
        ]
        self.weights = [weight for group in self.param_groups for weight in group["params"]]
        self._state: dict[Tensor, dict[str, Tensor]] = {}

    def state_dict(self) -> dict[str, Any]:
        own = enumerate(map(self._state.get, self.weights))
        return {"state": {index: state for index, state in own if state}}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for index, state in saved["state"].items():
            weight = self.weights[index]
            self._state[weight] = {name: each.to(weight.device) for name, each in state.items()}

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            states = [self._state.get(weight) or self._start(weight) for weight in weights]
            adamw(
                weights,
                [weight.grad for weight in weights],
                exp_avgs=[state["exp_avg"] for state in states],
                exp_avg_sqs=[state["exp_avg_sq"] for state in states],
                max_exp_avg_sqs=[],
                state_steps=[state["step"] for state in states],
                fused=True,
                amsgrad=False,
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                lr=group["lr"],
                weight_decay=group["weight_decay"],
                eps=1e-8,
                maximize=False,
            )

    def _start(self, weight: Tensor) -> dict[str, Tensor]:
        self._state[weight] = {
            "step": weight.new_zeros((), dtype=torch.float32),
            "exp_avg": torch.zeros_like(weight),
            "exp_avg_sq": torch.zeros_like(weight),
        }
        return self._state[weight]


class Trainer(ABC):
    """A module with its training data and its optimisers, alive on the module's device."""

    patience: int | None = None  # Stop after so many epochs with no better validation error.
    least_gain = 0.0  # A smaller fall in that error does not count as better.

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.device = next(module.parameters()).device
        self.optimisers: list[AdamW | Optimizer] = []
        self._dropouts = [each for each in module.modules() if isinstance(each, DrawnDropout)]

    @abstractmethod
    def draw_epoch(self, epoch: int) -> Iterator[Draws]:
        """Yield each step's draws, on the host. They end with its `dropout_masks`, if any."""

    @abstractmethod
    def step(self, draws: Draws) -> None:
        """Learn from one batch, as `ReplayedStep` allows. The masks are no longer among `draws`."""

    def start_epoch(self, epoch: int) -> None:
        """Put the module in training mode. An override may also freeze or thaw weights."""
        self.module.train()

    def validation_error(self) -> float | None:
        """Return the error by which the best epoch is chosen, or None to keep the last."""
        return None

    def adamw(self, weights: Iterable[Any], **settings: Any) -> AdamW:
        """Return a new optimiser, whose state the checkpoints hold."""
        optimiser = AdamW(weights, **settings)
        self.optimisers.append(optimiser)
        return optimiser

    def dropout_masks(self, n_records: int, generator: torch.Generator) -> list[Tensor]:
        return [layer.draw(n_records, generator) for layer in self._dropouts]

    def step_with_masks(self, draws: Draws) -> None:
        n_others = len(draws) - len(self._dropouts)
        for layer, mask in zip(self._dropouts, draws[n_others:], strict=True):
            layer.mask = mask
        self.step(draws[:n_others])


def train_epochs(trainer: Trainer, checkpoint: Checkpoint, until_epoch: int) -> Checkpoint:
    """Train the module until it has had so many epochs in all, or patience runs out."""
    for optimiser, saved in zip(trainer.optimisers, checkpoint.optimisers, strict=False):
        state = {int(index): to_tensors(arrays) for index, arrays in saved.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    epoch, best = checkpoint.n_epochs_done, checkpoint.best
    with closing(ReplayedStep(trainer.step_with_masks, trainer.device)) as step:
        while epoch < until_epoch:
            if best and trainer.patience and epoch - best.epoch >= trainer.patience:
                break
            trainer.start_epoch(epoch)
            learning = tuple(weight.requires_grad for weight in trainer.module.parameters())
            for draws in _moved(trainer.draw_epoch(epoch), trainer.device):
                step(draws, learning)
            epoch += 1
            error = trainer.validation_error()
            if error is not None and (best is None or error < best.error - trainer.least_gain):
                best = BestEpoch(weights=weights_of(trainer.module), error=error, epoch=epoch)
    states = [optimiser.state_dict()["state"] for optimiser in trainer.optimisers]
    optimisers = tuple({str(i): to_arrays(state[i]) for i in sorted(state)} for state in states)
    return Checkpoint(n_epochs_done=epoch, optimisers=optimisers, best=best)


def _moved(steps: Iterator[Draws], device: torch.device) -> Iterator[Draws]:
    """Yield the steps' draws on a device. Each kind of draw goes there for many steps at once."""
    while on_gpu(device) and (some := list(islice(steps, _STEPS_PER_COPY))):
        kinds = []
        for kind in zip(*some, strict=True):
            joined = torch.cat([draw.flatten() for draw in kind]).to(device)
            parts = joined.split([draw.numel() for draw in kind])
            kinds.append([part.view(draw.shape) for part, draw in zip(parts, kind, strict=True)])
        yield from zip(*kinds, strict=True) if kinds else some
    yield from steps


def one_cycle(progress: float, warm_up: float) -> float:
    """Return the share of the peak learning rate, `progress` (0 to 1) into the run."""
    return min(progress / warm_up, (1 - progress) / (1 - warm_up))


def set_rates(optimiser: AdamW | Optimizer, rates: Tensor) -> None:
    """Give each group of weights its learning rate from a step's draws, (n_groups,) in float64."""
    rates = rates.float() if on_gpu(rates.device) else rates  # CUDA's kernel takes only float32.
    for group, rate in zip(optimiser.param_groups, rates.unbind(), strict=True):
        group["lr"] = rate


def descend(optimiser: AdamW, loss: Tensor, max_gradient_norm: float | None = None) -> None:
    """Take one step down `loss`, in those of the optimiser's own weights that are not frozen."""
    for weight in optimiser.weights:
        weight.grad = None
    weights = [weight for weight in optimiser.weights if weight.requires_grad]
    torch.autograd.backward(loss, inputs=weights)
    if max_gradient_norm is not None:
        nn.utils.clip_grad_norm_(weights, max_gradient_norm)
    optimiser.step()


def torch_stream(seed: int, *name: str | int) -> torch.Generator:
    """Return the host's torch generator for the thing called `name`."""
    return torch.Generator().manual_seed(stream_seed(seed, *name))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Lend one thread torch's global generator, which new layers draw from, and put it back."""
    with _global_generator, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def weights_of(module: nn.Module) -> Weights:
    return to_arrays(module.state_dict())


def to_arrays(tensors: Mapping[str, Tensor]) -> Weights:
    """Return copies on the host, since results hold no tensors."""
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def to_tensors(arrays: Mapping[str, Floats]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
