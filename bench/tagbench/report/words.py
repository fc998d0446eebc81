"""The units in which the report shows what changed: words, or characters where the script marks no words."""

from difflib import SequenceMatcher
from itertools import groupby

import regex

from tagbench.evaluation.metrics.scripts import HAN_AND_KANA, UNSPACED_LETTERS, tokenization_of
from tagbench.evaluation.metrics.words import WordSplitter, content_word_splitter, word_splitter
from tagbench.report.document import Marked

_UNSPACED = HAN_AND_KANA + UNSPACED_LETTERS
_CHARACTER_OR_WORD = regex.compile(rf"[^\W{_UNSPACED}]+|\X")  # `\X` is a character with its vowel and tone marks.
# An unbroken run of unspaced letters, or else a word. Kana's mark of length, U+30FC, belongs to no script.
_RUN_OR_WORD = regex.compile(rf"((?:(?=\w)[{_UNSPACED}\u30fc])+)|[^\W{_UNSPACED}]+")


def highlighted(text: str, other: str, is_unspaced: bool) -> Marked:
    """The text's words, with those marked that the other text lacks.

    Unspaced text is compared by character, and comes in marked and unmarked pieces that hold their own spaces.
    """
    cut = _CHARACTER_OR_WORD.findall if is_unspaced else str.split
    units = cut(text)
    matches = SequenceMatcher(None, units, cut(other), autojunk=False).get_matching_blocks()
    shared = {start + offset for start, _, size in matches for offset in range(size)}
    marked = [(unit, place not in shared) for place, unit in enumerate(units)]
    if not is_unspaced:
        return marked
    pieces = groupby(marked, key=lambda entry: entry[1])
    return [("".join(unit for unit, _ in piece), is_marked) for is_marked, piece in pieces]


def terms_of(language: str, as_lemmas: bool) -> WordSplitter:
    """A function that gives the possible terms of a text: its words, its lemmas, or its character n-grams."""
    size = tokenization_of(language).term_characters
    if not size:
        return content_word_splitter(language) if as_lemmas else word_splitter(language)

    def ngrams(text: str) -> list[str]:
        terms = []
        for match in _RUN_OR_WORD.finditer(text.lower()):
            if match[1]:
                characters = regex.findall(r"\X", match[1])
                terms += ["".join(characters[start : start + size]) for start in range(len(characters) - size + 1)]
            else:
                terms.append(match[0])
        return terms

    return ngrams
