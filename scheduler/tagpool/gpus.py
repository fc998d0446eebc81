"""The NVIDIA GPUs of this machine, as their driver lists them without loading CUDA."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pynvml

from tagpool.errors import PoolError

USE_THE_CPU = "set CUDA_VISIBLE_DEVICES= to go on with the CPU"
PCI_DEVICES = Path("/sys/bus/pci/devices")

# By the code of an error of NVML, the driver's library: what is wrong, and what to do about it.
_FAULTS = {
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: (
        "the driver's library and its kernel module differ in version, as after an update. Restart the machine"
    ),
    pynvml.NVML_ERROR_NO_PERMISSION: (
        "this user has no permission. Ask for access to /dev/nvidia*, or for a GPU in this job or container"
    ),
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: (
        "the driver is installed but not loaded, as after an update of the kernel. Install it again and restart"
    ),
    pynvml.NVML_ERROR_GPU_IS_LOST: "the card no longer answers. Restart the machine",
}


class Gpu(NamedTuple):
    """An NVIDIA GPU of this machine, or one instance of a card that MIG has divided."""

    number: int  # As nvidia-smi shows it. The instances of a card all have that card's.
    uuid: str
    free: float  # The share of its memory that is free, from 0 to 1. It is 1 if the driver does not tell.
    memory: int = 0  # In bytes, or 0 if the driver does not tell.
    name: str = ""
    capability: tuple[int, int] | None = None  # Its compute capability.
    aliases: tuple[str, ...] = ()  # Further names by which CUDA_VISIBLE_DEVICES can mean a MIG instance.


def usable_gpus(chosen: Sequence[int] | None = None) -> list[Gpu]:
    """The GPUs that workers may have. If CUDA_VISIBLE_DEVICES hides them all, the driver is not even asked."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    installed = [] if _hides_all(visible) else installed_gpus()
    gpus = allowed_gpus(installed, visible, chosen)
    if installed and not gpus and not chosen:
        raise PoolError(
            f"CUDA_VISIBLE_DEVICES={visible} names no GPU of this machine. "
            f"Give numbers or UUIDs from `nvidia-smi -L`, or {USE_THE_CPU}"
        )
    return gpus


def installed_gpus() -> list[Gpu]:
    """The GPUs that the NVIDIA driver offers. Without a driver there are none, and a broken one raises `PoolError`."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        # The nodes of a cluster often share one image, so those without a card have the library too.
        is_unneeded = error.value == pynvml.NVML_ERROR_DRIVER_NOT_LOADED and not _has_nvidia_card()
        if is_unneeded or error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND:
            return []
        raise _driver_error(error) from None
    try:
        return _gpus_of_all_cards(os.environ.get("CUDA_VISIBLE_DEVICES"))
    except pynvml.NVMLError as error:
        raise _driver_error(error) from None
    finally:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()


def driver_version() -> str | None:
    """The driver and the latest CUDA that it runs, as in `580.65.06, for CUDA up to 13.0`, if it is in use."""
    if _hides_all(os.environ.get("CUDA_VISIBLE_DEVICES")):
        return None
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            cuda = pynvml.nvmlSystemGetCudaDriverVersion()  # 12060 is 12.6.
            return f"{pynvml.nvmlSystemGetDriverVersion()}, for CUDA up to {cuda // 1000}.{cuda % 1000 // 10}"
        finally:
            pynvml.nvmlShutdown()
    return None


def _gpus_of_all_cards(visible: str | None) -> list[Gpu]:
    """A card that cannot be used is an error, unless others can and it is hidden, someone else's or not set up."""
    gpus: list[Gpu] = []
    passed_over = []
    for number in range(pynvml.nvmlDeviceGetCount()):
        is_broken = False
        try:
            of_card = _gpus_of_card(number)
            cause = "it is in MIG mode and has no instance for this user. Create one or turn MIG off with nvidia-smi"
        except pynvml.NVMLError as error:
            of_card, cause = [], _fault(error)
            is_broken = error.value != pynvml.NVML_ERROR_NO_PERMISSION
        gpus += of_card
        if not of_card:
            failure = PoolError(
                f"GPU {number} cannot be used: {cause}, or name only other GPUs in CUDA_VISIBLE_DEVICES, "
                f"or {USE_THE_CPU}"
            )
            is_wanted = is_broken if visible is None else str(number) in _names(visible)
            if is_wanted:
                raise failure
            passed_over.append(failure)
    if passed_over and not gpus:
        raise passed_over[0]
    return gpus


