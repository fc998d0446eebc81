"""The LSTM encoder, with both directions of a layer in one time loop. `d_x` is the gradient of `x`.

Padding needs no special case in the loop: at a padded position the input gate is forced to 0 and the forget gate
to 1. The cell state therefore passes through padding unchanged, and the backward direction, which meets padding
first, is still in its zero state when the sentence begins.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tagbench.engine.model import Model
from tagbench.engine.tuned.cell import cell_backward, cell_forward
from tagbench.engine.tuned.dropout import dropout
from tagbench.engine.tuned.products import linear, pack, product, weight_gradient

GATE_SATURATION = 1e4  # A sigmoid is exactly 1 at this, and exactly 0 at its negative.


class EncodedSource(NamedTuple):
    """The encoder's results. Directions are concatenated, so `hidden` in a shape is the decoder's width."""

    outputs: Tensor  # [batch, source, hidden]
    is_padding: Tensor  # [batch, source]
    hidden: list[Tensor]  # For each layer, [batch, hidden] after the whole sentence.
    cell_state: list[Tensor]  # Likewise.


def encode(model: Model, source: Tensor, lengths: Tensor, dtype: torch.dtype) -> EncodedSource:
    """Run the model's encoder over `source`, [batch, source, word and features], with products in `dtype`."""
    rnn = model.encoder.rnn
    dropout_rate = rnn.dropout if model.training else 0
    batch, longest, _ = source.shape
    is_padding = torch.arange(longest, device=source.device) >= lengths[:, None]
    padding_offset = _padding_offset(is_padding, rnn.hidden_size, dtype)
    last_position = (lengths - 1).view(1, batch, 1).expand(-1, -1, rnn.hidden_size)

    values = model.encoder.embeddings.make_embedding(source.transpose(0, 1))  # [source, batch, embedding]
    final_hidden, final_cell_state = [], []
    for layer in range(rnn.num_layers):
        values = dropout(values, dropout_rate).to(dtype)
        outputs, cell_state = _run_layer(rnn, layer, values, padding_offset)
        by_direction = outputs.unbind(1)  # Each is [source, batch, hidden], in the order that it read the source.
        output_parts = [by_direction[0]]
        if rnn.bidirectional:
            output_parts.append(by_direction[1].flip(0))
        values = torch.cat(output_parts, -1)

        final_parts = [by_direction[0].gather(0, last_position)[0]]
        if rnn.bidirectional:
            final_parts.append(by_direction[1][-1])
        final_hidden.append(torch.cat(final_parts, -1))
        final_cell_state.append(torch.cat(cell_state.unbind(), -1))
    return EncodedSource(values.transpose(0, 1), is_padding, final_hidden, final_cell_state)


def _padding_offset(is_padding: Tensor, hidden_size: int, dtype: torch.dtype) -> Tensor:
    """What to add to the gates, [source, batch, 4 * hidden], so that padding leaves the cell state as it is."""
    # Filled in place, because a CUDA graph cannot copy a list of numbers from the host.
    offset = torch.zeros(4, hidden_size, dtype=dtype, device=is_padding.device)
    offset[0].fill_(-GATE_SATURATION)  # The input gate.
    offset[1].fill_(GATE_SATURATION)  # The forget gate.
    return is_padding.T[..., None] * offset.flatten()


def _run_layer(rnn: Any, layer: int, inputs: Tensor, padding_offset: Tensor) -> tuple[Tensor, Tensor]:
    """One layer of a `torch.nn.LSTM` over `inputs`, [source, batch, width]. Gives what `_Recurrence` gives."""
    directions = 2 if rnn.bidirectional else 1
    input_gates, recurrent_weights = [], []
    for direction in range(directions):
        w_ih, w_hh, b_ih, b_hh = rnn.all_weights[layer * directions + direction]
        gates = linear(inputs, w_ih.to(inputs.dtype), b_ih + b_hh) + padding_offset  # [source, batch, 4 * hidden]
        if direction == 1:  # The backward direction.
            gates = gates.flip(0)
        input_gates.append(gates)
        recurrent_weights.append(w_hh.to(inputs.dtype))
    result: tuple[Tensor, Tensor] = _Recurrence.apply(torch.stack(input_gates, 1), *recurrent_weights)
    return result


def _product_by_direction(rows: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """Multiply each direction's rows by its own weight: from [direction, batch, in] to [direction, batch, out]."""
    return torch.stack([product(part, weight) for part, weight in zip(rows, weights, strict=True)])


class _Recurrence(torch.autograd.Function):
    """The time loop of one layer.

    It takes the inputs' share of the gates, [time, direction, batch, 4 * hidden], and each direction's recurrent
    weight. It gives the hidden states, [time, direction, batch, hidden], and the last cell state.
    """

    @staticmethod
    def forward(ctx: Any, input_gates: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
        _, directions, batch, gates_width = input_gates.shape
        packed = [pack(weight, batch) for weight in weights]
        hidden = torch.zeros(directions, batch, gates_width // 4, device=input_gates.device)
        cell_state = hidden
        steps, previous_hiddens = [], []
        for step_gates in input_gates:
            previous_hidden = hidden.to(input_gates.dtype)
            recurrent_gates = _product_by_direction(previous_hidden, packed)
            step = cell_forward(recurrent_gates, step_gates, cell_state)
            hidden = step.hidden
            cell_state = step.cell_state
            steps.append(step)
            previous_hiddens.append(previous_hidden)
        ctx.weights = weights
        ctx.steps = steps
        ctx.previous_hiddens = previous_hiddens
        return torch.stack([step.hidden for step in steps]), cell_state.clone()

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor, d_last_cell_state: Tensor) -> tuple[Tensor, ...]:
        length, directions, batch, width = d_outputs.shape
        packed = [pack(weight.T, batch) for weight in ctx.weights]
        d_gates = ctx.weights[0].new_empty(directions, length, batch, 4 * width)
        d_hidden = torch.zeros_like(d_last_cell_state)
        d_cell_state = d_last_cell_state.clone()  # `cell_backward` takes it back one time step, in place.
        for time in reversed(range(length)):
            d_hidden.add_(d_outputs[time])
            d_step_gates = d_gates[:, time]
            d_step_gates.copy_(cell_backward(ctx.steps.pop(), d_hidden, d_cell_state))
            d_hidden = _product_by_direction(d_step_gates, packed).float()

        previous_hiddens = torch.stack(ctx.previous_hiddens, 1).flatten(1, 2)  # [direction, time * batch, hidden]
        d_weights = map(weight_gradient, d_gates.flatten(1, 2), previous_hiddens)
        return d_gates.transpose(0, 1), *d_weights
