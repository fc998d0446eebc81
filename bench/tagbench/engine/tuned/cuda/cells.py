"""LSTM and GRU cells. A program computes `UNITS` hidden units of one row."""

import triton
import triton.language as tl
from torch import Tensor

from tagbench.engine.tuned.cells import CellGradients, CellStep
from tagbench.engine.tuned.cuda.arithmetic import Block, Pointer, jit, load, tanh

UNITS = tl.constexpr(256)


def _launch(kernel: triton.JITFunction, inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...]) -> None:
    """Run a kernel whose last output is a state, [rows, hidden]."""
    rows, hidden = outputs[-1].shape
    grid = rows, triton.cdiv(hidden, UNITS.value)
    kernel[grid](*(tensor.contiguous() for tensor in inputs), *outputs, hidden)


def lstm_forward(input_gates: Tensor, hidden_gates: Tensor, previous_memory: Tensor) -> CellStep:
    activations = previous_memory.new_empty(input_gates.shape)
    hidden = input_gates.new_empty(previous_memory.shape)
    memory = previous_memory.new_empty(previous_memory.shape)
    _launch(_lstm_forward, (input_gates, hidden_gates, previous_memory), (activations, hidden, memory))
    return CellStep(hidden, memory, (previous_memory, memory, activations))


def lstm_backward(d_output: Tensor, d_hidden: Tensor, d_memory: Tensor, step: CellStep) -> CellGradients:
    rows, hidden = d_output.shape
    d_gates = d_output.new_empty(rows, 4 * hidden)
    d_previous = d_memory.new_empty(rows, hidden)
    _launch(_lstm_backward, (d_output, d_hidden, d_memory, *step.saved), (d_gates, d_previous))
    return CellGradients(d_gates, d_gates, d_previous)


def gru_forward(input_gates: Tensor, hidden_gates: Tensor, previous_memory: Tensor) -> CellStep:
    activations = previous_memory.new_empty(input_gates.shape)
    hidden = input_gates.new_empty(previous_memory.shape)
    memory = previous_memory.new_empty(previous_memory.shape)
    _launch(_gru_forward, (input_gates, hidden_gates, previous_memory), (activations, hidden, memory))
    return CellStep(hidden, memory, (previous_memory, hidden_gates, activations))


def gru_backward(d_output: Tensor, d_hidden: Tensor, d_memory: Tensor, step: CellStep) -> CellGradients:
    rows, hidden = d_output.shape
    gradients = CellGradients(
        input_gates=d_output.new_empty(rows, 3 * hidden),
        hidden_gates=d_output.new_empty(rows, 3 * hidden),
        previous_memory=d_memory.new_empty(rows, hidden),
    )
    _launch(_gru_backward, (d_output, d_hidden, d_memory, *step.saved), gradients)
    return gradients


@jit
def _places(width: tl.constexpr, gates: tl.constexpr) -> tuple[Block, Block, Block]:
    """This program's places in a state and in the first of the gates, and which of them are inside its row."""
    row = tl.program_id(0)
    units = tl.program_id(1) * UNITS + tl.arange(0, UNITS)
    return row * width + units, row * gates * width + units, units < width


@jit
def _gate(input_gates: Pointer, hidden_gates: Pointer, at: Block, inside: Block) -> Block:
    """A gate before its activation."""
    return load(input_gates + at, inside) + load(hidden_gates + at, inside)


@jit
def _lstm_forward(
    input_gates: Pointer,
    hidden_gates: Pointer,
    previous_memory: Pointer,
    activations: Pointer,
    hidden: Pointer,
    memory: Pointer,
    width: tl.constexpr,
) -> None:
    state, gate, inside = _places(width, 4)
    input_gate = tl.sigmoid(_gate(input_gates, hidden_gates, gate, inside))
    forget_gate = tl.sigmoid(_gate(input_gates, hidden_gates, gate + width, inside))
    candidate = tanh(_gate(input_gates, hidden_gates, gate + 2 * width, inside))
    output_gate = tl.sigmoid(_gate(input_gates, hidden_gates, gate + 3 * width, inside))
    new_memory = forget_gate * load(previous_memory + state, inside) + input_gate * candidate

    tl.store(activations + gate, input_gate, inside)
    tl.store(activations + gate + width, forget_gate, inside)
    tl.store(activations + gate + 2 * width, candidate, inside)
    tl.store(activations + gate + 3 * width, output_gate, inside)
    tl.store(memory + state, new_memory, inside)
    tl.store(hidden + state, output_gate * tanh(new_memory), inside)


