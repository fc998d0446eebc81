"""This machine's CPU, and the slots into which its GPUs or cores are divided for workers."""

import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tagpool.gpus import usable_gpus
from tagpool.protocol import Value

CPU_INFO = Path("/proc/cpuinfo")


class Processor(NamedTuple):
    """The CPU of this machine."""

    name: str
    vector_instructions: tuple[str, ...]  # They tell apart the CPUs that a virtual machine calls by one name.


class Slot(Value):
    """The hardware that one worker gets: a GPU, or a number of CPU threads."""

    gpu: int | None = None  # Its number in nvidia-smi, or None for a worker on the CPU.
    uuid: str = ""  # For CUDA_VISIBLE_DEVICES. Numbers would not do: CUDA has its own order.
    threads: int = 1


def processor() -> Processor:
    """The CPU as Linux describes it. Elsewhere only its family is known."""
    fields: dict[str, str] = {}
    with suppress(OSError):
        for line in CPU_INFO.read_text(errors="replace").splitlines():
            key, _, value = line.partition(":")
            fields.setdefault(key.strip(), " ".join(value.split()))
    family = f"{platform.machine()} {fields.get('CPU part', '')}".strip()  # ARM's have a number and no name.
    flags = fields.get("flags", fields.get("Features", "")).split()
    vector_instructions = sorted(flag for flag in flags if re.match("avx|amx|fma|asimd|sve|bf16", flag))
    return Processor(fields.get("model name", family), tuple(vector_instructions))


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
    gpus = usable_gpus(chosen)
    if not workers:
        workers = len(gpus) if gpus else cores()
    if not gpus:
        threads = max(1, cores() // workers)
        return [Slot(threads=threads)] * workers
    gpus.sort(key=lambda gpu: gpu.free, reverse=True)
    in_turn = [gpus[number % len(gpus)] for number in range(workers)]
    return [Slot(gpu=gpu.number, uuid=gpu.uuid) for gpu in in_turn]
