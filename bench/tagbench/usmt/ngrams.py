"""An interpolated Kneser-Ney language model (Chen and Goodman 1998).

The model is a few flat arrays with an entry for each n-gram. To score a sentence, `advance` goes from state to state,
where a state is the number of the n-gram that the words so far end in.

Of the n-gram "a b c", the context is "a b", the suffix is "b c", and the children are all "a b c x".
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tagbench.usmt.arrays import Floats, Ids, Indices, Mask, Tick
from tagbench.usmt.language import EDGE

ORDER = 4
MAX_NGRAMS = 2_000_000  # Of each order. The rarest are pruned, and their probability passes to shorter ones.
START = EDGE  # The state at the start of a sentence: the unigram of the sentence boundary.
NO_CONTEXT = -1  # The state in which no earlier word is known.


class LanguageModel(NamedTuple):
    """N-grams are sorted by order, then context, then last word. So a unigram's number is its word's."""

    words: Ids  # [n-grams]: the last word.
    scores: Floats  # [n-grams]: the log probability of that word after the context.
    backoffs: Floats  # [n-grams]: the log weight to add when the next word is not among the children.
    suffixes: Ids  # [n-grams]: the number of the suffix, or NO_CONTEXT for a unigram.
    children: Ids  # [n-grams + 1]: the children of n-gram i are those from children[i] up to children[i + 1].


class _Ngrams(NamedTuple):
    """All the n-grams of one order in a text, before pruning."""

    words: Indices  # [n-grams]: the last word.
    contexts: Indices  # [n-grams], numbered within the order below. Below unigrams, there is only the empty n-gram 0.
    suffixes: Indices  # [n-grams], numbered in the same way.
    counts: Indices  # [n-grams]
    sentence_starts: Indices  # The numbers of those that begin with the start of a sentence.


def estimate_language_model(text: Ids, vocabulary_size: int, tick: Tick) -> LanguageModel:
    """The model of a text, given as word numbers with an EDGE at both ends and between sentences."""
    orders = _count_ngrams(text, vocabulary_size, tick)
    words, scores, contexts, suffixes, backoffs = [], [], [], [], []  # Each gets an array for each order.
    # These two describe the order below. At first that is the empty n-gram, with the uniform distribution.
    lower_probabilities = np.full(1, 1 / vocabulary_size)
    lower_numbers = np.full(1, NO_CONTEXT)  # Each n-gram's number in the model, or -1 if it is not there.
    min_count = 0
    model_size = 0
    for order, ngrams in enumerate(orders, start=1):
        if order > 1:
            # The threshold never falls, so an n-gram that is kept also has its context and its suffix.
            min_count = max(min_count, _pruning_threshold(ngrams.counts))
        is_kept = ngrams.counts >= min_count
        counts = _kneser_ney_counts(orders, order)
        probabilities, backoff_weights = _interpolate(ngrams, counts, is_kept, lower_probabilities)

        if order > 1:  # The backoff weights belong to the contexts, which are the n-grams of the order below.
            backoffs.append(np.log(backoff_weights[lower_numbers >= 0]))
        words.append(ngrams.words[is_kept])
        scores.append(np.log(probabilities[is_kept]))
        contexts.append(lower_numbers[ngrams.contexts[is_kept]])
        suffixes.append(lower_numbers[ngrams.suffixes[is_kept]])

        lower_probabilities = probabilities
        lower_numbers = np.where(is_kept, model_size + np.cumsum(is_kept) - 1, -1)
        model_size += int(is_kept.sum())
        tick()
    backoffs.append(np.zeros(len(words[-1])))  # The highest order is no n-gram's context.
    children = np.searchsorted(np.concatenate(contexts), np.arange(model_size + 1))
    return LanguageModel(
        words=np.concatenate(words, dtype=np.int32),
        scores=np.concatenate(scores, dtype=np.float32),
        backoffs=np.concatenate(backoffs, dtype=np.float32),
        suffixes=np.concatenate(suffixes, dtype=np.int32),
        children=children.astype(np.int32),
    )


def _count_ngrams(text: Ids, vocabulary_size: int, tick: Tick) -> list[_Ngrams]:
    """The n-grams of each order from 1 to ORDER. None reaches across the boundary of a sentence."""
    empty_ngram = np.zeros(vocabulary_size, dtype=np.int64)
    unigrams = _Ngrams(
        words=np.arange(vocabulary_size),
        contexts=empty_ngram,
        suffixes=empty_ngram,
        counts=np.bincount(text, minlength=vocabulary_size),
        sentence_starts=np.zeros(0, dtype=np.int64),
    )
    orders = [unigrams]
    lower_ending_at = text  # [tokens]: the number of the n-gram of the order below that ends at each position.
    ends = np.arange(1, len(text), dtype=np.int32)  # The positions at which an n-gram of this order ends.
    for order in range(2, ORDER + 1):
        # A key is an n-gram's context and last word in one number.
        keys = lower_ending_at[ends - 1].astype(np.int64) * vocabulary_size + text[ends]  # [ends]
        keys, first_seen, numbers, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        example_ends = ends[first_seen]  # [n-grams]: where one occurrence of each ends.
        first_words = text[example_ends - order + 1]
        ngrams = _Ngrams(
            words=keys % vocabulary_size,
            contexts=keys // vocabulary_size,
            suffixes=lower_ending_at[example_ends],
            counts=counts,
            sentence_starts=np.flatnonzero(first_words == EDGE),
        )
        orders.append(ngrams)
        lower_ending_at = np.zeros_like(text)
        lower_ending_at[ends] = numbers
        can_grow = text[ends] != EDGE
        ends = ends[can_grow] + 1
        tick()
    return orders


def _pruning_threshold(counts: Indices) -> int:
    """The count that an n-gram needs, so that no more than MAX_NGRAMS of these are kept."""
    if len(counts) <= MAX_NGRAMS:
        return 0
    count_at_limit = np.partition(counts, -MAX_NGRAMS)[-MAX_NGRAMS]
    return int(count_at_limit) + 1


def _kneser_ney_counts(orders: list[_Ngrams], order: int) -> Indices:
    """The counts to estimate one order from. Below the highest, that is how many different words precede an n-gram.

    Nothing can precede the start of a sentence, so the n-grams there keep their plain counts.
    """
    ngrams = orders[order - 1]
    if order == ORDER:
        return ngrams.counts
    longer = orders[order]
    counts = np.bincount(longer.suffixes, minlength=len(ngrams.counts))
    counts[ngrams.sentence_starts] = ngrams.counts[ngrams.sentence_starts]
    return counts


def _interpolate(
    ngrams: _Ngrams, counts: Indices, is_kept: Mask, lower_probabilities: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The probability of each n-gram's last word, and the weight that each context leaves to the order below."""
    context_count = len(lower_probabilities)
    seen_once = (counts == 1).sum() + 1
    seen_twice = (counts == 2).sum() + 1
    discount = seen_once / (seen_once + 2 * seen_twice)
    discounted = is_kept * (counts - discount).clip(min=0)  # [n-grams]
    totals = np.bincount(ngrams.contexts, weights=counts, minlength=context_count).clip(min=1)  # [contexts]
    own_probabilities = discounted / totals[ngrams.contexts]
    backoff_weights = 1 - np.bincount(ngrams.contexts, weights=own_probabilities, minlength=context_count)
    probabilities = own_probabilities + backoff_weights[ngrams.contexts] * lower_probabilities[ngrams.suffixes]
    return probabilities, np.asarray(backoff_weights, dtype=np.float64)


