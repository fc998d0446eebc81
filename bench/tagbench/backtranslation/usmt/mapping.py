"""Two languages' embeddings in one space, by self-learning (VecMap: Artetxe, Labaka and Agirre 2018).

A rotation is fitted to a dictionary, and the next dictionary is read off the rotated vectors. With little text only
frequent words and leading axes are alike in both languages, so the loop starts with those and widens.
"""

from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize

from tagbench.backtranslation.usmt.arrays import Floats, Indices, Tick
from tagbench.backtranslation.usmt.embeddings import Embeddings
from tagbench.backtranslation.usmt.neighbours import hubness, nearest

# Words, dimensions, iterations.
SEARCH = ((200, 24, 25), (400, 40, 20))
WIDENING = ((800, 64, 20), (1500, 128, 10), (3000, 256, 5), (6000, 256, 2))
RESTARTS = 6
KEEP = 0.5  # Of the dictionary, at each iteration: the rest must be found again.
FREQUENCY = 0.02
WHITEN = 0.3


def standardise(embeddings: Embeddings, words: int, dimensions: int, rows: int | None = None) -> Floats:
    """Of unit length, about the centre of the most frequent words."""
    vectors = normalize(embeddings.vectors[:rows, :dimensions])
    return np.asarray(normalize(vectors - vectors[: min(words, embeddings.words)].mean(0)))


def comparable(source: Floats, target: Floats, source_shares: Floats, target_shares: Floats) -> tuple[Floats, Floats]:
    """Two more axes, so that a dot product loses FREQUENCY × the squared log ratio of the two frequencies."""
    left, right = (FREQUENCY**0.5 * shares for shares in (source_shares, target_shares))
    return (
        np.column_stack([source, 2 * left, -(left**2), np.ones_like(left)]),
        np.column_stack([target, right, np.ones_like(right), -(right**2)]),
    )


def discounted(source: Floats, target: Floats, tick: Tick) -> tuple[Floats, Floats]:
    """Vectors from `comparable`, whose dot products become CSLS."""
    hubs = hubness(source, target, tick), hubness(target, source, tick)
    source[:, -2] -= hubs[0]
    target[:, -1] -= hubs[1]
    return source, target


def _dictionary(source: Floats, target: Floats, tick: Tick) -> tuple[Indices, float]:
    """[pairs, 2]: each word with its best match, so mutual matches are there twice. And their mean similarity."""
    source, target = discounted(source, target, tick)
    (forward, there), (backward, back) = nearest(source, target, 1, tick), nearest(target, source, 1, tick)
    pairs = np.block([[np.arange(len(source))[:, None], forward], [backward, np.arange(len(target))[:, None]]])
    mutual = backward[forward[:, 0], 0] == np.arange(len(source))
    return np.concatenate([pairs, pairs[: len(source)][mutual], pairs[: len(source)][mutual]]), float(there.mean() + back.mean())


def _first_dictionary(source: Embeddings, target: Embeddings, tick: Tick) -> Indices:
    """A word and its translation are about as similar to the other words of their languages, once those are sorted."""
    words = min(SEARCH[0][0], source.words, target.words)
    profiles = []
    for side in (source, target):
        vectors = standardise(side, words, SEARCH[-1][1], words)
        profile = np.sort(vectors @ vectors.T)
        profiles.append(normalize(profile - profile.mean(0)))
    return _dictionary(*comparable(profiles[0], profiles[1], source.shares[:words], target.shares[:words]), tick)[0]


def _self_learn(source, target, pairs, stages, random, tick):
    for words, dimensions, iterations in stages:
        left, right = (standardise(side, words, dimensions, min(words, side.words)) for side in (source, target))
        pairs = pairs[(pairs < words).all(1)]
        for remaining in reversed(range(iterations)):
            kept = pairs[random.random(len(pairs)) < KEEP] if remaining else pairs
            u, _, vt = np.linalg.svd(left[kept[:, 0]].T @ right[kept[:, 1]], full_matrices=False)
            sides = comparable(left @ u, right @ vt.T, source.shares[: len(left)], target.shares[: len(right)])
            pairs, fit = _dictionary(*sides, tick)
    return pairs, fit


def find_dictionary(source: Embeddings, target: Embeddings, alike: Indices, random: np.random.Generator, tick: Tick) -> Indices:
    first = _first_dictionary(source, target, tick)
    tries = [_self_learn(source, target, first, SEARCH, random, tick) for _ in range(RESTARTS)]
    if len(alike):
        tries += [_self_learn(source, target, np.concatenate([first]+[alike]*8), SEARCH, random, tick) for _ in range(RESTARTS)]
    return _self_learn(source, target, max(tries, key=lambda found: found[1])[0], WIDENING, random, tick)[0]


def shared_space(source: Embeddings, target: Embeddings, pairs: Indices, tick: Tick) -> tuple[Floats, Floats]:
    """Vectors of every word and phrase. Axes count by how well the languages agree on them, as in VecMap's last step."""
    sides = [standardise(side, WIDENING[-1][0], side.vectors.shape[1]) for side in (source, target)]
    for number, side in enumerate(sides):
        paired = side[pairs[:, number]]
        values, axes = np.linalg.eigh(paired.T @ paired)
        sides[number] = side @ (axes / (values + WHITEN * values.mean() + 1e-6) ** 0.5)
    u, agreement, vt = np.linalg.svd(sides[0][pairs[:, 0]].T @ sides[1][pairs[:, 1]], full_matrices=False)
    left, right = normalize(sides[0] @ (u * agreement)), normalize(sides[1] @ (vt.T * agreement))
    return discounted(*comparable(left, right, source.shares, target.shares), tick)
