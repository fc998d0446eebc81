"""A batch's loss, by the tuned pass or by OpenNMT's own."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tagbench.engine.batches import Batch
from tagbench.engine.model import Model
from tagbench.engine.tuned.cell import dropout
from tagbench.engine.tuned.decoder import Weights, decode
from tagbench.engine.tuned.encoder import encode
from tagbench.engine.tuned.generator import cross_entropy
from tagbench.engine.tuned.products import linear
from tagbench.text.vocabulary import PAD


class Loss(NamedTuple):
    objective: Tensor  # Nats for each sentence, as in OpenNMT: that is what makes SGD work at rate 1.
    nats: Tensor
    correct: Tensor


def _summed(batch: Batch, objective: Tensor, nats: Tensor, correct: Tensor) -> Loss:
    """From the tokens in order of time step, so that tags come first."""
    return Loss(objective, nats[-batch.tokens :].sum(), correct[-batch.tokens :].sum())


def tuned_loss(model: Model, batch: Batch, dtype: torch.dtype) -> Loss:
    rate = model.decoder.dropout.p if model.training else 0
    encoded = encode(model, batch.source, batch.source_lengths, dtype)
    steps = batch.target.T  # [1 + target, batch]
    alive = steps[1:] != PAD
    embeddings = model.decoder.embeddings.make_embedding(steps[:-1][alive].view(1, -1, 1))[0]
    outputs = decode(Weights.of(model, dtype), encoded, dropout(embeddings, rate), batch.live, rate)
    logits = linear(outputs, model.generator.weight.to(dtype), model.generator.bias)
    return _summed(batch, *cross_entropy(logits, steps[1:][alive], len(batch.target)))


def stock_loss(model: Model, batch: Batch) -> Loss:
    outputs, _ = model(batch.source, batch.target[..., None], batch.source_lengths)
    steps = batch.target.T[1:]
    logits, targets = model.generator(outputs.transpose(0, 1)[steps != PAD]), steps[steps != PAD]
    nats = functional.cross_entropy(logits, targets, reduction="none")
    return _summed(batch, nats.sum() / len(batch.target), nats.detach(), logits.argmax(1) == targets)
