"""How text is tokenised for scoring, which depends on the script that its language is written in."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from tagbench.common.errors import UsageError
from tagbench.common.languages import HAN_AND_KANA, base_language, is_language, script_of

# The ISO 15924 codes of scripts that put no spaces between words, and for which sacreBLEU has no tokenizer.
UNSPACED_SCRIPTS = ("Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Lana", "Tale", "Talu", "Tavt", "Java", "Bali", "Yiii")
UNSPACED_LETTERS = "".join(rf"\p{{Script={script}}}" for script in UNSPACED_SCRIPTS)

# For telling which script a text is in. Each share is of the text's letters.
SAMPLE_LINES = 500
MAIN_SHARE = 0.3  # The text is in a script that has more. Latin names take many letters, so it is less than half.
KANA_SHARE = 0.1  # With more kana, the text is Japanese.
LEAST_SHARE = 0.02  # With more of the stated script, a text mostly in other letters is accepted as mixed.
SHORT_TEXT = 200  # Letters. Japanese this short may have no kana.


@dataclass(frozen=True)
class Tokenization:
    """How the metrics tokenise the text of one kind of script."""

    name: str  # It is part of a scoring job's id, so it changes whenever the scores would.
    writing: str  # The kind of text that it is for, in messages.
    letters: str  # The letters of that text, as the inside of a character class.
    bleu: str  # The name of sacreBLEU's tokenizer.
    term_characters: int = 0  # How many characters stand in for a word where spaces mark none.
    chance_bleu: float = 2  # Under this score, outputs are hardly better than unrelated sentences.

    @property
    def is_unspaced(self) -> bool:
        return self.term_characters > 0


DEFAULT = Tokenization("13a", "a script with spaces between words", r"\p{L}", bleu="13a")
CHINESE = Tokenization("zh", "Chinese characters", r"\p{Han}", bleu="zh", term_characters=2)
JAPANESE = Tokenization("ja", "Japanese", HAN_AND_KANA, bleu="char", term_characters=2)  # On characters, as at WMT.
KOREAN = Tokenization("ko-mecab", "Korean", r"\p{Hangul}", bleu="ko-mecab")
CHARACTERS = Tokenization(
    "char",
    "Thai or another script without spaces between words",
    UNSPACED_LETTERS,
    bleu="char",
    term_characters=4,
    chance_bleu=10,  # An alphabet has few letters, so runs of four match by chance.
)

_BY_SCRIPT = {
    **dict.fromkeys(("Hans", "Hant", "Hani", "Hanb"), CHINESE),
    **dict.fromkeys(("Jpan", "Hrkt", "Hira", "Kana"), JAPANESE),
    **dict.fromkeys(("Kore", "Hang"), KOREAN),
    **dict.fromkeys(UNSPACED_SCRIPTS, CHARACTERS),
}


def tokenization_of(language: str) -> Tokenization:
    """The tokenization for the language's stated or usual script: Chinese's for `yue`, and English's for `zh_Latn`."""
    return _BY_SCRIPT.get(script_of(language), DEFAULT)


def check_names_a_language(language: str, place: str) -> None:
    """Refuse a code that says nothing of a language or its script. Those for private use, qaa to qtz, pass."""
    is_private = regex.fullmatch("q[a-t][a-z]", base_language(language)) is not None
    if not (is_private or script_of(language) or is_language(language)):
        raise UsageError(
            f"{place} {language} names no known language: give a code such as de, zh, ja or pt_BR, "
            "or state the script of a rare language, as in abc_Latn"
        )


def _share(character_class: str, letters: str) -> float:
    """The share of the letters that are in the class."""
    return len(regex.findall(f"[{character_class}]", letters)) / len(letters)


def _tokenization_for_letters(letters: str) -> Tokenization:
    """The tokenization that suits a text with these letters."""
    if _share(r"\p{Hiragana}\p{Katakana}", letters) > KANA_SHARE:
        return JAPANESE
    for tokenization in (KOREAN, CHARACTERS, CHINESE):
        if _share(tokenization.letters, letters) > MAIN_SHARE:
            return tokenization
    return DEFAULT


def check_script(language: str, lines: Sequence[str], place: str) -> None:
    """Refuse references that are not in the language's kind of script, since they would be tokenised wrongly."""
    step = 1 + len(lines) // SAMPLE_LINES
    sample = lines[::step]
    letters = regex.sub(r"\P{L}+", "", "".join(sample))
    if not letters:
        return

    stated = tokenization_of(language)
    found = _tokenization_for_letters(letters)
    is_mixed = found is DEFAULT and _share(stated.letters, letters) > LEAST_SHARE
    is_short_japanese = stated is JAPANESE and found is CHINESE and len(letters) < SHORT_TEXT
    if found is not stated and not is_mixed and not is_short_japanese:
        raise UsageError(
            f"{place} is written in {found.writing}, but {language} is scored as {stated.writing}: "
            "give the language of the references, with its script if that is unusual, as in zh_Latn or pi_Thai"
        )
