"""Measures of how much of a validation or test set also occurs in training."""

from collections.abc import Iterable, Sequence

import numpy as np
import regex

from tagbench.data.corpus.index import Index, Pairs, has_side_in, keys_of_pairs
from tagbench.data.text.vocabulary import Integers

NGRAM = 4
NEAR_REPEAT = 0.7  # A sentence is a near-repeat if training has at least this share of its word n-grams.

Ngram = tuple[str, ...]

_WORD = regex.compile(r"[\p{L}\p{M}]+")


def _ngrams(sentence: str) -> Iterable[Ngram]:
    words = _WORD.findall(sentence.casefold())
    return zip(*(words[start:] for start in range(NGRAM)), strict=False)


def near_repeats(held_out: Sequence[Sequence[str]], training: Iterable[str]) -> list[tuple[int, ...]]:
    """For each held-out set of sentences, the line numbers of its near-repeats. Training is read only once."""
    ngrams_by_set = [[set(_ngrams(sentence)) for sentence in sentences] for sentences in held_out]
    not_in_training = {ngram for lines in ngrams_by_set for ngrams in lines for ngram in ngrams}
    for sentence in training:
        not_in_training.difference_update(_ngrams(sentence))

    def is_near_repeat(ngrams: set[Ngram]) -> bool:
        return len(ngrams) > 0 and len(ngrams - not_in_training) >= NEAR_REPEAT * len(ngrams)

    return [tuple(number for number, ngrams in enumerate(lines) if is_near_repeat(ngrams)) for lines in ngrams_by_set]


def leak(held_out: Pairs, training_keys: Integers) -> float:
    """The share of held-out pairs whose source or target is in training, but for case, digits and punctuation."""
    return float(has_side_in(keys_of_pairs(held_out), training_keys).mean())


def leak_of_random_split(index: Index, train: int, test: int) -> float:
    """The leak of a test set if it and the training set were drawn at random from the corpus with all its repeats."""
    with_repeats = np.repeat(np.arange(len(index)), index.copies)
    rows = np.random.RandomState(0).permutation(with_repeats)
    test_keys = index.keys[rows[:test]]
    training_keys = index.keys[rows[test : test + train]]
    return float(has_side_in(test_keys, training_keys).mean())
