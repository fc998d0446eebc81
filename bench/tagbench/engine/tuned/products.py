"""Matrix products, in the precision of the weight, each by the fastest route that the device has."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def _has_onednn(weight: Tensor) -> bool:
    if not (weight.is_cpu and torch.backends.mkldnn.is_available()):
        return False
    return weight.dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`rows @ weight.T + bias`, without autograd.

    torch sends bf16 to oneDNN itself but fp32 to MKL, which leaves half of an AMD core unused.
    """
    rows = rows.to(weight.dtype)
    if weight.is_mkldnn or (weight.dtype == torch.float32 and _has_onednn(weight)):
        result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
        return result
    return functional.linear(rows, weight, bias)


def pack(weight: Tensor, rows: int) -> Tensor:
    """Lay a weight out once for a loop of products with about so many rows, instead of in each."""
    if not _has_onednn(weight):
        return weight
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
    return packed


def weight_gradient(output_gradient: Tensor, rows: Tensor) -> Tensor:
    """The gradient of a product's weight, in the precision of `rows`."""
    return product(output_gradient.T, rows.T)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        rows, weight = ctx.saved_tensors
        bias = gradient.sum(0) if ctx.needs_input_grad[2] else None
        return product(gradient, weight.T), weight_gradient(gradient, rows), bias


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`product` over the last dimension, with autograd."""
    rows = inputs.to(weight.dtype).flatten(end_dim=-2)
    outputs: Tensor = _Linear.apply(rows, weight, bias if bias is None else bias.to(weight.dtype))
    return outputs.view(*inputs.shape[:-1], -1)
