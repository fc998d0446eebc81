"""Parallel text in memory, as sentences and as subwords."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from tagbench.data.text.segmenter import Segmenter

SOURCE, TARGET = 0, 1  # The sides, as positions in whatever has one value for each.

Sides = tuple[list[str], list[str]]  # The source sentences and the target sentences.
Tokens = list[list[str]]  # Sentences, each as its tokens.


@dataclass(frozen=True, eq=False)  # It is compared by identity, so that it is a cheap key for caches.
class SegmentedText:
    """Sentence pairs of one or more domains."""

    sentences: Sides
    tokens: tuple[Tokens, Tokens]  # The subwords of the source and of the target.
    domains: list[str]  # For each pair.

    @classmethod
    def of(cls, domain: str, sentences: Sides, segmenters: Sequence[Segmenter]) -> Self:
        """One domain's sentences, cut by the source's and the target's segmenter."""
        sources = list(map(segmenters[SOURCE].split, sentences[SOURCE]))
        targets = list(map(segmenters[TARGET].split, sentences[TARGET]))
        return cls(sentences, (sources, targets), [domain] * len(sources))

    @classmethod
    def joined(cls, texts: Iterable["SegmentedText"]) -> Self:
        """Several texts, one after another."""
        whole = cls(([], []), ([], []), [])
        for text in texts:
            for side in (SOURCE, TARGET):
                whole.sentences[side].extend(text.sentences[side])
                whole.tokens[side].extend(text.tokens[side])
            whole.domains.extend(text.domains)
        return whole

    def __len__(self) -> int:
        return len(self.domains)
