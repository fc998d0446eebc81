"""Capturing a function as a CUDA graph, which can then be replayed. Everything that needs a real GPU is here."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

Work = Callable[[], None]


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The stream to capture on, since the default one cannot be. There is only one, as cuBLAS keeps memory for each."""
    return torch.cuda.Stream(device)


class Recorder:
    """Captures CUDA graphs. They share one pool of memory, so none may keep anything there between replays."""

    def __init__(self, device: torch.device) -> None:
        # Earlier runs' graphs must go first. Freeing one would break a capture, and in some versions of torch it
        # takes its stream's cuBLAS memory with it.
        gc.collect()
        self._stream = _side_stream(device)
        self._memory_pool = torch.cuda.graph_pool_handle()

    def upload(self, values: Tensor, destination: Tensor) -> None:
        """Copy from the host to the GPU. It goes through pinned memory, so that the host need not wait."""
        destination.copy_(values.pin_memory(), non_blocking=True)

    def run_uncaptured(self, work: Work) -> None:
        """Do the work kernel by kernel. Before a capture, this lets libraries set up what they cannot during one.

        Work that waits for the GPU raises here, where that is harmless. In a capture it would break the stream.
        """
        with self._on_side_stream():
            torch.cuda.set_sync_debug_mode("error")
            try:
                work()
            finally:
                torch.cuda.set_sync_debug_mode("default")

    def record(self, work: Work) -> Work:
        """Capture the work without doing it, and give a function that replays it.

        Each replay draws its random numbers from the generator as it is at that time.
        """
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # A capture cannot reuse the memory that uncaptured work has left in torch's cache.
        graph = torch.cuda.CUDAGraph()
        with self._on_side_stream():
            graph.capture_begin(self._memory_pool)
            try:
                work()
            finally:
                graph.capture_end()
        return graph.replay

    @contextmanager
    def _on_side_stream(self) -> Iterator[None]:
        """Launch kernels on the side stream, in order with those of the usual one.

        Unlike `torch.cuda.graph` on torch 2.2, this returns to the usual stream after a failure too.
        """
        usual = torch.cuda.current_stream()
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            yield
        usual.wait_stream(self._stream)


RECORDERS = {"cuda": Recorder}  # By type of device. Tests add an imitation for the CPU.


def can_capture(device: torch.device) -> bool:
    """Whether the device has graphs. On such a device, a tuned architecture is checked before it is used."""
    return device.type in RECORDERS
