"""The GPUs and cores that this machine can give to workers, found without loading CUDA."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import psutil
import pynvml

from tagpool.errors import PoolError
from tagpool.protocol import Value


class Gpu(NamedTuple):
    """An NVIDIA GPU of this machine."""

    number: int  # As nvidia-smi shows it.
    uuid: str
    free: float  # The share of its memory that is free, from 0 to 1.


class Slot(Value):
    """The hardware that one worker gets: a GPU, or a number of CPU threads."""

    gpu: int | None = None  # Its number in nvidia-smi, or None for a worker on the CPU.
    uuid: str = ""  # For CUDA_VISIBLE_DEVICES. Numbers would not do: CUDA has its own order.
    threads: int = 1


def installed_gpus() -> list[Gpu]:
    """All the GPUs that the NVIDIA driver knows. Without a driver, there are none."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    try:
        gpus = []
        for number in range(pynvml.nvmlDeviceGetCount()):
            handle = pynvml.nvmlDeviceGetHandleByIndex(number)
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
            gpus.append(Gpu(number, pynvml.nvmlDeviceGetUUID(handle), memory.free / memory.total))
        return gpus
    finally:
        pynvml.nvmlShutdown()


def allowed_gpus(installed: Sequence[Gpu], visible: str | None, chosen: Sequence[int] | None) -> list[Gpu]:
    """The installed GPUs that are both visible and chosen.

    `visible` is the value of CUDA_VISIBLE_DEVICES, and `chosen` the numbers that the user gave. None allows all.
    """
    gpus = list(installed)
    if visible is not None:
        gpus = [gpu for gpu in gpus if _is_visible(gpu, visible)]
    if chosen is None:
        return gpus
    missing = set(chosen) - {gpu.number for gpu in gpus}
    if missing:
        usable = ", ".join(str(gpu.number) for gpu in gpus) if gpus else "none"
        raise PoolError(f"GPU {min(missing)} is not there, or CUDA_VISIBLE_DEVICES hides it; usable GPUs: {usable}")
    return [gpu for gpu in gpus if gpu.number in chosen]


def _is_visible(gpu: Gpu, visible: str) -> bool:
    """Whether a value of CUDA_VISIBLE_DEVICES names the GPU, by its number or by the start of its UUID."""
    names = [name.strip() for name in visible.split(",") if name.strip()]
    return any(name == str(gpu.number) or gpu.uuid.startswith(name) for name in names)


def cores() -> int:
    """The number of physical cores that this process may use. A second thread on a core adds no matrix units."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    physical = psutil.cpu_count(logical=False)
    if not usable:  # Either count is None where the system does not tell.
        return 1
    if not physical:
        return usable
    return min(usable, physical)


def slots(workers: int | None = None, chosen: Sequence[int] | None = None) -> list[Slot]:
    """A slot for each of `workers`, on the `chosen` GPUs.

    By default there is one worker for each GPU, or for each core on a machine without GPUs.
    """
    gpus = allowed_gpus(installed_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES"), chosen)
    if not workers:
        workers = len(gpus) if gpus else cores()
    if not gpus:
        threads = max(1, cores() // workers)
        return [Slot(threads=threads)] * workers
    gpus.sort(key=lambda gpu: gpu.free, reverse=True)
    in_turn = [gpus[number % len(gpus)] for number in range(workers)]
    return [Slot(gpu=gpu.number, uuid=gpu.uuid) for gpu in in_turn]
