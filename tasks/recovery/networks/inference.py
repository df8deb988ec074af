"""Passes observed leads through a trained network, and puts them back in what it draws."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from leadwise.tasks.arrays import Floats
from leadwise.tasks.leads import LEADS
from leadwise.tasks.recovery.lead_sets import rows_of
from leadwise.tasks.recovery.reconstructors.interface import Observed

# Samples of one lead that pass through a network at a time.
_BATCH_SAMPLES = {"cpu": 8_000, "cuda": 256_000}


@torch.inference_mode()
def draw_leads(draw: Callable[[Tensor], Tensor], signal: Floats, device: str = "cpu") -> Floats:
    """Return the twelve leads that `draw` makes of (n_records, n_channels, n_samples)."""
    n_records, _, n_samples = signal.shape
    drawn = np.empty((n_records, len(LEADS), n_samples), dtype=np.float32)
    size = max(1, _BATCH_SAMPLES[device] // n_samples)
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
