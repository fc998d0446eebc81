"""A batch's loss, by the tuned pass or by OpenNMT's own."""

from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tagbench.data.text.vocabulary import PAD
from tagbench.engine.batches import Batch
from tagbench.engine.model import Model
from tagbench.engine.tuned.cell import dropout
from tagbench.engine.tuned.decoder import Weights, decode
from tagbench.engine.tuned.encoder import encode
from tagbench.engine.tuned.generator import cross_entropy
from tagbench.engine.tuned.products import linear


class Counts(NamedTuple):
    nats: Tensor
    correct: Tensor


class Loss(NamedTuple):
    objective: Tensor  # Nats for each sentence, as in OpenNMT: that is what makes SGD work at rate 1.
    nats: Tensor  # Without label smoothing.
    correct: Tensor

    @property
    def counts(self) -> Counts:
        """They outlive the step, as the objective must not: it holds the whole autograd graph."""
        return Counts(self.nats, self.correct)


def _summed(batch: Batch, objective: Tensor, nats: Tensor, correct: Tensor) -> Loss:
    """From the tokens in order of time step, so that tags come first."""
    tags = batch.given * len(batch.target)
    return Loss(objective, nats[tags:].sum(), correct[tags:].sum())


def _generated(model: Model, batch: Batch, outputs: Tensor, dtype: torch.dtype, smoothing: float) -> Loss:
    logits = linear(outputs, model.generator.weight.to(dtype), model.generator.bias)
    targets, sentences = batch.by_step(batch.target[:, 1:]), (batch.target[:, 1] != PAD).sum()
    return _summed(batch, *cross_entropy(logits, targets, (targets != PAD) / sentences, smoothing))


def tuned_loss(model: Model, batch: Batch, dtype: torch.dtype, smoothing: float = 0) -> Loss:
    rate = model.decoder.dropout.p if model.training else 0
    encoded = encode(model, batch.source, batch.source_lengths, dtype)
    embeddings = model.decoder.embeddings.make_embedding(batch.by_step(batch.target[:, :-1]).view(1, -1, 1))[0]
    outputs = decode(Weights.of(model, dtype), encoded, dropout(embeddings, rate), batch.live, rate)
    return _generated(model, batch, outputs, dtype, smoothing)


def stock_loss(model: Model, batch: Batch, dtype: torch.dtype = torch.float32, smoothing: float = 0) -> Loss:
    """In fp32 it is OpenNMT's throughout. bf16 is for the generator's products, and a Transformer's.

    Under autocast a recurrent model would keep its states, and sum its gradients over time, in bf16.
    """
    is_reduced, is_recurrent = dtype != torch.float32, hasattr(model.decoder, "rnn")
    with torch.autocast(batch.source.device.type, dtype) if is_reduced and not is_recurrent else nullcontext():
        outputs, _ = model(batch.source, batch.target[..., None], batch.source_lengths)
    if is_reduced:
        return _generated(model, batch, batch.by_step(outputs), dtype, smoothing)
    logits, targets = model.generator(batch.by_step(outputs)), batch.by_step(batch.target[:, 1:])
    scores = logits.log_softmax(1)
    nats = functional.nll_loss(scores, targets, reduction="none")
    smoothed = nats.lerp(-scores.mean(1), smoothing) if smoothing else nats
    return _summed(batch, smoothed.sum() / len(batch.target), nats.detach(), logits.argmax(1) == targets)
