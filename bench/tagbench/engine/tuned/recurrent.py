"""The tuned architecture for LSTM and GRU models, with any kind of attention or none."""

import torch
from torch import Tensor

from tagbench.engine.architecture import Architecture, DecodingSteps
from tagbench.engine.batches import Batch
from tagbench.engine.loss import Loss, fused_generator_loss
from tagbench.engine.model import Model
from tagbench.engine.tuned.decoder import Decoder, TeacherForcing
from tagbench.engine.tuned.dropout import dropout
from tagbench.engine.tuned.encoder import encode
from tagbench.engine.tuned.products import PackedLinear, linear


class TunedRecurrent(Architecture):
    """A recurrent model computed by our own encoder, decoder and loss. It equals OpenNMT's pass, but for rounding."""

    def loss(self, batch: Batch, label_smoothing: float | None = None) -> Loss:
        model = self.model
        decoder = Decoder(model, self.dtype, rows=len(batch.target))
        decoder.begin(encode(model, batch.source, batch.source_lengths, self.dtype))
        previous_tokens = batch.by_step(batch.target[:, :-1])  # [tokens]
        embeddings = model.decoder.embeddings.word_lut(previous_tokens).to(self.dtype)  # [tokens, embedding]
        embeddings = dropout(embeddings, model.decoder.dropout.p if model.training else 0)
        token_gates = linear(embeddings, decoder.token_weight, decoder.token_bias)
        (outputs,) = TeacherForcing(decoder, batch.rows_per_step)(token_gates)  # [tokens, hidden]
        return fused_generator_loss(model, batch, outputs, self.dtype, label_smoothing)

    def decoding_steps(self, rows: int) -> DecodingSteps:
        return _RecurrentSteps(self.model, self.dtype, rows)


class _RecurrentSteps(DecodingSteps):
    """Next-token logits from the tuned decoder."""

    def __init__(self, model: Model, dtype: torch.dtype, rows: int) -> None:
        self._model = model
        self._dtype = dtype
        self._decoder = Decoder(model, dtype, rows)
        self._token_gates = PackedLinear(self._decoder.token_weight, self._decoder.token_bias, dtype, rows)
        self._generator = PackedLinear(model.generator.weight, model.generator.bias, dtype, rows)

    def begin(self, source: Tensor, lengths: Tensor) -> None:
        self._decoder.begin(encode(self._model, source, lengths, self._dtype))

    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        self._decoder.select_rows(rows)
        if sentences is not None:
            self._decoder.select_sentences(sentences)

    def logits(self, tokens: Tensor) -> Tensor:
        embeddings = self._model.decoder.embeddings.word_lut(tokens).to(self._dtype)  # [rows, embedding]
        return self._generator(self._decoder.forward(self._token_gates(embeddings)))
