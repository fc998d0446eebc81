"""Choosing between the two ways to compute an operation: torch's own kernels, or a compiled one from `cpu/`.

On a CPU, each call of torch is a pass over memory of its own, and in a small model those passes take longer than the
matrix products. A compiled kernel does the work of several in one.
"""

from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

from torch import Tensor

Operation = TypeVar("Operation", bound=Callable[..., Any])


def uses_cpu_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu


def with_cpu_kernel(operation: Operation) -> Operation:
    """On a CPU, the operation is replaced by the function of its name in the `cpu/` module of its module's name.

    Its first argument is a tensor, which tells the device. Numba is imported only when a kernel is first needed.
    """
    package, module = operation.__module__.rsplit(".", 1)

    @cache
    def on_cpu() -> Any:
        return getattr(import_module(f"{package}.cpu.{module}"), operation.__name__)

    @wraps(operation)
    def on_its_device(first: Tensor, *others: Any) -> Any:
        chosen = on_cpu() if uses_cpu_kernels(first) else operation
        return chosen(first, *others)

    return cast(Operation, on_its_device)
