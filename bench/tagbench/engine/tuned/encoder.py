"""The LSTM encoder, with its directions side by side in one time loop."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from tagbench.engine.model import Model
from tagbench.engine.tuned.cell import cell_backward, cell_forward, dropout
from tagbench.engine.tuned.products import linear, pack, product, weight_gradient

SHUT = 1e4  # Enough to saturate a gate exactly.


class Encoded(NamedTuple):
    outputs: Tensor  # [batch, source, hidden]
    padding: Tensor  # [batch, source]
    hidden: list[Tensor]  # For each layer, [batch, hidden] after the whole sentence.
    memory: list[Tensor]


class _Recurrence(torch.autograd.Function):
    """From each step's input to the gates, [time, direction, batch, 4 * hidden], to its hidden state."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
        _, directions, batch, width = inputs.shape
        packed = [pack(weight, batch) for weight in weights]
        hidden = memory = torch.zeros(directions, batch, width // 4, device=inputs.device)
        ctx.weights, ctx.cells, ctx.rows = weights, [], []
        for step in inputs:
            rows = hidden.to(inputs.dtype)
            gates = torch.stack([product(*both) for both in zip(rows, packed, strict=True)])
            cell = cell_forward(gates, step, memory)
            hidden, memory = cell.hidden, cell.memory
            ctx.cells.append(cell)
            ctx.rows.append(rows)
        return torch.stack([cell.hidden for cell in ctx.cells]), memory.clone()

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor, d_memory: Tensor) -> tuple[Tensor, ...]:
        time, directions, batch, width = d_outputs.shape
        packed = [pack(weight.T, batch) for weight in ctx.weights]
        d_inputs = ctx.weights[0].new_empty(directions, time, batch, 4 * width)
        d_hidden, d_memory = torch.zeros_like(d_memory), d_memory.clone()
        for step in reversed(range(time)):
            d_gates = d_inputs[:, step]
            d_gates.copy_(cell_backward(ctx.cells.pop(), d_hidden.add_(d_outputs[step]), d_memory))
            d_hidden = torch.stack([product(*both) for both in zip(d_gates, packed, strict=True)]).float()
        rows = torch.stack(ctx.rows, 1).flatten(1, 2)
        return d_inputs.transpose(0, 1), *map(weight_gradient, d_inputs.flatten(1, 2), rows)


def encode(model: Model, source: Tensor, lengths: Tensor, dtype: torch.dtype) -> Encoded:
    """Padding needs no case in the loop: there the input gate is shut and the forget gate open.

    So the memory passes through it unchanged, and the backward direction, which meets padding first,
    is still in its zero state when the sentence begins.
    """
    rnn = model.encoder.rnn
    rate = rnn.dropout if model.training else 0
    batch, time, _ = source.shape
    padding = torch.arange(time, device=source.device) >= lengths[:, None]
    # Filled in place, because a CUDA graph cannot copy a list of numbers from the host.
    hold = torch.zeros(4, rnn.hidden_size, dtype=dtype, device=source.device)
    hold[0].fill_(-SHUT)
    hold[1].fill_(SHUT)
    hold = padding.T[..., None] * hold.flatten()  # [source, batch, 4 * hidden]
    last = (lengths - 1).view(1, batch, 1).expand(-1, -1, rnn.hidden_size)

    values = model.encoder.embeddings.make_embedding(source.transpose(0, 1))  # [source, batch, embedding]
    directions = 1 + rnn.bidirectional
    hidden, memory = [], []
    for layer in range(rnn.num_layers):
        values = dropout(values, rate).to(dtype)
        inputs, recurrent = [], []
        for backward in range(directions):
            w_ih, w_hh, b_ih, b_hh = rnn.all_weights[layer * directions + backward]
            gates = linear(values, w_ih.to(dtype), b_ih + b_hh) + hold
            inputs.append(gates.flip(0) if backward else gates)
            recurrent.append(w_hh.to(dtype))
        outputs, final_memory = _Recurrence.apply(torch.stack(inputs, 1), *recurrent)
        ahead, *behind = outputs.unbind(1)
        values = torch.cat([ahead, *(states.flip(0) for states in behind)], -1)
        hidden.append(torch.cat([ahead.gather(0, last)[0], *(states[-1] for states in behind)], -1))
        memory.append(torch.cat(final_memory.unbind(), -1))
    return Encoded(values.transpose(0, 1), padding, hidden, memory)
