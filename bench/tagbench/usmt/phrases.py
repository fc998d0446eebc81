"""Weighted pairs of phrases, and the table that they give for one direction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagbench.usmt.arrays import Floats, Ids, Indices, Mask, Tick
from tagbench.usmt.language import BITS, EDGE, MAX_LENGTH, phrase_words

OPTIONS = 12  # For each source phrase.
UNRELATED = 1e-3  # The lexical weight of a word that nothing on the other side translates.
LEXICAL = 0.5  # The share of a pair's score that comes from its words.


class Pairs(NamedTuple):
    """Phrases by their keys. A weight is a count of times seen, or a belief worth that many."""

    source: Indices
    target: Indices
    weights: Floats

    @property
    def of_words(self) -> Mask:
        return np.asarray((self.source | self.target) >> BITS == 0)

    def flipped(self) -> "Pairs":
        return Pairs(self.target, self.source, self.weights)

    def where(self, chosen: Mask) -> "Pairs":
        return Pairs(self.source[chosen], self.target[chosen], self.weights[chosen])


class PhraseTable(NamedTuple):
    sources: Indices  # Sorted keys.
    starts: Indices  # The options of sources[i] are starts[i] to starts[i + 1], the best first.
    targets: Ids  # [options, MAX_LENGTH]
    scores: Floats


def pooled(parts: Sequence[Pairs]) -> Pairs:
    """Each pair once, with its weights summed, sorted by source and then target."""
    source, target, weights = map(np.concatenate, zip(*parts, strict=True))
    (sources, rows), (targets, columns) = (np.unique(side, return_inverse=True) for side in (source, target))
    cells, numbers = np.unique(rows * len(targets) + columns, return_inverse=True)
    totals = np.bincount(numbers, weights).astype(np.float32)
    return Pairs(sources[cells // len(targets)], targets[cells % len(targets)], totals)


def _shares(keys: Indices, weights: Floats) -> Floats:
    numbers = np.unique(keys, return_inverse=True)[1]
    return np.asarray(weights / np.bincount(numbers, weights)[numbers], dtype=np.float32)


def word_affinities(pairs: Pairs, source: Ids, target: Ids) -> Floats:
    """[rows, source word, target word]: the weight that pooled pairs give to the words of two phrases, or 0."""
    words = pairs.where(pairs.of_words)
    keys = words.source << BITS | words.target
    affinities = np.zeros((len(source), MAX_LENGTH, MAX_LENGTH), dtype=np.float32)
    for left, right in np.ndindex(MAX_LENGTH, MAX_LENGTH):
        rows = np.flatnonzero((source[:, left] != EDGE) & (target[:, right] != EDGE))
        wanted = source[rows, left].astype(np.int64) << BITS | target[rows, right]
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        affinities[rows, left, right] = words.weights[found] * (keys[found] == wanted)
    return affinities


def scored(pairs: Pairs, tick: Tick) -> Pairs:
    """Moses's four features of pooled pairs as one log score: phrase and lexical probabilities, both ways."""
    both = np.sqrt(_shares(pairs.source, pairs.weights) * _shares(pairs.target, pairs.weights))
    tick()
    source, target = phrase_words(pairs.source), phrase_words(pairs.target)
    affinities = word_affinities(pairs._replace(weights=both), source, target).clip(min=UNRELATED)
    tick()
    lexical = np.log(affinities.max(2)) * (source != EDGE) + np.log(affinities.max(1)) * (target != EDGE)
    return pairs._replace(weights=(1 - LEXICAL) * np.log(both) + LEXICAL * lexical.sum(1) / 2)


def phrase_table(scores: Pairs) -> PhraseTable:
    ranked = scores.where(np.lexsort((-scores.weights, scores.source)))
    best = ranked.where(np.arange(len(ranked.source)) - np.searchsorted(ranked.source, ranked.source) < OPTIONS)
    sources, starts = np.unique(best.source, return_index=True)
    return PhraseTable(sources, np.append(starts, len(best.source)), phrase_words(best.target), best.weights)
