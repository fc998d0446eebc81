"""OpenNMT's update of the weights: gradient clipping, and then SGD, Adam or Adadelta with torch's defaults.

One optimizer serves a CPU and a GPU. torch's own classes cannot, because a CUDA graph replays the same kernels on
the same memory: the state must never move, and the learning rate must be a tensor, or the graph would freeze it.
On torch 2.2, its SGD and Adadelta take the rate only as a number.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor
from torch.optim.adam import adam

from tagbench.engine.recipe import Recipe
from tagbench.engine.tuned.adadelta import adadelta_change

CACHE_FLOATS = 2**16  # So many numbers of each tensor in an update fit a CPU's cache together.

Scalar = float | Tensor  # A tensor is used where it lies, without reading its value.


class _Variables(NamedTuple):
    """What an update changes in place. Weights and averages are flat, and lists of them are in the same order."""

    weights: list[Tensor]
    averages: list[list[Tensor]]  # A list for each of the method's running averages.
    steps: list[Tensor]  # For each parameter, the number of updates so far.
    beta2: float  # For Adam: how much of the mean square is kept at each update.


def _subtract(weight: Tensor, change: Tensor, rate: Scalar) -> None:
    """`weight -= rate * change`, in one pass."""
    if isinstance(rate, Tensor):
        weight.addcmul_(change, rate, value=-1)
    else:
        weight.add_(change, alpha=-rate)


def _sgd(variables: _Variables, gradients: list[Tensor], rate: Scalar) -> None:
    """Plain gradient descent, without momentum."""
    for weight, gradient in zip(variables.weights, gradients, strict=True):
        _subtract(weight, gradient, rate)


def _adam(variables: _Variables, gradients: list[Tensor], rate: Scalar) -> None:
    """Kingma and Ba 2015, by torch's own kernels. They count the step too."""
    means, mean_squares = variables.averages
    has_fused_kernel = not gradients[0].is_cpu or torch.__version__ >= "2.4"
    adam(
        variables.weights,
        gradients,
        means,
        mean_squares,
        max_exp_avg_sqs=[],
        state_steps=variables.steps,
        fused=has_fused_kernel,
        lr=rate,
        beta1=0.9,
        beta2=variables.beta2,
        eps=1e-8,
        weight_decay=0,
        amsgrad=False,
        maximize=False,
    )


def _adadelta(variables: _Variables, gradients: list[Tensor], rate: Scalar) -> None:
    """Zeiler 2012. It takes one tensor at a time, which keeps temporaries small."""
    torch._foreach_add_(variables.steps, 1)
    for weight, gradient, *averages in zip(variables.weights, gradients, *variables.averages, strict=True):
        _subtract(weight, adadelta_change(gradient, *averages), rate)


class _Method(NamedTuple):
    """One optimizer's definition."""

    update: Callable[[_Variables, list[Tensor], Scalar], None]
    averages: tuple[str, ...] = ()  # The names of its running averages, which are torch's, in a saved state.
    makes_many_passes: bool = False  # A CPU then gives it the tensors in blocks that stay in the cache.


METHODS = {
    "sgd": _Method(_sgd),
    "adam": _Method(_adam, ("exp_avg", "exp_avg_sq")),
    "adadelta": _Method(_adadelta, ("square_avg", "acc_delta"), makes_many_passes=True),
}


