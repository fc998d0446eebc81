"""Byte-pair encoding (Sennrich, Haddow and Birch 2016), learnt and applied by subword-nmt."""

import io
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from functools import cached_property
from typing import ClassVar

import regex

from tagbench.common.errors import UsageError
from tagbench.data.text.marks import JOINER
from tagbench.data.text.vocabulary import DRAWS

_COMBINING_MARK = regex.compile(r"\p{M}")
_CHARACTER_WITH_MARKS = regex.compile(r"(?s).\p{M}*")

Ranks = dict[tuple[str, str], int]  # For each pair of symbols that can be merged, the merge's place in the codes.


class Bpe:
    """A subword method whose model is a file of codes, with a merge on each line."""

    file: ClassVar[str] = "bpe.codes"

    def __init__(self, model: bytes) -> None:
        from subword_nmt import apply_bpe

        self._encode = apply_bpe.encode
        self._codes = apply_bpe.BPE(io.StringIO(model.decode()))

    @classmethod
    def learn(cls, frequencies: Mapping[str, int], size: int) -> bytes:
        """The codes of up to `size` merges."""
        from subword_nmt.learn_bpe import learn_bpe

        codes = io.StringIO()
        if any(len(word) > 1 for word in frequencies):  # The library crashes if it finds no pair of symbols.
            with redirect_stderr(io.StringIO()):  # It draws a progress bar of its own.
                learn_bpe((f"{word} {count}" for word, count in frequencies.items()), codes, size, is_dict=True)
        merges = codes.getvalue().count("\n") - 1  # The first line is a version.
        if merges < 1:
            raise UsageError("the training slice is too small to learn subwords from: raise slice.train")
        return codes.getvalue().encode()

    def cut(self, word: str, dropout: float = 0) -> list[str]:
        """The pieces of a word, with each merge skipped at the rate `dropout`.

        A combining mark, such as a Hindi vowel sign, stays with its letter. OpenNMT's tokenizer does the same,
        so `onmt_translate` cuts raw text as an exported model has learnt to read it.
        """
        symbols: Sequence[str] = word
        ranks = self._codes.bpe_codes
        if _COMBINING_MARK.search(word):
            symbols = tuple(_CHARACTER_WITH_MARKS.findall(word))
            ranks = self._ranks_of_any_halves
        *pieces, last = self._encode(symbols, ranks, {}, None, JOINER, self._codes.version, cache={}, dropout=dropout)
        return [*(piece + JOINER for piece in pieces), last]

    @cached_property
    def _ranks_of_any_halves(self) -> Ranks:
        """Each merge under every pair that spells its result, since the codes may part a letter from its mark."""
        ranks: Ranks = {}
        for (left, right), rank in sorted(self._codes.bpe_codes.items(), key=lambda merge: merge[1]):
            merged = left + right
            for middle in range(1, len(merged)):
                ranks.setdefault((merged[:middle], merged[middle:]), rank)
        return ranks

    def draws(self, words: Sequence[str], strength: float) -> list[list[str]]:
        """`DRAWS` cuts of each word by BPE-dropout (Provilkov, Emelianenko and Voita 2020) at the rate `strength`."""
        with _seeded_dropout():
            return [self.cut(word, strength) for word in words for _ in range(DRAWS)]


@contextmanager
def _seeded_dropout() -> Iterator[None]:
    """Give subword-nmt a generator of its own. It takes no seed, and other threads draw from Python's global one."""
    from subword_nmt import apply_bpe

    apply_bpe.random = random.Random(1)
    try:
        yield
    finally:
        apply_bpe.random = random
