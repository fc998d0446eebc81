"""One LSTM time step after its matrix products, forwards and backwards; and dropout."""

from typing import NamedTuple

import torch
from torch import Tensor

aten = torch.ops.aten
_MINUS_ONE = torch.tensor(-1.0)


def _finish_tanh(sigmoid: Tensor) -> Tensor:
    """tanh(x) = 2 sigmoid(2x) - 1. On a CPU, torch's sigmoid is up to nine times faster than its tanh."""
    return torch.add(_MINUS_ONE, sigmoid, alpha=2, out=sigmoid)


def tanh(values: Tensor) -> Tensor:
    return _finish_tanh((values + values).sigmoid_())


class Cell(NamedTuple):
    """What a step computed. Each is [..., hidden]."""

    hidden: Tensor
    memory: Tensor
    squashed: Tensor
    previous_memory: Tensor
    input: Tensor
    forget: Tensor
    candidate: Tensor
    output: Tensor


def cell_forward(gates: Tensor, previous_memory: Tensor) -> Cell:
    """`gates` is [..., 4 * hidden], before activation and in torch's order. It is overwritten."""
    input, forget, candidate, output = gates.chunk(4, -1)
    candidate.add_(candidate)
    gates.sigmoid_()
    _finish_tanh(candidate)
    memory = (forget * previous_memory).addcmul_(input, candidate)
    squashed = tanh(memory)
    return Cell(output * squashed, memory, squashed, previous_memory, input, forget, candidate, output)


def cell_backward(cell: Cell, d_hidden: Tensor, d_memory: Tensor) -> Tensor:
    """Give the gradient of the gates, and turn `d_memory` into that of the previous memory."""
    d_memory.add_(aten.tanh_backward.default(d_hidden * cell.output, cell.squashed))
    d_gates = (
        aten.sigmoid_backward.default(d_memory * cell.candidate, cell.input),
        aten.sigmoid_backward.default(d_memory * cell.previous_memory, cell.forget),
        aten.tanh_backward.default(d_memory * cell.input, cell.candidate),
        aten.sigmoid_backward.default(d_hidden * cell.squashed, cell.output),
    )
    d_memory.mul_(cell.forget)
    return torch.cat(d_gates, -1)


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """0 or 1 / (1 - rate) for each element. One 64-bit draw serves four: `bernoulli_` is far slower."""
    size = like.numel()
    draws = torch.empty((size + 3) // 4, dtype=torch.int64, device=like.device).random_(-(2**63), None)
    uniform = draws.view(torch.int16)[:size].view(like.shape).to(torch.float32)
    return uniform.ge_(round(rate * 2**16) - 2**15).mul_(1 / (1 - rate))


def dropout(values: Tensor, rate: float) -> Tensor:
    return values * dropout_mask(values, rate) if rate else values
