"""Exact nearest neighbours by dot product, computed for a block of rows at a time."""

import numpy as np
from numba import njit

from tagbench.usmt.arrays import Floats, Ids, Tick

BLOCK = 2**23  # Similarities held at once.
HUB_NEIGHBOURS = 10  # Over how many neighbours hubness is averaged.


def nearest(queries: Floats, items: Floats, count: int, tick: Tick) -> tuple[Ids, Floats]:
    """The `count` items of greatest dot product with each query, and those products.

    Both arrays are [queries, count], with the best first. With fewer items than `count`, they are narrower.
    """
    shape = (len(queries), min(count, len(items)))
    indices = np.zeros(shape, dtype=np.int32)
    scores = np.full(shape, -np.inf, dtype=np.float32)
    rows_at_once = max(1, BLOCK // len(items))
    for start in range(0, len(queries), rows_at_once):
        rows = slice(start, start + rows_at_once)
        # The similarities get no name, so that each block is freed before the next one is computed.
        _keep_best(queries[rows] @ items.T, indices[rows], scores[rows])
        tick()
    return indices, scores


def hubness(queries: Floats, items: Floats, tick: Tick) -> Floats:
    """[queries]: half of each query's mean similarity to its nearest items.

    CSLS (Conneau et al. 2018) subtracts this from a similarity. Otherwise a few vectors, the hubs, would be the
    nearest neighbours of almost everything.
    """
    _, similarities = nearest(queries, items, HUB_NEIGHBOURS, tick)
    return np.asarray(similarities.mean(axis=1) / 2)


@njit(cache=True)
def _keep_best(similarities: Floats, indices: Ids, scores: Floats) -> None:
    """Fill each row of `scores` with that row's highest similarities, and `indices` with their columns.

    `similarities` is [rows, items], and the others [rows, count]. An insertion sort keeps the best first.
    """
    last = scores.shape[1] - 1
    for row in range(len(similarities)):
        worst = scores[row, last]
        for column in range(similarities.shape[1]):
            score = similarities[row, column]
            if score > worst:
                rank = last
                while rank > 0 and scores[row, rank - 1] < score:
                    scores[row, rank] = scores[row, rank - 1]
                    indices[row, rank] = indices[row, rank - 1]
                    rank -= 1
                scores[row, rank] = score
                indices[row, rank] = column
                worst = scores[row, last]
