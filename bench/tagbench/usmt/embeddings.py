"""Vectors for words and phrases, from the words around them.

Factorising pointwise mutual information is what skip-gram approximates (Levy and Goldberg 2014). Done directly it takes
one pass, and has no training noise for the mapping to overcome.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from tagbench.usmt.arrays import Floats, Ids, Indices, Tick
from tagbench.usmt.language import EDGE, MAX_LENGTH, RESERVED, Language, phrase_keys

DIMENSIONS = 256
MAX_WORDS = 50_000
MAX_PHRASES = 15_000  # Of each length.
MIN_WORD_COUNT = 2
MIN_PHRASE_COUNT = 10
# Only frequent words serve as contexts and decide the axes: those seen FREQUENT times, within these bounds.
FREQUENT, MIN_FREQUENT, MAX_FREQUENT = 12, 1_500, 10_000
MAX_OCCURRENCES = 20_000  # Of one word or phrase: more would not change its vector.
BLOCK = 500_000  # Occurrences counted at once.
SMOOTHING = 0.5  # Against the pull of rare contexts (Levy, Goldberg and Dagan 2015).
# For each distance, the group of contexts that a word counts in, on the left and on the right, and its weight.
WINDOW = ((0, 1, 1.0), (2, 3, 1.0), *[(4, 4, 0.5)] * 4)
GROUPS = 5


@dataclass(frozen=True)
class Embeddings:
    """Words come first, the most frequent first, and then phrases."""

    keys: Indices
    shares: Floats  # The logarithm of each one's share of the text.
    vectors: Floats  # [keys, dimensions], the axis of most variance first.
    words: int


def embed(language: Language, seed: int, tick: Tick) -> Embeddings:
    counts = language.counts
    words = min(MAX_WORDS, int((counts[len(RESERVED) :] >= MIN_WORD_COUNT).sum()))
    frequent = counts[: np.clip((counts >= FREQUENT).sum(), MIN_FREQUENT, MAX_FREQUENT)]
    keys, frequencies, vectors = [], [], []
    for length in range(1, MAX_LENGTH + 1):
        found = phrase_keys(language.text, length)
        if length == 1:
            chosen = np.arange(words) + len(RESERVED)
            frequencies.append(counts[chosen])
        else:
            distinct, times = np.unique(found[found > 0], return_counts=True)
            best = np.sort(np.argsort(-times, kind="stable")[: min(MAX_PHRASES, (times >= MIN_PHRASE_COUNT).sum())])
            chosen = distinct[best]
            frequencies.append(times[best])
        if not len(chosen):
            continue
        rows = _associations(_contexts(language.text, found, chosen, length, len(frequent), tick), frequent)
        if length == 1:
            basis = _basis(rows[: len(frequent)], frequencies[0][: len(frequent)], seed)
        keys.append(chosen)
        for start in range(0, len(chosen), 5_000):
            tick()
            vectors.append(rows[start : start + 5_000] @ basis)
    shares = np.log(np.concatenate(frequencies) / len(language.text)).astype(np.float32)
    return Embeddings(np.concatenate(keys), shares, np.concatenate(vectors), words)


def _contexts(text: Ids, found: Indices, chosen: Indices, length: int, width: int, tick: Tick) -> sparse.csr_array:
    """[chosen, groups × width]: how often each frequent word is near each phrase, within a sentence."""
    counts = sparse.csr_array((len(chosen), GROUPS * width), dtype=np.float32)
    seen = np.zeros(len(chosen), dtype=np.int64)
    for start in range(0, len(text), BLOCK):
        block = found[start : start + BLOCK]
        rows = np.searchsorted(chosen, block).clip(max=len(chosen) - 1)
        places = np.flatnonzero((chosen[rows] == block) & (seen[rows] < MAX_OCCURRENCES))
        seen += np.bincount(rows[places], minlength=len(chosen))
        cells = []
        for side, step in enumerate((-1, 1)):
            row, place = rows[places], start + places + side * (length - 1)
            for *groups, weight in WINDOW:
                place = place + step
                near = text[place]
                known = near < width
                cells.append((np.full(known.sum(), weight), row[known], near[known] + groups[side] * width))
                row, place = row[near != EDGE], place[near != EDGE]
        weights, row, column = map(np.concatenate, zip(*cells, strict=True))
        counts += sparse.csr_array((weights, (row, column)), shape=counts.shape, dtype=np.float32)
        tick()
    return counts


def _associations(contexts: sparse.csr_array, counts: Indices) -> sparse.csr_array:
    """log(1 + observed / expected): mutual information that is never negative, so that rows stay sparse."""
    chance = counts**SMOOTHING
    chance = np.tile(chance / chance.sum(), GROUPS) / GROUPS
    rows = normalize(contexts, norm="l1", copy=False)
    rows.data = np.log1p(rows.data / chance[rows.indices]).astype(np.float32)
    return normalize(rows, copy=False)


def _basis(rows: sparse.csr_array, counts: Indices, seed: int) -> Floats:
    weighted = sparse.diags(np.log1p(counts).astype(np.float32)) @ rows
    axes = randomized_svd(weighted, min(DIMENSIONS, *rows.shape), n_iter=3, random_state=seed)[2]
    return np.ascontiguousarray(axes.T, dtype=np.float32)
