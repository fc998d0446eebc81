"""A Transformer's attention, one head of one sentence at a time, so that no padding is computed.

A head's matrices are copied out in fp32, and multiplied by the BLAS that `np.dot` calls.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tagbench.engine.tuned.cpu.arithmetic import (
    MINUS_INFINITY,
    ONE,
    ZERO,
    Number,
    read,
    softmax,
    softmax_backward,
    write,
)
from tagbench.engine.tuned.cpu.compiling import Array, inlined, kernel
from tagbench.engine.tuned.cpu.dropout import Mask, draw_mask, mask_at
from tagbench.engine.tuned.multi_head import Memory, Sentences


def attend(queries: Tensor, asking: Sentences, memory: Memory, heads: int, is_causal: bool, rate: float) -> Tensor:
    sentences = (*asking, *memory.sentences)
    contexts: Tensor = _Attend.apply(queries, memory.keys, memory.values, sentences, heads, is_causal, draw_mask(rate))
    return contexts


def attend_once(queries: Tensor, memory: Memory, heads: int) -> Tensor:
    contexts = torch.empty_like(queries)
    _attend_once(len(queries), queries, memory.keys, memory.values, *memory.sentences, heads, contexts)
    return contexts


class _Attend(torch.autograd.Function):
    """`sentences` has the rows and the lengths of the queries, and then those of the keys."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        sentences: tuple[Tensor, ...],
        heads: int,
        is_causal: bool,
        mask: Mask,
    ) -> Tensor:
        _, query_lengths, _, key_lengths = sentences
        sizes = heads * query_lengths * ((key_lengths + 15) // 16 * 16)
        ends = sizes.cumsum(0)
        attention = torch.empty(int(ends[-1]))  # Each sentence's [heads, queries, keys], end to end.
        contexts = torch.empty_like(queries)
        ctx.shared = (*sentences, heads, mask, ends - sizes, attention)
        _forward(len(sizes), queries, keys, values, *ctx.shared, is_causal, contexts)
        ctx.save_for_backward(queries, keys, values)
        return contexts

    @staticmethod
    def backward(ctx: Any, d_contexts: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [torch.empty_like(tensor) for tensor in ctx.saved_tensors]
        _backward(len(ctx.shared[0]), *ctx.saved_tensors, *ctx.shared, d_contexts.contiguous(), *gradients)
        ctx.shared = None
        return *gradients, None, None, None, None


@inlined
def _gather(tokens: Array, rows: Array, length: int, by_head: Array, scale: Number) -> None:
    """Copy a sentence's tokens, times `scale`, to `by_head`: [heads, positions, hidden / heads] in fp32."""
    heads, _, width = by_head.shape
    split = tokens.reshape(len(tokens), heads, width)
    for position in range(length):
        row = rows[position]
        for head in range(heads):
            for unit in range(width):
                by_head[head, position, unit] = scale * read(split, (row, head, unit))


@inlined
def _scatter(by_head: Array, scale: Number, rows: Array, length: int, tokens: Array) -> None:
    """The reverse of `_gather`."""
    heads, _, width = by_head.shape
    split = tokens.reshape(len(tokens), heads, width)
    for position in range(length):
        row = rows[position]
        for head in range(heads):
            for unit in range(width):
                write(split, (row, head, unit), scale * by_head[head, position, unit])


@inlined
def _drop(weights: Array, mask: Mask, offset: int, dropped: Array) -> None:
    flat = weights.reshape(-1)
    flat_dropped = dropped.reshape(-1)
    for index in range(len(flat)):
        flat_dropped[index] = flat[index] * mask_at(mask, offset + index)


@kernel
def _forward(
    start: int,
    stop: int,
    queries: Array,
    keys: Array,
    values: Array,
    query_rows: Array,
    query_lengths: Array,
    key_rows: Array,
    key_lengths: Array,
    heads: int,
    mask: Mask,
    offsets: Array,
    attention: Array,
    is_causal: bool,
    contexts: Array,
) -> None:
    width = queries.shape[1] // heads
    scale = np.float32(width**-0.5)
    for sentence in range(start, stop):
        asking = query_lengths[sentence]
        length = key_lengths[sentence]
        padded = (length + 15) // 16 * 16
        own_queries = np.empty((heads, asking, width), np.float32)
        own_keys = np.zeros((heads, padded, width), np.float32)
        own_values = np.zeros((heads, padded, width), np.float32)
        _gather(queries, query_rows[sentence], asking, own_queries, scale)
        _gather(keys, key_rows[sentence], length, own_keys, ONE)
        _gather(values, key_rows[sentence], length, own_values, ONE)
        dropped = np.empty((asking, padded), np.float32)
        for head in range(heads):
            offset = offsets[sentence] + head * asking * padded
            weights = attention[offset : offset + asking * padded].reshape(asking, padded)
            np.dot(own_queries[head], own_keys[head].T, weights)
            for position in range(asking):
                visible = position + 1 if is_causal else length
                for other in range(padded):
                    weights[position, other] = weights[position, other] if other < visible else MINUS_INFINITY
                softmax(weights, position)
            _drop(weights, mask, offset, dropped)
            np.dot(dropped, own_values[head], own_queries[head])
        _scatter(own_queries, ONE, query_rows[sentence], asking, contexts)


@kernel
def _backward(
    start: int,
    stop: int,
    queries: Array,
    keys: Array,
    values: Array,
    query_rows: Array,
    query_lengths: Array,
    key_rows: Array,
    key_lengths: Array,
    heads: int,
    mask: Mask,
    offsets: Array,
    attention: Array,
    d_contexts: Array,
    d_queries: Array,
    d_keys: Array,
    d_values: Array,
) -> None:
    width = queries.shape[1] // heads
    scale = np.float32(width**-0.5)
    for sentence in range(start, stop):
        asking = query_lengths[sentence]
        length = key_lengths[sentence]
        padded = (length + 15) // 16 * 16
        own_queries = np.empty((heads, asking, width), np.float32)
        own_d = np.empty((heads, asking, width), np.float32)
        own_keys = np.zeros((heads, padded, width), np.float32)
        own_values = np.zeros((heads, padded, width), np.float32)
        _gather(queries, query_rows[sentence], asking, own_queries, scale)
        _gather(d_contexts, query_rows[sentence], asking, own_d, ONE)
        _gather(keys, key_rows[sentence], length, own_keys, ONE)
        _gather(values, key_rows[sentence], length, own_values, ONE)
        dropped = np.empty((asking, padded), np.float32)
        d_weights = np.empty((asking, padded), np.float32)
        for head in range(heads):
            offset = offsets[sentence] + head * asking * padded
            weights = attention[offset : offset + asking * padded].reshape(asking, padded)
            np.dot(own_d[head], own_values[head].T, dropped)
            _drop(dropped, mask, offset, d_weights)
            _drop(weights, mask, offset, dropped)
            np.dot(dropped.T, own_d[head], own_values[head])
            for position in range(asking):
                softmax_backward(weights, d_weights, position)
            np.dot(d_weights, own_keys[head], own_d[head])
            np.dot(d_weights.T, own_queries[head], own_keys[head])
        _scatter(own_d, scale, query_rows[sentence], asking, d_queries)
        _scatter(own_keys, ONE, key_rows[sentence], length, d_keys)
        _scatter(own_values, ONE, key_rows[sentence], length, d_values)


@kernel
def _attend_once(
    start: int,
    stop: int,
    queries: Array,
    keys: Array,
    values: Array,
    rows: Array,
    lengths: Array,
    heads: int,
    contexts: Array,
) -> None:
    width = queries.shape[1] // heads
    scale = np.float32(width**-0.5)
    split_keys = keys.reshape(len(keys), heads, width)
    split_values = values.reshape(len(values), heads, width)
    query = np.empty(heads * width, np.float32)
    context = np.empty(heads * width, np.float32)
    split_query = query.reshape(heads, width)
    split_context = context.reshape(heads, width)
    for sentence in range(start, stop):
        length = lengths[sentence]
        weights = np.empty((heads, length), np.float32)
        for unit in range(len(query)):
            query[unit] = scale * read(queries, (sentence, unit))
            context[unit] = ZERO
        for position in range(length):
            row = rows[sentence, position]
            for head in range(heads):
                score = ZERO
                for unit in range(width):
                    score += split_query[head, unit] * read(split_keys, (row, head, unit))
                weights[head, position] = score
        for head in range(heads):
            softmax(weights, head)
        for position in range(length):
            row = rows[sentence, position]
            for head in range(heads):
                weight = weights[head, position]
                for unit in range(width):
                    split_context[head, unit] += weight * read(split_values, (row, head, unit))
        for unit in range(len(context)):
            write(contexts, (sentence, unit), context[unit])
