"""What the kernels share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import triton
import triton.language as tl

Pointer: TypeAlias = tl.tensor  # To a tensor's first number, or a block of such pointers.
Block: TypeAlias = tl.tensor  # Some numbers that one program holds.
Compiler = Callable[[Callable[..., Any]], Any]

jit: Compiler = triton.jit


@jit
def load(pointer: Pointer, is_inside: Block) -> Block:
    """The numbers in fp32, with zeros for those outside the tensor."""
    return tl.load(pointer, is_inside, other=0.0).to(tl.float32)


@jit
def tanh(values: Block) -> Block:
    return 2 * tl.sigmoid(2 * values) - 1
