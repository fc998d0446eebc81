"""Which GPUs a build of torch has kernels for, and which build to install for another. This needs no torch."""

import re

from tagbench.common.values import Frozen
from tagpool.gpus import USE_THE_CPU

Capability = tuple[int, int]  # A GPU's compute capability, such as (6, 1) for a GTX 1080.

MAXWELL = (5, 0)  # The oldest that a build for CUDA 12 supports.
TURING = (7, 5)  # The oldest that CUDA 13 supports.
BLACKWELL = (10, 0)


class TorchBuild(Frozen):
    """The installed torch."""

    version: str
    cuda: str | None = None  # The version that it was built for. None in a build for CPUs.
    architectures: tuple[str, ...] = ()  # As in sm_90 for machine code, or compute_90 for code that a driver compiles.

    def __str__(self) -> str:
        if self.cuda is None:
            return f"{self.version}, built without CUDA"
        kernels = f" with kernels for {' '.join(self.architectures)}" if self.architectures else ""
        return f"{self.version}, built for CUDA {self.cuda}{kernels}"

    def lacks_kernels_for(self, capability: Capability) -> bool:
        """Machine code runs on later GPUs of the same major version, and what a driver compiles on all later ones."""
        found = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(self.architectures))
        for kind, major, minor in found:
            is_late_enough = capability >= (int(major), int(minor))
            if is_late_enough and (kind == "compute" or capability[0] == int(major)):
                return False
        return bool(found)


def gpu_failure(name: str, capability: Capability, build: TorchBuild, error: str) -> str:
    """Why torch failed on its first operation on a GPU, and the way out. It is one line, as a worker's last must be."""
    card = f"{name} (compute capability {capability[0]}.{capability[1]})"
    if build.lacks_kernels_for(capability):
        return f"torch has no kernels for {card}: it is {build}. {build_to_install(capability)}, or {USE_THE_CPU}"
    cause = error.strip().partition("\n")[0]
    return (
        f"torch {build.version} cannot compute on {card}: {cause}. "
        f"See in nvidia-smi whether the card is full or reserved by another process, or {USE_THE_CPU}"
    )


def build_to_install(capability: Capability) -> str:
    """Advice from the CUDA support matrix in PyTorch's RELEASE.md."""
    if capability < MAXWELL:
        return "Use a card of compute capability 5.0 or later"
    if capability < TURING:
        return "Install torch 2.14 or earlier in its build for CUDA 12.6 (cu126), or torch==2.2.2"
    if capability < BLACKWELL:
        return "Install one of PyTorch's own builds for CUDA 12 or 13"
    return "Install a current torch in its build for CUDA 12.8 or later"
