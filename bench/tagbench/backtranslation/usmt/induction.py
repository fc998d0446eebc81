"""The first phrase pairs: nearest neighbours in the shared space."""

import numpy as np
from scipy.special import softmax

from tagbench.backtranslation.usmt.arrays import Floats, Indices, Tick
from tagbench.backtranslation.usmt.embeddings import Embeddings
from tagbench.backtranslation.usmt.neighbours import nearest
from tagbench.backtranslation.usmt.phrases import Pairs, pooled

NEIGHBOURS = 12
TEMPERATURE = 0.03
ALIKE = 2.0  # The weight of a word's being spelled the same, where all its neighbours together have 1.


def _neighbours(source: Embeddings, target: Embeddings, left: Floats, right: Floats, tick: Tick) -> Pairs:
    indices, similarities = nearest(left, right, NEIGHBOURS, tick)
    beliefs = softmax(similarities / TEMPERATURE, axis=1).clip(min=1e-6) / 2
    return Pairs(np.repeat(source.keys, indices.shape[1]), target.keys[indices.ravel()], beliefs.ravel())


def induce(source: Embeddings, target: Embeddings, left: Floats, right: Floats, alike: Pairs, tick: Tick) -> Pairs:
    forward, backward = _neighbours(source, target, left, right, tick), _neighbours(target, source, right, left, tick)
    return pooled([forward, backward.flipped(), alike._replace(weights=ALIKE * alike.weights)])
