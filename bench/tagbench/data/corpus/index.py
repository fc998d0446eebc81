"""Cleaning a corpus into an index, which holds a few numbers for each usable pair and none of its text."""

import string
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray

from tagbench.common.lines import tidy
from tagbench.common.values import Frozen
from tagbench.data.corpus.formats import Row
from tagbench.data.text.vocabulary import Integers
from tagbench.study.schema import Slice

RATIO_SLACK = 15  # Characters added to both lengths, so that "Ja." may stand beside "Yes, it is."
WORD_LENGTH = 20  # A side may have this many characters for each word allowed: not all text has spaces.

Mask = NDArray[np.bool_]
Pairs = list[tuple[str, str]]  # Sentence pairs, as source and target.

_ASCII_NON_LETTERS = bytes(byte for byte in range(128) if chr(byte) not in string.ascii_letters)
_NON_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")


def fold(text: str) -> str:
    """The letters of a sentence, in one case. Sentences that fold alike count as the same when leaks are sought."""
    # Deleting bytes is much faster than the pattern, and most sentences need no more.
    letters = text.casefold().encode().translate(None, _ASCII_NON_LETTERS).decode()
    if letters.isalpha():
        return letters
    return _NON_LETTERS.sub("", letters)


def key(text: str) -> int:
    """A number that stands for the folded sentence.

    Python's hash differs between processes, so a key is never stored, and nothing may depend on the order of keys.
    """
    return hash(fold(text))


def keys_of_lines(lines: Iterable[str]) -> Integers:
    """The key of each sentence."""
    return np.fromiter(map(key, lines), np.int64)


def keys_of_pairs(pairs: Iterable[tuple[str, str]]) -> Integers:
    """The keys of each pair's source and target, as [pairs, 2]."""
    return keys_of_lines(chain.from_iterable(pairs)).reshape(-1, 2)


def joined_keys(arrays: Iterable[Integers]) -> Integers:
    """The keys of any number of arrays, in one flat array."""
    return np.concatenate([np.empty(0, np.int64), *(keys.ravel() for keys in arrays)])


def has_side_in(pair_keys: Integers, keys: Integers) -> Mask:
    """For each pair of `pair_keys`, which is [pairs, 2], whether its source or its target is among `keys`."""
    found: Mask = np.isin(pair_keys, keys).any(axis=1)
    return found


class Cleaning(Frozen):
    """How many pairs of a corpus were read, and how many were dropped for each reason."""

    read: int
    empty: int = 0
    too_long: int = 0
    length_ratio: int = 0
    repeats: int = 0

    @property
    def usable(self) -> int:
        return self.read - self.empty - self.too_long - self.length_ratio - self.repeats


class Extent(Frozen):
    """The size of a parallel text. Where there are two numbers, they are the source's and the target's."""

    sentences: int
    spaces: tuple[int, int]
    characters: tuple[int, int]

    @classmethod
    def of(cls, source: Sequence[str], target: Sequence[str]) -> Self:
        all_source, all_target = "".join(source), "".join(target)
        return cls(
            sentences=len(source),
            spaces=(all_source.count(" "), all_target.count(" ")),
            characters=(len(all_source), len(all_target)),
        )

    def words(self, side: int) -> int:
        """The number of words of the source for side 0, or of the target for side 1."""
        return self.spaces[side] + self.sentences


@dataclass(frozen=True)
class Index:
    """A corpus's usable pairs, with a row for each, in file order. Of identical pairs, only the first has a row."""

    positions: Integers  # Where each pair stands in the corpus, from 0.
    documents: Integers  # The number of each pair's document.
    keys: Integers  # [rows, 2]: the `key` of the source and of the target.
    hashes: Integers  # Of each pair's exact text.
    copies: Integers  # How often the corpus has each pair.
    cleaning: Cleaning
    original: Extent  # Of all pairs with two sides, usable or not.

    def __len__(self) -> int:
        return len(self.positions)

    def rows_of(self, pairs: Pairs) -> Integers:
        """The row of each of these pairs, or -1 for a pair that the index lacks."""
        return positions_in(self.hashes, np.fromiter(map(hash, pairs), np.int64))

    def without_repeated_sides(self) -> Mask:
        """Which rows are the first with their source and also the first with their target."""
        return _is_first(self.keys[:, 0]) & _is_first(self.keys[:, 1])


