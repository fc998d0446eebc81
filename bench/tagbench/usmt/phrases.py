"""Weighted pairs of a source and a target phrase, their scores, and the phrase table that they give.

A phrase is given by its key, which holds the numbers of its words in BITS bits each. A word's key is its number.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagbench.usmt.arrays import Floats, Ids, Indices, Mask, Tick
from tagbench.usmt.language import BITS, EDGE, MAX_LENGTH, phrase_words

MAX_OPTIONS = 12  # Translations of one source phrase in the table.
MIN_LEXICAL_PROBABILITY = 1e-3  # For a word that nothing on the other side translates.
LEXICAL_SHARE = 0.5  # The share of a pair's score that comes from its words.


class Pairs(NamedTuple):
    """Phrase pairs, as three arrays of [pairs]. A weight is a count or an estimate of one, or else a log score."""

    source: Indices
    target: Indices
    weights: Floats

    @property
    def is_word_pair(self) -> Mask:
        """Which pairs have a single word on both sides."""
        later_words = (self.source | self.target) >> BITS
        return np.asarray(later_words == 0)

    def flipped(self) -> "Pairs":
        """The same pairs for the opposite direction."""
        return Pairs(self.target, self.source, self.weights)

    def where(self, chosen: Mask | Indices) -> "Pairs":
        """The pairs that a mask or an array of positions selects."""
        return Pairs(self.source[chosen], self.target[chosen], self.weights[chosen])

    def with_weights(self, weights: Floats) -> "Pairs":
        return Pairs(self.source, self.target, weights)


class PhraseTable(NamedTuple):
    """The best translations of each source phrase. Each translation is called an option."""

    sources: Indices  # [sources]: sorted keys.
    starts: Indices  # [sources + 1]: sources[i] has the options from starts[i] up to starts[i + 1], the best first.
    targets: Ids  # [options, MAX_LENGTH]: words, padded with EDGE.
    scores: Floats  # [options]


def merge_pairs(parts: Sequence[Pairs]) -> Pairs:
    """Each distinct pair once, with the sum of its weights, sorted by source and then target."""
    sources, source_numbers = np.unique(np.concatenate([part.source for part in parts]), return_inverse=True)
    targets, target_numbers = np.unique(np.concatenate([part.target for part in parts]), return_inverse=True)
    weights = np.concatenate([part.weights for part in parts])
    # Two keys do not fit in 64 bits, but their ranks among the distinct keys do.
    combined = source_numbers * len(targets) + target_numbers
    distinct, pair_numbers = np.unique(combined, return_inverse=True)
    totals = np.bincount(pair_numbers, weights=weights).astype(np.float32)
    return Pairs(sources[distinct // len(targets)], targets[distinct % len(targets)], totals)


def word_pair_weights(pairs: Pairs, source: Ids, target: Ids) -> Floats:
    """[rows, source offset, target offset]: the weight of each word of one phrase with each word of the other.

    `source` and `target` are [rows, MAX_LENGTH]. The weights are those of the word pairs in `pairs`, which must be
    merged. Padding, and a word pair that is not there, get 0.
    """
    word_pairs = pairs.where(pairs.is_word_pair)
    known = (word_pairs.source << BITS) | word_pairs.target  # Sorted, because merged pairs are.
    weights = np.zeros((len(source), MAX_LENGTH, MAX_LENGTH), dtype=np.float32)
    for source_offset, target_offset in np.ndindex(MAX_LENGTH, MAX_LENGTH):
        source_words = source[:, source_offset]
        target_words = target[:, target_offset]
        rows = np.flatnonzero((source_words != EDGE) & (target_words != EDGE))
        wanted = (source_words[rows].astype(np.int64) << BITS) | target_words[rows]
        positions = np.searchsorted(known, wanted).clip(max=len(known) - 1)
        is_known = known[positions] == wanted
        weights[rows, source_offset, target_offset] = word_pairs.weights[positions] * is_known
    return weights


def score_pairs(pairs: Pairs, tick: Tick) -> Pairs:
    """Merged pairs with a log score in place of each count.

    The score combines the four features of Moses: the phrase and the lexical probability, each in both directions.
    """
    target_given_source = _conditional_probabilities(pairs.source, pairs.weights)
    source_given_target = _conditional_probabilities(pairs.target, pairs.weights)
    probabilities = np.sqrt(target_given_source * source_given_target)
    tick()
    source = phrase_words(pairs.source)  # [pairs, MAX_LENGTH]
    target = phrase_words(pairs.target)
    word_probabilities = word_pair_weights(pairs.with_weights(probabilities), source, target)
    word_probabilities = word_probabilities.clip(min=MIN_LEXICAL_PROBABILITY)  # [pairs, source offset, target offset]
    tick()
    # Each word is scored by its best translation in the other phrase, and padding by 0.
    source_scores = np.log(word_probabilities.max(axis=2)) * (source != EDGE)  # [pairs, MAX_LENGTH]
    target_scores = np.log(word_probabilities.max(axis=1)) * (target != EDGE)
    lexical_scores = (source_scores + target_scores).sum(axis=1) / 2  # [pairs]
    scores = (1 - LEXICAL_SHARE) * np.log(probabilities) + LEXICAL_SHARE * lexical_scores
    return pairs.with_weights(scores)


def _conditional_probabilities(keys: Indices, weights: Floats) -> Floats:
    """Each weight as a share of all the weights that have the same key."""
    _, groups = np.unique(keys, return_inverse=True)
    totals = np.bincount(groups, weights=weights)
    return np.asarray(weights / totals[groups], dtype=np.float32)


def phrase_table(scored: Pairs) -> PhraseTable:
    """The table of the MAX_OPTIONS best translations of each source phrase."""
    by_source_then_score = np.lexsort((-scored.weights, scored.source))
    ranked = scored.where(by_source_then_score)
    first_of_source = np.searchsorted(ranked.source, ranked.source)
    ranks = np.arange(len(ranked.source)) - first_of_source
    best = ranked.where(ranks < MAX_OPTIONS)
    sources, starts = np.unique(best.source, return_index=True)
    return PhraseTable(
        sources=sources,
        starts=np.append(starts, len(best.source)),
        targets=phrase_words(best.target),
        scores=best.weights,
    )
