"""Turning a loop over rows into a compiled kernel that takes tensors."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
from filelock import FileLock
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[Any]  # Of fp32, or of bf16 as its 16 bits: `arithmetic.py` reads and writes both.
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that loops become vector instructions. NaN and infinity keep their meaning, because
# they are how a diverged run is noticed.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
NUMBERS_PER_THREAD = 2**17  # With fewer in its largest tensor, a kernel is done before another thread has woken.


def inlined(function: Function) -> Function:
    """A function that kernels call. It is compiled into each of them."""
    return cast(Function, njit(forceinline=True, **OPTIONS)(function))


def kernel(loop: Callable[..., None]) -> Callable[..., None]:
    """Compile `loop(start, stop, ...)`, which works on that range of rows, into a function of `(rows, ...)`.

    Tensors must be contiguous, and reach the loop as arrays over the same memory. No row may depend on another, so
    that threads can share the rows and the result is the same with any number of them.
    """
    compiled = _compile_on_first_use(loop)

    def run(rows: int, *arguments: Any) -> None:
        arrays = [_as_array(each) if isinstance(each, Tensor) else each for each in arguments]
        threads = torch.get_num_threads()
        if threads > 1:
            largest = max(each.numel() for each in arguments if isinstance(each, Tensor))
            threads = min(threads, rows, largest // NUMBERS_PER_THREAD)
        if threads <= 1:
            compiled(0, rows, *arrays)
            return
        first, *others = pairwise(rows * part // threads for part in range(threads + 1))
        futures = [_threads().submit(compiled, *bounds, *arrays) for bounds in others]
        compiled(*first, *arrays)
        for future in futures:
            future.result()

    return run


def _as_array(tensor: Tensor) -> Array:
    if tensor.dtype == torch.bfloat16:  # NumPy has no such type.
        tensor = tensor.view(torch.int16)
    return tensor.numpy()


def _compile_on_first_use(loop: Callable[..., None]) -> Any:
    """The loop as Numba compiles it for each type of arguments, once on a machine: it keeps the code on disk."""
    # Numba would notice a change in the loop's own file, but not in the functions that it calls.
    loop.__qualname__ += f"_{_source_digest()}"
    compiled: Any = njit(nogil=True, **OPTIONS)(loop)
    try:
        compiled.enable_caching()
    except RuntimeError:  # Neither the package nor the user's home can be written, so each process compiles anew.
        return compiled
    compile_unlocked = compiled.compile

    def compile_locked(signature: Any) -> Any:
        """Workers start together, and two that wrote Numba's index at once could mix up their files."""
        with FileLock(Path(compiled.stats.cache_path) / "kernels.lock", mode=0o666):  # Users may share an install.
            return compile_unlocked(signature)

    compiled.compile = compile_locked
    return compiled


@cache
def _source_digest() -> str:
    """A short hash of this package's code."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


@cache
def _threads() -> ThreadPoolExecutor:
    """Threads that flush denormal numbers to zero, as `claim_device` has the main one do."""
    return ThreadPoolExecutor(torch.get_num_threads(), initializer=torch.set_flush_denormal, initargs=(True,))
