"""Dropout whose random numbers are a hash of each element's position.

No element depends on the one before, so a loop can draw many at once. A backward pass draws the same numbers again,
and needs no stored mask.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tagbench.engine.tuned.cpu.arithmetic import ZERO, Number, read, write
from tagbench.engine.tuned.cpu.compiling import Array, inlined, kernel

_RANGE = 2**32  # Of the hash.


class Mask(NamedTuple):
    """What decides one dropout mask of any size."""

    key: np.uint32  # It is added to the position before hashing.
    threshold: np.uint32  # An element whose hash is lower is dropped.
    scale: np.float32  # The factor for the others.


def draw_mask(rate: float) -> Mask:
    """A fresh mask, whose key comes from torch's generator. At rate 0, no random number is drawn."""
    key = int(torch.randint(_RANGE, ())) if rate else 0
    return Mask(np.uint32(key), np.uint32(rate * _RANGE), np.float32(1 / (1 - rate)))


@inlined
def mask_at(mask: Mask, position: int) -> Number:
    """One element of the mask. The hash is Chris Wellons's lowbias32."""
    bits = np.uint32(position + mask.key)
    bits = np.uint32((bits ^ (bits >> 16)) * 0x7FEB352D)
    bits = np.uint32((bits ^ (bits >> 15)) * 0x846CA68B)
    bits = np.uint32(bits ^ (bits >> 16))
    return mask.scale if bits >= mask.threshold else ZERO


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    values = like.new_empty(like.shape)
    rows = values.view(-1, like.shape[-1])
    _fill(len(rows), rows, draw_mask(rate))
    return values


@kernel
def _fill(start: int, stop: int, values: Array, mask: Mask) -> None:
    width = values.shape[1]
    for row in range(start, stop):
        for unit in range(width):
            write(values, (row, unit), mask_at(mask, row * width + unit))


def relu_and_dropout(values: Tensor, rate: float) -> Tensor:
    outputs: Tensor = _ReluAndDropout.apply(values, draw_mask(rate))
    return outputs


class _ReluAndDropout(torch.autograd.Function):
    """An element passes if it is positive and is not dropped, so the outputs tell where the gradient passes."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, mask: Mask) -> Tensor:
        _relu_and_dropout(len(values), values, mask)
        ctx.mark_dirty(values)
        ctx.save_for_backward(values)
        ctx.scale = mask.scale
        return values

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor, None]:
        (outputs,) = ctx.saved_tensors
        gradients = d_outputs.contiguous()  # Only one product reads the outputs, so its gradient can be overwritten.
        _relu_and_dropout_backward(len(outputs), outputs, ctx.scale, gradients)
        return gradients, None


@kernel
def _relu_and_dropout(start: int, stop: int, values: Array, mask: Mask) -> None:
    width = values.shape[1]
    for row in range(start, stop):
        for unit in range(width):
            value = read(values, (row, unit)) * mask_at(mask, row * width + unit)
            write(values, (row, unit), ZERO if value < ZERO else value)


@kernel
def _relu_and_dropout_backward(start: int, stop: int, outputs: Array, scale: Number, gradients: Array) -> None:
    for row in range(start, stop):
        for unit in range(outputs.shape[1]):
            factor = scale if read(outputs, (row, unit)) > ZERO else ZERO
            write(gradients, (row, unit), factor * read(gradients, (row, unit)))
