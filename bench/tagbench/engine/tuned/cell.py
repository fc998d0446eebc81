"""The element-wise part of one LSTM time step, which follows its matrix products: forwards and backwards.

A GPU has one fused kernel for each of the two. On a CPU they are written out. `d_x` is the gradient of `x`.
"""

from typing import NamedTuple

import torch
from torch import Tensor

aten = torch.ops.aten
_MINUS_ONE = torch.tensor(-1.0)


def tanh(values: Tensor) -> Tensor:
    """tanh(x), which a CPU computes as 2 sigmoid(2x) - 1: torch's sigmoid is up to nine times faster there."""
    if not values.is_cpu:
        return values.tanh()
    doubled = values + values
    return _sigmoid_to_tanh(doubled.sigmoid_())


def _sigmoid_to_tanh(sigmoid: Tensor) -> Tensor:
    """Turn sigmoid(2x) into tanh(x), in place."""
    return torch.add(_MINUS_ONE, sigmoid, alpha=2, out=sigmoid)


class CellStep(NamedTuple):
    """What an LSTM cell computed in one time step. The states are [..., hidden]."""

    hidden: Tensor
    cell_state: Tensor
    previous_cell_state: Tensor
    activations: tuple[Tensor, ...]  # The gates after activation, in the form that `cell_backward` needs.


def cell_forward(gates: Tensor, offset: Tensor, previous_cell_state: Tensor) -> CellStep:
    """The new states of an LSTM whose gates, before activation, are `gates + offset`.

    That sum is [..., 4 * hidden], in torch's order: input, forget, candidate, output. `gates` is overwritten.
    """
    if _has_fused_cell(gates):
        return _fused_forward(gates, offset, previous_cell_state)
    gates = gates.add_(offset).float()
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, -1)  # Views of `gates`.
    # The candidate needs tanh. Doubled, it can share one call of sigmoid with the other three.
    candidate.add_(candidate)
    gates.sigmoid_()
    _sigmoid_to_tanh(candidate)

    cell_state = forget_gate * previous_cell_state
    cell_state.addcmul_(input_gate, candidate)
    tanh_cell_state = tanh(cell_state)
    hidden = output_gate * tanh_cell_state
    activations = (input_gate, forget_gate, candidate, output_gate, tanh_cell_state)
    return CellStep(hidden, cell_state, previous_cell_state, activations)


def cell_backward(step: CellStep, d_hidden: Tensor, d_cell_state: Tensor) -> Tensor:
    """The gradient of the gates before activation, [..., 4 * hidden].

    `d_cell_state` is overwritten with the gradient of the previous cell state.
    """
    if _has_fused_cell(d_hidden):
        return _fused_backward(step, d_hidden, d_cell_state)
    input_gate, forget_gate, candidate, output_gate, tanh_cell_state = step.activations
    d_cell_state.add_(aten.tanh_backward.default(d_hidden * output_gate, tanh_cell_state))
    d_gates = (
        aten.sigmoid_backward.default(d_cell_state * candidate, input_gate),
        aten.sigmoid_backward.default(d_cell_state * step.previous_cell_state, forget_gate),
        aten.tanh_backward.default(d_cell_state * input_gate, candidate),
        aten.sigmoid_backward.default(d_hidden * tanh_cell_state, output_gate),
    )
    d_cell_state.mul_(forget_gate)
    return torch.cat(d_gates, -1)


def _has_fused_cell(tensor: Tensor) -> bool:
    return not tensor.is_cpu


def _as_matrices(*tensors: Tensor) -> list[Tensor]:
    """Each tensor as [rows, width] in fp32, which is how the fused kernels take them."""
    return [tensor.float().flatten(end_dim=-2) for tensor in tensors]


def _fused_forward(gates: Tensor, offset: Tensor, previous_cell_state: Tensor) -> CellStep:
    operands = _as_matrices(gates, offset.expand_as(gates), previous_cell_state)
    hidden, cell_state, activations = aten._thnn_fused_lstm_cell.default(*operands)
    shape = previous_cell_state.shape
    return CellStep(hidden.view(shape), cell_state.view(shape), previous_cell_state, (activations,))


def _fused_backward(step: CellStep, d_hidden: Tensor, d_cell_state: Tensor) -> Tensor:
    operands = _as_matrices(d_hidden, d_cell_state, step.previous_cell_state, step.cell_state, *step.activations)
    has_bias = False
    gradients: list[Tensor] = aten._thnn_fused_lstm_cell_backward_impl.default(*operands, has_bias)
    d_gates, d_previous_cell_state, _ = gradients
    d_cell_state.copy_(d_previous_cell_state.view_as(d_cell_state))
    return d_gates.view(*d_cell_state.shape[:-1], -1)
