"""A Transformer's attention, one head of one sentence at a time, so that no padding is computed.

A head's matrices are copied out in fp32, and multiplied by the BLAS that `np.dot` calls.
"""

from typing import Any

import numpy as np
import torch
from numba.extending import register_jitable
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

KEYS_MULTIPLE = 16  # A sentence's keys are filled up with zeros to a multiple of this, which makes whole vectors.


def attend(queries: Tensor, asking: Sentences, memory: Memory, heads: int, is_causal: bool, rate: float) -> Tensor:
    sentences = (*asking, *memory.sentences)
    contexts: Tensor = _Attend.apply(queries, memory.keys, memory.values, sentences, heads, is_causal, draw_mask(rate))
    return contexts


def attend_once(queries: Tensor, memory: Memory, heads: int) -> Tensor:
    contexts = torch.empty_like(queries)
    _attend_once(len(queries), queries, memory.keys, memory.values, *memory.sentences, heads, contexts)
    return contexts


@register_jitable
def _filled_up(lengths: Any) -> Any:
    return (lengths + KEYS_MULTIPLE - 1) // KEYS_MULTIPLE * KEYS_MULTIPLE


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
        sizes = heads * query_lengths * _filled_up(key_lengths)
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
def _gather(tokens: Array, rows: Array, shape: tuple[int, ...], scale: Number) -> Array:
    """Some rows of `tokens` times `scale` in fp32, as [heads, positions, hidden / heads]. Further positions are 0."""
    heads, _, width = shape
    split = tokens.reshape(len(tokens), heads, width)
    by_head = np.zeros(shape, np.float32)
    for position, row in enumerate(rows):
        for head in range(heads):
            for unit in range(width):
                by_head[head, position, unit] = scale * read(split, (row, head, unit))
    return by_head


@inlined
def _scatter(by_head: Array, scale: Number, tokens: Array, rows: Array) -> None:
    """The reverse of `_gather`."""
    heads, _, width = by_head.shape
    split = tokens.reshape(len(tokens), heads, width)
    for position, row in enumerate(rows):
        for head in range(heads):
            for unit in range(width):
                write(split, (row, head, unit), scale * by_head[head, position, unit])


@inlined
def _drop_out(weights: Array, mask: Mask, offset: int, dropped: Array) -> None:
    """Fill `dropped` with the weights times the part of the mask that begins at `offset`."""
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
        asking = query_rows[sentence, : query_lengths[sentence]]
        answering = key_rows[sentence, : key_lengths[sentence]]
        columns = _filled_up(len(answering))
        own_queries = _gather(queries, asking, (heads, len(asking), width), scale)
        own_keys = _gather(keys, answering, (heads, columns, width), ONE)
        own_values = _gather(values, answering, (heads, columns, width), ONE)
        own_contexts = np.empty_like(own_queries)
        dropped = np.empty((len(asking), columns), np.float32)
        for head in range(heads):
            offset = offsets[sentence] + head * dropped.size
            weights = attention[offset : offset + dropped.size].reshape(dropped.shape)
            np.dot(own_queries[head], own_keys[head].T, weights)
            for position in range(len(asking)):
                visible = position + 1 if is_causal else len(answering)
                for column in range(columns):
                    weights[position, column] = weights[position, column] if column < visible else MINUS_INFINITY
                softmax(weights, position)
            _drop_out(weights, mask, offset, dropped)
            np.dot(dropped, own_values[head], own_contexts[head])
        _scatter(own_contexts, ONE, contexts, asking)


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
        asking = query_rows[sentence, : query_lengths[sentence]]
        answering = key_rows[sentence, : key_lengths[sentence]]
        columns = _filled_up(len(answering))
        own_queries = _gather(queries, asking, (heads, len(asking), width), scale)
        own_keys = _gather(keys, answering, (heads, columns, width), ONE)
        own_values = _gather(values, answering, (heads, columns, width), ONE)
        d_own_contexts = _gather(d_contexts, asking, own_queries.shape, ONE)
        d_own_queries = np.empty_like(own_queries)
        d_own_keys = np.empty_like(own_keys)
        d_own_values = np.empty_like(own_values)
        dropped = np.empty((len(asking), columns), np.float32)
        d_dropped = np.empty_like(dropped)
        d_scores = np.empty_like(dropped)
        for head in range(heads):
            offset = offsets[sentence] + head * dropped.size
            weights = attention[offset : offset + dropped.size].reshape(dropped.shape)
            _drop_out(weights, mask, offset, dropped)
            np.dot(dropped.T, d_own_contexts[head], d_own_values[head])
            np.dot(d_own_contexts[head], own_values[head].T, d_dropped)
            _drop_out(d_dropped, mask, offset, d_scores)
            for position in range(len(asking)):
                softmax_backward(weights, d_scores, position)
            np.dot(d_scores, own_keys[head], d_own_queries[head])
            np.dot(d_scores.T, own_queries[head], d_own_keys[head])
        _scatter(d_own_queries, scale, d_queries, asking)
        _scatter(d_own_keys, ONE, d_keys, answering)
        _scatter(d_own_values, ONE, d_values, answering)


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
