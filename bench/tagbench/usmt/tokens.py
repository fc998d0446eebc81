"""Whole words and single symbols, which is what embeddings are learned for.

A symbol that touches a neighbour has a tab on that side, as no text has: `(a),` is `(⇥`, `a`, `⇥)`, `⇥,`. Spacing is
thus translated with the symbol, and no language needs rules of its own.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import regex

GLUE = "\t"

_LETTER = r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]"  # Those scripts have no spaces to cut at.
_PIECE = regex.compile(rf"(\d+(?:[.,:]\d+)+|{_LETTER}+)|(.)", flags=regex.V1 | regex.DOTALL)
_FIRST_LETTER = regex.compile(r"^(\W*)(\w)")


@lru_cache(maxsize=2**18)
def _cut(chunk: str) -> tuple[str, ...]:
    pieces = _PIECE.findall(chunk)
    words = [place for place, (word, _) in enumerate(pieces) if word]
    first, last = (words[0], words[-1]) if words else (0, 0)
    return tuple(
        word or GLUE * (place > first) + symbol + GLUE * (place < last) for place, (word, symbol) in enumerate(pieces)
    )


def split(sentence: str) -> list[str]:
    return [*chain.from_iterable(map(_cut, sentence.split()))]


def join(tokens: Sequence[str]) -> str:
    return " ".join(tokens).replace(f"{GLUE} ", GLUE).replace(f" {GLUE}", "").replace(GLUE, "")


def is_numeral(token: str) -> bool:
    return token[0].isdecimal() and not any(map(str.isalpha, token))


def capitalise(sentence: str) -> str:
    return _FIRST_LETTER.sub(lambda match: match[1] + match[2].title(), sentence)


def is_capitalised(sentence: str) -> bool:
    return any(map(str.isupper, next((token[0] for token in split(sentence) if token[0].isalnum()), "")))
