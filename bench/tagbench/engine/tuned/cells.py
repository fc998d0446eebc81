"""The element-wise part of an LSTM's or a GRU's time step, which follows its matrix products.

A cell has two states. `hidden` is what products read, in their precision. `memory` is what the cell itself reads at
the next step, in fp32: an LSTM's cell state, or a GRU's hidden state before it is rounded.

The gates are given before activation, as the input's share and the last hidden state's, each with its bias. They are
[rows, 4 * hidden] for an LSTM and [rows, 3 * hidden] for a GRU, in torch's order.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from tagbench.engine.tuned.dispatch import with_cpu_kernel, with_gpu_kernel

aten = torch.ops.aten


class CellStep(NamedTuple):
    """What a cell computed in one time step. The states are [rows, hidden]."""

    hidden: Tensor
    memory: Tensor
    saved: tuple[Tensor, ...]  # What the backward pass needs.


class CellGradients(NamedTuple):
    """The gradients of what a cell read in one time step."""

    input_gates: Tensor
    hidden_gates: Tensor
    previous_memory: Tensor


@with_cpu_kernel
@with_gpu_kernel
def lstm_forward(input_gates: Tensor, hidden_gates: Tensor, previous_memory: Tensor) -> CellStep:
    cell = aten._thnn_fused_lstm_cell.default
    hidden, memory, activations = cell(input_gates.float(), hidden_gates.float(), previous_memory)
    return CellStep(hidden.to(input_gates.dtype), memory, (previous_memory, memory, activations))


@with_cpu_kernel
@with_gpu_kernel
def lstm_backward(d_output: Tensor, d_hidden: Tensor, d_memory: Tensor, step: CellStep) -> CellGradients:
    """`d_output` is the hidden state's gradient from this time step, and the other two are from the next one."""
    has_bias = False
    cell = aten._thnn_fused_lstm_cell_backward_impl.default
    d_gates, d_previous_memory, _ = cell(d_output.float() + d_hidden, d_memory, *step.saved, has_bias)
    d_gates = d_gates.to(d_output.dtype)
    return CellGradients(d_gates, d_gates, d_previous_memory)


@with_cpu_kernel
@with_gpu_kernel
def gru_forward(input_gates: Tensor, hidden_gates: Tensor, previous_memory: Tensor) -> CellStep:
    memory, activations = aten._thnn_fused_gru_cell.default(input_gates.float(), hidden_gates.float(), previous_memory)
    return CellStep(memory.to(input_gates.dtype), memory, (activations,))


@with_cpu_kernel
@with_gpu_kernel
def gru_backward(d_output: Tensor, d_hidden: Tensor, d_memory: Tensor, step: CellStep) -> CellGradients:
    """As `lstm_backward`."""
    has_bias = False
    cell = aten._thnn_fused_gru_cell_backward.default
    d_input_gates, d_hidden_gates, d_previous_memory, *_ = cell(d_memory + d_output + d_hidden, *step.saved, has_bias)
    return CellGradients(d_input_gates.to(d_output.dtype), d_hidden_gates.to(d_output.dtype), d_previous_memory)


class Cell(NamedTuple):
    """One kind of cell."""

    forward: Callable[[Tensor, Tensor, Tensor], CellStep]
    backward: Callable[[Tensor, Tensor, Tensor, CellStep], CellGradients]


CELLS = {"LSTM": Cell(lstm_forward, lstm_backward), "GRU": Cell(gru_forward, gru_backward)}
