"""The one or two directions of a recurrent encoder's layer, each over its own inputs."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from tagbench.engine.tuned import dispatch
from tagbench.engine.tuned.cells import CELLS, Cell
from tagbench.engine.tuned.products import linear, padding_for
from tagbench.engine.tuned.time_loop import RecurrentLayer, StackedStepLinear, State, StepLinear, TimeLoop

Parameters = Sequence[Tensor]  # One direction's w_ih, w_hh, b_ih and b_hh.


def run_directions(cell: Cell, parameters: Sequence[Parameters], inputs: Sequence[Tensor], batch: int) -> list[State]:
    """For each direction, the states at every token of its inputs, [tokens, width], with `batch` in a time step.

    A CPU takes one direction after the other, so that its weights stay in the cache. A GPU takes them together,
    which halves its launches.
    """
    if dispatch.uses_cpu_kernels(inputs[0]):
        return [_run_alone(cell, own, values, batch) for own, values in zip(parameters, inputs, strict=True)]
    return _run_together(cell, parameters, inputs, batch)


def _run_alone(cell: Cell, parameters: Parameters, inputs: Tensor, batch: int) -> State:
    input_weight, hidden_weight, input_bias, hidden_bias = parameters
    zeros = hidden_weight.new_zeros(batch, hidden_weight.shape[1])
    recurrent = StepLinear(hidden_weight, hidden_bias, inputs.dtype, batch)
    loop = _TimeSteps(RecurrentLayer(cell, recurrent, State(zeros.to(inputs.dtype), zeros)), batch)
    return State(*loop(linear(inputs, input_weight, input_bias)))


def _run_together(cell: Cell, parameters: Sequence[Parameters], inputs: Sequence[Tensor], batch: int) -> list[State]:
    """One loop, whose time steps have the rows of one direction after the other.

    The layer is widened by units whose weights are zeros, until its matrices are aligned. Their states stay zero.
    """
    dtype = inputs[0].dtype
    directions = len(inputs)
    units = parameters[0][1].shape[1]
    added = padding_for(units)
    has_one_bias = cell is CELLS["LSTM"]  # Its two are only ever added up. A GRU's reset gate scales one of them.

    gates, hidden_weights, hidden_biases = [], [], []
    for (input_weight, hidden_weight, input_bias, hidden_bias), values in zip(parameters, inputs, strict=True):
        bias = input_bias + hidden_bias if has_one_bias else input_bias
        own_gates = linear(values, _widen(input_weight.to(dtype), units), _widen(bias, units))
        gates.append(own_gates.unflatten(0, (-1, batch)))  # [source, batch, gates]
        hidden_weights.append(_widen(hidden_weight.to(dtype), units))
        hidden_biases.append(hidden_bias)
    biases = None if has_one_bias else torch.stack([_widen(bias, units) for bias in hidden_biases])
    weights = pad(torch.stack(hidden_weights), (0, added))  # [directions, gates, units + added]
    recurrent = StackedStepLinear(weights, biases, dtype)

    rows = directions * batch
    zeros = torch.zeros(rows, units + added, device=inputs[0].device)
    loop = _TimeSteps(RecurrentLayer(cell, recurrent, State(zeros.to(dtype), zeros)), rows)
    all_gates = torch.cat(gates, 1).flatten(0, 1)  # [source * directions * batch, gates]
    by_direction = []
    for states in loop(all_gates):  # The hidden states, and then the memories.
        by_step = states.view(-1, directions, batch, units + added)[..., :units]
        by_direction.append([own.flatten(0, 1) for own in by_step.unbind(1)])  # Each is [tokens, units].
    return [State(hidden, memory) for hidden, memory in zip(*by_direction, strict=True)]


def _widen(parameter: Tensor, units: int) -> Tensor:
    """A weight or a bias, [gates * units, ...], with zeros for the added units of each gate."""
    added = padding_for(units)
    if not added:
        return parameter
    by_gate = parameter.view(len(parameter) // units, units, -1)  # [gates, units, inputs or 1]
    return pad(by_gate, (0, 0, 0, added)).view(-1, *parameter.shape[1:])


class _TimeSteps(TimeLoop):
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