@jit
def _lstm_backward(
    d_output: Pointer,
    d_hidden: Pointer,
    d_memory: Pointer,
    previous_memory: Pointer,
    memory: Pointer,
    activations: Pointer,
    d_gates: Pointer,
    d_previous_memory: Pointer,
    width: tl.constexpr,
) -> None:
    state, gate, inside = _places(width, 4)
    input_gate = load(activations + gate, inside)
    forget_gate = load(activations + gate + width, inside)
    candidate = load(activations + gate + 2 * width, inside)
    output_gate = load(activations + gate + 3 * width, inside)
    previous = load(previous_memory + state, inside)
    squashed = tanh(load(memory + state, inside))
    d_new_hidden = load(d_output + state, inside) + load(d_hidden + state, inside)
    d_new_memory = load(d_memory + state, inside) + d_new_hidden * output_gate * (1 - squashed * squashed)

    tl.store(d_gates + gate, d_new_memory * candidate * input_gate * (1 - input_gate), inside)
    tl.store(d_gates + gate + width, d_new_memory * previous * forget_gate * (1 - forget_gate), inside)
    tl.store(d_gates + gate + 2 * width, d_new_memory * input_gate * (1 - candidate * candidate), inside)
    tl.store(d_gates + gate + 3 * width, d_new_hidden * squashed * output_gate * (1 - output_gate), inside)
    tl.store(d_previous_memory + state, d_new_memory * forget_gate, inside)


@jit
def _gru_forward(
    input_gates: Pointer,
    hidden_gates: Pointer,
    previous_memory: Pointer,
    activations: Pointer,
    hidden: Pointer,
    memory: Pointer,
    width: tl.constexpr,
) -> None:
    state, gate, inside = _places(width, 3)
    reset_gate = tl.sigmoid(_gate(input_gates, hidden_gates, gate, inside))
    update_gate = tl.sigmoid(_gate(input_gates, hidden_gates, gate + width, inside))
    hidden_share = load(hidden_gates + gate + 2 * width, inside)
    candidate = tanh(load(input_gates + gate + 2 * width, inside) + reset_gate * hidden_share)
    new_memory = candidate + update_gate * (load(previous_memory + state, inside) - candidate)

    tl.store(activations + gate, reset_gate, inside)
    tl.store(activations + gate + width, update_gate, inside)
    tl.store(activations + gate + 2 * width, candidate, inside)
    tl.store(memory + state, new_memory, inside)
    tl.store(hidden + state, new_memory, inside)


@jit
def _gru_backward(
    d_output: Pointer,
    d_hidden: Pointer,
    d_memory: Pointer,
    previous_memory: Pointer,
    hidden_gates: Pointer,
    activations: Pointer,
    d_input_gates: Pointer,
    d_hidden_gates: Pointer,
    d_previous_memory: Pointer,
    width: tl.constexpr,
) -> None:
    state, gate, inside = _places(width, 3)
    reset_gate = load(activations + gate, inside)
    update_gate = load(activations + gate + width, inside)
    candidate = load(activations + gate + 2 * width, inside)
    hidden_share = load(hidden_gates + gate + 2 * width, inside)
    d_new_memory = load(d_output + state, inside) + load(d_hidden + state, inside) + load(d_memory + state, inside)
    d_candidate = d_new_memory * (1 - update_gate) * (1 - candidate * candidate)
    d_reset = d_candidate * hidden_share * reset_gate * (1 - reset_gate)
    d_update = d_new_memory * (load(previous_memory + state, inside) - candidate) * update_gate * (1 - update_gate)

    tl.store(d_input_gates + gate, d_reset, inside)
    tl.store(d_input_gates + gate + width, d_update, inside)
    tl.store(d_input_gates + gate + 2 * width, d_candidate, inside)
    tl.store(d_hidden_gates + gate, d_reset, inside)
    tl.store(d_hidden_gates + gate + width, d_update, inside)
    tl.store(d_hidden_gates + gate + 2 * width, d_candidate * reset_gate, inside)
    tl.store(d_previous_memory + state, d_new_memory * update_gate, inside)
