"""The recurrent decoder: one time step, as both training and beam search take it, and training's loop over them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tagbench.engine.model import Model
from tagbench.engine.tuned.cells import CELLS
from tagbench.engine.tuned.decoder_attention import attention_of
from tagbench.engine.tuned.encoder import EncodedSource
from tagbench.engine.tuned.time_loop import (
    Part,
    RecurrentLayer,
    State,
    StepDropout,
    StepLinear,
    TimeLoop,
    first_rows,
    with_zero_rows,
)


class Decoder:
    """A model's decoder with products in `dtype`, on at most about so many `rows`. `begin` starts it on a batch.

    The first layer's input is the previous token's embedding and, with input feeding, the last output beside it.
    The token's share of the gates is left to the caller, because training computes it for all time steps at once.
    """

    def __init__(self, model: Model, dtype: torch.dtype, rows: int) -> None:
        decoder = model.decoder
        self._cell = CELLS[model.encoder.rnn.mode]
        self._dropout = StepDropout(decoder.dropout.p if model.training else 0)
        self._attention = attention_of(decoder, dtype, rows)

        parameters = _layer_parameters(decoder.rnn)
        self._recurrent = [StepLinear(weight, bias, dtype, rows) for _, weight, _, bias in parameters]
        self._upper_inputs = [StepLinear(weight, bias, dtype, rows) for weight, _, bias, _ in parameters[1:]]
        first_weight, _, self.token_bias, _ = parameters[0]
        embedding_size = decoder.embeddings.embedding_size
        self.token_weight, feed_weight = first_weight.split([embedding_size, first_weight.shape[1] - embedding_size], 1)
        self._feed = StepLinear(feed_weight, None, dtype, rows) if feed_weight.numel() else None

    def begin(self, encoded: EncodedSource) -> None:
        layers = zip(self._recurrent, encoded.states, strict=True)
        self._layers = [RecurrentLayer(self._cell, recurrent, state) for recurrent, state in layers]
        self._output = torch.zeros_like(encoded.states[0].hidden)
        self._d_output = self._output[:0]  # From the next time step, by input feeding.
        if self._attention:
            self._attention.begin(encoded)

    @property
    def parts(self) -> list[Part]:
        parts = [*self._layers, *self._upper_inputs, self._feed, self._attention]
        return [part for part in parts if part is not None]

    def select_rows(self, rows: Tensor) -> None:
        """Go on with the states of these rows."""
        self._output = self._output.index_select(0, rows)
        for layer in self._layers:
            layer.state = State(*(state.index_select(0, rows) for state in layer.state))

    def select_sentences(self, sentences: Tensor | slice) -> None:
        """Go on with these source sentences. All rows of a sentence share one copy of it."""
        if self._attention:
            self._attention.source = self._attention.source.select(sentences)

    def forward(self, token_gates: Tensor) -> Tensor:
        """One time step, from the token's share of the first gates, which may be overwritten, to the output."""
        gates = token_gates
        if self._feed:
            gates = self._feed.forward(first_rows(self._output, gates.shape[0]), onto=token_gates)
        values = self._layers[0].forward(gates)
        for layer, layer_input in zip(self._layers[1:], self._upper_inputs, strict=True):
            values = layer.forward(layer_input.forward(self._dropout.forward(values)))
        if self._attention:
            values = self._attention.forward(values)
        self._output = self._dropout.forward(values)
        return self._output

    def backward(self, d_output: Tensor) -> Tensor:
        """One time step back, from the gradient of its output to that of its `token_gates`."""
        if self._feed:
            d_output = d_output + with_zero_rows(self._d_output, d_output.shape[0])
        d_values = self._dropout.backward(d_output)
        if self._attention:
            d_values = self._attention.backward(d_values)
        for layer, layer_input in zip(reversed(self._layers[1:]), reversed(self._upper_inputs), strict=True):
            d_values = self._dropout.backward(layer_input.backward(layer.backward(d_values)))
        d_gates = self._layers[0].backward(d_values)
        if self._feed:
            self._d_output = self._feed.backward(d_gates)
        return d_gates


def _layer_parameters(rnn: Any) -> list[list[Tensor]]:
    """Each layer's w_ih, w_hh, b_ih and b_hh. With input feeding, OpenNMT keeps them in a stack of single cells."""
    if isinstance(rnn, torch.nn.RNNBase):
        return [list(layer) for layer in rnn.all_weights]
    return [list(cell.parameters()) for cell in rnn.layers]


class TeacherForcing(TimeLoop):
    """The decoder's time steps in training, where it reads the reference.

    A batch is sorted by target length, longest first, and a time step computes only the rows whose target has not
    ended. The gates and the outputs hold those rows of one time step after another.
    """

    def __init__(self, decoder: Decoder, rows_per_step: list[int]) -> None:
        self.parts = decoder.parts
        self._decoder = decoder
        self._rows_per_step = rows_per_step

    def forward(self, gates: Tensor) -> tuple[Tensor, ...]:
        outputs = []
        sentences = self._rows_per_step[0]
        for rows, step_gates in zip(self._rows_per_step, gates.split(self._rows_per_step), strict=True):
            if rows < sentences:  # Some targets have ended.
                self._decoder.select_sentences(slice(rows))
                sentences = rows
            outputs.append(self._decoder.forward(step_gates))
        return (torch.cat(outputs),)

    def backward(self, d_outputs: Sequence[Tensor]) -> Tensor:
        steps = d_outputs[0].split(self._rows_per_step)
        d_gates = [self._decoder.backward(d_output) for d_output in reversed(steps)]
        return torch.cat(d_gates[::-1])
