"""The LSTM and GRU cells. A backward pass computes the activations again, which is faster than storing them."""

from collections.abc import Callable

import torch
from torch import Tensor

from tagbench.engine.tuned.cells import CellGradients, CellStep
from tagbench.engine.tuned.cpu.arithmetic import ONE, Number, read, sigmoid, tanh, write
from tagbench.engine.tuned.cpu.compiling import Array, inlined, kernel


def lstm_forward(input_gates: Tensor, hidden_gates: Tensor, previous_memory: Tensor) -> CellStep:
    return _step(_lstm_forward, input_gates, hidden_gates, previous_memory)


def gru_forward(input_gates: Tensor, hidden_gates: Tensor, previous_memory: Tensor) -> CellStep:
    return _step(_gru_forward, input_gates, hidden_gates, previous_memory)


def _step(cell: Callable[..., None], input_gates: Tensor, hidden_gates: Tensor, previous_memory: Tensor) -> CellStep:
    hidden = torch.empty_like(previous_memory, dtype=input_gates.dtype)
    memory = torch.empty_like(previous_memory)
    cell(len(memory), input_gates, hidden_gates, previous_memory, hidden, memory)
    return CellStep(hidden, memory, (input_gates, hidden_gates, previous_memory))


def lstm_backward(d_output: Tensor, d_hidden: Tensor, d_memory: Tensor, step: CellStep) -> CellGradients:
    d_gates = torch.empty_like(step.saved[0])
    d_previous = torch.empty_like(d_memory)
    _lstm_backward(len(d_output), *step.saved, d_output, d_hidden, d_memory, d_gates, d_previous)
    return CellGradients(d_gates, d_gates, d_previous)


def gru_backward(d_output: Tensor, d_hidden: Tensor, d_memory: Tensor, step: CellStep) -> CellGradients:
    gradients = CellGradients(*map(torch.empty_like, step.saved))
    _gru_backward(len(d_output), *step.saved, d_output, d_hidden, d_memory, *gradients)
    return gradients


@inlined
def _by_gate(gates: Array, count: int) -> Array:
    """From [rows, count * hidden] to [rows, count, hidden]."""
    return gates.reshape(len(gates), count, -1)


@inlined
def _gate(input_gates: Array, hidden_gates: Array, index: tuple[int, int, int]) -> Number:
    return read(input_gates, index) + read(hidden_gates, index)


@inlined
def _lstm_activations(input_gates: Array, hidden_gates: Array, row: int, unit: int) -> tuple[Number, ...]:
    """A unit's input gate, forget gate, candidate and output gate."""
    return (
        sigmoid(_gate(input_gates, hidden_gates, (row, 0, unit))),
        sigmoid(_gate(input_gates, hidden_gates, (row, 1, unit))),
        tanh(_gate(input_gates, hidden_gates, (row, 2, unit))),
        sigmoid(_gate(input_gates, hidden_gates, (row, 3, unit))),
    )


@kernel
def _lstm_forward(
    start: int, stop: int, input_gates: Array, hidden_gates: Array, previous: Array, hidden: Array, memory: Array
) -> None:
    inputs = _by_gate(input_gates, 4)
    hiddens = _by_gate(hidden_gates, 4)
    for row in range(start, stop):
        for unit in range(memory.shape[1]):
            input_gate, forget_gate, candidate, output_gate = _lstm_activations(inputs, hiddens, row, unit)
            cell_state = forget_gate * previous[row, unit] + input_gate * candidate
            memory[row, unit] = cell_state
            write(hidden, (row, unit), output_gate * tanh(cell_state))


