"""Cutting Korean words: into morphemes by Kiwi, or without supervision by soynlp's cohesion score."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import regex

from tagbench.common.errors import UsageError
from tagbench.common.extras import require
from tagbench.common.lines import File, tidy

CUT = "\n"  # No sentence holds one.
LONGEST_STEM, MIN_COUNT = 10, 5  # soynlp's defaults

_HANGUL = regex.compile(r"\p{Hangul}+")


def read_dictionary(path: Path) -> tuple[tuple[str, str], ...]:
    """A word on each line, and perhaps its part of speech; otherwise it is a proper noun. `#` begins a comment."""
    entries = {}
    for number, line in enumerate(File(path).lines(), 1):
        match regex.findall(r'[^ ,;"]+', tidy(line.partition("#")[0])):
            case []:
                pass
            case [word]:
                entries[word] = "NNP"
            case [word, part_of_speech, *_] if part_of_speech.isascii() and part_of_speech[0].isalpha():
                entries[word] = part_of_speech.upper()
            case _:
                raise UsageError(f"{path}, line {number:,}: give one word, and perhaps a part of speech such as NNG")
    if not entries:
        raise UsageError(f"{path} has no words")
    return tuple(entries.items())


@cache
def _kiwi(dictionary: Iterable[tuple[str, str]]) -> Any:
    require("korean", "The tokenizer kiwi")
    from kiwipiepy import Kiwi

    kiwi = Kiwi(num_workers=-1)
    for word, part_of_speech in dictionary:
        try:
            kiwi.add_user_word(word, part_of_speech)
        except ValueError as error:
            raise UsageError(f"tokenizer.dictionary: Kiwi refuses {word} as {part_of_speech}: {error}") from None
    return kiwi


class Analyser:
    """Morphemes that share a syllable, as in 했 for 하 and 었, stay together: the text keeps its spelling."""

    def __init__(self, dictionary: tuple[tuple[str, str], ...], spacing: bool, typos: bool) -> None:
        self._kiwi, self._spacing, self._typos = _kiwi(dictionary), spacing, typos
        self._known: dict[str, list[str]] = {}

    def analyse(self, sentences: Iterable[str]) -> None:
        """Kiwi spreads a batch over the cores."""
        texts = new = [sentence for sentence in dict.fromkeys(sentences) if sentence not in self._known]
        if self._typos:
            analyses = zip(texts, self._kiwi.tokenize(texts, typos="basic"), strict=True)
            texts = [tidy(self._kiwi.join(ts)) if any(t.typo_cost for t in ts) else text for text, ts in analyses]
        if self._spacing:
            texts = [*map(tidy, self._kiwi.space(texts))]
        self._known.update(zip(new, map(_chunks, texts, self._kiwi.tokenize(texts)), strict=True))

    def chunks(self, sentence: str) -> list[str]:
        """What lies between spaces, with `CUT` between its morphemes."""
        if sentence not in self._known:
            self.analyse([sentence])
        return self._known[sentence]


def _chunks(sentence: str, tokens: Iterable[Any]) -> list[str]:
    cuts, end = [0], 0
    for token in tokens:
        start, length = token.start, token.len
        if start >= end:
            cuts.append(start)
        end = max(end, start + length)
    text = CUT.join([sentence[start:stop] for start, stop in pairwise([*cuts, len(sentence)])])
    return [bare for chunk in text.split(" ") if (bare := chunk.strip(CUT))]


def cohesion(frequencies: Mapping[str, int]) -> dict[str, float]:
    """For each frequent beginning of a word, the geometric mean chance that one syllable leads to the next."""
    counts: Counter[str] = Counter()
    for word, count in frequencies.items():
        if len(word) > 1 and _HANGUL.fullmatch(word):
            for length in range(1, min(len(word), LONGEST_STEM) + 1):
                counts[word[:length]] += count
    return {
        start: (count / counts[start[0]]) ** (1 / (len(start) - 1))
        for start, count in counts.items()
        if len(start) > 1 and count >= MIN_COUNT
    }


def stem_and_ending(word: str, scores: Mapping[str, float]) -> tuple[str, str]:
    """The cut after the beginning that holds together best; among equals, the longest."""
    length = max(range(2, len(word) + 1), key=lambda end: (scores.get(word[:end], 0), end), default=1)
    return word[:length], word[length:]
