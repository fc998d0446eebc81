"""Matrix products, in the precision of the weight, each by the fastest route that the device has."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tagbench.engine.tuned import dispatch

ALIGNMENT = 8  # A GPU's fastest products need rows of a multiple of so many numbers.


def padding_for(size: int) -> int:
    """How many zeros make a row of this size aligned."""
    return -size % ALIGNMENT


def _has_onednn(weight: Tensor) -> bool:
    """Whether oneDNN, the CPU library that torch calls `mkldnn`, can multiply by this weight."""
    if not weight.is_cpu or not torch.backends.mkldnn.is_available():
        return False
    return weight.dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _calls_onednn_itself(matrix: Tensor) -> bool:
    """torch sends bf16 to oneDNN, but fp32 to MKL, which leaves half of an AMD core unused. So we send fp32 there."""
    return matrix.dtype == torch.float32 and _has_onednn(matrix)


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`rows @ weight.T + bias`, without autograd. The weight may be one that `pack` gave."""
    is_packed = weight.is_mkldnn
    if is_packed or _calls_onednn_itself(weight):
        linear_and_activation = torch.ops.mkldnn._linear_pointwise.default
        result: Tensor = linear_and_activation(rows, weight, bias, "none", [], "")
        return result
    return functional.linear(rows, weight, bias)


def add_product(total: Tensor, rows: Tensor, weight: Tensor) -> Tensor:
    """`total + product(rows, weight)`. `total` may be overwritten."""
    if dispatch.uses_cpu_kernels(rows):
        return product(rows, weight).add_(total)
    return total.addmm_(rows, weight.T)


def pack(weight: Tensor, rows: int) -> Tensor:
    """The weight in oneDNN's own layout, for a loop of products with about so many rows.

    oneDNN would otherwise reorder it in each product. Without oneDNN, this gives the weight as it is.
    """
    if not _has_onednn(weight):
        return weight
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), rows)
    return packed


def weight_gradient(d_outputs: Tensor, rows: Tensor) -> Tensor:
    """The gradient of the weight in `outputs = product(rows, weight)`, in the precision of `rows`."""
    if not _calls_onednn_itself(rows):
        return d_outputs.T @ rows
    # That call needs its first matrix transposed in memory. The transposed gradient may take fewer numbers moved.
    tokens, inputs = rows.shape
    outputs = d_outputs.shape[1]
    if inputs * (tokens + outputs) < outputs * tokens:
        return product(rows.T.contiguous(), d_outputs.T).T.contiguous()
    return product(d_outputs.T.contiguous(), rows.T)


class PackedLinear:
    """`rows @ weight.T + bias` in `dtype`, without autograd, for many products with at most about so many rows."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, rows: int) -> None:
        self._weight = pack(weight.detach().to(dtype), rows)
        self._bias = None if bias is None else bias.detach().to(dtype)

    def __call__(self, rows: Tensor) -> Tensor:
        return product(rows, self._weight, self._bias)


class _Linear(torch.autograd.Function):
    """`product` on a matrix of rows, with a backward pass that takes the same route."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        weight = weight.to(rows.dtype).contiguous()  # On some columns of a matrix, oneDNN is a hundred times slower.
        ctx.save_for_backward(rows, weight)
        return product(rows, weight, None if bias is None else bias.to(rows.dtype))

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        rows, weight = ctx.saved_tensors
        d_rows = product(d_outputs, weight.T)
        d_weight = weight_gradient(d_outputs, rows)
        d_bias = d_outputs.sum(0) if ctx.needs_input_grad[2] else None
        return d_rows, d_weight, d_bias


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias` with autograd, in the precision of the inputs: from [..., in] to [..., out]."""
    if inputs.dim() > 2:
        return linear(inputs.flatten(end_dim=-2), weight, bias).view(*inputs.shape[:-1], -1)
    if not dispatch.uses_cpu_kernels(inputs) and any(map(padding_for, weight.shape)):
        return _padded_linear(inputs, weight, bias)
    outputs: Tensor = _Linear.apply(inputs, weight, bias)
    return outputs


def _padded_linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`linear` through aligned matrices. The result leaves out the added columns, and so may not be contiguous."""
    added_outputs, added_inputs = map(padding_for, weight.shape)
    padded_rows = functional.pad(rows, (0, added_inputs)) if added_inputs else rows
    padded_weight = functional.pad(weight.to(rows.dtype), (0, added_inputs, 0, added_outputs))
    padded_bias = None if bias is None else functional.pad(bias, (0, added_outputs))
    outputs: Tensor = _Linear.apply(padded_rows, padded_weight, padded_bias)
    return outputs[:, : len(weight)]
