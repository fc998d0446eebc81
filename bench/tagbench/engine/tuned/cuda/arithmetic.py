"""What the kernels share."""

import triton
import triton.language as tl

Pointer = tl.tensor  # To a tensor's first number, or a block of such pointers.
Block = tl.tensor  # Some numbers that one program holds.


@triton.jit
def load(pointer: Pointer, is_inside: Block) -> Block:
    """The numbers in fp32, with zeros for those outside the tensor."""
    return tl.load(pointer, is_inside, other=0.0).to(tl.float32)


@triton.jit
def tanh(values: Block) -> Block:
    return 2 * tl.sigmoid(2 * values) - 1
