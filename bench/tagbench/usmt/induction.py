"""The first phrase pairs: each word and phrase with its nearest neighbours in the other language."""

import numpy as np
from scipy.special import softmax

from tagbench.usmt.arrays import Floats, Ids, Indices, Tick
from tagbench.usmt.embeddings import Embeddings
from tagbench.usmt.language import RESERVED, UNKNOWN
from tagbench.usmt.mapping import find_dictionary, shared_space
from tagbench.usmt.neighbours import nearest
from tagbench.usmt.phrases import Pairs, merge_pairs

NEIGHBOURS = 12
TEMPERATURE = 0.02  # Of the softmax that turns similarities into probabilities.
MIN_PROBABILITY = 1e-6
SAME_SPELLING_WEIGHT = 2.0  # For comparison, all of a word's neighbours together weigh about 1.


def induce_pairs(
    source: Embeddings, target: Embeddings, same_spelling: Ids, random: np.random.Generator, tick: Tick
) -> Pairs:
    """Weighted phrase pairs: neighbours once both languages are in one space, and words that are spelled the same.

    `same_spelling` has the target's number for each source word, or UNKNOWN. It may be UNKNOWN throughout.
    """
    source_words = np.flatnonzero(same_spelling > UNKNOWN)
    target_words = same_spelling[source_words].astype(np.int64)
    weights = np.full(len(source_words), SAME_SPELLING_WEIGHT, dtype=np.float32)
    identical = Pairs(source_words, target_words, weights)

    # [pairs, 2]. The reserved words have no vectors, so a word's row is its number less theirs.
    identical_rows = np.column_stack([source_words, target_words]) - len(RESERVED)
    dictionary = find_dictionary(source, target, identical_rows, random, tick)
    source_vectors, target_vectors = shared_space(source, target, dictionary, tick)

    forward = _neighbour_pairs(source.keys, target.keys, source_vectors, target_vectors, tick)
    backward = _neighbour_pairs(target.keys, source.keys, target_vectors, source_vectors, tick)
    return merge_pairs([forward, backward.flipped(), identical])


def _neighbour_pairs(
    source_keys: Indices, target_keys: Indices, source_vectors: Floats, target_vectors: Floats, tick: Tick
) -> Pairs:
    """Each source phrase with its nearest target phrases."""
    neighbours, similarities = nearest(source_vectors, target_vectors, NEIGHBOURS, tick)  # [sources, neighbours]
    probabilities = softmax(similarities / TEMPERATURE, axis=1).clip(min=MIN_PROBABILITY)
    weights = probabilities / 2  # The other direction gives the other half.
    sources = np.repeat(source_keys, neighbours.shape[1])  # [sources × neighbours]
    return Pairs(sources, target_keys[neighbours.ravel()], weights.ravel())
