"""The tuned architecture for LSTM models without attention, or with general or dot attention."""

import torch
from torch import Tensor

from tagbench.engine.architecture import Architecture, DecodingSteps
from tagbench.engine.batches import Batch
from tagbench.engine.loss import Loss, fused_generator_loss
from tagbench.engine.model import Model
from tagbench.engine.tuned.decoder import attention_source, decoder_step, decoder_weights
from tagbench.engine.tuned.dropout import dropout
from tagbench.engine.tuned.encoder import encode
from tagbench.engine.tuned.products import linear, pack, product
from tagbench.engine.tuned.teacher_forcing import decode_references


class TunedLstm(Architecture):
    """An LSTM model computed by our own encoder, decoder and loss. It equals OpenNMT's pass, but for rounding."""

    def loss(self, batch: Batch, label_smoothing: float | None = None) -> Loss:
        model = self.model
        dropout_rate = model.decoder.dropout.p if model.training else 0
        encoded = encode(model, batch.source, batch.source_lengths, self.dtype)
        previous_tokens = batch.by_step(batch.target[:, :-1])  # [tokens]
        embeddings = model.decoder.embeddings.make_embedding(previous_tokens.view(1, -1, 1))[0]  # [tokens, embedding]
        embeddings = dropout(embeddings, dropout_rate)
        weights = decoder_weights(model, self.dtype)
        outputs = decode_references(weights, encoded, embeddings, batch.rows_per_step, dropout_rate)  # [tokens, hidden]
        return fused_generator_loss(model, batch, outputs, self.dtype, label_smoothing)

    def decoding_steps(self, rows: int) -> DecodingSteps:
        return _LstmSteps(self.model, self.dtype, rows)


class _LstmSteps(DecodingSteps):
    """Next-token logits from the tuned decoder. The rows of a sentence share one copy of its source."""

    def __init__(self, model: Model, dtype: torch.dtype, rows: int) -> None:
        self._model = model
        self._dtype = dtype
        self._weights = decoder_weights(model, dtype)
        self._recurrent = [pack(weight, rows) for weight in self._weights.recurrent]
        self._generator_weight = pack(model.generator.weight.to(dtype), rows)
        self._generator_bias = model.generator.bias.to(dtype)

    def begin(self, source: Tensor, lengths: Tensor) -> None:
        encoded = encode(self._model, source, lengths, self._dtype)
        self._source = attention_source(self._weights, encoded)
        self._output = torch.zeros_like(encoded.hidden[0])  # [rows, hidden], like each layer's two states.
        self._hidden = encoded.hidden
        self._cell_state = encoded.cell_state

    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        self._output = self._output.index_select(0, rows)
        self._hidden = [state.index_select(0, rows) for state in self._hidden]
        self._cell_state = [state.index_select(0, rows) for state in self._cell_state]
        if sentences is not None and self._source is not None:
            self._source = self._source.select(sentences)

    def logits(self, tokens: Tensor) -> Tensor:
        embeddings = self._model.decoder.embeddings.word_lut(tokens)  # [rows, embedding]
        first_bias, *upper_biases = self._weights.biases
        token_gates = linear(embeddings, self._weights.embedding, first_bias)  # [rows, 4 * hidden]
        offsets = [token_gates, *upper_biases]
        step = decoder_step(self._recurrent, offsets, self._source, self._output, self._hidden, self._cell_state)
        self._output = step.output
        self._hidden = [layer.hidden for layer in step.layers]
        self._cell_state = [layer.cell_state for layer in step.layers]
        return product(step.output, self._generator_weight, self._generator_bias).float()
