"""Cross-entropy that overwrites the logits with their own gradient, so only one such matrix ever exists."""

from typing import Any

import torch
from torch import Tensor

# The logits are taken in blocks of about so many numbers.
CPU_BLOCK = 2**17  # A block stays in the cache between passes.
GPU_BLOCK = 2**24  # This only bounds the memory for a block's copies in fp32.


class _CrossEntropy(torch.autograd.Function):
    """`logits` is [tokens, vocabulary]. `targets`, `weights` and the results for each token are [tokens, 1]."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> tuple[Tensor, ...]:
        target_logit = logits.gather(1, targets).float()
        mean_logit = logits.mean(1, keepdim=True).float() if smoothing else target_logit
        ctx.d_logits = logits.detach()  # The same memory, which the loop overwrites.

        block_size = CPU_BLOCK if logits.is_cpu else GPU_BLOCK
        rows = max(1, block_size // logits.shape[1])
        blocks = zip(ctx.d_logits.split(rows), targets.split(rows), weights.split(rows), strict=True)
        best_logits, best_tokens, best_probabilities = [], [], []
        for block, block_targets, block_weights in blocks:
            block_logits = block.float()
            best_logit, best_token = block_logits.max(1, keepdim=True)
            probabilities = block_logits.softmax(1)
            best_logits.append(best_logit)
            best_tokens.append(best_token)
            best_probabilities.append(probabilities.gather(1, best_token))
            if ctx.needs_input_grad[0]:
                block.copy_(_to_gradient(probabilities, block_targets, block_weights, smoothing))

        # The target's own probability can underflow, so its logarithm is measured from the likeliest token's.
        nats = torch.cat(best_logits) - target_logit - torch.cat(best_probabilities).log()
        correct = torch.cat(best_tokens) == targets
        is_counted = weights > 0
        nats = nats * is_counted
        correct = correct & is_counted
        ctx.mark_non_differentiable(nats, correct)
        smoothed = nats + smoothing * (target_logit - mean_logit)
        return (smoothed * weights).sum(), nats, correct

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        d_logits = ctx.d_logits
        ctx.d_logits = None  # So that it is freed as soon as autograd has used it.
        return d_logits, None, None, None


def _to_gradient(probabilities: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> Tensor:
    """Turn probabilities into the logits' gradient, in place: weight * (probabilities - smoothed one-hot target)."""
    if smoothing:
        probabilities.sub_(smoothing / probabilities.shape[1])
    probabilities.scatter_(1, targets, smoothing - 1.0, reduce="add")
    return probabilities.mul_(weights)


def cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> tuple[Tensor, Tensor, Tensor]:
    """The weighted sum of the smoothed losses, each token's plain loss, and whether each was the likeliest token.

    `logits` is [tokens, vocabulary], and is overwritten. `targets` and `weights` are [tokens], and a token of weight 0
    counts in none of the results. The sum must be the root of the backward pass, not scaled further.
    """
    result: tuple[Tensor, Tensor, Tensor] = _CrossEntropy.apply(logits, targets[:, None], weights[:, None], smoothing)
    return result
