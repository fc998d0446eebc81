"""Finding the sentences that a domain's corpora have in common across language pairs.

Europarl de-en and cs-en translate the same English. If both pairs are tested on the same English sentences, their
scores can be compared.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from tagbench.data.corpus.index import Index
from tagbench.data.text.vocabulary import Integers
from tagbench.study.schema import languages

MIN_COMMON_SHARE = 0.3  # Of the smallest corpus. Below it, the common sentences are mostly boilerplate.


@dataclass(frozen=True)
class CommonSide:
    """A domain's sentences, as keys, in the language that all its pairs have."""

    by_pair: dict[str, Integers]  # For each row of the pair's index.
    in_all: Integers  # The sentences that every pair has.


def common_side(indexes: Mapping[str, Index]) -> CommonSide | None:
    """The common side of a domain's corpora, given by pair. None if they are not translations of the same texts."""
    common_languages = set.intersection(*(set(languages(pair)) for pair in indexes))
    if len(indexes) < 2 or not common_languages:
        return None
    language = min(common_languages)
    by_pair = {pair: index.keys[:, languages(pair).index(language)] for pair, index in indexes.items()}
    in_all = reduce(np.intersect1d, by_pair.values())
    smallest = min(len(index) for index in indexes.values())
    if len(in_all) < MIN_COMMON_SHARE * smallest:
        return None
    return CommonSide(by_pair, in_all)
