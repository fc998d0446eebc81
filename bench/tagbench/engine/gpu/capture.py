"""Capturing work as a CUDA graph. All that only a card can run is here."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import torch
from torch import Tensor

Work = Callable[[], None]


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream cannot be captured. One serves the process, since cuBLAS keeps memory for each."""
    return torch.cuda.Stream(device)


class Recorder:
    """Its graphs share their memory, so none may keep anything there from one replay to the next."""

    def __init__(self, device: torch.device) -> None:
        gc.collect()  # An earlier run's graph that is freed during a capture would spoil it.
        self._stream, self._pool = _side_stream(device), torch.cuda.graph_pool_handle()

    def upload(self, values: Tensor, place: Tensor) -> None:
        place.copy_(values.pin_memory(), non_blocking=True)  # From other memory the host would wait for the card.

    def rehearse(self, work: Work) -> None:
        """Really do the work, so that libraries set up what they cannot during a capture.

        Waiting for the card raises here, where that is harmless. In a capture it would break the stream.
        """
        with self._aside():
            torch.cuda.set_sync_debug_mode("error")
            try:
                work()
            finally:
                torch.cuda.set_sync_debug_mode("default")

    def record(self, work: Work) -> Work:
        """Does none of the work, and gives what replays it. Each replay draws from the generator as it then is."""
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # A capture cannot take back what rehearsals have cached.
        try:
            return self._capture(work, self._pool)
        except Exception:
            with suppress(RuntimeError):  # The generator refuses all draws until some capture has ended well.
                self._capture(lambda: torch.zeros(1, device=self._stream.device), torch.cuda.graph_pool_handle())
            raise

    def _capture(self, work: Callable[[], object], pool: Any) -> Work:
        graph = torch.cuda.CUDAGraph()
        with self._aside():
            graph.capture_begin(pool)
            try:
                work()
            finally:
                graph.capture_end()
        return graph.replay

    @contextmanager
    def _aside(self) -> Iterator[None]:
        """Unlike `torch.cuda.graph` on torch 2.2, this returns to the usual stream after a failure too."""
        usual = torch.cuda.current_stream()
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            yield
        usual.wait_stream(self._stream)


RECORDERS = {"cuda": Recorder}  # By type of device.
