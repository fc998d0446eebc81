"""Vectors for words and phrases, from the words around them.

Factorising pointwise mutual information is what skip-gram approximates (Levy and Goldberg 2014). Done directly it takes
one pass, and has no training noise for the mapping to overcome.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from tagbench.backtranslation.usmt.arrays import Floats, Ids, Indices, Tick
from tagbench.backtranslation.usmt.language import EDGE, MAX_LENGTH, RESERVED, Language, phrase_keys

DIMENSIONS = 256
MAX_WORDS = 60_000
MAX_PHRASES = 25_000  # Of each length.
MIN_WORD_COUNT = 2
MIN_PHRASE_COUNT = 10
BASIS_WORDS = 6_000  # The axes are fitted to frequent words, whose contexts are least noisy.
CONTEXT_WORDS = 10_000
MAX_OCCURRENCES = 20_000  # Of one word or phrase: more would not change its vector.
BLOCK = 500_000  # Occurrences counted at once.
SMOOTHING = 0.75
# For each distance, the group of contexts that a word counts in, on the left and on the right, and its weight.
WINDOW = ((0, 1, 1.0), (2, 3, 1.0), (4, 4, 0.5), (4, 4, 0.5), (4, 4, 0.5))
GROUPS = 5
POWER = 0.5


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
        rows = _associations(_contexts(language.text, found, chosen, length, tick), counts)
        if length == 1:
            basis = _basis(rows[:BASIS_WORDS], frequencies[0][:BASIS_WORDS], seed)
        tick()
        keys.append(chosen)
        vectors.append(rows @ basis)
    shares = np.log(np.concatenate(frequencies) / len(language.text)).astype(np.float32)
    return Embeddings(np.concatenate(keys), shares, np.concatenate(vectors), words)


def _contexts(text: Ids, found: Indices, chosen: Indices, length: int, tick: Tick) -> sparse.csr_array:
    """[chosen, groups × context words]: how often each word is near each phrase, within a sentence."""
    counts = sparse.csr_array((len(chosen), GROUPS * CONTEXT_WORDS), dtype=np.float32)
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
                known = near < CONTEXT_WORDS
                cells.append((np.full(known.sum(), weight), row[known], near[known] + groups[side] * CONTEXT_WORDS))
                row, place = row[near != EDGE], place[near != EDGE]
        weights, row, column = map(np.concatenate, zip(*cells, strict=True))
        counts += sparse.csr_array((weights, (row, column)), shape=counts.shape, dtype=np.float32)
        tick()
    return counts


def _associations(contexts: sparse.csr_array, counts: Indices) -> sparse.csr_array:
    """Positive mutual information, with Levy, Goldberg and Dagan's (2015) smoothing against rare contexts."""
    chance = np.zeros(CONTEXT_WORDS)
    chance[: len(counts)] = counts[:CONTEXT_WORDS] ** SMOOTHING
    chance = np.tile(chance / chance.sum(), GROUPS) / GROUPS
    rows = normalize(contexts, norm="l1", copy=False)
    rows.data = np.log1p(rows.data / chance[rows.indices]).astype(np.float32)
    return normalize(rows, copy=False)


def _basis(rows: sparse.csr_array, counts: Indices, seed: int) -> Floats:
    weighted = sparse.diags(np.log1p(counts).astype(np.float32)) @ rows
    used = np.unique(rows.indices)
    _, values, axes = randomized_svd(weighted[:, used], min(DIMENSIONS, *rows.shape), n_iter=3, random_state=seed)
    basis = np.zeros((rows.shape[1], len(values)), dtype=np.float32)
    basis[used] = axes.T / np.maximum(values, values[0] / 1000) ** POWER
    return basis
