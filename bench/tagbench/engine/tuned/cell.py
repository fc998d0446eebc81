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
    return _finish_tanh((values + values).sigmoid_()) if values.is_cpu else values.tanh()


def _has_fused_cell(tensor: Tensor) -> bool:
    return not tensor.is_cpu


class Cell(NamedTuple):
    """What a step computed. The states are [..., hidden]."""

    hidden: Tensor
    memory: Tensor
    previous_memory: Tensor
    activations: tuple[Tensor, ...]  # For the backward pass, in the form that its kernel takes.


def _rows(*tensors: Tensor) -> list[Tensor]:
    """The fused kernels take matrices, all of one type."""
    return [tensor.float().flatten(end_dim=-2) for tensor in tensors]


def cell_forward(gates: Tensor, offset: Tensor, previous_memory: Tensor) -> Cell:
    """`gates + offset` is [..., 4 * hidden], before activation and in torch's order. `gates` is overwritten."""
    if _has_fused_cell(gates):
        operands = _rows(gates, offset.expand_as(gates), previous_memory)
        hidden, memory, activations = aten._thnn_fused_lstm_cell.default(*operands)
        return Cell(hidden.view_as(previous_memory), memory.view_as(previous_memory), previous_memory, (activations,))
    gates = gates.add_(offset).float()
    input, forget, candidate, output = gates.chunk(4, -1)
    candidate.add_(candidate)
    gates.sigmoid_()
    _finish_tanh(candidate)
    memory = (forget * previous_memory).addcmul_(input, candidate)
    squashed = tanh(memory)
    return Cell(output * squashed, memory, previous_memory, (input, forget, candidate, output, squashed))


def cell_backward(cell: Cell, d_hidden: Tensor, d_memory: Tensor) -> Tensor:
    """Give the gradient of the gates, and turn `d_memory` into that of the previous memory."""
    if _has_fused_cell(d_hidden):
        operands = _rows(d_hidden, d_memory, cell.previous_memory, cell.memory, *cell.activations)
        fused: list[Tensor] = aten._thnn_fused_lstm_cell_backward_impl.default(*operands, False)
        d_memory.copy_(fused[1].view_as(d_memory))
        return fused[0].view(*d_memory.shape[:-1], -1)
    input, forget, candidate, output, squashed = cell.activations
    d_memory.add_(aten.tanh_backward.default(d_hidden * output, squashed))
    d_gates = (
        aten.sigmoid_backward.default(d_memory * candidate, input),
        aten.sigmoid_backward.default(d_memory * cell.previous_memory, forget),
        aten.tanh_backward.default(d_memory * input, candidate),
        aten.sigmoid_backward.default(d_hidden * squashed, output),
    )
    d_memory.mul_(forget)
    return torch.cat(d_gates, -1)


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """0 or 1 / (1 - rate) for each element. One 64-bit draw serves four: `bernoulli_` is far slower."""
    size = like.numel()
    draws = torch.empty((size + 3) // 4, dtype=torch.int64, device=like.device).random_(-(2**63), None)
    uniform = draws.view(torch.int16)[:size].view(like.shape).to(torch.float32)
    return uniform.ge_(round(rate * 2**16) - 2**15).mul_(1 / (1 - rate))


def dropout(values: Tensor, rate: float) -> Tensor:
    return values * dropout_mask(values, rate) if rate else values
