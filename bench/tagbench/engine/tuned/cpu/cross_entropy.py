"""Cross-entropy and its gradient, one token at a time, so that the token's logits stay in the cache."""

import numpy as np
import torch
from torch import Tensor

from tagbench.engine.tuned.cpu.arithmetic import ONE, ZERO, Number, exp, largest, read, write
from tagbench.engine.tuned.cpu.compiling import Array, inlined, kernel
from tagbench.engine.tuned.cross_entropy import TokenLosses


def token_losses(logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> TokenLosses:
    tokens = len(logits)
    losses = TokenLosses(torch.empty(tokens), torch.empty(tokens), torch.empty(tokens, dtype=torch.bool))
    _token_losses(tokens, logits, targets, weights, np.float32(smoothing), *losses)
    return losses


@inlined
def _is_first_best(logits: Array, row: int, target: int, best: Number) -> bool:
    """Whether the target is the first token with the best logit, as `argmax` would have it."""
    if read(logits, (row, target)) != best:
        return False
    earlier_ties = 0
    for token in range(target):
        earlier_ties += read(logits, (row, token)) == best
    return earlier_ties == 0


@kernel
def _token_losses(
    start: int,
    stop: int,
    logits: Array,
    targets: Array,
    weights: Array,
    smoothing: Number,
    nats: Array,
    smoothed: Array,
    correct: Array,
) -> None:
    size = logits.shape[1]
    odds = np.empty(size, np.float32)  # Each token's probability over the likeliest token's.
    for row in range(start, stop):
        target = targets[row]
        best = largest(logits, row)
        total_odds = ZERO
        total_logit = ZERO
        for token in range(size):
            logit = read(logits, (row, token))
            odds[token] = exp(logit - best)
            total_odds += odds[token]
            total_logit += logit
        target_logit = read(logits, (row, target))
        nats[row] = np.log(total_odds) + (best - target_logit)
        smoothed[row] = nats[row] + smoothing * (target_logit - total_logit / size)
        correct[row] = _is_first_best(logits, row, target, best)

        odds[target] -= (ONE - smoothing) * total_odds
        scale = weights[row] / total_odds
        uniform = weights[row] * smoothing / np.float32(size)
        for token in range(size):
            write(logits, (row, token), scale * odds[token] - uniform)