@kernel
def _lstm_backward(
    start: int,
    stop: int,
    input_gates: Array,
    hidden_gates: Array,
    previous: Array,
    d_output: Array,
    d_hidden: Array,
    d_memory: Array,
    d_gates: Array,
    d_previous: Array,
) -> None:
    inputs = _by_gate(input_gates, 4)
    hiddens = _by_gate(hidden_gates, 4)
    d_by_gate = _by_gate(d_gates, 4)
    for row in range(start, stop):
        for unit in range(previous.shape[1]):
            input_gate, forget_gate, candidate, output_gate = _lstm_activations(inputs, hiddens, row, unit)
            previous_state = previous[row, unit]
            squashed = tanh(forget_gate * previous_state + input_gate * candidate)
            d_unit = read(d_output, (row, unit)) + read(d_hidden, (row, unit))
            d_state = d_memory[row, unit] + d_unit * output_gate * (ONE - squashed * squashed)
            write(d_by_gate, (row, 0, unit), d_state * candidate * input_gate * (ONE - input_gate))
            write(d_by_gate, (row, 1, unit), d_state * previous_state * forget_gate * (ONE - forget_gate))
            write(d_by_gate, (row, 2, unit), d_state * input_gate * (ONE - candidate * candidate))
            write(d_by_gate, (row, 3, unit), d_unit * squashed * output_gate * (ONE - output_gate))
            d_previous[row, unit] = d_state * forget_gate


@inlined
def _gru_activations(input_gates: Array, hidden_gates: Array, row: int, unit: int) -> tuple[Number, ...]:
    """A unit's reset gate, update gate and candidate."""
    reset_gate = sigmoid(_gate(input_gates, hidden_gates, (row, 0, unit)))
    update_gate = sigmoid(_gate(input_gates, hidden_gates, (row, 1, unit)))
    candidate = tanh(read(input_gates, (row, 2, unit)) + reset_gate * read(hidden_gates, (row, 2, unit)))
    return reset_gate, update_gate, candidate


@kernel
def _gru_forward(
    start: int, stop: int, input_gates: Array, hidden_gates: Array, previous: Array, hidden: Array, memory: Array
) -> None:
    inputs = _by_gate(input_gates, 3)
    hiddens = _by_gate(hidden_gates, 3)
    for row in range(start, stop):
        for unit in range(memory.shape[1]):
            _, update_gate, candidate = _gru_activations(inputs, hiddens, row, unit)
            state = candidate + update_gate * (previous[row, unit] - candidate)
            memory[row, unit] = state
            write(hidden, (row, unit), state)


@kernel
def _gru_backward(
    start: int,
    stop: int,
    input_gates: Array,
    hidden_gates: Array,
    previous: Array,
    d_output: Array,
    d_hidden: Array,
    d_memory: Array,
    d_input_gates: Array,
    d_hidden_gates: Array,
    d_previous: Array,
) -> None:
    inputs = _by_gate(input_gates, 3)
    hiddens = _by_gate(hidden_gates, 3)
    d_inputs = _by_gate(d_input_gates, 3)
    d_hiddens = _by_gate(d_hidden_gates, 3)
    for row in range(start, stop):
        for unit in range(previous.shape[1]):
            reset_gate, update_gate, candidate = _gru_activations(inputs, hiddens, row, unit)
            d_state = d_memory[row, unit] + read(d_output, (row, unit)) + read(d_hidden, (row, unit))
            d_candidate = d_state * (ONE - update_gate) * (ONE - candidate * candidate)
            d_reset = d_candidate * read(hiddens, (row, 2, unit)) * reset_gate * (ONE - reset_gate)
            d_update = d_state * (previous[row, unit] - candidate) * update_gate * (ONE - update_gate)
            write(d_inputs, (row, 0, unit), d_reset)
            write(d_inputs, (row, 1, unit), d_update)
            write(d_inputs, (row, 2, unit), d_candidate)
            write(d_hiddens, (row, 2, unit), d_candidate * reset_gate)
            d_previous[row, unit] = d_state * update_gate
        for gate in range(2):  # The two shares of these gates are simply added.
            for unit in range(previous.shape[1]):
                d_hiddens[row, gate, unit] = d_inputs[row, gate, unit]
