"""The first phrase pairs: nearest neighbours in the shared space."""

import numpy as np
from scipy.special import softmax

from tagbench.usmt.arrays import Floats, Ids, Tick
from tagbench.usmt.embeddings import Embeddings
from tagbench.usmt.language import RESERVED, UNKNOWN
from tagbench.usmt.mapping import find_dictionary, shared_space
from tagbench.usmt.neighbours import nearest
from tagbench.usmt.phrases import Pairs, pooled

NEIGHBOURS = 12
TEMPERATURE = 0.02
ALIKE = 2.0  # The weight of being spelled the same, where all of a word's neighbours together have about 1.


def induce(source: Embeddings, target: Embeddings, same: Ids, random: np.random.Generator, tick: Tick) -> Pairs:
    """`same` is the target's number for each source word. It may be UNKNOWN throughout."""
    words = np.flatnonzero(same > UNKNOWN)
    alike = Pairs(words, same[words].astype(np.int64), np.full(len(words), ALIKE, dtype=np.float32))
    rows = np.column_stack([alike.source, alike.target]) - len(RESERVED)
    left, right = shared_space(source, target, find_dictionary(source, target, rows, random, tick), tick)
    forward, backward = _neighbours(source, target, left, right, tick), _neighbours(target, source, right, left, tick)
    return pooled([forward, backward.flipped(), alike])


def _neighbours(source: Embeddings, target: Embeddings, left: Floats, right: Floats, tick: Tick) -> Pairs:
    indices, similarities = nearest(left, right, NEIGHBOURS, tick)
    beliefs = softmax(similarities / TEMPERATURE, axis=1).clip(min=1e-6) / 2
    return Pairs(np.repeat(source.keys, indices.shape[1]), target.keys[indices.ravel()], beliefs.ravel())
