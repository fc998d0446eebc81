"""A recurrent decoder's attention. Each row has one query, so these are products of a matrix with a vector."""

import numpy as np
import torch
from torch import Tensor

from tagbench.engine.tuned.cpu.arithmetic import ONE, ZERO, read, softmax, softmax_backward, tanh, write
from tagbench.engine.tuned.cpu.compiling import Array, inlined, kernel
from tagbench.engine.tuned.global_attention import Source


def dot_scores(queries: Tensor, source: Source) -> Tensor:
    scores = torch.empty(len(queries), source.mask.shape[1])
    _dot_scores(len(queries), queries, source.keys, source.mask, scores)
    return scores


def dot_scores_backward(d_scores: Tensor, source: Source) -> Tensor:
    d_queries = source.keys.new_empty(len(d_scores), source.keys.shape[2])
    _dot_scores_backward(len(d_scores), d_scores, source.keys, d_queries)
    return d_queries


def mlp_scores(queries: Tensor, source: Source, vector: Tensor) -> Tensor:
    scores = torch.empty(len(queries), source.mask.shape[1])
    _mlp_scores(len(queries), queries, source.keys, source.mask, vector, scores)
    return scores


def mlp_scores_backward(
    d_scores: Tensor, queries: Tensor, source: Source, vector: Tensor, d_keys: Tensor, d_vectors: Tensor
) -> Tensor:
    d_queries = torch.empty_like(queries)
    _mlp_scores_backward(len(queries), d_scores, queries, source.keys, vector, d_queries, d_keys, d_vectors)
    return d_queries


def attend(scores: Tensor, source: Source, offsets: Tensor, applies_tanh: bool) -> tuple[Tensor, Tensor]:
    _attend(len(scores), scores, source.values, applies_tanh, offsets)
    return scores, offsets


def attend_backward(
    d_outputs: Tensor, attention: Tensor, outputs: Tensor, source: Source, applies_tanh: bool
) -> tuple[Tensor, Tensor]:
    d_scores = torch.empty_like(attention)
    d_offsets = torch.empty_like(d_outputs)
    _attend_backward(len(outputs), d_outputs, attention, outputs, source.values, applies_tanh, d_scores, d_offsets)
    return d_scores, d_offsets


@inlined
def _read_row(matrix: Array, row: int, vector: Array) -> None:
    for unit in range(len(vector)):
        vector[unit] = read(matrix, (row, unit))


@inlined
def _dot_products(vector: Array, source: Array, sentence: int, products: Array, row: int) -> None:
    """Fill a row of `products` with the dot products of an fp32 vector with each position of a sentence."""
    for position in range(source.shape[1]):
        total = ZERO
        for unit in range(len(vector)):
            total += vector[unit] * read(source, (sentence, position, unit))
        products[row, position] = total


@inlined
def _add_weighted_sum(weights: Array, row: int, source: Array, sentence: int, total: Array) -> None:
    """Add the positions of a sentence to an fp32 vector, each times its weight in a row of `weights`."""
    for position in range(source.shape[1]):
        weight = weights[row, position]
        for unit in range(len(total)):
            total[unit] += weight * read(source, (sentence, position, unit))


@kernel
def _dot_scores(start: int, stop: int, queries: Array, keys: Array, mask: Array, scores: Array) -> None:
    beam = len(queries) // len(keys)
    query = np.empty(keys.shape[2], np.float32)
    for row in range(start, stop):
        _read_row(queries, row, query)
        _dot_products(query, keys, row // beam, scores, row)
        for position in range(keys.shape[1]):
            scores[row, position] += mask[row // beam, position]


@kernel
def _dot_scores_backward(start: int, stop: int, d_scores: Array, keys: Array, d_queries: Array) -> None:
    d_query = np.empty(keys.shape[2], np.float32)
    for row in range(start, stop):
        d_query.fill(0)
        _add_weighted_sum(d_scores, row, keys, row, d_query)
        for unit in range(len(d_query)):
            write(d_queries, (row, unit), d_query[unit])


@kernel
def _mlp_scores(start: int, stop: int, queries: Array, keys: Array, mask: Array, vector: Array, scores: Array) -> None:
    beam = len(queries) // len(keys)
    query = np.empty(keys.shape[2], np.float32)
    for row in range(start, stop):
        sentence = row // beam
        _read_row(queries, row, query)
        for position in range(keys.shape[1]):
            total = ZERO
            for unit in range(len(query)):
                total += vector[unit] * tanh(query[unit] + read(keys, (sentence, position, unit)))
            scores[row, position] = total + mask[sentence, position]


@kernel
def _mlp_scores_backward(
    start: int,
    stop: int,
    d_scores: Array,
    queries: Array,
    keys: Array,
    vector: Array,
    d_queries: Array,
    d_keys: Array,
    d_vectors: Array,
) -> None:
    query = np.empty(keys.shape[2], np.float32)
    d_query = np.empty_like(query)
    for row in range(start, stop):
        _read_row(queries, row, query)
        d_query.fill(0)
        for position in range(keys.shape[1]):
            d_score = d_scores[row, position]
            for unit in range(len(query)):
                activation = tanh(query[unit] + read(keys, (row, position, unit)))
                d_sum = d_score * vector[unit] * (ONE - activation * activation)
                d_query[unit] += d_sum
                d_keys[row, position, unit] += d_sum
                d_vectors[row, unit] += d_score * activation
        for unit in range(len(query)):
            write(d_queries, (row, unit), d_query[unit])


@kernel
def _attend(start: int, stop: int, scores: Array, values: Array, applies_tanh: bool, offsets: Array) -> None:
    """The scores become the attention, and the offsets the outputs."""
    beam = len(scores) // len(values)
    total = np.empty(values.shape[2], np.float32)
    for row in range(start, stop):
        softmax(scores, row)
        _read_row(offsets, row, total)
        _add_weighted_sum(scores, row, values, row // beam, total)
        for unit in range(len(total)):
            write(offsets, (row, unit), tanh(total[unit]) if applies_tanh else total[unit])


@kernel
def _attend_backward(
    start: int,
    stop: int,
    d_outputs: Array,
    attention: Array,
    outputs: Array,
    values: Array,
    applies_tanh: bool,
    d_scores: Array,
    d_offsets: Array,
) -> None:
    d_total = np.empty(values.shape[2], np.float32)
    for row in range(start, stop):
        for unit in range(len(d_total)):
            output = read(outputs, (row, unit))
            slope = ONE - output * output if applies_tanh else ONE
            d_total[unit] = slope * read(d_outputs, (row, unit))
            write(d_offsets, (row, unit), d_total[unit])
        _dot_products(d_total, values, row, d_scores, row)
        softmax_backward(attention, d_scores, row)
