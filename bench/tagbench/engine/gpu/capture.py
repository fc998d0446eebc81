"""Capturing a function as a CUDA graph, which can then be replayed. Everything that needs a real GPU is here."""

import gc
from collections.abc import Callable

import torch
from torch import Tensor

from tagbench.engine.gpu.streams import exclusive_launching

Work = Callable[[], None]


class Recorder:
    """Captures CUDA graphs, on a thread that has a stream of its own.

    They share one pool of memory, so none may keep anything there between replays.
    """

    def __init__(self, device: torch.device) -> None:
        # Earlier runs' graphs must go first. In some versions of torch, each takes its stream's cuBLAS memory with it.
        gc.collect()
        self._device = device
        self._memory_pool = torch.cuda.graph_pool_handle()

    def upload(self, values: Tensor, destination: Tensor) -> None:
        """Copy from the host to the GPU. It goes through pinned memory, so that the host need not wait."""
        destination.copy_(values.pin_memory(), non_blocking=True)

    def run_uncaptured(self, work: Work) -> None:
        """Do the work kernel by kernel. Before a capture, this lets libraries set up what they cannot during one."""
        with exclusive_launching(self._device):
            work()

    def record(self, work: Work) -> Work:
        """Capture the work without doing it, and give a function that replays it.

        Each replay draws its random numbers from this thread's generator as it is at that time.
        """
        graph = torch.cuda.CUDAGraph()
        with exclusive_launching(self._device):
            self._make_room()
            # In the stricter modes, what other runs do meanwhile would break the capture.
            graph.capture_begin(self._memory_pool, capture_error_mode="relaxed")
            try:
                work()
            finally:
                graph.capture_end()
        return graph.replay

    def _make_room(self) -> None:
        """Empty torch's cache, which a capture cannot use, if memory is short. That makes every run wait."""
        free, total = torch.cuda.mem_get_info(self._device)
        if free < total / 2:
            torch.cuda.empty_cache()


RECORDERS = {"cuda": Recorder}  # By type of device. Tests add an imitation for the CPU.


def can_capture(device: torch.device) -> bool:
    """Whether the device has graphs. On such a device, a tuned architecture is checked before it is used."""
    return device.type in RECORDERS
