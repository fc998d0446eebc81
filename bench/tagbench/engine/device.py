"""The device that a process computes on."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import psutil
import torch

from tagbench.engine.checkpoint import Machine
from tagbench.engine.gpu.start_check import require_working_gpu
from tagbench.engine.recipe import Network
from tagbench.study.options import Precision

CPU = torch.device("cpu")
DTYPES: dict[Precision, torch.dtype] = {"bf16": torch.bfloat16, "fp32": torch.float32}


def claim_device(threads: int | None = None) -> torch.device:
    """Set this process up for computing, and give its device: the first visible GPU, or else the CPU.

    A GPU on which torch cannot compute raises `OSError`.
    """
    if threads:
        torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Saturated gates make denormals, which some CPUs are very slow at.
    if not torch.cuda.is_available():
        return CPU
    device = torch.device("cuda", 0)
    require_working_gpu(device)
    return device


def keep_freed_memory() -> None:
    """Have glibc keep what a step frees for the next step. The system would hand it out again page by page.

    This lasts as long as the process, so it is for workers, and not for a user's own program.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    trim_threshold, mmap_threshold = -1, -3  # Their numbers in malloc.h.
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**30)
    libc.mallopt(mmap_threshold, 2**25)  # The most that it allows. Larger blocks go back to the system at once.


def device_name(device: torch.device) -> str:
    """A GPU's model, or a CPU's instruction set, as in "CPU (x86_64, AVX2)"."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"


def device_memory(device: torch.device) -> int:
    """The device's total memory, in bytes."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return psutil.virtual_memory().total


@contextmanager
def memory_errors() -> Iterator[None]:
    """Report a full device as Python's own `MemoryError`."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.cuda.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise MemoryError("the model or its batch does not fit this device") from error
        raise


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies bf16 itself. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if not hasattr(torch.cpu, "_is_avx512_bf16_supported"):  # torch 2.2 cannot tell.
        return False
    return bool(torch.cpu._is_avx512_bf16_supported())


def describe_machine(device: torch.device, network: Network) -> Machine:
    """The record of where and how this process computes `network`."""
    versions = {"python": platform.python_version()}
    for package in ("tagbench", "torch", "opennmt-py"):
        versions[package] = version(package)
    return Machine(
        device=device_name(device),
        precision=network.precision,
        step="tuned" if network.tuned else "stock",
        threads=torch.get_num_threads(),
        versions=versions,
    )
