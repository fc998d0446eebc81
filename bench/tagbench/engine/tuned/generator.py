"""Cross-entropy that turns the logits into their own gradient, so only one such matrix ever exists."""

from typing import Any

import torch
from torch import Tensor

CACHE_FLOATS = 2**17  # A CPU takes the logits in blocks that stay in its cache between passes.
CARD_FLOATS = 2**24  # A card takes larger ones, which only bound the memory for their copies in fp32.


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> tuple[Tensor, ...]:
        rows = max(1, (CACHE_FLOATS if logits.is_cpu else CARD_FLOATS) // logits.shape[1])
        ctx.gradient = logits.detach()
        wanted = logits.gather(1, targets).float()
        mean = logits.mean(1, keepdim=True).float() if smoothing else wanted
        blocks = []
        for block, target, weight in zip(*(t.split(rows) for t in (ctx.gradient, targets, weights)), strict=True):
            values = block.float()
            highest, guess = values.max(1, keepdim=True)
            probabilities = values.softmax(1)
            blocks.append((highest, guess, probabilities.gather(1, guess)))
            if ctx.needs_input_grad[0]:
                if smoothing:
                    probabilities.sub_(smoothing / logits.shape[1])
                block.copy_(probabilities.scatter_(1, target, smoothing - 1.0, reduce="add").mul_(weight))
        highest, guess, likeliest = map(torch.cat, zip(*blocks, strict=True))
        # Measured from the likeliest token, because the target's own probability can underflow.
        nats, correct = (highest - wanted - likeliest.log()) * (weights > 0), (guess == targets) & (weights > 0)
        ctx.mark_non_differentiable(nats, correct)
        return ((nats + smoothing * (wanted - mean)) * weights).sum(), nats, correct

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        gradient, ctx.gradient = ctx.gradient, None
        return gradient, None, None, None


def cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> tuple[Tensor, Tensor, Tensor]:
    """The weighted sum of the smoothed losses, each token's plain loss, and whether it was the likeliest.

    A token of weight 0 counts in none of them. `logits` is overwritten, and the sum must be the root of
    the backward pass, not scaled further.
    """
    result: tuple[Tensor, Tensor, Tensor] = _CrossEntropy.apply(logits, targets[:, None], weights[:, None], smoothing)
    return result
