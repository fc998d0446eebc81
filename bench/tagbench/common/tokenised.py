"""Recognising text that a tokeniser has already split, and undoing the escapes that such text holds."""

import html
import math
from collections.abc import Sequence

import regex

from tagbench.common.languages import HAN_AND_KANA

SAMPLE_LINES = 2000
LINES_FOR_A_MARK = 20  # With less punctuation than one mark in so many lines, its spacing tells nothing.

# No language puts a space before a comma or a final full stop. French does before : ; ? and !.
_DETACHED = regex.compile(r"(?<=[^\s,.]) (?:,(?= |$)|\.$)")
_ATTACHED = regex.compile(r"(?<=[^\s,.])(?:,(?= |$)|\.$|[\uff0c\u3002])")
_DETACHED_OTHER = regex.compile(r"(?<=\w) [:;?!](?= |$)")
_ATTACHED_OTHER = regex.compile(r"(?<=\w)[:;?!)](?= |$)")
_DETACHED_BRACKET = regex.compile(r"(?<=^| )[<>()\[\]](?= |$)")

# For scripts without spaces between words: the share of neighbouring letters that a segmenter's spaces at least
# separate. A Chinese or Japanese word has about two letters, and a Thai, Lao or Khmer word four or five.
_SEGMENTED_SHARES = {
    f"[{HAN_AND_KANA}]": 0.3,
    r"[\p{Thai}\p{Lao}\p{Khmer}]": 0.15,
}

# XML's five named escapes and its numbered ones, which include all that Moses writes. A tokeniser may have split them.
_ESCAPE = regex.compile(r"& ?(amp|lt|gt|quot|apos|# ?[0-9]{1,7}|# ?x[0-9a-fA-F]{1,6}) ?;")


def _character(escape: regex.Match[str]) -> str:
    """What an escape stands for. That is never a line end or a control character, which would break the line."""
    character = html.unescape(f"&{escape[1].replace(' ', '')};")
    if character.isspace():
        return " "
    if character and character.isprintable():
        return character
    return escape[0]


def unescape(text: str) -> str:
    """The text with its XML and Moses escapes undone once: `&gt;` and `& gt ;` give `>`, and `&amp;gt;` `&gt;`."""
    if "&" not in text:
        return text
    return _ESCAPE.sub(_character, text)


def count_escapes(text: str) -> tuple[int, int]:
    """How many escapes the text has, and how many characters that a tokeniser would have escaped."""
    rest, escapes = _ESCAPE.subn("", text)
    unescaped = sum(rest.count(character) for character in "&<>\"'")
    return escapes, unescaped


def _count(pattern: regex.Pattern[str], lines: Sequence[str]) -> int:
    """How often the pattern matches in all the lines."""
    return sum(len(pattern.findall(line)) for line in lines)


def _has_detached_punctuation(lines: Sequence[str]) -> bool:
    """Whether most commas and full stops stand apart from the word before them."""
    enough = len(lines) / LINES_FOR_A_MARK
    detached = _count(_DETACHED, lines)
    attached = _count(_ATTACHED, lines)
    if detached + attached >= enough:
        return detached > attached

    # Headings and menus have neither. Their other marks decide, with brackets to tell a tokeniser from French.
    detached = _count(_DETACHED_OTHER, lines)
    attached = _count(_ATTACHED_OTHER, lines)
    return detached > attached and _count(_DETACHED_BRACKET, lines) >= enough


def _is_segmented(lines: Sequence[str]) -> bool:
    """Whether the text is in a script without spaces between words, and has them nonetheless."""
    characters = sum(map(len, lines))
    for letter, share in _SEGMENTED_SHARES.items():
        spaced = _count(regex.compile(f"(?<={letter}) (?={letter})"), lines)
        joined = _count(regex.compile(f"{letter}(?={letter})"), lines)
        is_in_script = spaced + joined > characters / 5
        if is_in_script and spaced > share * (spaced + joined):
            return True
    return False


def is_tokenised(lines: Sequence[str]) -> bool:
    """Whether a tokeniser or a word segmenter has split the text, judged on lines from all through it.

    Only the spacing decides, so the answer is the same before and after `unescape`.
    """
    step = max(1, math.ceil(len(lines) / SAMPLE_LINES))
    sample = [" ".join(unescape(line).split()) for line in lines[::step]]
    return _has_detached_punctuation(sample) or _is_segmented(sample)
