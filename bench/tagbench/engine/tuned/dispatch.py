"""Choosing how to compute an operation: by torch's own kernels, or by a compiled one from `cpu/` or `cuda/`.

Each call of torch is a pass over memory of its own, and on a GPU a launch too. Between the small matrix products of
a time step, those take longer than the products. A compiled kernel does the work of several calls in one.
"""

import logging
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

log = logging.getLogger(__name__)

Operation = TypeVar("Operation", bound=Callable[..., Any])
TRITON_CAPABILITY = (8, 0)  # Of the oldest GPUs that Triton supports.


def uses_cpu_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu


def uses_gpu_kernels(tensor: Tensor) -> bool:
    return tensor.is_cuda and _runs_triton(tensor.device)


@cache
def _runs_triton(device: torch.device) -> bool:
    """Whether Triton can compile for this GPU. It comes with torch, but needs a C compiler and Python's headers."""
    if torch.cuda.get_device_capability(device) < TRITON_CAPABILITY:
        return False
    try:
        from tagbench.engine.tuned.cuda.cells import lstm_forward

        gates = torch.zeros(1, 4, device=device)
        lstm_forward(gates, gates, torch.zeros(1, 1, device=device))
    except torch.cuda.OutOfMemoryError:  # That says nothing about Triton.
        raise
    except Exception as error:
        log.warning("Computing without Triton's kernels, which is slower: %s", error)
        return False
    return True


def with_cpu_kernel(operation: Operation) -> Operation:
    """On a CPU, the operation is replaced by the function of its name in the `cpu/` module of its module's name."""
    return _with_kernel(operation, "cpu", lambda tensor: uses_cpu_kernels(tensor))


def with_gpu_kernel(operation: Operation) -> Operation:
    """The same for a GPU and `cuda/`."""
    return _with_kernel(operation, "cuda", lambda tensor: uses_gpu_kernels(tensor))


def _with_kernel(operation: Operation, folder: str, applies_to: Callable[[Tensor], bool]) -> Operation:
    """The operation's first argument tells the device. Numba or Triton is imported only when it is first needed."""
    package, module = operation.__module__.rsplit(".", 1)

    @cache
    def kernel() -> Any:
        return getattr(import_module(f"{package}.{folder}.{module}"), operation.__name__)

    @wraps(operation)
    def on_its_device(first: Tensor, *others: Any) -> Any:
        chosen = kernel() if applies_to(first) else operation
        return chosen(first, *others)

    return cast(Operation, on_its_device)
