"""Dropout with masks that are cheap to draw."""

import torch
from torch import Tensor


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """A mask in the shape of `like`, whose elements are 0 with probability `rate` and 1 / (1 - rate) otherwise.

    Each 64-bit random number is cut into four of 16 bits, which is far faster than `bernoulli_`.
    """
    size = like.numel()
    draws = torch.empty((size + 3) // 4, dtype=torch.int64, device=like.device)
    draws.random_(-(2**63), None)
    uniform = draws.view(torch.int16)[:size]  # From -2**15 up to 2**15.
    threshold = round(rate * 2**16) - 2**15
    kept = uniform.view(like.shape).float().ge_(threshold)  # 0.0 or 1.0
    return kept.mul_(1 / (1 - rate))


def dropout(values: Tensor, rate: float) -> Tensor:
    """`values` times a fresh mask. At rate 0, no random number is drawn."""
    if not rate:
        return values
    return values * dropout_mask(values, rate)
