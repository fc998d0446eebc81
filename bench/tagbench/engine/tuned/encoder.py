"""The recurrent encoder.

Its time loops need no special case for padding. Each direction is given the words in the order that it reads them,
with the padding last, and a sentence's final state is taken from the time step of its last word.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from tagbench.engine.model import Model
from tagbench.engine.tuned.cells import CELLS
from tagbench.engine.tuned.directions import run_directions
from tagbench.engine.tuned.dropout import dropout
from tagbench.engine.tuned.time_loop import State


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
        inputs = [values, values.index_select(0, mirrored_tokens)] if rnn.bidirectional else [values]
        parameters = rnn.all_weights[layer * directions : (layer + 1) * directions]
        results = run_directions(CELLS[rnn.mode], parameters, inputs, batch)
        outputs, last_hidden, last_memory = [], [], []
        for direction, (hidden, memory) in enumerate(results):
            is_backward = direction == 1
            outputs.append(hidden.index_select(0, mirrored_tokens) if is_backward else hidden)
            last_hidden.append(hidden.index_select(0, last_tokens))
            last_memory.append(memory.index_select(0, last_tokens))
        values = torch.cat(outputs, 1)
        states.append(State(torch.cat(last_hidden, 1), torch.cat(last_memory, 1)))
    outputs_by_sentence = values.view(longest, batch, -1).transpose(0, 1).contiguous()
    return EncodedSource(outputs_by_sentence, is_padding.T, states)
