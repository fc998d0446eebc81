"""Which language a code or a name stands for, by the Unicode CLDR's aliases, names and likely scripts."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import regex
from babel import Locale, localedata
from babel.core import get_global

HAN_AND_KANA = r"\p{Han}\p{Hiragana}\p{Katakana}"  # Chinese and Japanese letters, as the inside of a character class.

_SEPARATORS = re.compile(r"[-_\s(),]+")
_INNER_CAPITAL = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")


@dataclass(frozen=True)
class Language:
    """A language, with whatever else its code or name states. What is not stated is empty."""

    base: str  # de
    script: str = ""  # Hans
    region: str = ""  # AT
    variant: str = ""  # All the rest, such as `valencia` in `ca_valencia`.

    @property
    def code(self) -> str:
        """The canonical spelling, such as `zh_Hant_TW`."""
        return "_".join(part for part in (self.base, self.script, self.region, self.variant) if part)

    @property
    def likely_script(self) -> str:
        """The stated script, or else the usual one in the region, or else the usual one, or else ""."""
        if self.script:
            return self.script
        likely = get_global("likely_subtags")
        for code in (f"{self.base}_{self.region}", self.base):
            if code in likely:
                full_code = str(likely[code])  # Such as `zh_Hant_TW`.
                return full_code.split("_")[1]
        return ""


def base_language(code: str) -> str:
    """The canonical short code: `de` for `deu`, `ger`, `DE`, `de_AT` or `German`. An unknown one is lowercased."""
    return read_language(code).base


def script_of(code: str) -> str:
    """The ISO 15924 script: `Hant` for `cmn_Hant` or `zh_TW`, `Jpan` for `ja`, and "" for an unknown language."""
    return read_language(code).likely_script


def is_known(code: str) -> bool:
    """Whether CLDR has a name for the language. It names about 650, but not codes such as `dev` or `txt`."""
    return base_language(code) in Locale("en").languages


def is_language(text: str) -> bool:
    """Whether the text is a known language's code or English name, with at most a real script and region."""
    language, english = read_language(text), Locale("en")
    if language.script and language.script not in english.scripts:
        return False
    if language.region and language.region not in english.territories:
        return False
    return is_known(text) and not language.variant


@lru_cache(maxsize=4096)
def read_language(text: str, named_in: tuple[str, ...] = ()) -> Language:
    """The language of a code (`deu-AT`) or of a name (`German (Austria)`).

    A name is in English, or in one of the languages whose codes are `named_in`.
    """
    wanted_locales = ["en", *map(base_language, named_in)]
    locales = [code for code in wanted_locales if localedata.exists(code)]
    first, *qualifiers = _with_name_as_code(_words(text), locales)
    canonical = str(get_global("language_aliases").get(first, first))
    base, *implied = canonical.lower().split("_")  # An alias may imply a script or a region: `sh` is `sr_Latn`.
    script = region = ""
    variants = []
    for subtag in [*implied, *_as_subtags(qualifiers, locales)]:
        if re.fullmatch("[a-z]{4}", subtag):
            script = subtag.title()
        elif re.fullmatch("[a-z]{2}|[0-9]{3}", subtag):
            region = subtag.upper()
        else:
            variants.append(subtag)
    return Language(base, script, region, "_".join(variants))


def split_camel_case(text: str) -> str:
    """The text with a space before each capital that follows a small letter: `english Text` for `englishText`."""
    return _INNER_CAPITAL.sub(" ", text)


def _words(text: str) -> tuple[str, ...]:
    """The parts of a code or the words of a name, in lower case: `pt-BR` gives `pt` and `br`."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return tuple(word for word in _SEPARATORS.split(folded) if word)


def _with_name_as_code(words: tuple[str, ...], locales: Sequence[str]) -> tuple[str, ...]:
    """The words, with a language's name at their start replaced by the parts of its code."""
    if not words:
        return ("",)
    is_code = re.fullmatch("[a-z]{1,2}", words[0]) is not None or words[0] in get_global("language_aliases")
    if is_code:
        return words
    for length in range(len(words), 0, -1):
        for locale in locales:
            if code := _language_names(locale).get(words[:length]):
                return *_words(code), *words[length:]
    return words


def _as_subtags(qualifiers: Sequence[str], locales: Sequence[str]) -> Sequence[str]:
    """What follows the language, with the name of a region or a script replaced by its code."""
    if all(len(word) <= 2 for word in qualifiers):
        return qualifiers
    for locale in locales:
        if code := _qualifier_names(locale).get(tuple(qualifiers)):
            return [code.lower()]
    return qualifiers


@cache
def _language_names(locale: str) -> dict[tuple[str, ...], str]:
    """The code of each language, by the words of its name in the locale."""
    codes = {}
    for code, name in Locale(locale).languages.items():
        codes[_words(name)] = code
        codes[_words(split_camel_case(name))] = code  # A heading or a file's name gives `isiZulu` as two words.
    return codes


@cache
def _qualifier_names(locale: str) -> dict[tuple[str, ...], str]:
    """The code of each script and region, by the words of its name in the locale."""
    names = {**Locale(locale).scripts, **Locale(locale).territories}
    return {_words(name): code for code, name in names.items()}


def distance(code: str, label: str, named_in: tuple[str, ...] = ()) -> int | None:
    """How far a label in a file is from a study's language code, or None if it stands for another language.

    For the code `pt_BR`, the distances are:

    0. `pt-br`, which is the same but for case and separators.
    1. `por_BR`, which is another code for the same.
    2. `pt_Latn_BR`, which states all that the code does, and more.
    3. `pt_Latn`, which leaves something out and states something else.
    4. `pt`, which only leaves something out.

    `pt_PT` is another language.
    """
    if _words(code) == _words(label):
        return 0
    wanted, found = read_language(code), read_language(label, named_in)
    if wanted == found:
        return 1
    if _is_another_language(wanted, found):
        return None
    wanted_parts, found_parts = set(wanted.code.split("_")), set(found.code.split("_"))
    if wanted_parts <= found_parts:
        return 2
    if found_parts <= wanted_parts:
        return 4
    return 3


def _is_another_language(wanted: Language, found: Language) -> bool:
    """Whether anything that `found` states rules out that it is the `wanted` language."""
    if wanted.base != found.base:
        return True
    if found.variant and found.variant != wanted.variant:  # As in `en_notes`, which is no language at all.
        return True
    if found.script and found.script not in Locale("en").scripts:  # Nor is `en_note`.
        return True
    if wanted.region and found.region and wanted.region != found.region:
        return True
    if (wanted.script or wanted.region) and (found.script or found.region):  # As in `zh_TW` against `zh_Hans`.
        return wanted.likely_script != found.likely_script
    return False


def labels_of(code: str, labels: Sequence[str], other: str) -> list[int]:
    """The positions of the labels that stand most closely for a pair's language `code`.

    A label that is closer to the pair's `other` language is left to that one. Names may be in either language.
    """
    distances = {}
    for position, label in enumerate(labels):
        own = distance(code, label, (code, other))
        others = distance(other, label, (code, other))
        if own is not None and (others is None or own < others):
            distances[position] = own
    closest = min(distances.values(), default=0)
    return [position for position, own in distances.items() if own == closest]
