"""Tensors as arrays and back, since results hold no tensors. Both directions copy."""

from collections.abc import Mapping

import torch
from torch import Tensor

from leadwise.tasks.arrays import Floats


def to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Floats]:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def to_tensors(arrays: Mapping[str, Floats]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
