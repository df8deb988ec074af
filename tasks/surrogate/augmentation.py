"""Variations on the training beats, so that a small cohort teaches an encoder more."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.arrays import Floats
from leadwise.tasks.beats.window import N_SAMPLES, R_SAMPLE
from leadwise.tasks.leads import INDEPENDENT_ROWS, LEADS
from leadwise.tasks.surrogate.decoder import scaled_twelve_from_eight
from leadwise.tasks.surrogate.recipe import Recipe
from leadwise.tasks.surrogate.scaler import Scaler

# SD, in samples, of the shift that comes with a stretch.
_SHIFT_SD = 0.3


def varied_batches(
    beats: Tensor, scaler: Scaler, recipe: Recipe, rng: np.random.Generator
) -> Iterator[Tensor]:
    """Yield an epoch of (n_records, 12, n_samples) scaled beats, shuffled and varied.

    All is drawn first, so that no batch waits for a copy to the device.
    """
    n_records = len(beats)
    zero_mv = beats.new_tensor(scaler.scale(np.zeros(1)))
    draws = (
        torch.tensor(rng.permutation(n_records), device=beats.device),
        torch.tensor(rng.permutation(n_records), device=beats.device),
        beats.new_tensor(rng.uniform(0, recipe.mixing, (n_records, 1, 1))),
        beats.new_tensor(_lead_changes(n_records, scaler, recipe, rng)),
    )
    stretches = None
    if recipe.time_jitter:
        stretches = beats.new_tensor(_stretches(recipe.n_batches(n_records), recipe, rng))
    batches = zip(*(draw.split(recipe.batch_size) for draw in draws), strict=True)
    for step, (rows, others, share, lead_change) in enumerate(batches):
        mixed = beats.index_select(0, rows).lerp_(beats.index_select(0, others), share)
        varied = torch.baddbmm(zero_mv, lead_change, mixed - zero_mv)
        yield varied if stretches is None else varied @ stretches[step]


def _lead_changes(
    n_records: int, scaler: Scaler, recipe: Recipe, rng: np.random.Generator
) -> Floats:
    """Return (n_records, 12, 12): a gain, and a leak between leads that keeps the limb sums."""
    gain = rng.lognormal(0, recipe.gain_jitter, (n_records, 1, 1))
    leak = rng.normal(0, recipe.lead_jitter, (n_records, 8, 8))
    leads = np.eye(len(LEADS))
    return gain * (leads + scaled_twelve_from_eight(scaler) @ leak @ leads[INDEPENDENT_ROWS])


def _stretches(n_batches: int, recipe: Recipe, rng: np.random.Generator) -> Floats:
    """Return (n_batches, n_samples, n_samples), each of which stretches time about the R peak."""
    sample = np.arange(N_SAMPLES)
    rate = rng.lognormal(0, recipe.time_jitter, (n_batches, 1, 1))
    read_at = rng.normal(R_SAMPLE, _SHIFT_SD, rate.shape) + rate * (sample - R_SAMPLE)
    apart = read_at.clip(0, N_SAMPLES - 1) - sample[:, None]
    # Lanczos's kernel: linear interpolation would flatten the QRS.
    kernel, near = np.zeros_like(apart), np.abs(apart) < 4
    kernel[near] = np.sinc(apart[near]) * np.sinc(apart[near] / 4)
    return np.asarray(kernel / kernel.sum(axis=1, keepdims=True))
