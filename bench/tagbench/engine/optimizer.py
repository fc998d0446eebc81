"""OpenNMT's update, gradient clipping and then SGD, Adam or Adadelta, in few passes over memory."""

from collections.abc import Iterable
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

CACHE_FLOATS = 2**16


def clipping(norm: Tensor, max_grad_norm: float) -> Tensor:
    """The factor on the gradients, as `clip_grad_norm_` has it."""
    return (max_grad_norm / (norm + 1e-6)).clamp(max=1)


class Optimizer:
    def __init__(self, parameters: Iterable[Tensor], method: str, max_grad_norm: float) -> None:
        self._parameters, self._max_grad_norm = list(parameters), max_grad_norm
        self.is_stateless = method == "sgd"
        on_cpu = self._parameters[0].is_cpu
        # Adadelta has no fused kernel. Given blocks that fit the cache, its many passes stay there.
        self._block = CACHE_FLOATS if method == "adadelta" and on_cpu else 2**62
        self._blocks = self._split(self._parameters)
        self._torch: torch.optim.Optimizer
        if method == "adam":
            self._torch = torch.optim.Adam(self._blocks, fused=not on_cpu or torch.__version__ >= "2.4")
        elif method == "adadelta":
            self._torch = torch.optim.Adadelta(self._blocks)
        else:
            self._torch = torch.optim.SGD(self._blocks, lr=1)

    def _split(self, tensors: Iterable[Tensor]) -> list[Tensor]:
        return [block for tensor in tensors for block in tensor.detach().reshape(-1).split(self._block)]

    def step(self, rate: float) -> None:
        """Apply the gradients, and free them."""
        gradients = self._split(p.grad for p in self._parameters if p.grad is not None)
        if self._max_grad_norm:
            norm = torch.stack([gradient.dot(gradient) for gradient in gradients]).sum().sqrt()
            scale = clipping(norm, self._max_grad_norm)
            if self.is_stateless and scale.is_cpu:
                rate *= scale.item()  # For plain SGD that is the same, and saves a pass.
            elif not scale.is_cpu or scale != 1:  # Looking at the number would make a GPU wait.
                torch._foreach_mul_(gradients, scale)
        for block, gradient in zip(self._blocks, gradients, strict=True):
            block.grad = gradient
        self._torch.param_groups[0]["lr"] = rate
        self._torch.step()
        for tensor in (*self._blocks, *self._parameters):
            tensor.grad = None

    def save(self, path: Path) -> None:
        """Store each parameter's state whole, so that a device with other blocks can load it."""
        tensors = {}
        blocks = iter(self._blocks)
        for number, parameter in enumerate(self._parameters):
            states = [self._torch.state[next(blocks)] for _ in self._split([parameter])]
            for name in states[0]:
                first, *rest = (torch.as_tensor(state[name]) for state in states)  # torch 2.2 counts in an int.
                tensors[f"{number}.{name}"] = (torch.cat([first, *rest]) if first.dim() and rest else first).cpu()
        safetensors.torch.save_file(tensors, path)

    def load(self, path: Path) -> None:
        tensors = safetensors.torch.load_file(path)
        if not tensors:  # Saved before the first step.
            return
        names = {key.partition(".")[2] for key in tensors}
        states: list[dict[str, Tensor]] = []
        for number, parameter in enumerate(self._parameters):
            whole = {name: tensors.pop(f"{number}.{name}") for name in names}
            for start in range(0, parameter.numel(), self._block):
                block = slice(start, start + self._block)
                states.append({name: (v[block] if v.dim() else v).clone() for name, v in whole.items()})
        self._torch.load_state_dict(self._torch.state_dict() | {"state": dict(enumerate(states))})
