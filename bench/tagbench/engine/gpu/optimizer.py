"""The update as a graph can replay it: the rate is a tensor on the card, and the state never moves.

On torch 2.2, torch's own SGD and Adadelta take the rate only as a number, which a graph would freeze.
"""

from collections.abc import Iterable
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from tagbench.engine.optimizer import clipping

# torch's names and defaults, so that a run can go on from the CPU's files, and the CPU from these.
AVERAGES = {"sgd": (), "adam": ("exp_avg", "exp_avg_sq"), "adadelta": ("square_avg", "acc_delta")}
ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0, "amsgrad": False, "maximize": False}
RHO, EPSILON = 0.9, 1e-6


class CapturableOptimizer:
    def __init__(self, parameters: Iterable[Tensor], method: str, max_grad_norm: float) -> None:
        self._parameters, self._method, self._max_grad_norm = list(parameters), method, max_grad_norm
        self.is_stateless = method == "sgd"
        self._weights = [parameter.detach().view(-1) for parameter in self._parameters]
        self.rate = self._weights[0].new_zeros(())
        self._steps = [] if self.is_stateless else [torch.zeros_like(self.rate) for _ in self._weights]
        self._averages = {name: list(map(torch.zeros_like, self._weights)) for name in AVERAGES[method]}

    def step(self, rate: float) -> None:
        self.rate.fill_(rate)
        self.apply()

    def apply(self) -> None:
        """Apply the gradients at `rate`, and free them."""
        gradients = [p.grad.reshape(-1) for p in self._parameters if p.grad is not None]
        scale = torch.ones_like(self.rate)
        if self._max_grad_norm:
            scale = clipping(torch.stack(torch._foreach_norm(gradients)).norm(), self._max_grad_norm)
        if self.is_stateless:
            scale *= self.rate
            for weight, gradient in zip(self._weights, gradients, strict=True):
                weight.addcmul_(gradient, scale, value=-1)
        else:
            torch._foreach_mul_(gradients, scale)
            torch._foreach_add_(self._steps, 1)
            (self._adam if self._method == "adam" else self._adadelta)(gradients, *self._averages.values())
        for parameter in self._parameters:
            parameter.grad = None

    def _adam(self, gradients: list[Tensor], means: list[Tensor], squares: list[Tensor]) -> None:
        torch.ops.aten._fused_adam_.tensor_lr(
            self._weights, gradients, means, squares, [], self._steps, lr=self.rate, **ADAM
        )

    def _adadelta(self, gradients: list[Tensor], squares: list[Tensor], moves: list[Tensor]) -> None:
        """Zeiler 2012. One tensor at a time, which keeps the temporaries small."""
        for weight, gradient, square, moved in zip(self._weights, gradients, squares, moves, strict=True):
            square.mul_(RHO).addcmul_(gradient, gradient, value=1 - RHO)
            move = (moved + EPSILON).div_(square + EPSILON).sqrt_().mul_(gradient)
            moved.mul_(RHO).addcmul_(move, move, value=1 - RHO)
            weight.addcmul_(move, self.rate, value=-1)

    @property
    def _state(self) -> dict[str, Tensor]:
        series = self._averages | {"step": self._steps}
        return {f"{number}.{name}": tensor for name in series for number, tensor in enumerate(series[name])}

    def reset(self) -> None:
        for tensor in self._state.values():
            tensor.zero_()

    def save(self, path: Path) -> None:
        safetensors.torch.save_file({name: tensor.cpu() for name, tensor in self._state.items()}, path)

    def load(self, path: Path) -> None:
        state = self._state
        for name, tensor in safetensors.torch.load_file(path).items():  # None, if saved before the first step.
            state[name].copy_(tensor)
