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

CUT = "\n"  # It stands between the morphemes of an analysed word. No sentence holds one.
# soynlp's defaults: a stem has at most this many syllables, and occurs at least this often.
LONGEST_STEM = 10
MIN_COUNT = 5

_HANGUL = regex.compile(r"\p{Hangul}+")


def read_dictionary(path: Path) -> tuple[tuple[str, str], ...]:
    """The words of the user's dictionary, each with its part of speech.

    A line has a word, and perhaps its part of speech; otherwise it is a proper noun. `#` begins a comment.
    """
    entries = {}
    for number, line in enumerate(File(path).lines(), 1):
        without_comment = tidy(line.partition("#")[0])
        match regex.findall(r'[^ ,;"]+', without_comment):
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
    """Kiwi's analyser with the user's words. It is slow to load, so each is kept."""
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
    """Finds the morphemes of Korean sentences with Kiwi, and remembers each sentence's.

    Morphemes that share a syllable, as 하 and 었 do in 했, stay together, so that the text keeps its spelling.
    """

    def __init__(self, dictionary: tuple[tuple[str, str], ...], spacing: bool, typos: bool) -> None:
        self._kiwi = _kiwi(dictionary)
        self._corrects_spacing = spacing
        self._corrects_typos = typos
        self._chunks: dict[str, list[str]] = {}  # By sentence.

    def analyse(self, sentences: Iterable[str]) -> None:
        """Analyse the sentences that are new, in one batch, which Kiwi spreads over the cores."""
        new = [sentence for sentence in dict.fromkeys(sentences) if sentence not in self._chunks]
        texts = new
        if self._corrects_typos:
            texts = self._without_typos(texts)
        if self._corrects_spacing:
            texts = [tidy(text) for text in self._kiwi.space(texts)]
        for sentence, text, morphemes in zip(new, texts, self._kiwi.tokenize(texts), strict=True):
            self._chunks[sentence] = _chunks_with_cuts(text, morphemes)

    def chunks(self, sentence: str) -> list[str]:
        """What stands between the sentence's spaces, each with `CUT` between its morphemes."""
        if sentence not in self._chunks:
            self.analyse([sentence])
        return self._chunks[sentence]

    def _without_typos(self, texts: list[str]) -> list[str]:
        corrected = []
        for text, morphemes in zip(texts, self._kiwi.tokenize(texts, typos="basic"), strict=True):
            has_typo = any(morpheme.typo_cost for morpheme in morphemes)
            corrected.append(tidy(self._kiwi.join(morphemes)) if has_typo else text)
        return corrected


def _chunks_with_cuts(sentence: str, morphemes: Iterable[Any]) -> list[str]:
    """The sentence split at its spaces, with `CUT` before each morpheme that shares no syllable with an earlier one."""
    cuts = [0]
    end = 0
    for morpheme in morphemes:
        start = morpheme.start
        if start >= end:
            cuts.append(start)
        end = max(end, start + morpheme.len)
    text = CUT.join([sentence[start:stop] for start, stop in pairwise([*cuts, len(sentence)])])
    chunks = [chunk.strip(CUT) for chunk in text.split(" ")]
    return [chunk for chunk in chunks if chunk]


def cohesion(frequencies: Mapping[str, int]) -> dict[str, float]:
    """The cohesion score of each frequent beginning of a Korean word, given how often each word occurs.

    The score is the geometric mean of the probabilities with which each syllable follows those before it.
    """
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
    """A word cut after its beginning with the highest score, or the longest of several. The ending may be empty."""
    length = max(range(2, len(word) + 1), key=lambda end: (scores.get(word[:end], 0), end), default=1)
    return word[:length], word[length:]
