"""The units in which the report shows what changed: words, or characters where the script marks no words."""

from difflib import SequenceMatcher
from functools import partial
from itertools import groupby

import regex

from tagbench.common.languages import HAN_AND_KANA
from tagbench.evaluation.metrics.scripts import UNSPACED_LETTERS, tokenization_of
from tagbench.evaluation.metrics.words import WordSplitter, content_word_splitter, word_splitter
from tagbench.report.document import Highlighted

_UNSPACED = HAN_AND_KANA + UNSPACED_LETTERS  # The letters of the scripts that put no spaces between words.
_WORD = rf"[^\W{_UNSPACED}]+"  # In any other script.
_CHARACTER = r"\X"  # With its vowel and tone marks.
# An unbroken sequence of unspaced letters. Kana's mark of length, U+30FC, belongs to no script.
_UNSPACED_TEXT = rf"(?:(?=\w)[{_UNSPACED}\u30fc])+"

_WORD_OR_CHARACTER = regex.compile(f"{_WORD}|{_CHARACTER}")
_UNSPACED_TEXT_OR_WORD = regex.compile(f"(?P<unspaced>{_UNSPACED_TEXT})|{_WORD}")


def highlighted(text: str, other: str, is_unspaced: bool) -> Highlighted:
    """The text's words, with those highlighted that the other text lacks.

    Unspaced text is compared by character. It comes in highlighted and plain pieces that hold their own spaces.
    """
    if not is_unspaced:
        return _highlight_changes(text.split(), other.split())
    characters = _highlight_changes(_WORD_OR_CHARACTER.findall(text), _WORD_OR_CHARACTER.findall(other))
    pieces = []
    for is_highlighted, group in groupby(characters, key=lambda entry: entry[1]):
        piece = "".join(character for character, _ in group)
        pieces.append((piece, is_highlighted))
    return pieces


def _highlight_changes(units: list[str], other_units: list[str]) -> Highlighted:
    """Each unit, with whether it is left over when the two sequences are aligned."""
    matcher = SequenceMatcher(None, units, other_units, autojunk=False)
    shared: set[int] = set()
    for start, _, size in matcher.get_matching_blocks():
        shared.update(range(start, start + size))
    return [(unit, position not in shared) for position, unit in enumerate(units)]


def terms_of(language: str, as_lemmas: bool) -> WordSplitter:
    """A function that gives the possible terms of a text: its words, its lemmas, or its character n-grams."""
    size = tokenization_of(language).term_characters
    if size:
        return partial(_character_ngrams, size=size)
    if as_lemmas:
        return content_word_splitter(language)
    return word_splitter(language)


def _character_ngrams(text: str, size: int) -> list[str]:
    """Every `size` characters in a row of the unspaced text. A word in another script, such as `pdf`, stays whole."""
    terms = []
    for match in _UNSPACED_TEXT_OR_WORD.finditer(text.lower()):
        if not match["unspaced"]:
            terms.append(match[0])
            continue
        characters = regex.findall(_CHARACTER, match["unspaced"])
        for start in range(len(characters) - size + 1):
            terms.append("".join(characters[start : start + size]))
    return terms
