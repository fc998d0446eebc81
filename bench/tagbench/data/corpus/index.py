"""Cleaning a corpus into an index: a few numbers for each usable pair, and none of its text."""

import string
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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

_ASCII_NON_LETTERS = bytes(byte for byte in range(128) if chr(byte) not in string.ascii_letters)
_NON_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")


def fold(text: str) -> str:
    """Only the letters, in one case: sentences that fold alike count as the same."""
    letters = text.casefold().encode().translate(None, _ASCII_NON_LETTERS).decode()  # The common case, fast.
    return letters if letters.isalpha() else _NON_LETTERS.sub("", letters)


def key(text: str) -> int:
    """Python's hash differs between processes, so keys are only ever compared for equality."""
    return hash(fold(text))


class Cleaning(Frozen):
    """What became of a corpus's pairs."""

    read: int
    empty: int = 0
    too_long: int = 0
    length_ratio: int = 0
    repeats: int = 0

    @property
    def usable(self) -> int:
        return self.read - self.empty - self.too_long - self.length_ratio - self.repeats


class Extent(Frozen):
    """How much text there is. Pairs of numbers are source and target."""

    sentences: int
    spaces: tuple[int, int]
    characters: tuple[int, int]

    @classmethod
    def of(cls, source: Sequence[str], target: Sequence[str]) -> Self:
        left, right = "".join(source), "".join(target)
        return cls(
            sentences=len(source), spaces=(left.count(" "), right.count(" ")), characters=(len(left), len(right))
        )

    def words(self, side: int) -> int:
        return self.spaces[side] + self.sentences


@dataclass(frozen=True)
class Index:
    """The usable pairs in file order, each identical pair once."""

    positions: Integers  # Which row of the corpus each is.
    documents: Integers
    keys: Integers  # [pairs, 2]: source and target
    copies: Integers  # How often the corpus has each.
    cleaning: Cleaning
    original: Extent  # Of all pairs with two sides.

    def __len__(self) -> int:
        return len(self.positions)

    def touches(self, keys: Integers) -> NDArray[np.bool_]:
        """Which pairs have one of these keys on either side."""
        touched: NDArray[np.bool_] = np.isin(self.keys, keys).any(1)
        return touched


def build_index(rows: Iterable[Row], limits: Slice) -> Index:
    """One pass drops the empty and the long pairs. The length ratio is judged after it, when the usual one is known."""
    table = array("q")
    sizes = array("i")
    dropped: Counter[str] = Counter()
    documents: dict[str, int] = {}
    spaces = characters = (0, 0)
    max_words = limits.max_words
    for position, (source, target, document) in enumerate(rows):
        source, target = tidy(source), tidy(target)
        if not source or not target:
            dropped["empty"] += 1
            continue
        left, right = source.count(" "), target.count(" ")
        size = len(source), len(target)
        spaces = spaces[0] + left, spaces[1] + right
        characters = characters[0] + size[0], characters[1] + size[1]
        if left >= max_words or right >= max_words or max(size) > WORD_LENGTH * max_words:
            dropped["too_long"] += 1
            continue
        number = documents.setdefault(document, len(documents))
        table.extend((position, number, key(source), key(target), hash((source, target))))
        sizes.extend(size)

    columns = np.frombuffer(table, np.int64).reshape(-1, 5)
    _, first, copies = np.unique(columns[:, 4], return_index=True, return_counts=True)
    order = first.argsort()
    first, copies = first[order], copies[order]
    fits = _fits_usual_ratio(np.frombuffer(sizes, np.intc).reshape(-1, 2)[first], limits.max_ratio)
    kept = columns[first[fits], :4]
    cleaning = Cleaning(
        read=len(columns) + dropped.total(),
        length_ratio=int(copies[~fits].sum()),
        repeats=int(copies[fits].sum()) - len(kept),
        **dropped,
    )
    original = Extent(sentences=cleaning.read - cleaning.empty, spaces=spaces, characters=characters)
    return Index(kept[:, 0], kept[:, 1], kept[:, 2:], copies[fits], cleaning, original)


def _fits_usual_ratio(characters: NDArray[np.intc], max_ratio: float) -> NDArray[np.bool_]:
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
    fits: NDArray[np.bool_] = (source <= max_ratio * target) & (target <= max_ratio * source)
    return fits
