"""An interpolated Kneser-Ney language model (Chen and Goodman 1998), as an automaton whose states are n-grams."""

from typing import NamedTuple

import numpy as np
from numba import njit

from tagbench.usmt.arrays import Floats, Ids, Indices, Tick
from tagbench.usmt.language import EDGE

ORDER = 4
MAX_NGRAMS = 2_000_000  # Of each order. The rarest go, and their probability passes to shorter ones.
START = EDGE
NO_CONTEXT = -1


class LanguageModel(NamedTuple):
    """N-grams are sorted by order, then context, then last word. So a unigram's number is its word's."""

    words: Ids  # The last of each n-gram.
    scores: Floats  # The log probability of that word after the others.
    backoffs: Floats
    suffixes: Ids  # The n-gram without its first word.
    children: Ids  # Those that extend n-gram i are children[i] to children[i + 1].


class _Order(NamedTuple):
    words: Indices
    contexts: Indices  # Numbered within the order below, as are the suffixes.
    suffixes: Indices
    counts: Indices
    opening: Indices  # Those at the start of a sentence.


def _count(text: Ids, vocabulary: int, tick: Tick) -> list[_Order]:
    none = np.zeros(vocabulary, dtype=np.int64)
    orders = [_Order(np.arange(vocabulary), none, none, np.bincount(text, minlength=vocabulary), none[:0])]
    ending = text  # The number of the n-gram that ends at each place.
    places = np.arange(1, len(text), dtype=np.int32)
    for length in range(2, ORDER + 1):
        keys = ending[places - 1].astype(np.int64) * vocabulary + text[places]
        keys, first, numbers, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        opening = np.flatnonzero(text[places[first] - length + 1] == EDGE)
        orders.append(_Order(keys % vocabulary, keys // vocabulary, ending[places[first]], counts, opening))
        ending = np.zeros_like(text)
        ending[places] = numbers
        places = places[text[places] != EDGE] + 1
        tick()
    return orders


def estimate(text: Ids, vocabulary: int, tick: Tick) -> LanguageModel:
    orders = _count(text, vocabulary, tick)
    lower = np.full(1, 1 / vocabulary)
    numbers = np.full(1, NO_CONTEXT)  # In the model, of the n-grams of the order below.
    words, scores, contexts, suffixes, backoffs = [], [], [], [], []
    least = size = 0
    for level, order in enumerate(orders):
        counts = order.counts
        if level + 1 < ORDER:
            counts = np.bincount(orders[level + 1].suffixes, minlength=len(counts))
            counts[order.opening] = order.counts[order.opening]
        if level and len(counts) > MAX_NGRAMS:
            # The threshold never falls, so whatever stays keeps its context and its suffix.
            least = max(least, int(np.partition(order.counts, -MAX_NGRAMS)[-MAX_NGRAMS]) + 1)
        kept = order.counts >= least
        once, twice = (counts == 1).sum() + 1, (counts == 2).sum() + 1
        totals = np.bincount(order.contexts, counts, len(lower)).clip(min=1)
        own = kept * (counts - once / (once + 2 * twice)).clip(min=0) / totals[order.contexts]
        left = 1 - np.bincount(order.contexts, own, len(lower))
        lower = own + left[order.contexts] * lower[order.suffixes]
        if level:
            backoffs.append(np.log(left[numbers >= 0]))
        words.append(order.words[kept])
        scores.append(np.log(lower[kept]))
        contexts.append(numbers[order.contexts[kept]])
        suffixes.append(numbers[order.suffixes[kept]])
        numbers = np.where(kept, size + np.cumsum(kept) - 1, -1)
        size += int(kept.sum())
        tick()
    return LanguageModel(
        np.concatenate(words, dtype=np.int32),
        np.concatenate(scores, dtype=np.float32),
        np.concatenate([*backoffs, np.zeros(len(words[-1]))], dtype=np.float32),
        np.concatenate(suffixes, dtype=np.int32),
        np.searchsorted(np.concatenate(contexts), np.arange(size + 1)).astype(np.int32),
    )


@njit(cache=True, inline="always")
def advance(model: LanguageModel, state: int, word: int) -> tuple[float, int]:
    """A word's log probability, and the state after it: the longest n-gram that can still matter."""
    score, found = 0.0, word
    while state != NO_CONTEXT:
        low, high = model.children[state], model.children[state + 1]
        end = high
        while low < high:
            middle = (low + high) >> 1
            if model.words[middle] < word:
                low = middle + 1
            else:
                high = middle
        if low < end and model.words[low] == word:
            found = low
            break
        score += model.backoffs[state]
        state = model.suffixes[state]
    score += model.scores[found]
    while found != word and model.children[found] == model.children[found + 1]:
        found = model.suffixes[found]
    return score, found


@njit(cache=True)
def score_alone(model: LanguageModel, phrases: Ids) -> Floats:
    """The log probability of each row of words, with nothing before it."""
    scores = np.empty(len(phrases), dtype=np.float32)
    for row in range(len(phrases)):
        total, state = 0.0, NO_CONTEXT
        for place in range(phrases.shape[1]):
            if phrases[row, place] != EDGE:
                score, state = advance(model, state, phrases[row, place])
                total += score
        scores[row] = total
    return scores
