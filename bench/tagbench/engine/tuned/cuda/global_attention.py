"""General and dot attention. A program works for one row, on tiles of all source positions by some columns."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from tagbench.engine.tuned.cuda.arithmetic import Block, Compiler, Pointer, jit, load, tanh
from tagbench.engine.tuned.global_attention import Source

MIN_POSITIONS = 64  # Shorter sources share one compiled kernel.
TILE = 2**14  # The numbers in a tile.
WARPS = 8

# Triton would otherwise compile again for a beam of 1, and for lengths that are multiples of 16.
_kernel: Compiler = triton.jit(do_not_specialize=["beam", "length"])


def _sizes(rows: int, source: Source) -> dict[str, Any]:
    """The arguments that every kernel here ends with."""
    sentences, length, width = source.keys.shape
    positions = max(MIN_POSITIONS, triton.next_power_of_2(length))
    tile = {"tile_positions": positions, "tile_columns": max(8, TILE // positions)}
    return {"beam": rows // sentences, "length": length, "width": width, **tile, "num_warps": WARPS}


def _by_columns(rows: int, sizes: dict[str, Any]) -> tuple[int, int]:
    """The grid with a program for each tile of each row."""
    return rows, triton.cdiv(sizes["width"], sizes["tile_columns"])


def dot_scores(queries: Tensor, source: Source) -> Tensor:
    rows = len(queries)
    scores = source.mask.new_empty(rows, source.mask.shape[1])
    inputs = queries.contiguous(), source.keys.contiguous(), source.mask.contiguous()
    _dot_scores[(rows,)](*inputs, scores, **_sizes(rows, source))
    return scores


def dot_scores_backward(d_scores: Tensor, source: Source) -> Tensor:
    rows = len(d_scores)
    sizes = _sizes(rows, source)
    d_queries = source.keys.new_empty(rows, sizes["width"])
    _dot_scores_backward[_by_columns(rows, sizes)](d_scores.contiguous(), source.keys.contiguous(), d_queries, **sizes)
    return d_queries


def attend(scores: Tensor, source: Source, offsets: Tensor, applies_tanh: bool) -> tuple[Tensor, Tensor]:
    rows = len(scores)
    sizes = _sizes(rows, source)
    attention = scores.new_empty(scores.shape)
    outputs = offsets.new_empty(offsets.shape)
    inputs = scores.contiguous(), source.values.contiguous(), offsets.contiguous()
    _attend[_by_columns(rows, sizes)](*inputs, attention, outputs, applies_tanh, **sizes)
    return attention, outputs


def attend_backward(
    d_outputs: Tensor, attention: Tensor, outputs: Tensor, source: Source, applies_tanh: bool
) -> tuple[Tensor, Tensor]:
    rows = len(d_outputs)
    d_scores = torch.empty_like(attention)
    d_offsets = torch.empty_like(outputs)
    inputs = d_outputs.contiguous(), attention, outputs, source.values.contiguous()
    _attend_backward[(rows,)](*inputs, d_scores, d_offsets, applies_tanh, **_sizes(rows, source))
    return d_scores, d_offsets


@jit
def _tile(matrices: Pointer, sentence: int, positions: Block, columns: Block, length: int, width: int) -> Block:
    """[positions, columns] of a sentence's keys or values."""
    places = (sentence * length + positions[:, None]) * width + columns[None, :]
    return load(matrices + places, (positions[:, None] < length) & (columns[None, :] < width))


@_kernel
def _dot_scores(
    queries: Pointer,
    keys: Pointer,
    mask: Pointer,
    scores: Pointer,
    beam: int,
    length: int,
    width: tl.constexpr,
    tile_positions: tl.constexpr,
    tile_columns: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    sentence = row // beam
    positions = tl.arange(0, tile_positions)
    products = tl.zeros([tile_positions, tile_columns], tl.float32)
    for first in tl.static_range(0, width, tile_columns):
        columns = first + tl.arange(0, tile_columns)
        query = load(queries + row * width + columns, columns < width)
        products += _tile(keys, sentence, positions, columns, length, width) * query[None, :]
    penalties = load(mask + sentence * length + positions, positions < length)
    tl.store(scores + row * length + positions, tl.sum(products, 1) + penalties, positions < length)


@_kernel
def _dot_scores_backward(
    d_scores: Pointer,
    keys: Pointer,
    d_queries: Pointer,
    beam: int,
    length: int,
    width: tl.constexpr,
    tile_positions: tl.constexpr,
    tile_columns: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    positions = tl.arange(0, tile_positions)
    columns = tl.program_id(1) * tile_columns + tl.arange(0, tile_columns)
    weights = load(d_scores + row * length + positions, positions < length)
    d_query = tl.sum(_tile(keys, row // beam, positions, columns, length, width) * weights[:, None], 0)
    tl.store(d_queries + row * width + columns, d_query, columns < width)


@_kernel
def _attend(
    scores: Pointer,
    values: Pointer,
    offsets: Pointer,
    attention: Pointer,
    outputs: Pointer,
    applies_tanh: tl.constexpr,
    beam: int,
    length: int,
    width: tl.constexpr,
    tile_positions: tl.constexpr,
    tile_columns: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    positions = tl.arange(0, tile_positions)
    columns = tl.program_id(1) * tile_columns + tl.arange(0, tile_columns)
    own_scores = tl.load(scores + row * length + positions, positions < length, other=-float("inf"))
    exponentials = tl.exp(own_scores - tl.max(own_scores, 0))
    weights = exponentials / tl.sum(exponentials, 0)
    context = tl.sum(_tile(values, row // beam, positions, columns, length, width) * weights[:, None], 0)
    output = context + load(offsets + row * width + columns, columns < width)
    if applies_tanh:
        output = tanh(output)
    tl.store(outputs + row * width + columns, output, columns < width)
    if tl.program_id(1) == 0:
        tl.store(attention + row * length + positions, weights, positions < length)


@_kernel
def _attend_backward(
    d_outputs: Pointer,
    attention: Pointer,
    outputs: Pointer,
    values: Pointer,
    d_scores: Pointer,
    d_offsets: Pointer,
    applies_tanh: tl.constexpr,
    beam: int,
    length: int,
    width: tl.constexpr,
    tile_positions: tl.constexpr,
    tile_columns: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    positions = tl.arange(0, tile_positions)
    products = tl.zeros([tile_positions, tile_columns], tl.float32)
    for first in tl.static_range(0, width, tile_columns):
        columns = first + tl.arange(0, tile_columns)
        d_sum = load(d_outputs + row * width + columns, columns < width)
        if applies_tanh:
            output = load(outputs + row * width + columns, columns < width)
            d_sum *= 1 - output * output
        products += _tile(values, row // beam, positions, columns, length, width) * d_sum[None, :]
        tl.store(d_offsets + row * width + columns, d_sum, columns < width)
    d_weights = tl.sum(products, 1)
    weights = load(attention + row * length + positions, positions < length)
    d_own_scores = weights * (d_weights - tl.sum(weights * d_weights, 0))
    tl.store(d_scores + row * length + positions, d_own_scores, positions < length)
