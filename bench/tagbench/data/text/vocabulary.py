"""The tokens that a pair's models know, and sentences as their ids."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain, repeat, takewhile
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel

SPECIALS = ("<unk>", "<blank>", "<s>", "</s>")  # OpenNMT's names, in its order
UNK, PAD, BOS, EOS = range(len(SPECIALS))
DRAWS = 32  # Segmentations kept of each training word, for subword sampling.

Integers = NDArray[np.int64]


class Vocabulary(BaseModel, frozen=True):
    """Each side's tokens, in the order of their ids."""

    source: tuple[str, ...]
    target: tuple[str, ...]

    @property
    def tags(self) -> tuple[str, ...]:
        """They follow the special tokens, and so have the same ids on both sides."""
        return tuple(takewhile(re.compile("@.+@").fullmatch, self.source[len(SPECIALS) :]))

    @classmethod
    def count(
        cls, sources: Iterable[list[str]], targets: Iterable[list[str]], tags: Sequence[str], limit: int | None = None
    ) -> Self:
        """Tags are reserved on both sides, used or not, so that every variant has the same shapes."""

        def side(sentences: Iterable[list[str]]) -> tuple[str, ...]:
            return (
                *SPECIALS,
                *tags,
                *(token for token, _ in Counter(chain.from_iterable(sentences)).most_common(limit)),
            )

        return cls(source=side(sources), target=side(targets))


@dataclass(frozen=True)
class Sequences:
    """Sentences of token ids, end to end in one array."""

    ids: Integers
    lengths: Integers
    tags: Integers | None = None  # For each sentence, a tag that is not among its tokens; UNK for none.

    @classmethod
    def encode(cls, sentences: Sequence[list[str]], tokens: Sequence[str]) -> Self:
        index = {token: number for number, token in enumerate(tokens)}
        ids = np.fromiter(map(index.get, chain.from_iterable(sentences), repeat(UNK)), np.int64)
        return cls(ids, np.fromiter(map(len, sentences), np.int64))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**safetensors.numpy.load(content))

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: array for name, array in asdict(self).items() if array is not None})

    def __len__(self) -> int:
        return len(self.lengths)

    def __add__(self, other: "Sequences") -> "Sequences":
        tags = None if self.tags is None or other.tags is None else np.concatenate([self.tags, other.tags])
        return Sequences(np.concatenate([self.ids, other.ids]), np.concatenate([self.lengths, other.lengths]), tags)

    @cached_property
    def starts(self) -> Integers:
        return np.subtract(self.lengths.cumsum(), self.lengths, dtype=np.int64)

    def replacing(self, rows: NDArray[np.bool_], other: "Sequences") -> "Sequences":
        """These sentences, with some taken from another version of them."""
        lengths = np.where(rows, other.lengths, self.lengths)
        ids, is_replaced = np.empty(lengths.sum(), np.int64), rows.repeat(lengths)
        ids[is_replaced], ids[~is_replaced] = (
            other.ids[rows.repeat(other.lengths)],
            self.ids[~rows.repeat(self.lengths)],
        )
        tags = None if self.tags is None or other.tags is None else np.where(rows, other.tags, self.tags)
        return Sequences(ids, lengths, tags)

    def sampled(self, draws: "Sequences", vocabulary_size: int, random: np.random.RandomState) -> "Sequences":
        """Ids past the vocabulary stand for words, and each becomes one of its `DRAWS` rows of `draws`.

        Other tokens stay and use no random number, so a tag has no bearing on how the words are cut.
        """
        is_word = self.ids >= vocabulary_size
        rows = DRAWS * (self.ids[is_word] - vocabulary_size) + random.randint(DRAWS, size=is_word.sum())
        starts, sizes = len(draws.ids) + np.arange(len(self.ids)), np.ones_like(self.ids)
        starts[is_word], sizes[is_word] = draws.starts[rows], draws.lengths[rows]
        places = (starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())
        return Sequences(np.concatenate([draws.ids, self.ids])[places], np.add.reduceat(sizes, self.starts), self.tags)

    def padded(self, rows: Integers) -> Integers:
        """The chosen sentences as [rows, longest]."""
        places = np.arange(self.lengths[rows].max())
        ids = self.ids.take(self.starts[rows, None] + places, mode="clip")
        return np.where(places < self.lengths[rows, None], ids, PAD)
