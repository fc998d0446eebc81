"""The recurrent encoder.

Its time loops need no special case for padding. Each direction is given the words in the order that it reads them,
with the padding last, and a sentence's final state is taken from the time step of its last word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tagbench.engine.model import Model
from tagbench.engine.tuned.cells import CELLS, Cell
from tagbench.engine.tuned.dropout import dropout
from tagbench.engine.tuned.products import linear
from tagbench.engine.tuned.time_loop import RecurrentLayer, State, StepLinear, TimeLoop


class EncodedSource(NamedTuple):
    """The encoder's results. Directions are concatenated, so `hidden` in a shape is the decoder's width."""

    outputs: Tensor  # [batch, source, hidden]
    is_padding: Tensor  # [batch, source]
    states: list[State]  # For each layer, after the whole sentence.


def encode(model: Model, source: Tensor, lengths: Tensor, dtype: torch.dtype) -> EncodedSource:
    """Run the model's encoder over `source`, [batch, source, word and features], with products in `dtype`."""
    rnn = model.encoder.rnn
    directions = 2 if rnn.bidirectional else 1
    dropout_rate = rnn.dropout if model.training else 0
    batch, longest, _ = source.shape
    # A token is one position of one sentence, and they are numbered by time step: position * batch + sentence.
    sentences = torch.arange(batch, device=source.device)
    positions = torch.arange(longest, device=source.device)[:, None]
    is_padding = positions >= lengths  # [source, batch]
    mirrored_positions = torch.where(is_padding, positions, lengths - 1 - positions)
    mirrored_tokens = (mirrored_positions * batch + sentences).flatten()
    last_tokens = (lengths - 1) * batch + sentences

    values = model.encoder.embeddings.make_embedding(source.transpose(0, 1)).flatten(0, 1)  # [tokens, embedding]
    states = []
    for layer in range(rnn.num_layers):
        values = dropout(values.to(dtype), dropout_rate)
        outputs, last_hidden, last_memory = [], [], []
        for direction in range(directions):
            is_backward = direction == 1
            inputs = values.index_select(0, mirrored_tokens) if is_backward else values
            hidden, memory = _run(CELLS[rnn.mode], rnn.all_weights[layer * directions + direction], inputs, batch)
            outputs.append(hidden.index_select(0, mirrored_tokens) if is_backward else hidden)
            last_hidden.append(hidden.index_select(0, last_tokens))
            last_memory.append(memory.index_select(0, last_tokens))
        values = torch.cat(outputs, 1)
        states.append(State(torch.cat(last_hidden, 1), torch.cat(last_memory, 1)))
    outputs_by_sentence = values.view(longest, batch, -1).transpose(0, 1).contiguous()
    return EncodedSource(outputs_by_sentence, is_padding.T, states)


def _run(cell: Cell, parameters: Sequence[Tensor], inputs: Tensor, batch: int) -> tuple[Tensor, ...]:
    """One direction of one layer over `inputs`, [tokens, width]: the hidden state and the memory at each token."""
    input_weight, hidden_weight, input_bias, hidden_bias = parameters
    zeros = hidden_weight.new_zeros(batch, hidden_weight.shape[1])
    recurrent = StepLinear(hidden_weight, hidden_bias, inputs.dtype, batch)
    loop = _Direction(RecurrentLayer(cell, recurrent, State(zeros.to(inputs.dtype), zeros)), batch)
    return loop(linear(inputs, input_weight, input_bias))


class _Direction(TimeLoop):
    """One layer's time steps, each of `batch` rows."""

    def __init__(self, layer: RecurrentLayer, batch: int) -> None:
        self.parts = [layer]
        self._layer = layer
        self._batch = batch

    def forward(self, gates: Tensor) -> tuple[Tensor, ...]:
        hidden, memory = [], []
        for step_gates in gates.split(self._batch):
            hidden.append(self._layer.forward(step_gates))
            memory.append(self._layer.state.memory)
        return torch.cat(hidden), torch.cat(memory)

    def backward(self, d_outputs: Sequence[Tensor]) -> Tensor:
        d_hidden, d_memory = d_outputs
        steps = list(zip(d_hidden.split(self._batch), d_memory.split(self._batch), strict=True))
        d_gates = [self._layer.backward(*step) for step in reversed(steps)]
        return torch.cat(d_gates[::-1])
