"""What has to be known of a language before it is scored: its tokenization, its libraries and its stopwords."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.common.extras import require
from tagbench.common.lines import File, tidy
from tagbench.evaluation.metrics.names import needs_content_words
from tagbench.evaluation.metrics.scripts import DEFAULT, KOREAN, tokenization_of
from tagbench.evaluation.metrics.words import (
    lemmatizer,
    library_codes,
    word_splitter,
)


def tokenization(language: str) -> str | None:
    """A short, stable name of how the language is tokenised for scoring, or None if that is the default way."""
    chosen = tokenization_of(language)
    return None if chosen is DEFAULT else chosen.name


def check_scorable(language: str, metrics: Collection[str]) -> None:
    """Raise a UsageError if a metric lacks a library or a dictionary for the language."""
    if tokenization_of(language) is KOREAN:
        require("korean", "Scoring Korean")
    if needs_content_words(metrics):
        lemmatizer(language)


def _spacy_stopwords(language: str) -> list[str]:
    for code in library_codes(language):
        with suppress(ModuleNotFoundError):
            return list(import_module(f"spacy.lang.{code}.stop_words").STOP_WORDS)
    raise UsageError(f"there is no list of stopwords for the language {language}: give your own")


def _read_stopwords(language: str, place: Path | str) -> list[str]:
    """The lines of a user's file, without the comments that `#` begins."""
    path = Path(str(place).replace("{language}", language))
    lines = [tidy(line.partition("#")[0]) for line in File(path).lines()]
    if not any(lines):
        raise UsageError(f"{place} has no stopwords")
    return lines


def stopwords(language: str, place: Path | str | None) -> Sequence[str]:
    """The sorted stopwords of the user's file at `place`, or else of spaCy's list."""
    entries = _read_stopwords(language, place) if place else _spacy_stopwords(language)
    split = word_splitter(language)
    return sorted({word for entry in entries for word in split(entry)})
