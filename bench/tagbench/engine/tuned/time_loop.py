"""Loops over time steps with hand-written backward passes, and the parts that they are built from.

Autograd would compute a weight's gradient at every time step, from a few rows. Here each part keeps what it saw, and
the gradient is one product over all time steps. A part's `forward` is called for each time step in order, and its
`backward` for each in reverse order. A time step may have fewer rows than the one before: the first ones go on.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from tagbench.engine.tuned import dispatch
from tagbench.engine.tuned.cells import Cell, CellStep
from tagbench.engine.tuned.dropout import dropout_mask
from tagbench.engine.tuned.products import add_product, pack, product, weight_gradient

MASKS_AT_ONCE = 32


class Part(ABC):
    """Something that a time loop computes with. It keeps its steps only if it was made while autograd was on."""

    @property
    @abstractmethod
    def inputs(self) -> Sequence[Tensor]:
        """The tensors from outside the loop that it reads."""

    @abstractmethod
    def gradients(self) -> Sequence[Tensor]:
        """The gradient of each of its `inputs`, once the backward pass has reached the first time step."""


class TimeLoop(ABC):
    """All time steps of some parts, as one operation for autograd."""

    parts: Sequence[Part]

    @abstractmethod
    def forward(self, gates: Tensor) -> tuple[Tensor, ...]:
        """The loop's outputs, from the share of the gates that does not depend on earlier time steps."""

    @abstractmethod
    def backward(self, d_outputs: Sequence[Tensor]) -> Tensor:
        """The gradient of those gates."""

    def __call__(self, gates: Tensor) -> tuple[Tensor, ...]:
        inputs = [tensor for part in self.parts for tensor in part.inputs]
        outputs: tuple[Tensor, ...] = _WithAutograd.apply(self, gates, *inputs)
        return outputs


class _WithAutograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, loop: TimeLoop, gates: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
        ctx.loop = loop
        return loop.forward(gates)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        loop = ctx.loop
        ctx.loop = None  # So that its steps are freed before the rest of the backward pass.
        d_gates = loop.backward([each.contiguous() for each in d_outputs])
        return None, d_gates, *(gradient for part in loop.parts for gradient in part.gradients())


def first_rows(values: Tensor, rows: int) -> Tensor:
    """A state as the next time step needs it: without the rows that have ended."""
    return values if values.shape[0] == rows else values[:rows]


def with_zero_rows(gradient: Tensor, rows: int) -> Tensor:
    """A gradient as the time step before needs it: with zeros for the rows that end there."""
    missing = rows - gradient.shape[0]
    return pad(gradient, (0, 0, 0, missing)) if missing else gradient


class _LinearPart(Part):
    """A weight and perhaps a bias, with each time step's inputs and output gradients, from which theirs follow."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._parameters = [weight] if bias is None else [weight, bias]
        self._keeps_steps = torch.is_grad_enabled()
        self._step_inputs: list[Tensor] = []
        self._d_step_outputs: list[Tensor] = []

    @property
    def inputs(self) -> Sequence[Tensor]:
        return self._parameters


class StepLinear(_LinearPart):
    """`rows @ weight.T + bias` at every time step, with products in `dtype` on at most about so many `rows`."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, rows: int) -> None:
        super().__init__(weight, bias)
        self._weight = weight.detach().to(dtype).contiguous()
        self._packed = pack(self._weight, rows)
        self._bias = None if bias is None else bias.detach().to(dtype)
        self._rows = rows

    @cached_property
    def _transposed(self) -> Tensor:
        """The weight as the backward pass needs it. The forward pass is over by then, so its copy is freed."""
        del self._packed
        return pack(self._weight.T, self._rows)

    def forward(self, rows: Tensor, onto: Tensor | None = None) -> Tensor:
        """The product. In place of a bias, it can be added `onto` a matrix, which may be overwritten."""
        if self._keeps_steps:
            self._step_inputs.append(rows)
        if onto is None:
            return product(rows, self._packed, self._bias)
        return add_product(onto, rows, self._packed)

    def backward(self, d_outputs: Tensor, onto: Tensor | None = None) -> Tensor:
        """The gradient of the rows, which can be added `onto` another share of it."""
        self._d_step_outputs.append(d_outputs)
        if onto is None:
            return product(d_outputs, self._transposed)
        return add_product(onto, d_outputs, self._transposed)

    def gradients(self) -> Sequence[Tensor]:
        del self._transposed  # The gradient can then take its memory.
        d_outputs = torch.cat(self._d_step_outputs[::-1])  # [tokens, out]
        d_weight = weight_gradient(d_outputs, torch.cat(self._step_inputs))
        return [d_weight] if self._bias is None else [d_weight, d_outputs.sum(0)]


