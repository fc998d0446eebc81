"""How many workers this machine gets, and on what hardware."""

from collections.abc import Sequence
from importlib.metadata import version

from tagpool.devices import Slot, slots
from tagpool.gpus import Gpu

MEMORY_FOR_A_WORKER = 10 * 2**30  # Bytes. That leaves room for a base Transformer with long sentences.
MAX_WORKERS_ON_A_GPU = 4
FIRST_TORCH_FOR_SHARING = (2, 5)  # Before it, all CUDA graphs of a process draw from one random generator.


def can_share_gpus() -> bool:
    """Whether the workers of a GPU can be threads of one process, whose kernels then run side by side."""
    major, minor, *_ = version("torch").split(".")
    return (int(major), int(minor)) >= FIRST_TORCH_FOR_SHARING


def worker_slots(workers: int | None = None, gpus: Sequence[int] | None = None) -> list[Slot]:
    """A slot for each of `workers` on these GPUs. By default, as many as the GPUs or else the cores have room for."""
    return slots(workers, gpus, _workers_on)


def _workers_on(gpu: Gpu) -> int:
    if not can_share_gpus():
        return 1
    return min(MAX_WORKERS_ON_A_GPU, max(1, gpu.memory // MEMORY_FOR_A_WORKER))
