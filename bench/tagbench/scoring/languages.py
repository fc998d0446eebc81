"""What scoring knows of each language: its words, lemmas and stopwords."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path

import regex

from tagbench.errors import UsageError
from tagbench.extras import require
from tagbench.lines import File, base_language, tidy
from tagbench.scoring.names import CONTENT_METRICS

Words = Callable[[str], list[str]]

# Japanese would need a MeCab of its own; characters need nothing, and the signature says so.
BLEU_TOKENIZERS = {"zh": "zh", "ja": "char", "ko": "ko-mecab"}

_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]|[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]+", regex.V1
)


def check_scorable(language: str, metrics: Collection[str]) -> None:
    """Find out before any work is done."""
    if base_language(language) == "ko":
        require("korean", "Scoring Korean")
    if set(metrics) & set(CONTENT_METRICS):
        lemmas(base_language(language))("word")


@cache
def words(language: str, lowered: bool = True) -> Words:
    """rouge-score's own tokenizer keeps only a-z and 0-9: "Bär" would equal "Bör", and Russian score 0."""
    cut: Callable[[str], str] = str
    if language == "ko":
        from sacrebleu.tokenizers.tokenizer_ko_mecab import TokenizerKoMecab

        cut = TokenizerKoMecab()
    return lru_cache(maxsize=2**15)(lambda text: _WORD.findall(cut(text.lower() if lowered else text)))


@cache
def lemmas(language: str) -> Callable[[str], str]:
    require("lemmas", "Scoring content words")
    import simplemma

    @lru_cache(maxsize=2**18)
    def lemma(word: str) -> str:
        try:
            return simplemma.lemmatize(word, language).lower()
        except ValueError:
            raise UsageError(
                f"there are no lemmas for the language {language}: score it without content words"
            ) from None

    return lemma


def content_words(language: str, left_out: Collection[str] = ()) -> Words:
    """Lemmas, found before case is lost: German Haus is not haus. A word is left out if it or its lemma is."""
    cut, lemma = words(language, lowered=False), lemmas(language)
    return lambda text: [lemma(w) for w in cut(text) if w.lower() not in left_out and lemma(w) not in left_out]


def stopwords(language: str, place: Path | str | None) -> Sequence[str]:
    """The words of the user's file, where `#` begins a comment, or else of spaCy's list."""
    code = base_language(language)
    if place:
        lines = File(Path(str(place).replace("{language}", language))).lines()
        listed = [tidy(line.partition("#")[0]) for line in lines]
        if not any(listed):
            raise UsageError(f"{place} has no stopwords")
    else:
        try:
            listed = list(import_module(f"spacy.lang.{code}.stop_words").STOP_WORDS)
        except ModuleNotFoundError:
            raise UsageError(f"there is no list of stopwords for the language {code}: give your own") from None
    return sorted({word for line in listed for word in words(code)(line)})
