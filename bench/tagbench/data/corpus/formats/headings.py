"""Finding source and target among the headings of a table, or the keys of a record."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from tagbench.common.errors import UsageError
from tagbench.common.languages import base_language, is_language, labels_of
from tagbench.common.lines import File, tidy

Positions = tuple[int, int]  # The source's column and the target's, from 0.
Headings = Mapping[int, str]  # By column.

SOURCE_WORDS = {"source", "src", "original", "input"}
TARGET_WORDS = {"target", "tgt", "trg", "translation", "translated", "reference", "output"}
TEXT_WORDS = {"text", "texts", "sentence", "sentences", "segment", "segments", "words", "phrase", "content"}
MAX_HEADING = 80  # Characters. A longer cell is a sentence.


class _Heading(NamedTuple):
    """`Source text (en-US)` has the role `source` and the language `en us`."""

    role: str
    language: str  # All the other words, whether or not they are a language.


def _read(cell: str) -> _Heading:
    folded = unicodedata.normalize("NFKC", tidy(cell)).casefold()  # NFKC makes full-width brackets plain ones.
    words = [word for word in re.split(r"[-_\s.,:/()\[\]]+", folded) if word]
    if len(cell) > MAX_HEADING or not words or cell.endswith("."):
        return _Heading("", "")
    role = "text"
    if SOURCE_WORDS.intersection(words):
        role = "source"
    elif TARGET_WORDS.intersection(words):
        role = "target"
    others = [word for word in words if word not in SOURCE_WORDS | TARGET_WORDS | TEXT_WORDS]
    return _Heading(role, " ".join(others))


def _columns_of(languages: tuple[str, str], headings: Headings) -> tuple[list[int], list[int]]:
    """The columns that are headed with the source language, and those headed with the target language."""
    source, target = languages
    columns = list(headings)
    labels = [_read(cell).language for cell in headings.values()]
    sources = [columns[position] for position in labels_of(source, labels, target)]
    targets = [columns[position] for position in labels_of(target, labels, source)]
    return sources, targets


def by_language(headings: Headings, languages: tuple[str, str], file: File) -> Positions | None:
    """The columns whose headings name the two languages, as `de-DE`, `deu`, `German` or `sentence_de` do."""
    sources, targets = _columns_of(languages, headings)
    if not sources or not targets:
        return None
    for language, columns in zip(languages, (sources, targets), strict=True):
        if len(columns) > 1:
            raise UsageError(
                f"{file}: {' and '.join(headings[column] for column in columns)} both stand for {language}: "
                "name the region in pairs, as in en_US, or rename one of them"
            )
    return sources[0], targets[0]


def by_one_language(headings: Headings, languages: tuple[str, str]) -> Positions | None:
    """Of just two columns, where one names its language and the other is `translation` or the like."""
    unnamed = [column for column, cell in headings.items() if _read(cell).role and not _read(cell).language]
    if len(headings) != 2 or len(unnamed) != 1:
        return None
    sources, targets = _columns_of(languages, headings)
    if sources:
        return sources[0], unnamed[0]
    if targets:
        return unnamed[0], targets[0]
    return None


def by_role(headings: Headings) -> Positions | None:
    """The columns headed `source` and `target`, or the like. They do not say which language is which."""
    sources = [column for column, cell in headings.items() if _read(cell) == ("source", "")]
    targets = [column for column, cell in headings.items() if _read(cell) == ("target", "")]
    if sources and targets:
        return sources[0], targets[0]
    return None


def naming_languages(headings: Headings) -> list[str]:
    """The headings that name any language, one for each language."""
    labels = {cell: _read(cell).language for cell in headings.values()}
    return list({base_language(label): cell for cell, label in labels.items() if is_language(label)}.values())
