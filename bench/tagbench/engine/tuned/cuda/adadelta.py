"""Adadelta in one pass over a tensor, where torch takes ten."""

import triton
import triton.language as tl
from torch import Tensor

from tagbench.engine.tuned.adadelta import EPSILON, RHO
from tagbench.engine.tuned.cuda.arithmetic import Pointer, jit, load

NUMBERS = tl.constexpr(1024)  # For each program.


def adadelta_change(gradient: Tensor, gradient_mean_square: Tensor, change_mean_square: Tensor) -> Tensor:
    size = gradient.numel()
    grid = (triton.cdiv(size, NUMBERS.value),)
    _change[grid](gradient, gradient_mean_square, change_mean_square, size, RHO, EPSILON)
    return gradient


@jit
def _change(
    gradients: Pointer,
    gradient_mean_squares: Pointer,
    change_mean_squares: Pointer,
    size: int,
    rho: float,
    epsilon: float,
) -> None:
    places = tl.program_id(0) * NUMBERS + tl.arange(0, NUMBERS)
    inside = places < size
    gradient = load(gradients + places, inside)
    gradient_mean_square = rho * load(gradient_mean_squares + places, inside) + (1 - rho) * gradient * gradient
    change_mean_square = load(change_mean_squares + places, inside)
    change = gradient * tl.sqrt(change_mean_square + epsilon) / tl.sqrt(gradient_mean_square + epsilon)

    tl.store(gradient_mean_squares + places, gradient_mean_square, inside)
    tl.store(change_mean_squares + places, rho * change_mean_square + (1 - rho) * change * change, inside)
    tl.store(gradients + places, change, inside)
