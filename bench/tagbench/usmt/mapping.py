"""Two languages' embeddings in one space, by self-learning (VecMap: Artetxe, Labaka and Agirre 2018).

A rotation is fitted to a dictionary, and the next dictionary is read off the rotated vectors. With little text only
frequent words and leading axes are alike in both languages, so the loop starts with those and widens.
A dictionary is [pairs, 2] rows of the two embeddings, where a pair that is there twice counts double.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from tagbench.usmt.arrays import Floats, Indices, Tick
from tagbench.usmt.embeddings import Embeddings
from tagbench.usmt.neighbours import hubness, nearest


class Stage(NamedTuple):
    words: int
    dimensions: int
    iterations: int


PROFILE = Stage(200, 40, 1)
SEARCH = (Stage(200, 12, 20), Stage(400, 20, 20))
WIDENING = (Stage(800, 32, 15), Stage(1500, 48, 10), Stage(2000, 80, 6), Stage(3000, 128, 3))
RESTARTS = 8
KEEP = 0.3  # Of the dictionary, at each iteration. Finding the rest again is what escapes poor optima.
FREQUENCY = 0.05  # A similarity loses this times the squared log ratio of the two frequencies.
RIDGE = 3.0  # Full whitening would raise the last axes, which are mostly noise.


def find_dictionary(
    source: Embeddings, target: Embeddings, alike: Indices, random: np.random.Generator, tick: Tick
) -> Indices:
    """Searches start both with and without the words spelled `alike`, which may mislead. The closest fit goes on."""
    first = _first_dictionary(source, target, tick)
    starts = [first, np.concatenate([first, np.repeat(alike, 8, axis=0)])] * RESTARTS
    tries = [_self_learn(source, target, start, SEARCH, random, tick) for start in starts]
    best, _ = max(tries, key=lambda found: found[1])
    return _self_learn(source, target, best, WIDENING, random, tick)[0]


def shared_space(source: Embeddings, target: Embeddings, dictionary: Indices, tick: Tick) -> tuple[Floats, Floats]:
    """Vectors of every word and phrase, whitened, with each axis weighted by how well the languages agree on it."""
    sides = []
    for embeddings, rows in zip((source, target), dictionary.T, strict=True):
        side = _centred(embeddings.vectors, min(embeddings.words, WIDENING[-1].words))
        values, axes = np.linalg.eigh(side[rows].T @ side[rows])
        sides.append(side @ (axes / np.sqrt(values + RIDGE * values.mean() + 1e-6)))
    u, agreement, vt = np.linalg.svd(sides[0][dictionary[:, 0]].T @ sides[1][dictionary[:, 1]], full_matrices=False)
    left, right = normalize(sides[0] @ (u * agreement)), normalize(sides[1] @ (vt.T * agreement))
    return _comparable(left, right, source, target, tick)


def _centred(vectors: Floats, words: int) -> Floats:
    """Of unit length, about the centre of the first rows."""
    unit = normalize(vectors)
    return np.asarray(normalize(unit - unit[:words].mean(0)))


def _leading(embeddings: Embeddings, words: int, dimensions: int) -> Floats:
    return _centred(embeddings.vectors[: min(words, embeddings.words), :dimensions], words)


def _comparable(
    left: Floats, right: Floats, source: Embeddings, target: Embeddings, tick: Tick
) -> tuple[Floats, Floats]:
    """Three more axes make a plain dot product lose the terms for frequency and for hubness."""
    a, b = FREQUENCY**0.5 * source.shares[: len(left)], FREQUENCY**0.5 * target.shares[: len(right)]
    left = np.column_stack([left, 2 * a, -(a**2), np.ones_like(a)])
    right = np.column_stack([right, b, np.ones_like(b), -(b**2)])
    left_hubs, right_hubs = hubness(left, right, tick), hubness(right, left, tick)
    left[:, -2] -= left_hubs
    right[:, -1] -= right_hubs
    return left, right


def _matches(left: Floats, right: Floats, tick: Tick) -> tuple[Indices, float]:
    """Each word with its best match, mutual matches counting most. And how similar the matches are."""
    (forward, there), (backward, back) = nearest(left, right, 1, tick), nearest(right, left, 1, tick)
    from_left = np.column_stack([np.arange(len(left)), forward])
    from_right = np.column_stack([backward, np.arange(len(right))])
    mutual = from_left[backward[forward[:, 0], 0] == from_left[:, 0]]
    return np.concatenate([from_left, from_right, mutual, mutual]), float(there.mean() + back.mean())


def _first_dictionary(source: Embeddings, target: Embeddings, tick: Tick) -> Indices:
    """A word and its translation have much the same similarities within their own languages, once those are sorted."""
    words = min(PROFILE.words, source.words, target.words)
    sides = (_leading(side, words, PROFILE.dimensions) for side in (source, target))
    left, right = (_centred(np.sort(side @ side.T), words) for side in sides)
    return _matches(*_comparable(left, right, source, target, tick), tick)[0]


def _self_learn(
    source: Embeddings,
    target: Embeddings,
    dictionary: Indices,
    stages: Sequence[Stage],
    random: np.random.Generator,
    tick: Tick,
) -> tuple[Indices, float]:
    for words, dimensions, iterations in stages:
        left, right = _leading(source, words, dimensions), _leading(target, words, dimensions)
        dictionary = dictionary[(dictionary < (len(left), len(right))).all(1)]
        for remaining in reversed(range(iterations)):
            kept = dictionary[random.random(len(dictionary)) < KEEP] if remaining else dictionary
            u, _, vt = np.linalg.svd(left[kept[:, 0]].T @ right[kept[:, 1]], full_matrices=False)
            dictionary, fit = _matches(*_comparable(left @ u, right @ vt.T, source, target, tick), tick)
    return dictionary, fit
