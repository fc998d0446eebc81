"""The operations of a recurrent decoder's attention in one time step, without autograd.

Each sentence has a beam of adjacent rows: in training, one row. Only the forward operations allow more. Scores and
attention are [rows, source] in fp32, and all else has the products' precision.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from tagbench.engine.tuned.dispatch import with_cpu_kernel, with_gpu_kernel

aten = torch.ops.aten


class Source(NamedTuple):
    """The source sentences as attention reads them."""

    keys: Tensor  # [batch, source, hidden]
    values: Tensor  # [batch, source, hidden]
    mask: Tensor  # [batch, source] in fp32: minus infinity at padding, 0 elsewhere

    def select(self, sentences: Tensor | slice) -> "Source":
        """The same for some of the sentences."""
        return Source(self.keys[sentences], self.values[sentences], self.mask[sentences])


def _by_sentence(rows: Tensor, source: Source) -> Tensor:
    """From [rows, width] to [batch, beam, width]."""
    return rows.view(len(source.mask), -1, rows.shape[1])


@with_cpu_kernel
@with_gpu_kernel
def dot_scores(queries: Tensor, source: Source) -> Tensor:
    """The dot product of each row's query with each of its keys."""
    scores = _by_sentence(queries, source) @ source.keys.mT + source.mask[:, None]
    return scores.flatten(0, 1)


@with_cpu_kernel
@with_gpu_kernel
def dot_scores_backward(d_scores: Tensor, source: Source) -> Tensor:
    """The gradient of the queries."""
    return (d_scores[:, None].to(source.keys.dtype) @ source.keys)[:, 0]


@with_cpu_kernel
def mlp_scores(queries: Tensor, source: Source, vector: Tensor) -> Tensor:
    """vector . tanh(query + key), for each row's query and each of its keys (Bahdanau et al. 2015)."""
    sums = _by_sentence(queries, source)[:, :, None].float() + source.keys[:, None]  # [batch, beam, source, hidden]
    scores = sums.tanh_() @ vector + source.mask[:, None]
    return scores.flatten(0, 1)


@with_cpu_kernel
def mlp_scores_backward(
    d_scores: Tensor, queries: Tensor, source: Source, vector: Tensor, d_keys: Tensor, d_vectors: Tensor
) -> Tensor:
    """The gradient of the queries. The keys' is added to `d_keys`, and each row's share of the vector's to its row."""
    activations = (queries[:, None].float() + source.keys).tanh_()  # [rows, source, hidden]
    d_vectors.add_((d_scores[:, None] @ activations)[:, 0])
    d_sums: Tensor = aten.tanh_backward.default(d_scores[..., None] * vector, activations)
    d_keys.add_(d_sums)
    return d_sums.sum(1).to(queries.dtype)


@with_cpu_kernel
@with_gpu_kernel
def attend(scores: Tensor, source: Source, offsets: Tensor, applies_tanh: bool) -> tuple[Tensor, Tensor]:
    """The softmax of the scores, and the values' mean by those weights plus `offsets`. Both may be overwritten."""
    attention = scores.softmax(1)
    weights = _by_sentence(attention, source).to(offsets.dtype)
    outputs = torch.baddbmm(_by_sentence(offsets, source), weights, source.values).flatten(0, 1)
    return attention, outputs.tanh_() if applies_tanh else outputs


@with_cpu_kernel
@with_gpu_kernel
def attend_backward(
    d_outputs: Tensor, attention: Tensor, outputs: Tensor, source: Source, applies_tanh: bool
) -> tuple[Tensor, Tensor]:
    """The gradients of the scores and of the offsets."""
    d_offsets = aten.tanh_backward.default(d_outputs, outputs) if applies_tanh else d_outputs
    d_attention = (d_offsets[:, None] @ source.values.mT)[:, 0].float()
    return torch._softmax_backward_data(d_attention, attention, 1, torch.float32), d_offsets
