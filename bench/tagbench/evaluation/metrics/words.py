"""Splitting a text into the words or the lemmas that a metric compares, in any language."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache, lru_cache

import regex

from tagbench.common.errors import UsageError
from tagbench.common.extras import require
from tagbench.common.languages import HAN_AND_KANA, base_language
from tagbench.evaluation.metrics.scripts import CHARACTERS, KOREAN, UNSPACED_LETTERS, tokenization_of

WordSplitter = Callable[[str], list[str]]

# One Chinese or Japanese character, or else a run of letters, marks and digits.
_WORD = rf"[{HAN_AND_KANA}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{HAN_AND_KANA}]]+"
# The same, except that a letter of a script such as Thai stands alone too, with its vowel and tone marks.
_CHARACTER_OR_WORD = (
    rf"[[\p{{L}}\p{{N}}]&&[{UNSPACED_LETTERS}]]\p{{M}}*"
    rf"|[{HAN_AND_KANA}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{HAN_AND_KANA}{UNSPACED_LETTERS}]]+"
)


@cache
def word_splitter(language: str, lowered: bool = True) -> WordSplitter:
    """A function that gives a text's words without punctuation, or its characters where the script marks no words.

    Korean is split into morphemes. rouge-score's own tokenizer keeps only a-z and 0-9: "Bär" would equal "Bör", and
    Russian would score 0.
    """
    tokenization = tokenization_of(language)
    pattern = regex.compile(_CHARACTER_OR_WORD if tokenization is CHARACTERS else _WORD, regex.V1)
    separate_morphemes = None
    if tokenization is KOREAN:
        from sacrebleu.tokenizers.tokenizer_ko_mecab import TokenizerKoMecab

        separate_morphemes = TokenizerKoMecab()

    @lru_cache(maxsize=2**15)
    def split(text: str) -> list[str]:
        if lowered:
            text = text.lower()
        if separate_morphemes:
            text = separate_morphemes(text)
        return pattern.findall(text)

    return split


def library_codes(language: str) -> tuple[str, str]:
    """The two codes by which a library may know a language: the one that was written, and the canonical one.

    For example, simplemma has `tl`, and not the canonical `fil`.
    """
    written = regex.split("[-_]", language.lower())[0]
    return written, base_language(language)


def _simplemma_code(language: str) -> str:
    """The code under which simplemma has a dictionary of the language."""
    import simplemma

    for code in library_codes(language):
        with suppress(ValueError):
            simplemma.lemmatize("word", code)
            return code
    raise UsageError(f"there are no lemmas for the language {language}: score it without content words")


@cache
def lemmatizer(language: str) -> Callable[[str], str]:
    """A function that gives a word's lemma, in lower case."""
    require("lemmas", "Scoring content words")
    import simplemma

    code = _simplemma_code(language)

    @lru_cache(maxsize=2**18)
    def lemma_of(word: str) -> str:
        return simplemma.lemmatize(word, code).lower()

    return lemma_of


def content_word_splitter(language: str, stopwords: Collection[str] = ()) -> WordSplitter:
    """A function that gives a text's lemmas. A word is left out if it or its lemma is a stopword."""
    split_words = word_splitter(language, lowered=False)  # A lemma depends on case: German Haus is not haus.
    lemma_of = lemmatizer(language)

    def split(text: str) -> list[str]:
        lemmas = [lemma_of(word) for word in split_words(text) if word.lower() not in stopwords]
        return [lemma for lemma in lemmas if lemma not in stopwords]

    return split