def _gpus_of_card(number: int) -> list[Gpu]:
    """The card itself, or in MIG mode its instances."""
    handle = pynvml.nvmlDeviceGetHandleByIndex(number)
    card = _described(Gpu(number, pynvml.nvmlDeviceGetUUID(handle), free=1), handle)
    if not _is_in_mig_mode(handle):
        return [card]
    gpus = []
    for instance in _mig_instances(handle):
        aliases = [card.uuid]
        with suppress(pynvml.NVMLError):  # The form from before instances had UUIDs, which some schedulers still give.
            ids = pynvml.nvmlDeviceGetGpuInstanceId(instance), pynvml.nvmlDeviceGetComputeInstanceId(instance)
            aliases.append(f"MIG-{card.uuid}/{ids[0]}/{ids[1]}")
        gpu = card._replace(uuid=pynvml.nvmlDeviceGetUUID(instance), free=1, memory=0, aliases=tuple(aliases))
        gpus.append(_described(gpu, instance))
    return gpus


def _described(gpu: Gpu, handle: Any) -> Gpu:
    """The GPU with what the driver tells of it. A card with unified memory or in MIG mode may not tell its memory."""
    with suppress(pynvml.NVMLError):
        gpu = gpu._replace(name=pynvml.nvmlDeviceGetName(handle))
    with suppress(pynvml.NVMLError):
        gpu = gpu._replace(capability=pynvml.nvmlDeviceGetCudaComputeCapability(handle))
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_GPU_IS_LOST:
            raise
        return gpu
    return gpu._replace(free=memory.free / memory.total, memory=memory.total) if memory.total else gpu


def _is_in_mig_mode(card: Any) -> bool:
    try:
        current, _pending = pynvml.nvmlDeviceGetMigMode(card)
    except pynvml.NVMLError:  # Most cards have no MIG.
        return False
    return bool(current == pynvml.NVML_DEVICE_MIG_ENABLE)


def _mig_instances(card: Any) -> Iterator[Any]:
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card)):
        try:
            yield pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, index)
        except pynvml.NVMLError as error:  # A place may be empty, or hold someone else's instance.
            if error.value not in (pynvml.NVML_ERROR_NOT_FOUND, pynvml.NVML_ERROR_NO_PERMISSION):
                raise


def _has_nvidia_card() -> bool:
    """Whether Linux lists a display controller with NVIDIA's vendor id, which takes no driver."""
    for device in PCI_DEVICES.glob("*"):
        with suppress(OSError):
            if (device / "vendor").read_text().strip() == "0x10de" and (device / "class").read_text()[:4] == "0x03":
                return True
    return False


def _driver_error(error: pynvml.NVMLError) -> PoolError:
    return PoolError(f"NVIDIA's driver cannot list the GPUs: {_fault(error)}, or {USE_THE_CPU}")


def _fault(error: pynvml.NVMLError) -> str:
    if error.value in _FAULTS:
        return _FAULTS[error.value]
    return f"NVML reports error {error.value} ({error}). See what nvidia-smi says"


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
    uuids = (gpu.uuid, *gpu.aliases)
    return any(name == str(gpu.number) or any(uuid.startswith(name) for uuid in uuids) for name in _names(visible))


def _names(visible: str) -> list[str]:
    return [name.strip() for name in visible.split(",") if name.strip()]


def _hides_all(visible: str | None) -> bool:
    """Whether a value of CUDA_VISIBLE_DEVICES can name no GPU, as an empty one, -1 and Slurm's NoDevFiles cannot."""
    if visible is None:
        return False
    return not any(name.isdecimal() or name.startswith(("GPU-", "MIG-")) for name in _names(visible))
