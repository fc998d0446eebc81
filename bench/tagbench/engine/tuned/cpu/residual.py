"""Dropout, the residual sum and layer normalisation (Ba et al. 2016) in one pass over each token."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import LayerNorm

from tagbench.engine.tuned.cpu.arithmetic import ONE, ZERO, Number, read, write
from tagbench.engine.tuned.cpu.compiling import Array, kernel
from tagbench.engine.tuned.cpu.dropout import Mask, draw_mask, mask_at

# The gradients of the gain and the bias are summed over groups of so many tokens, which threads can share out.
GROUP = 64


def add_and_normalise(residual: Tensor, update: Tensor, rate: float, norm: LayerNorm) -> tuple[Tensor, Tensor]:
    settings = np.float32(norm.eps), draw_mask(rate)
    outputs: tuple[Tensor, Tensor] = _AddAndNormalise.apply(residual, update, norm.weight, norm.bias, *settings)
    return outputs


class _AddAndNormalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, residual: Tensor, update: Tensor, gain: Tensor, bias: Tensor, epsilon: Number, mask: Mask
    ) -> tuple[Tensor, Tensor]:
        total = torch.empty_like(residual)
        normalised = torch.empty_like(update)
        moments = torch.empty(len(total), 2)  # Each token's mean, and one over its standard deviation.
        _forward(len(total), residual, update, gain, bias, epsilon, mask, total, normalised, moments)
        ctx.save_for_backward(total, moments, gain)
        ctx.mask = mask
        return total, normalised

    @staticmethod
    def backward(ctx: Any, d_total: Tensor, d_normalised: Tensor) -> tuple[Tensor | None, ...]:
        total, moments, gain = ctx.saved_tensors
        given = d_total.contiguous(), d_normalised.contiguous()
        d_residual, d_update = map(torch.empty_like, given)
        groups = math.ceil(len(total) / GROUP)
        d_gains, d_biases = torch.zeros(2, groups, len(gain))
        _backward(groups, total, moments, gain, ctx.mask, *given, d_residual, d_update, d_gains, d_biases)
        return d_residual, d_update, d_gains.sum(0), d_biases.sum(0), None, None


@kernel
def _forward(
    start: int,
    stop: int,
    residual: Array,
    update: Array,
    gain: Array,
    bias: Array,
    epsilon: Number,
    mask: Mask,
    total: Array,
    normalised: Array,
    moments: Array,
) -> None:
    width = total.shape[1]
    for row in range(start, stop):
        mean = ZERO
        for unit in range(width):
            value = residual[row, unit] + read(update, (row, unit)) * mask_at(mask, row * width + unit)
            total[row, unit] = value
            mean += value
        mean /= np.float32(width)
        squares = ZERO
        for unit in range(width):
            deviation = total[row, unit] - mean
            squares += deviation * deviation
        scale = ONE / np.sqrt(squares / np.float32(width) + epsilon)
        for unit in range(width):
            write(normalised, (row, unit), (total[row, unit] - mean) * scale * gain[unit] + bias[unit])
        moments[row, 0] = mean
        moments[row, 1] = scale


@kernel
def _backward(
    start: int,
    stop: int,
    total: Array,
    moments: Array,
    gain: Array,
    mask: Mask,
    d_total: Array,
    d_normalised: Array,
    d_residual: Array,
    d_update: Array,
    d_gains: Array,
    d_biases: Array,
) -> None:
    tokens, width = total.shape
    for row in range(start * GROUP, min(stop * GROUP, tokens)):
        group = row // GROUP
        mean = moments[row, 0]
        scale = moments[row, 1]
        # Normalising takes two things out of the gradient: its mean, and its part along the standardised values.
        d_mean = ZERO
        d_along = ZERO
        for unit in range(width):
            standardised = (total[row, unit] - mean) * scale
            d_output = read(d_normalised, (row, unit))
            d_gains[group, unit] += d_output * standardised
            d_biases[group, unit] += d_output
            d_mean += d_output * gain[unit]
            d_along += d_output * gain[unit] * standardised
        d_mean /= np.float32(width)
        d_along /= np.float32(width)
        for unit in range(width):
            standardised = (total[row, unit] - mean) * scale
            d_standardised = read(d_normalised, (row, unit)) * gain[unit]
            d_value = d_total[row, unit] + scale * (d_standardised - d_mean - d_along * standardised)
            d_residual[row, unit] = d_value
            write(d_update, (row, unit), d_value * mask_at(mask, row * width + unit))
