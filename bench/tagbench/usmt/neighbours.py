"""Exact nearest neighbours, a block of rows at a time."""

import numpy as np
from numba import njit

from tagbench.usmt.arrays import Floats, Ids, Tick

BLOCK = 2**23  # Similarities held at once.
HUB_NEIGHBOURS = 10


def nearest(queries: Floats, items: Floats, count: int, tick: Tick) -> tuple[Ids, Floats]:
    """The items of greatest dot product with each query, and those products: [queries, count], the best first."""
    indices = np.zeros((len(queries), min(count, len(items))), dtype=np.int32)
    scores = np.full(indices.shape, -np.inf, dtype=np.float32)
    step = max(1, BLOCK // len(items))
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
        _keep_best(queries[rows] @ items.T, indices[rows], scores[rows])
        tick()
    return indices, scores


def hubness(queries: Floats, items: Floats, tick: Tick) -> Floats:
    """What CSLS (Conneau et al. 2018) takes from a similarity, lest a few vectors be everything's neighbour."""
    return np.asarray(nearest(queries, items, HUB_NEIGHBOURS, tick)[1].mean(1) / 2)


@njit(cache=True)
def _keep_best(similarities: Floats, indices: Ids, scores: Floats) -> None:
    last = scores.shape[1] - 1
    for row in range(len(similarities)):
        worst = scores[row, last]
        for column in range(similarities.shape[1]):
            score = similarities[row, column]
            if score > worst:
                place = last
                while place and scores[row, place - 1] < score:
                    scores[row, place], indices[row, place] = scores[row, place - 1], indices[row, place - 1]
                    place -= 1
                scores[row, place], indices[row, place] = score, column
                worst = scores[row, last]
