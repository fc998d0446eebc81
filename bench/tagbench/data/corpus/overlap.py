"""How much of a held-out set its training data has seen."""

from collections.abc import Iterable, Sequence

import numpy as np
import regex

from tagbench.data.corpus.index import Index, fold

NGRAM = 4
NEAR_REPEAT = 0.7  # The share of a sentence's n-grams that makes it a near-repeat.

_WORD = regex.compile(r"[\p{L}\p{M}]+")


def _ngrams(sentence: str) -> Iterable[tuple[str, ...]]:
    words = _WORD.findall(sentence.casefold())
    return zip(*(words[start:] for start in range(NGRAM)), strict=False)


def near_repeats(held_out: Sequence[str], training: Iterable[str]) -> list[bool]:
    """For each sentence, whether most of its word n-grams occur in training."""
    ngrams = [set(_ngrams(sentence)) for sentence in held_out]
    unseen = set[tuple[str, ...]]().union(*ngrams)
    for sentence in training:
        unseen.difference_update(_ngrams(sentence))
    return [bool(own) and len(own - unseen) >= NEAR_REPEAT * len(own) for own in ngrams]


def folded(pairs: Iterable[tuple[str, str]]) -> set[str]:
    return {fold(side) for pair in pairs for side in pair}


def leaked_share(held_out: Sequence[tuple[str, str]], training: set[str]) -> float:
    """The share of pairs with a side in the folded training data."""
    return sum(fold(source) in training or fold(target) in training for source, target in held_out) / len(held_out)


def leak_of_random_split(index: Index, train: int, test: int) -> float:
    """The same share if slices of these sizes were drawn at random, repeats and all."""
    rows = np.random.RandomState(0).permutation(np.repeat(np.arange(len(index)), index.copies))
    return float(np.isin(index.keys[rows[:test]], index.keys[rows[test : test + train]]).any(1).mean())