class Optimizer:
    """Updates parameters from their gradients, by the one of `METHODS` that the recipe names."""

    def __init__(self, parameters: Iterable[Tensor], recipe: Recipe) -> None:
        self._parameters = list(parameters)
        self._method = METHODS[recipe.optim]
        self._max_grad_norm = recipe.max_grad_norm
        self._is_on_cpu = self._parameters[0].is_cpu

        weights = [parameter.detach().view(-1) for parameter in self._parameters]
        averages = {name: [torch.zeros_like(weight) for weight in weights] for name in self._method.averages}
        steps = [] if self.is_stateless else [weight.new_zeros(()) for weight in weights]
        average_blocks = [self._blocks(tensors) for tensors in averages.values()]
        self._variables = _Variables(self._blocks(weights), average_blocks, steps, recipe.adam_beta2)
        # The summed gradients of the update's earlier batches. They have a fixed place, as a CUDA graph needs.
        self._accumulated = [torch.zeros_like(weight) for weight in weights] if recipe.accum_count > 1 else []

        # The same memory as it is saved: each parameter's state whole, under names like "3.exp_avg" and "3.step".
        self._state: dict[str, Tensor] = {}
        for name, tensors in (averages | {"step": steps}).items():
            for number, tensor in enumerate(tensors):
                self._state[f"{number}.{name}"] = tensor

    @property
    def is_stateless(self) -> bool:
        """Whether it keeps nothing from one step to the next, and so has nothing to save."""
        return not self._method.averages

    def accumulate(self) -> None:
        """Keep the gradients for the next `step`, which adds them to its own, and free them."""
        torch._foreach_add_(self._accumulated, self._take_gradients())

    def step(self, rate: Scalar) -> None:
        """Clip and apply the gradients, and free them. With `rate` as a tensor, a CUDA graph can capture this."""
        gradients = self._take_gradients()
        if self._accumulated:
            torch._foreach_add_(gradients, self._accumulated)
            torch._foreach_zero_(self._accumulated)
        gradients = self._blocks(gradients)
        if self._max_grad_norm:
            # Reading a tensor's value would make the host wait for a GPU, and cannot be captured.
            may_read_values = self._is_on_cpu and not isinstance(rate, Tensor)
            factor = self._clipping_factor(gradients, may_read_values)
            if self.is_stateless:
                rate = rate * factor  # For SGD that is the same as scaling the gradients, and saves a pass.
            elif isinstance(factor, Tensor) or factor != 1:
                torch._foreach_mul_(gradients, factor)
        self._method.update(self._variables, gradients, rate)

    def reset(self) -> None:
        """Go back to the state before the first step."""
        for tensor in self._state.values():
            tensor.zero_()

    def save(self, path: Path) -> None:
        """Write the state as a safetensors file, which any device can load."""
        safetensors.torch.save_file({name: tensor.cpu() for name, tensor in self._state.items()}, path)

    def load(self, path: Path) -> None:
        """Read a saved state into a new optimizer. An empty file stands for the state before the first step."""
        with safetensors.safe_open(path, "pt") as file:
            if not file.keys():
                return
            for name, tensor in self._state.items():
                tensor.copy_(file.get_tensor(name))

    def _take_gradients(self) -> list[Tensor]:
        """The parameters' gradients as flat tensors. The parameters are left without any."""
        gradients = [parameter.grad.reshape(-1) for parameter in self._parameters if parameter.grad is not None]
        for parameter in self._parameters:
            parameter.grad = None
        return gradients

    def _blocks(self, tensors: list[Tensor]) -> list[Tensor]:
        """Flat tensors as the method is given them: whole, or cut into views of `CACHE_FLOATS` numbers."""
        if self._is_on_cpu and self._method.makes_many_passes:
            return [block for tensor in tensors for block in tensor.split(CACHE_FLOATS)]
        return tensors

    def _clipping_factor(self, gradients: list[Tensor], as_number: bool) -> Scalar:
        """The factor, at most 1, that brings the gradients' norm within the limit, as in `clip_grad_norm_`."""
        if as_number:  # On a CPU, `dot` is the faster way to a norm.
            norm = torch.stack([gradient.dot(gradient) for gradient in gradients]).sum().sqrt()
        else:
            norm = torch.stack(torch._foreach_norm(gradients)).norm()
        factor: Tensor = (self._max_grad_norm / (norm + 1e-6)).clamp(max=1)
        return factor.item() if as_number else factor
