"""A run's random numbers. Each purpose has a seed of its own, so none depends on the draws made before it.

That is why a checkpoint needs no generator's state, and a resumed run draws what an unbroken one would.
"""

import hashlib

import numpy as np
import torch

from tagbench.engine.gpu.streams import dropout_generator


def derive_seed(seed: int, *purpose: object) -> int:
    """The seed for one purpose of a run, as in `derive_seed(run_seed, "dropout", step)`."""
    digest = hashlib.sha256(repr((seed, *purpose)).encode()).digest()
    return int.from_bytes(digest[:7])


def random_stream(seed: int, *purpose: object) -> np.random.RandomState:
    """A generator for one purpose of a run. RandomState draws the same in every NumPy version."""
    return np.random.RandomState(derive_seed(seed, *purpose) % 2**32)


def seed_dropout(device: torch.device, seed: int) -> None:
    """Seed the generator from which this thread's dropout draws on this device."""
    dropout_generator(device).manual_seed(seed)
