"""Before a process takes a GPU, torch must show that it can compute there."""

import torch

from tagbench.engine.torch_build import TorchBuild, gpu_failure
from tagpool.gpus import USE_THE_CPU


def require_working_gpu(device: torch.device) -> None:
    """Run one small operation, and raise `OSError` with the way out if it fails.

    torch calls a GPU available even if it has no kernels for it.
    """
    try:
        name, capability = torch.cuda.get_device_name(device), torch.cuda.get_device_capability(device)
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise OSError(f"torch cannot start CUDA: {cause}. See whether nvidia-smi works, or {USE_THE_CPU}") from error
    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        raise OSError(gpu_failure(name, capability, installed_build(), str(error))) from error


def installed_build() -> TorchBuild:
    """This torch, with the GPUs that it has kernels for."""
    # `torch.cuda.get_arch_list` gives nothing where no GPU works, which is when the list matters most.
    flags = torch._C._cuda_getArchFlags() if hasattr(torch._C, "_cuda_getArchFlags") else None
    architectures = tuple(flags.split()) if flags else ()
    return TorchBuild(version=str(torch.__version__), cuda=torch.version.cuda, architectures=architectures)


def why_cuda_fails() -> str:
    """torch's own reason for having no GPU."""
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:  # A build without CUDA raises the second.
        return str(error)
    return "it finds no GPU"