@njit(cache=True, inline="always")
def advance(model: LanguageModel, state: int, word: int) -> tuple[float, int]:
    """The log probability of a word in a state, and the state after it."""
    score = 0.0
    ngram = word  # The unigram serves if no context has been seen with this word.
    while state != NO_CONTEXT:
        # A binary search for the word among the state's children.
        low = model.children[state]
        end = model.children[state + 1]
        high = end
        while low < high:
            middle = (low + high) >> 1
            if model.words[middle] < word:
                low = middle + 1
            else:
                high = middle
        if low < end and model.words[low] == word:
            ngram = low
            break
        score += model.backoffs[state]
        state = model.suffixes[state]
    score += model.scores[ngram]
    # An n-gram without children predicts just as its suffix does. The shorter state lets more hypotheses recombine.
    while ngram != word and model.children[ngram] == model.children[ngram + 1]:
        ngram = model.suffixes[ngram]
    return score, ngram


@njit(cache=True)
def score_without_context(model: LanguageModel, phrases: Ids) -> Floats:
    """[phrases]: the log probability of each row of words, with nothing before it. EDGE is padding."""
    scores = np.empty(len(phrases), dtype=np.float32)
    for row in range(len(phrases)):
        total = 0.0
        state = NO_CONTEXT
        for offset in range(phrases.shape[1]):
            word = phrases[row, offset]
            if word != EDGE:
                score, state = advance(model, state, word)
                total += score
        scores[row] = total
    return scores
