"""Several runs on one GPU: each is a thread, with a CUDA stream and a random generator of its own.

One run's kernels are too small to fill a large GPU, and kernels of different streams run side by side. Those of
different processes would only take turns.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_own = threading.local()
_launching_lock = threading.RLock()


def use_own_stream(device: torch.device) -> None:
    """From now on, launch this thread's kernels on a stream of its own. The default one could not be captured."""
    if device.type != "cuda":
        return
    current = torch.cuda.current_stream(device)
    if current == torch.cuda.default_stream(device):
        stream = torch.cuda.Stream(device)
        stream.wait_stream(current)
        torch.cuda.set_stream(stream)


def dropout_generator(device: torch.device) -> torch.Generator:
    """The generator from which this thread draws within `exclusive_launching`, and from which its graphs draw."""
    if device.type != "cuda":
        return torch.default_generator
    default: torch.Generator = torch.cuda.default_generators[device.index]
    if not hasattr(default, "graphsafe_set_state"):  # With such an old torch, a process has only one worker.
        return default
    if not hasattr(_own, "generator"):
        _own.generator = torch.Generator(device)
    generator: torch.Generator = _own.generator
    return generator


@contextmanager
def exclusive_launching(device: torch.device) -> Iterator[None]:
    """The context for a step that is captured, or launched kernel by kernel. One thread at a time can be in it.

    torch's dropout draws from the GPU's one default generator, which here shares the state of this thread's. A graph
    keeps the state that it was captured with, so a replay needs no such context. Whatever else concerns the whole
    process, such as cuDNN's flags and emptying torch's cache, is done in here too.
    """
    if device.type != "cuda":
        yield
        return
    default = torch.cuda.default_generators[device.index]
    generator = dropout_generator(device)
    # Autograd's own thread would serve the backward passes of all runs, with one cuBLAS handle.
    with _launching_lock, torch.autograd.set_multithreading_enabled(False):
        if generator is not default:
            default.graphsafe_set_state(generator)
        yield
