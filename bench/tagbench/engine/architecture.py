"""An architecture: an OpenNMT model together with one way of computing it, stock or tuned.

Training, validation, the GPU's graphs and checks, beam search, attention maps and export all take one of these,
and never ask which kind it is. `stock.py` has the kind that runs OpenNMT's own code, `tuned/` has the faster ones,
and `loading.py` chooses among them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from tagbench.data.text.vocabulary import Vocabulary
from tagbench.engine.batches import Batch
from tagbench.engine.device import DTYPES
from tagbench.engine.loss import Loss
from tagbench.engine.model import Model
from tagbench.engine.recipe import Network


class DecodingSteps(ABC):
    """A decoder as beam search drives it, one target token at a time.

    It keeps a state for each row. A row is one hypothesis, and the hypotheses of a sentence are adjacent rows.
    """

    @abstractmethod
    def begin(self, source: Tensor, lengths: Tensor) -> None:
        """Encode `source`, [sentences, source, word and features], and start with one row for each sentence."""

    @abstractmethod
    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        """Go on with the states of these rows, in this order. A row may be named several times.

        `sentences` has the positions of the sentences that remain, or is None if all of them do.
        """

    @abstractmethod
    def logits(self, tokens: Tensor) -> Tensor:
        """Read each row's last token, [rows], and give the logits of its next one: [rows, vocabulary]."""


@dataclass(frozen=True)
class Architecture(ABC):
    """A model on a device, with the code that gives its loss and its decoding steps.

    The parameters always belong to OpenNMT's `model`, so one architecture can take another's place at any step.
    """

    network: Network  # Its `tuned` and `precision` say how this object computes.
    vocabulary: Vocabulary
    model: Model
    device: torch.device

    @property
    def dtype(self) -> torch.dtype:
        """The type of number in its matrix products."""
        return DTYPES[self.network.precision]

    @abstractmethod
    def loss(self, batch: Batch, label_smoothing: float | None = None) -> Loss:
        """The loss of a batch that is on the model's device. Dropout applies if the model is in training mode."""

    @abstractmethod
    def decoding_steps(self, rows: int) -> DecodingSteps:
        """A decoder over the model's present weights, prepared for about so many rows at a time."""

    def attention(self, batch: Batch) -> Tensor:
        """The attention of each target token over the source, [batch, target, source], by OpenNMT's own pass.

        A Transformer's is its last layer's mean over the heads.
        """
        options = self.network.options.effective
        self.model.decoder.alignment_layer = -1
        target = batch.target[..., None]  # [batch, target, 1]: OpenNMT expects a dimension of features.
        _, by_kind = self.model(batch.source, target, batch.source_lengths, with_align=options.is_transformer)
        attention: Tensor = by_kind["align" if options.is_transformer else "std"]
        if options.input_feed:  # That decoder gives [target, batch, source].
            return attention.transpose(0, 1)
        return attention
