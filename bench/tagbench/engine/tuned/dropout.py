"""Dropout, by itself and after a ReLU."""

import torch
from torch import Tensor

from tagbench.engine.tuned import dispatch
from tagbench.engine.tuned.dispatch import with_cpu_kernel


@with_cpu_kernel
def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """A mask like this tensor, whose elements are 0 with probability `rate` and 1 / (1 - rate) otherwise."""
    return torch.empty_like(like).bernoulli_(1 - rate).mul_(1 / (1 - rate))


def dropout(values: Tensor, rate: float) -> Tensor:
    """`values` times a fresh mask. At rate 0, no random number is drawn."""
    if not rate:
        return values
    if dispatch.uses_cpu_kernels(values):
        return values * dropout_mask(values, rate)
    return torch.dropout(values, rate, train=True)


@with_cpu_kernel
def relu_and_dropout(values: Tensor, rate: float) -> Tensor:
    """The positive part of `values`, [tokens, width], after dropout. `values` may be overwritten."""
    return dropout(values.relu(), rate)
