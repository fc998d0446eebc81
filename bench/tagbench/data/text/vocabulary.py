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

_TAG = re.compile("@.+@")


class Vocabulary(BaseModel, frozen=True):
    """Each side's tokens, in the order of their ids."""

    source: tuple[str, ...]
    target: tuple[str, ...]

    @property
    def tags(self) -> tuple[str, ...]:
        """The tags, such as `@ECB@`. They follow the special tokens, and so have the same ids on both sides."""
        return tuple(takewhile(_TAG.fullmatch, self.source[len(SPECIALS) :]))

    @classmethod
    def count(
        cls, sources: Iterable[list[str]], targets: Iterable[list[str]], tags: Sequence[str], limit: int | None = None
    ) -> Self:
        """The special tokens, the tags, and then each side's tokens by falling frequency, up to `limit` of them.

        Tags are reserved on both sides, used or not, so that the models of all variants have the same shapes.
        """

        def side(sentences: Iterable[list[str]]) -> tuple[str, ...]:
            counts = Counter(chain.from_iterable(sentences))
            by_frequency = [token for token, _ in counts.most_common(limit)]
            return (*SPECIALS, *tags, *by_frequency)

        return cls(source=side(sources), target=side(targets))

    def shared(self) -> Self:
        """One vocabulary for both sides: the target's tokens, and then those that only the source has."""
        tokens = tuple(dict.fromkeys([*self.target, *self.source]))
        return type(self)(source=tokens, target=tokens)


@dataclass(frozen=True)
class Sequences:
    """Sentences of token ids, end to end in one array."""

    ids: Integers
    lengths: Integers  # Of each sentence.
    tags: Integers | None = None  # For each sentence, a tag that is not among its tokens; UNK for none.

    @classmethod
    def encode(cls, sentences: Sequence[list[str]], tokens: Sequence[str]) -> Self:
        """The sentences as ids. A token's id is its position in `tokens`, or UNK if it is not there."""
        id_of_token = {token: number for number, token in enumerate(tokens)}
        ids = np.fromiter(map(id_of_token.get, chain.from_iterable(sentences), repeat(UNK)), np.int64)
        lengths = np.fromiter(map(len, sentences), np.int64)
        return cls(ids, lengths)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**safetensors.numpy.load(content))

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: array for name, array in asdict(self).items() if array is not None})

    def __len__(self) -> int:
        return len(self.lengths)

    def __add__(self, other: "Sequences") -> "Sequences":
        """These sentences, followed by the other's. They have tags only if both do."""
        tags = None
        if self.tags is not None and other.tags is not None:
            tags = np.concatenate([self.tags, other.tags])
        return Sequences(np.concatenate([self.ids, other.ids]), np.concatenate([self.lengths, other.lengths]), tags)

    @cached_property
    def starts(self) -> Integers:
        """Where each sentence starts in `ids`."""
        return np.subtract(self.lengths.cumsum(), self.lengths, dtype=np.int64)

    def replacing(self, rows: NDArray[np.bool_], other: "Sequences") -> "Sequences":
        """These sentences, but with those for which `rows` is true taken from `other`, another version of them."""
        lengths = np.where(rows, other.lengths, self.lengths)
        is_from_other = rows.repeat(lengths)  # For each token of the result.
        ids = np.empty(lengths.sum(), np.int64)
        ids[is_from_other] = other.ids[rows.repeat(other.lengths)]
        ids[~is_from_other] = self.ids[~rows.repeat(self.lengths)]
        tags = None
        if self.tags is not None and other.tags is not None:
            tags = np.where(rows, other.tags, self.tags)
        return Sequences(ids, lengths, tags)

    def sampled(self, draws: "Sequences", vocabulary_size: int, random: np.random.RandomState) -> "Sequences":
        """These sentences with each whole word replaced by one of its cuts into subwords, chosen at random.

        The id `vocabulary_size + n` stands for word n, and `draws` has `DRAWS` cuts of each word in turn. Other
        tokens stay and use no random number, so a tag has no bearing on how the words are cut.
        """
        is_word = self.ids >= vocabulary_size
        word_numbers = self.ids[is_word] - vocabulary_size
        chosen_draws = DRAWS * word_numbers + random.randint(DRAWS, size=is_word.sum())

        # Each token becomes a span of `all_ids`: a word becomes its chosen cut, and any other token itself.
        all_ids = np.concatenate([draws.ids, self.ids])
        span_starts = len(draws.ids) + np.arange(len(self.ids))
        span_sizes = np.ones_like(self.ids)
        span_starts[is_word] = draws.starts[chosen_draws]
        span_sizes[is_word] = draws.lengths[chosen_draws]

        starts_in_result = span_sizes.cumsum() - span_sizes
        positions = np.arange(span_sizes.sum()) + (span_starts - starts_in_result).repeat(span_sizes)
        lengths = np.add.reduceat(span_sizes, self.starts)
        return Sequences(all_ids[positions], lengths, self.tags)

    def padded(self, rows: Integers) -> Integers:
        """The sentences with these numbers as [rows, longest], filled up with PAD."""
        columns = np.arange(self.lengths[rows].max())
        ids = self.ids.take(self.starts[rows, None] + columns, mode="clip")
        return np.where(columns < self.lengths[rows, None], ids, PAD)
