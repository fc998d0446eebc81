"""Cutting sentences into tokens, which are whole words and single symbols, and joining them again.

A symbol that touches a neighbour is marked on that side with GLUE, which is a tab and so never part of a word:
`(a),` becomes `(⇥`, `a`, `⇥)`, `⇥,`. Spacing is thus translated with the symbol, and no language needs its own rules.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import regex

from tagbench.common.languages import HAN_AND_KANA

GLUE = "\t"

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{HAN_AND_KANA}]]"  # Those scripts have no spaces to cut at.
# The first group is a number such as 1,5 or a run of letters. The second is any other single character.
_PIECE = regex.compile(rf"(\d+(?:[.,:]\d+)+|{_LETTER}+)|(.)", flags=regex.V1 | regex.DOTALL)
_FIRST_LETTER = regex.compile(r"^(\W*)(\w)")


@lru_cache(maxsize=2**18)
def _split_chunk(chunk: str) -> tuple[str, ...]:
    """The tokens of some text without spaces. Each symbol is glued towards the words that it touches."""
    pieces = _PIECE.findall(chunk)
    word_positions = [position for position, (word, _) in enumerate(pieces) if word]
    if not word_positions:
        word_positions = [0]  # In a run of symbols, the others are glued to the first.
    tokens = []
    for position, (word, symbol) in enumerate(pieces):
        if word:
            tokens.append(word)
            continue
        before = GLUE if position > word_positions[0] else ""
        after = GLUE if position < word_positions[-1] else ""
        tokens.append(before + symbol + after)
    return tuple(tokens)


def split(sentence: str) -> list[str]:
    """The tokens of a sentence."""
    chunks = sentence.split()
    return list(chain.from_iterable(map(_split_chunk, chunks)))


def join(tokens: Sequence[str]) -> str:
    """The sentence that these tokens make: with a space between two, unless one of them has GLUE on that side."""
    text = " ".join(tokens)
    text = text.replace(f"{GLUE} ", GLUE)
    text = text.replace(f" {GLUE}", "")
    return text.replace(GLUE, "")


def is_numeral(token: str) -> bool:
    """Whether a token starts with a digit and has no letter, as "1,5" does and "2nd" does not."""
    return token[0].isdecimal() and not any(map(str.isalpha, token))


def capitalise(sentence: str) -> str:
    """The sentence with its first letter as a capital, even after an opening quote."""
    return _FIRST_LETTER.sub(lambda match: match[1] + match[2].title(), sentence)


def is_capitalised(sentence: str) -> bool:
    """Whether the first word of a sentence starts with a capital."""
    for token in split(sentence):
        if token[0].isalnum():
            return token[0].isupper()
    return False
