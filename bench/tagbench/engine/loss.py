"""From a decoder's outputs to a batch's loss, through the generator: the layer that gives the vocabulary's logits.

The outputs are [tokens, hidden], in the order of `Batch.by_step`: the first token of every sentence comes first.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tagbench.data.text.vocabulary import PAD
from tagbench.engine.batches import Batch
from tagbench.engine.model import Model
from tagbench.engine.tuned.cross_entropy import cross_entropy
from tagbench.engine.tuned.products import linear


class Counts(NamedTuple):
    """Sums over a batch's target tokens, from which perplexity and accuracy are computed."""

    nats: Tensor  # The cross-entropy, without label smoothing.
    correct: Tensor  # How many tokens were the model's likeliest.


class Loss(NamedTuple):
    """What training minimises on a batch, and the batch's `Counts`. All three are scalars."""

    objective: Tensor  # Nats over the batch's `divisor`. By default that is its sentences, which suits SGD at rate 1.
    nats: Tensor
    correct: Tensor

    @property
    def counts(self) -> Counts:
        """The part that may be kept after the step. The objective holds the whole autograd graph in memory."""
        return Counts(self.nats, self.correct)


def plain_generator_loss(model: Model, batch: Batch, outputs: Tensor, label_smoothing: float | None) -> Loss:
    """The loss as OpenNMT computes it, in fp32."""
    logits = model.generator(outputs)  # [tokens, vocabulary]
    targets = batch.by_step(batch.target[:, 1:])  # [tokens]
    log_probabilities = logits.log_softmax(1)
    nats = functional.nll_loss(log_probabilities, targets, reduction="none")
    smoothed = nats.lerp(-log_probabilities.mean(1), label_smoothing) if label_smoothing else nats
    objective = smoothed.sum() / batch.divisor
    correct = logits.argmax(1) == targets
    return _sum_without_tags(batch, objective, nats.detach(), correct)


def fused_generator_loss(
    model: Model, batch: Batch, outputs: Tensor, dtype: torch.dtype, label_smoothing: float | None
) -> Loss:
    """The same loss in less time and memory, with the generator's products in `dtype`. Padding counts for nothing."""
    logits = linear(outputs.to(dtype), model.generator.weight, model.generator.bias)  # [tokens, vocabulary]
    targets = batch.by_step(batch.target[:, 1:])  # [tokens]
    token_weights = (targets != PAD) / batch.divisor
    smoothing = 0 if label_smoothing is None else label_smoothing
    objective, nats, correct = cross_entropy(logits, targets, token_weights, smoothing)
    return _sum_without_tags(batch, objective, nats, correct)


def _sum_without_tags(batch: Batch, objective: Tensor, nats: Tensor, correct: Tensor) -> Loss:
    """Sum each token's `nats` and `correct`. Tags that the targets begin with are learnt, but not counted."""
    tags = batch.leading_tags * len(batch.target)
    return Loss(objective, nats[tags:].sum(), correct[tags:].sum())
