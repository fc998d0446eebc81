"""From sentences to tokens: a word tokenizer, and then a subword method."""

import sys
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Self

from pydantic import BaseModel

from tagbench.data.text.bpe import Bpe
from tagbench.data.text.marks import JOINER, with_outer_joiners
from tagbench.data.text.subwords import METHODS, Unigram
from tagbench.data.text.vocabulary import DRAWS
from tagbench.data.text.words import CutCache, WordModel, learn_words, tokenizer


class Side(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    """How the text of one language is cut."""

    words: WordModel
    method: str  # The subword method, as a key of `METHODS`.
    subwords: bytes  # The method's model.


class Segmentation(BaseModel, frozen=True):
    """How a pair's text is cut, as one value that can be stored and sent."""

    source: Side
    target: Side

    @classmethod
    def learn(
        cls, texts: Sequence[Sequence[str]], words: Sequence[WordModel], method: str, size: int, joint: bool
    ) -> Self:
        """Learn from the source's and the target's `texts`, each with its tokenizer's settings in `words`.

        If `joint` is true, one subword model is learnt from both sides.
        """
        word_models = [learn_words(model, text) for model, text in zip(words, texts, strict=True)]
        subword_method = METHODS[method]
        counts: list[Counter[str]] = []
        for model, text in zip(word_models, texts, strict=True):
            tokenizer(model).analyse_ahead(text)
            if subword_method.file:
                counts.append(tokenizer(model).count(text))
            else:  # The method has no model to learn.
                counts.append(Counter())
        if joint:
            source_subwords = target_subwords = subword_method.learn(counts[0] + counts[1], size)
        else:
            source_subwords = subword_method.learn(counts[0], size)
            target_subwords = subword_method.learn(counts[1], size)
        return cls(
            source=Side(words=word_models[0], method=method, subwords=source_subwords),
            target=Side(words=word_models[1], method=method, subwords=target_subwords),
        )

    @property
    def files(self) -> dict[str, bytes]:
        """The subword models for other tools, by file name: none, a joint one, or the source's and the target's."""
        name = METHODS[self.source.method].file
        if not name:
            return {}
        if self.source.subwords == self.target.subwords:
            return {name: self.source.subwords}
        return {f"source.{name}": self.source.subwords, f"target.{name}": self.target.subwords}


class Segmenter:
    """Cuts the sentences of one language. They must have been through `tidy`, which makes all spaces single.

    A sentence is first split into chunks, which are what stands between its spaces. Each distinct chunk is cut into
    words, and each distinct word into subwords, only once.
    """

    def __init__(self, side: Side) -> None:
        self._tokenizer = tokenizer(side.words)
        self._method = METHODS[side.method](side.subwords)
        self._subwords_of_word = CutCache(self._method.cut).__getitem__
        self._subwords_of_chunk = CutCache(self._cut_chunk).__getitem__

    def split(self, sentence: str) -> list[str]:
        """The subwords of a sentence."""
        chunks = self._tokenizer.chunks(sentence)
        return list(chain.from_iterable(map(self._subwords_of_chunk, chunks)))

    def words(self, sentence: str) -> list[str]:
        """The words of a sentence, with their joiners, before they are cut into subwords."""
        chunks = self._tokenizer.chunks(sentence)
        return list(chain.from_iterable(map(self._tokenizer.words, chunks)))

    def draws(self, words: Sequence[str], strength: float) -> list[list[str]]:
        """`DRAWS` random cuts of the first word, then of the second, and so on. Every call gives the same ones."""
        assert isinstance(self._method, Bpe | Unigram)
        draws = self._method.draws([word.strip(JOINER) for word in words], strength)
        return [with_outer_joiners(words[number // DRAWS], pieces) for number, pieces in enumerate(draws)]

    def _cut_chunk(self, chunk: str) -> list[str]:
        subwords: list[str] = []
        for word in self._tokenizer.words(chunk):
            pieces = with_outer_joiners(word, self._subwords_of_word(word.strip(JOINER)))
            subwords += map(sys.intern, pieces)  # Equal subwords then share their memory, and compare faster.
        return subwords
