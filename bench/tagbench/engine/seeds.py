"""A run's random numbers. Each purpose has a seed of its own, so none depends on the draws made before it.

That is why a checkpoint needs no generator's state, and a resumed run draws what an unbroken one would.
"""

import hashlib
from functools import cache

import numpy as np
import torch


def derive_seed(seed: int, *purpose: object) -> int:
    """The seed for one purpose of a run, as in `derive_seed(run_seed, "dropout", step)`."""
    digest = hashlib.sha256(repr((seed, *purpose)).encode()).digest()
    return int.from_bytes(digest[:7])


def random_stream(seed: int, *purpose: object) -> np.random.RandomState:
    """A generator for one purpose of a run. RandomState draws the same in every NumPy version."""
    return np.random.RandomState(derive_seed(seed, *purpose) % 2**32)


def seed_dropout(device: torch.device, seed: int) -> None:
    """Seed the state of torch's default generator for this device, from which dropout draws."""
    generator = _gpu_generator(device.index) if device.type == "cuda" else torch.default_generator
    generator.manual_seed(seed)


@cache
def _gpu_generator(index: int) -> torch.Generator:
    """A generator that shares its state with a GPU's default one.

    Seeding the default one itself would make cuDNN build its dropout's state again at every step.
    """
    default: torch.Generator = torch.cuda.default_generators[index]
    if not hasattr(default, "graphsafe_get_state"):  # torch 2.2 cannot share a state.
        return default
    return default.graphsafe_get_state()
