"""Matching the `RUN` argument of `cancel`, `retry` and `logs` against runs' names, or against lines of a log."""

import fnmatch
import re
from collections.abc import Sequence

_PATTERN_PART = re.compile(r"\[[^\]]+\]|.", re.DOTALL)  # A set of characters such as `[12]`, or one character.
_MAY_END_IN_DIGIT = re.compile(r"[\d\]?]$")

_NUMBER_STARTS = r"(?<!\d)(?<!\d\.)"  # Not after `0` or `0.`.
_NUMBER_ENDS = r"(?!\d|\.\d|e[-+]\d)"  # Not before `0`, `.5` or `e-05`.
_WORD_STARTS = r"(?<![^\W\d])"  # Not after a letter or an underscore.
_WORD_ENDS = r"(?![^\W\d])"


def matching_texts(pattern: str, texts: Sequence[str]) -> set[str]:
    """The texts that have the pattern in them, where `*` stands for any text.

    A number matches only as a whole, so `seed1` is not in `seed10`, nor `0.01` in `0.015`. A word does so if some
    text has it as a whole: where there is an `rnn`, that pattern does not match `brnn`.
    """
    anywhere = _regex_with_whole_numbers(pattern)
    as_whole_words = anywhere
    if pattern[:1].isalpha():
        as_whole_words = _WORD_STARTS + as_whole_words
    if pattern[-1:].isalpha():
        as_whole_words += _WORD_ENDS
    if found := {text for text in texts if re.search(as_whole_words, text)}:
        return found
    return {text for text in texts if re.search(anywhere, text)}


def _regex_with_whole_numbers(pattern: str) -> str:
    """The shell-style pattern as a regular expression, which neither starts nor ends within a number."""
    regex = ""
    for part in _PATTERN_PART.findall(pattern):
        regex += fnmatch.translate(part).removesuffix(r"\Z")
    if pattern[:1].isdecimal():
        regex = _NUMBER_STARTS + regex
    if _MAY_END_IN_DIGIT.search(pattern):
        regex += _NUMBER_ENDS
    return regex
