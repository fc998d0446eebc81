"""The GPUs and cores that this machine can give to workers, found without loading CUDA."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import psutil
import pynvml

from tagpool.errors import PoolError
from tagpool.protocol import Value


class Gpu(NamedTuple):
    number: int  # As nvidia-smi shows it.
    uuid: str
    free: float  # The share of its memory.


class Slot(Value):
    """The place of one worker."""

    gpu: int | None = None
    uuid: str = ""  # For CUDA_VISIBLE_DEVICES. Numbers would not do: CUDA has its own order.
    threads: int = 1


def installed_gpus() -> list[Gpu]:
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
    """Those that `visible`, a value of CUDA_VISIBLE_DEVICES, leaves; and of them the `chosen`."""
    gpus = list(installed)
    if visible is not None:
        names = [name.strip() for name in visible.split(",") if name.strip()]
        gpus = [gpu for gpu in gpus if any(name == str(gpu.number) or gpu.uuid.startswith(name) for name in names)]
    if chosen is None:
        return gpus
    if missing := set(chosen) - {gpu.number for gpu in gpus}:
        have = ", ".join(str(gpu.number) for gpu in gpus) or "none"
        raise PoolError(f"GPU {min(missing)} is not there, or CUDA_VISIBLE_DEVICES hides it; usable GPUs: {have}")
    return [gpu for gpu in gpus if gpu.number in chosen]


def cores() -> int:
    """Physical cores that this process may use: a second thread on a core adds no matrix units."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable, psutil.cpu_count(logical=False) or usable)


def slots(workers: int | None = None, chosen: Sequence[int] | None = None) -> list[Slot]:
    """By default one for each GPU, or for each core where there is none."""
    gpus = allowed_gpus(installed_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES"), chosen)
    count = workers or len(gpus) or cores()
    if not gpus:
        return [Slot(threads=max(1, cores() // count))] * count
    gpus.sort(key=lambda gpu: -gpu.free)
    return [Slot(gpu=gpu.number, uuid=gpu.uuid) for gpu in (gpus * count)[:count]]
