"""Random streams that depend on a seed and a name, and on nothing else."""

import hashlib

import numpy as np


def stream_seed(seed: int, *name: str | int) -> int:
    """Return a 63-bit seed for the thing called `name`, for libraries that take an integer."""
    return int.from_bytes(hashlib.sha256(repr((seed, *name)).encode()).digest()[:8]) >> 1


def random_stream(seed: int, *name: str | int) -> np.random.Generator:
    """Return the generator for the thing called `name`, such as ``("batches", epoch)``."""
    return np.random.default_rng(stream_seed(seed, *name))