def positions_in(values: Integers, sought: Integers) -> Integers:
    """Where each sought number first stands among `values`, or -1 if it is not there. `values` may not be empty."""
    distinct, first_positions = np.unique(values, return_index=True)
    nearest = np.searchsorted(distinct, sought).clip(max=len(distinct) - 1)
    return np.where(distinct[nearest] == sought, first_positions[nearest], -1)


def _is_first(keys: Integers) -> Mask:
    _, first_positions = np.unique(keys, return_index=True)
    is_first = np.zeros(len(keys), bool)
    is_first[first_positions] = True
    return is_first


def build_index(rows: Iterable[Row], limits: Slice) -> Index:
    """Clean a corpus in one pass over its text.

    Empty and long pairs are dropped as they are read. Repeats and the length ratio are judged afterwards, when the
    usual ratio is known.
    """
    numbers = array("q")  # For each pair: its position, its document, its two keys and its hash.
    lengths = array("i")  # For each pair: the characters of its source and of its target.
    dropped: Counter[str] = Counter()
    document_numbers: dict[str, int] = {}
    spaces = characters = (0, 0)
    max_words = limits.max_words
    max_characters = WORD_LENGTH * max_words
    for position, (source, target, document) in enumerate(rows):
        source, target = tidy(source), tidy(target)
        if not source or not target:
            dropped["empty"] += 1
            continue
        source_spaces, target_spaces = source.count(" "), target.count(" ")
        length = len(source), len(target)
        spaces = spaces[0] + source_spaces, spaces[1] + target_spaces
        characters = characters[0] + length[0], characters[1] + length[1]
        if source_spaces >= max_words or target_spaces >= max_words or max(length) > max_characters:
            dropped["too_long"] += 1
            continue
        document_number = document_numbers.setdefault(document, len(document_numbers))
        numbers.extend((position, document_number, key(source), key(target), hash((source, target))))
        lengths.extend(length)

    table = np.frombuffer(numbers, np.int64).reshape(-1, 5)
    distinct, copies = _distinct_in_order(table[:, 4])
    distinct_lengths = np.frombuffer(lengths, np.intc).reshape(-1, 2)[distinct]
    fits = _fits_usual_ratio(distinct_lengths, limits.max_ratio)
    kept = table[distinct[fits]]
    cleaning = Cleaning(
        read=len(table) + dropped.total(),
        length_ratio=int(copies[~fits].sum()),
        repeats=int(copies[fits].sum()) - len(kept),
        **dropped,
    )
    return Index(
        positions=kept[:, 0],
        documents=kept[:, 1],
        keys=kept[:, 2:4],
        hashes=kept[:, 4],
        copies=copies[fits],
        cleaning=cleaning,
        original=Extent(sentences=cleaning.read - cleaning.empty, spaces=spaces, characters=characters),
    )


def _distinct_in_order(hashes: Integers) -> tuple[Integers, Integers]:
    """Where each distinct hash first occurs, in rising order, and how often it occurs."""
    _, first_positions, copies = np.unique(hashes, return_index=True, return_counts=True)
    order = first_positions.argsort()
    return first_positions[order], copies[order]


def _fits_usual_ratio(characters: NDArray[np.intc], max_ratio: float) -> Mask:
    """Which pairs have sides of like length, once the corpus's usually shorter side is scaled up to the other.

    `characters` is [pairs, 2]. English has about four characters for a Chinese one, so there the scale is about 4.
    """
    if not len(characters):
        return np.zeros(0, bool)
    source, target = characters.T.astype(float)
    source_scale = max(1.0, float(np.median(target / source)))
    target_scale = max(1.0, float(np.median(source / target)))
    source = source * source_scale + RATIO_SLACK
    target = target * target_scale + RATIO_SLACK
    fits: Mask = (source <= max_ratio * target) & (target <= max_ratio * source)
    return fits
