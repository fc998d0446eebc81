"""Cross-entropy that overwrites the logits with their own gradient, so only one such matrix ever exists."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from tagbench.engine.tuned.dispatch import with_cpu_kernel, with_gpu_kernel

BLOCK = 2**24  # The logits are taken in blocks of about so many numbers, which bounds their copies in fp32.


class TokenLosses(NamedTuple):
    """Each is [tokens]."""

    nats: Tensor  # The cross-entropy of the target.
    smoothed: Tensor  # The same with label smoothing.
    correct: Tensor  # Whether the target was the likeliest token.


@with_cpu_kernel
@with_gpu_kernel
def token_losses(logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> TokenLosses:
    """The losses of [tokens, vocabulary] logits, which become the gradient of the weighted, smoothed sum."""
    rows = max(1, BLOCK // logits.shape[1])
    blocks = zip(logits.split(rows), targets[:, None].split(rows), weights[:, None].split(rows), strict=True)
    losses = []
    for block, block_targets, block_weights in blocks:
        log_probabilities = block.log_softmax(1, dtype=torch.float32)
        nats = -log_probabilities.gather(1, block_targets)[:, 0]
        smoothed = nats.lerp(-log_probabilities.mean(1), smoothing) if smoothing else nats
        losses.append(TokenLosses(nats, smoothed, block.argmax(1) == block_targets[:, 0]))

        gradient = log_probabilities.exp_()  # The probabilities, less the smoothed one-hot target.
        if smoothing:
            gradient.sub_(smoothing / gradient.shape[1])
        gradient.scatter_(1, block_targets, smoothing - 1.0, reduce="add")
        torch.mul(gradient, block_weights, out=block)
    return TokenLosses(*map(torch.cat, zip(*losses, strict=True)))


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> tuple[Tensor, ...]:
        ctx.d_logits = logits.detach()  # The same memory.
        losses = token_losses(ctx.d_logits, targets, weights, smoothing)
        is_counted = weights > 0
        nats = losses.nats * is_counted
        correct = losses.correct & is_counted
        ctx.mark_non_differentiable(nats, correct)
        return (losses.smoothed * weights).sum(), nats, correct

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        d_logits = ctx.d_logits
        ctx.d_logits = None  # So that it is freed as soon as autograd has used it.
        return d_logits, None, None, None


def cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> tuple[Tensor, Tensor, Tensor]:
    """The weighted sum of the smoothed losses, each token's plain loss, and whether each was the likeliest token.

    `logits` is [tokens, vocabulary], and is overwritten. `targets` and `weights` are [tokens], and a token of weight 0
    counts in none of the results. The sum must be the root of the backward pass, not scaled further.
    """
    result: tuple[Tensor, Tensor, Tensor] = _CrossEntropy.apply(logits, targets.contiguous(), weights, smoothing)
    return result
