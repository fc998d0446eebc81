"""Finding source and target among the headings of a table, or the keys of a record."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from tagbench.common.errors import UsageError
from tagbench.common.languages import base_language, is_language, labels_of, split_camel_case
from tagbench.common.lines import File, tidy

Positions = tuple[int, int]  # The source's column and the target's, from 0.
Headings = Mapping[int, str]  # By column.

SOURCE_WORDS = {"source", "src", "original", "input"}
TARGET_WORDS = {"target", "tgt", "trg", "translation", "translated", "reference", "output"}
TEXT_WORDS = {"text", "texts", "sentence", "sentences", "sent", "segment", "segments", "words", "phrase", "content"}
TEXT_WORDS |= {"string", "raw", "version"}
LANGUAGE_WORDS = {"lang", "language", "locale", "lang code", "language code"}  # As in `source_lang`.
ID_WORDS = {"id", "no", "nr", "sid"}  # These are also the codes of Indonesian, Norwegian, Ndebele and Sidamo.
MAX_HEADING = 80  # Characters. A longer cell is a sentence.
MAX_NAME_WORDS = 3  # In the name of an unknown language, as in `Farsi (Iran)`.

# `Hi`, `No` and `It is` spell language codes, but are more likely to be a file's first sentence.
_SHORT_OPENING_WORD = re.compile(r"(?!Eng?\b)[A-Z][a-z]{1,2}( [^(].*)?")


class _Heading(NamedTuple):
    """`Source text (en-US)` has the role `source` and the language `en us`."""

    role: str
    language: str  # All the other words, whether or not they are a language.


def _read(cell: str) -> _Heading:
    if len(cell) > MAX_HEADING or cell.endswith("."):
        return _Heading("", "")
    plain = unicodedata.normalize("NFKC", tidy(cell))  # NFKC makes full-width brackets plain ones.
    words = re.findall(r"[^-_\s.,:/#*()\[\]]+", split_camel_case(plain).casefold())
    if not words:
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
    if not any(_read(cell).role and not _read(cell).language for cell in headings.values()):
        return None
    return _by_elimination(headings, languages)


def by_partial_names(headings: Headings, languages: tuple[str, str]) -> Positions | None:
    """Of just two columns, where the headings have unknown words: `lang_en` and `lang_de`, or `Farsi` and `English`."""
    if len(headings) != 2:
        return None
    words = {column: _read(cell).language.split() for column, cell in headings.items()}
    first, second = words.values()
    shared = set(first) & set(second)
    labels = {column: " ".join(word for word in own if word not in shared) for column, own in words.items()}
    if not all(0 < len(label.split()) <= MAX_NAME_WORDS for label in labels.values()):
        return None
    for column, cell in headings.items():
        if _SHORT_OPENING_WORD.fullmatch(cell):
            labels[column] = ""
    return _by_elimination(labels, languages)


def _by_elimination(headings: Headings, languages: tuple[str, str]) -> Positions | None:
    """Of just two columns, where one names a language of the pair, and the other names the other or no known one."""
    if len(headings) != 2:
        return None
    sources, targets = _columns_of(languages, headings)
    unknown = [
        column
        for column, cell in headings.items()
        if column not in sources + targets and not is_language(_read(cell).language)
    ]
    if not sources:
        sources = unknown
    elif not targets:
        targets = unknown
    if len(sources) == len(targets) == 1:
        return sources[0], targets[0]
    return None


def of_language_codes(headings: Headings) -> tuple[int | None, int | None] | None:
    """The columns headed `source_lang` and `target_lang`, or the like, if there is either of them."""
    columns = {}
    for column, cell in headings.items():
        heading = _read(cell)
        if heading.language in LANGUAGE_WORDS:
            columns[heading.role] = column
    if "source" in columns or "target" in columns:
        return columns.get("source"), columns.get("target")
    return None


@lru_cache(maxsize=4096)
def by_language_codes(codes: tuple[str, ...], languages: tuple[str, str]) -> Positions | None:
    """Source and target among a row's two texts, by its `source_lang` and `target_lang`. None for another pair."""
    return _by_elimination(dict(enumerate(codes)), languages)


def may_head_ids(heading: str) -> bool:
    """Whether a heading may stand for identifiers as well as for a language, as `id` and `sentence_id` may."""
    return not ID_WORDS.isdisjoint(_read(heading).language.split())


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
