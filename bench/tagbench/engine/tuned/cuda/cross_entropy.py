"""Cross-entropy. A program reads one token's logits twice: for their softmax, and to overwrite them."""

import torch
import triton.language as tl
from torch import Tensor

from tagbench.engine.tuned.cross_entropy import TokenLosses
from tagbench.engine.tuned.cuda.arithmetic import Pointer, jit

COLUMNS = tl.constexpr(2048)  # The logits that a program holds at a time.


def token_losses(logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> TokenLosses:
    tokens, vocabulary = logits.shape
    correct = targets.new_empty(tokens, dtype=torch.bool)
    losses = TokenLosses(weights.new_empty(tokens), weights.new_empty(tokens), correct)
    sizes = vocabulary, logits.stride(0)
    _token_losses[(tokens,)](logits, targets, weights, *losses, float(smoothing), *sizes, num_warps=8)
    return losses


@jit
def _token_losses(
    logits: Pointer,
    targets: Pointer,
    weights: Pointer,
    nats: Pointer,
    smoothed: Pointer,
    correct: Pointer,
    smoothing: float,
    vocabulary: tl.constexpr,
    stride: tl.constexpr,
) -> None:
    token = tl.program_id(0).to(tl.int64)
    row = logits + token * stride
    target = tl.load(targets + token)
    target_logit = tl.load(row + target).to(tl.float32)

    # Each of the block's places keeps its own maximum, and its sum of exponentials relative to that.
    maxima = tl.full([COLUMNS], -1e30, tl.float32)
    sums = tl.zeros([COLUMNS], tl.float32)
    totals = tl.zeros([COLUMNS], tl.float32)
    beaten = tl.zeros([COLUMNS], tl.int32)  # As in `argmax`, the first of equal logits is the likeliest.
    for first in range(0, vocabulary, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        block = tl.load(row + columns, columns < vocabulary, other=-float("inf")).to(tl.float32)
        new_maxima = tl.maximum(maxima, block)
        sums = sums * tl.exp(maxima - new_maxima) + tl.exp(block - new_maxima)
        maxima = new_maxima
        totals += tl.where(columns < vocabulary, block, 0.0)
        beaten += tl.where(columns < target, block >= target_logit, block > target_logit).to(tl.int32)
    maximum = tl.max(maxima, 0)
    log_sum = maximum + tl.log(tl.sum(sums * tl.exp(maxima - maximum), 0))
    own_nats = log_sum - target_logit
    uniform_nats = log_sum - tl.sum(totals, 0) / vocabulary
    tl.store(nats + token, own_nats)
    tl.store(smoothed + token, own_nats + smoothing * (uniform_nats - own_nats))
    tl.store(correct + token, tl.sum(beaten, 0) == 0)

    weight = tl.load(weights + token)
    for first in range(0, vocabulary, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        block = tl.load(row + columns, columns < vocabulary, other=0.0).to(tl.float32)
        wanted = tl.where(columns == target, 1 - smoothing, 0.0) + smoothing / vocabulary
        tl.store(row + columns, weight * (tl.exp(block - log_sum) - wanted), columns < vocabulary)
