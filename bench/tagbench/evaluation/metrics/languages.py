"""What scoring knows of each language: its words, lemmas and stopwords."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path

import regex

from tagbench.common.errors import UsageError
from tagbench.common.extras import require
from tagbench.common.languages import base_language
from tagbench.common.lines import File, tidy
from tagbench.evaluation.metrics.names import CONTENT_METRICS
from tagbench.evaluation.metrics.scripts import (
    CHARACTERS,
    DEFAULT,
    HAN_AND_KANA,
    KOREAN,
    UNSPACED_LETTERS,
    tokenization_of,
)

Words = Callable[[str], list[str]]

_WORD = rf"[{HAN_AND_KANA}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{HAN_AND_KANA}]]+"
_CHARACTER_OR_WORD = (
    rf"[[\p{{L}}\p{{N}}]&&[{UNSPACED_LETTERS}]]\p{{M}}*"  # A letter with its vowel and tone marks.
    rf"|[{HAN_AND_KANA}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{HAN_AND_KANA}{UNSPACED_LETTERS}]]+"
)


def tokenization(language: str) -> str | None:
    """A short, stable name of how the language is cut for scoring, or None if that is the default way."""
    chosen = tokenization_of(language)
    return None if chosen is DEFAULT else chosen.name


def check_scorable(language: str, metrics: Collection[str]) -> None:
    """Raise a UsageError if a metric lacks a library or a dictionary for the language."""
    if tokenization_of(language) is KOREAN:
        require("korean", "Scoring Korean")
    if set(metrics) & set(CONTENT_METRICS):
        lemmas(language)


@cache
def words(language: str, lowered: bool = True) -> Words:
    """A function that cuts a text into words, or into characters where its script marks no words.

    rouge-score's own tokenizer keeps only a-z and 0-9: "Bär" would equal "Bör", and Russian score 0.
    """
    chosen = tokenization_of(language)
    pattern = regex.compile(_CHARACTER_OR_WORD if chosen is CHARACTERS else _WORD, regex.V1)
    morphemes: Callable[[str], str] = str
    if chosen is KOREAN:
        from sacrebleu.tokenizers.tokenizer_ko_mecab import TokenizerKoMecab

        morphemes = TokenizerKoMecab()

    @lru_cache(maxsize=2**15)
    def cut(text: str) -> list[str]:
        return pattern.findall(morphemes(text.lower() if lowered else text))

    return cut


def _codes(language: str) -> tuple[str, str]:
    """The code as written, and the canonical one. A library may know either: simplemma has `tl`, and no `fil`."""
    return regex.split("[-_]", language.lower())[0], base_language(language)


def _code_with_lemmas(language: str) -> str:
    import simplemma

    for code in _codes(language):
        with suppress(ValueError):
            simplemma.lemmatize("word", code)
            return code
    raise UsageError(f"there are no lemmas for the language {language}: score it without content words")


@cache
def lemmas(language: str) -> Callable[[str], str]:
    """A function that gives a word's lemma, in lower case."""
    require("lemmas", "Scoring content words")
    import simplemma

    code = _code_with_lemmas(language)
    return lru_cache(maxsize=2**18)(lambda word: simplemma.lemmatize(word, code).lower())


def content_words(language: str, left_out: Collection[str] = ()) -> Words:
    """Lemmas, found before case is lost: German Haus is not haus. A word is left out if it or its lemma is."""
    cut, lemma = words(language, lowered=False), lemmas(language)
    return lambda text: [lemma(w) for w in cut(text) if w.lower() not in left_out and lemma(w) not in left_out]


def _spacy_stopwords(language: str) -> list[str]:
    for code in _codes(language):
        with suppress(ModuleNotFoundError):
            return list(import_module(f"spacy.lang.{code}.stop_words").STOP_WORDS)
    raise UsageError(f"there is no list of stopwords for the language {language}: give your own")


def stopwords(language: str, place: Path | str | None) -> Sequence[str]:
    """The words of the user's file, where `#` begins a comment, or else of spaCy's list."""
    if place:
        lines = File(Path(str(place).replace("{language}", language))).lines()
        listed = [tidy(line.partition("#")[0]) for line in lines]
        if not any(listed):
            raise UsageError(f"{place} has no stopwords")
    else:
        listed = _spacy_stopwords(language)
    return sorted({word for line in listed for word in words(language)(line)})