class StackedStepLinear(_LinearPart):
    """Several `StepLinear`s as one product. The weights are [stack, out, in], and the rows have an equal part each."""

    def __init__(self, weights: Tensor, biases: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__(weights, biases)
        self._weights = weights.detach().to(dtype)
        self._biases = None if biases is None else biases.detach().to(dtype)[:, None]

    def forward(self, rows: Tensor) -> Tensor:
        stacked = rows.unflatten(0, (len(self._weights), -1))
        if self._keeps_steps:
            self._step_inputs.append(stacked)
        if self._biases is None:
            return torch.bmm(stacked, self._weights.mT).flatten(0, 1)
        return torch.baddbmm(self._biases, stacked, self._weights.mT).flatten(0, 1)

    def backward(self, d_outputs: Tensor) -> Tensor:
        stacked = d_outputs.unflatten(0, (len(self._weights), -1))
        self._d_step_outputs.append(stacked)
        return torch.bmm(stacked, self._weights).flatten(0, 1)

    def gradients(self) -> Sequence[Tensor]:
        d_outputs = torch.cat(self._d_step_outputs[::-1], 1)  # [stack, tokens, out]
        d_weights = d_outputs.mT @ torch.cat(self._step_inputs, 1)
        return [d_weights] if self._biases is None else [d_weights, d_outputs.sum(1)]


class StepDropout:
    """Dropout at any number of places in a time loop. The backward pass must meet them in reverse order."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._masks: list[Tensor] = []
        self._unused_masks: list[Tensor] = []

    def forward(self, values: Tensor) -> Tensor:
        if not self._rate:
            return values
        self._masks.append(self._next_mask(values))
        return values * self._masks[-1]

    def _next_mask(self, like: Tensor) -> Tensor:
        """A GPU draws many masks in one launch. Its time steps all have the same rows."""
        if dispatch.uses_cpu_kernels(like):
            return dropout_mask(like, self._rate)
        if not self._unused_masks:
            self._unused_masks = list(dropout_mask(like.new_empty(MASKS_AT_ONCE, *like.shape), self._rate))
        return self._unused_masks.pop()

    def backward(self, d_values: Tensor) -> Tensor:
        return d_values * self._masks.pop() if self._rate else d_values


class State(NamedTuple):
    """A recurrent layer's two states, [rows, hidden], as `cells.py` describes them."""

    hidden: Tensor
    memory: Tensor


class RecurrentLayer(Part):
    """A cell with the product that reads its last hidden state. `state` is the one after the latest time step."""

    def __init__(self, cell: Cell, recurrent: StepLinear | StackedStepLinear, first_state: State) -> None:
        self._cell = cell
        self._recurrent = recurrent
        self._first_state = first_state
        self.state = first_state
        self._keeps_steps = torch.is_grad_enabled()
        self._steps: list[CellStep] = []
        self._d_state = State(first_state.hidden.detach()[:0], first_state.memory.detach()[:0])

    @property
    def inputs(self) -> Sequence[Tensor]:
        return [*self._first_state, *self._recurrent.inputs]

    def forward(self, input_gates: Tensor) -> Tensor:
        """The next hidden state, from the input's share of the gates."""
        rows = input_gates.shape[0]
        hidden_gates = self._recurrent.forward(first_rows(self.state.hidden, rows))
        step = self._cell.forward(input_gates, hidden_gates, first_rows(self.state.memory, rows))
        self.state = State(step.hidden, step.memory)
        if self._keeps_steps:
            self._steps.append(step)
        return step.hidden

    def backward(self, d_output: Tensor, d_read_memory: Tensor | None = None) -> Tensor:
        """The gradient of the input's share of the gates. `d_read_memory` is for a memory read outside the loop."""
        rows = d_output.shape[0]
        d_hidden = with_zero_rows(self._d_state.hidden, rows)
        d_memory = with_zero_rows(self._d_state.memory, rows)
        if d_read_memory is not None:
            d_memory = d_memory + d_read_memory
        gradients = self._cell.backward(d_output, d_hidden, d_memory, self._steps.pop())
        self._d_state = State(self._recurrent.backward(gradients.hidden_gates), gradients.previous_memory)
        return gradients.input_gates

    def gradients(self) -> Sequence[Tensor]:
        return [*self._d_state, *self._recurrent.gradients()]
