"""The device that a process computes on."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import psutil
import torch

from tagbench.engine.checkpoint import Machine
from tagbench.engine.recipe import Network
from tagbench.study.options import Precision

CPU = torch.device("cpu")
DTYPES: dict[Precision, torch.dtype] = {"bf16": torch.bfloat16, "fp32": torch.float32}


def claim_device(threads: int | None = None) -> torch.device:
    """Set this process up for the first visible GPU, or else for the CPU."""
    if threads:
        torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # Saturated gates make denormals, which some CPUs are very slow at.
    return torch.device("cuda", 0) if torch.cuda.is_available() else CPU


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"


def device_memory(device: torch.device) -> int:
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
    # torch 2.2 cannot tell, and so counts as having none.
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def seed_dropout(device: torch.device, seed: int) -> None:
    generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else None
    (generator or torch.default_generator).manual_seed(seed)


def describe(device: torch.device, network: Network) -> Machine:
    return Machine(
        device=device_name(device),
        precision=network.precision,
        step="tuned" if network.tuned else "stock",
        threads=torch.get_num_threads(),
        versions={"python": platform.python_version()}
        | {package: version(package) for package in ("tagbench", "torch", "opennmt-py")},
    )
