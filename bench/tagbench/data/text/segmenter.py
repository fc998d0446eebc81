"""From sentences to tokens: a word tokenizer, and then a subword method."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Self

from pydantic import BaseModel

from tagbench.data.text.bpe import Bpe
from tagbench.data.text.marks import JOINER, within
from tagbench.data.text.subwords import METHODS, Unigram
from tagbench.data.text.vocabulary import DRAWS
from tagbench.data.text.words import Remembered, WordModel, learn_words, tokenizer


class Side(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    words: WordModel
    method: str
    subwords: bytes


class Segmentation(BaseModel, frozen=True):
    """How a pair's text is cut, as one value that can be stored and sent."""

    source: Side
    target: Side

    @classmethod
    def learn(
        cls, texts: Sequence[Sequence[str]], words: Sequence[WordModel], method: str, size: int, joint: bool
    ) -> Self:
        """`texts` and `words` are the source's and the target's."""
        words = [*map(learn_words, words, texts)]
        counts = []
        for model, text in zip(words, texts, strict=True):
            tokenizer(model).expect(text)
            counts.append(tokenizer(model).count(text if METHODS[method].file else []))  # Else nothing is learnt.
        models = [METHODS[method].learn(each, size) for each in ([sum(counts, Counter())] if joint else counts)]
        return cls(
            source=Side(words=words[0], method=method, subwords=models[0]),
            target=Side(words=words[1], method=method, subwords=models[-1]),
        )

    @property
    def files(self) -> dict[str, bytes]:
        """The subword models for other tools, by name: one, or the source's and then the target's."""
        name = METHODS[self.source.method].file
        if self.source.subwords == self.target.subwords:
            return {name: self.source.subwords} if name else {}
        return {f"source.{name}": self.source.subwords, f"target.{name}": self.target.subwords}


class Segmenter:
    """For one side. Sentences must be tidy."""

    def __init__(self, side: Side) -> None:
        self._tokenizer, self._method = tokenizer(side.words), METHODS[side.method](side.subwords)
        self._cut = Remembered(self._method.cut).__getitem__
        self._pieces = Remembered(self._chunk_pieces).__getitem__

    def _chunk_pieces(self, chunk: str) -> list[str]:
        words = self._tokenizer.words(chunk)
        return [sys.intern(piece) for word in words for piece in within(word, self._cut(word.strip(JOINER)))]

    def split(self, sentence: str) -> list[str]:
        return [*chain.from_iterable(map(self._pieces, self._tokenizer.chunks(sentence)))]

    def words(self, sentence: str) -> list[str]:
        return [*chain.from_iterable(map(self._tokenizer.words, self._tokenizer.chunks(sentence)))]

    def draws(self, words: Sequence[str], strength: float) -> Iterable[list[str]]:
        """`DRAWS` random segmentations of each word, and the same ones at every call."""
        assert isinstance(self._method, Bpe | Unigram)
        draws = self._method.draws([word.strip(JOINER) for word in words], strength)
        return (within(words[number // DRAWS], pieces) for number, pieces in enumerate(draws))
