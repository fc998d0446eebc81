"""OpenNMT's mark `￭` on every cut that is not a space, which is all that detokenising needs."""

from collections.abc import Iterable, Sequence

import regex

JOINER = "￭"

# What OpenNMT's tokenizer would replace, drop or glue to a space travels as ␛, its code point, and ␛.
_RESERVED = regex.compile(r"[␛￭￨▁％＃：｟｠\ufeff\p{Cc}]|^\p{M}")
_RESERVED_OR_OPENING = regex.compile(f"{_RESERVED.pattern}|[@<]")
_ESCAPED = regex.compile(r"␛(\d{1,6})␛", flags=regex.ASCII)
_JOINT = regex.compile(r" ?￭ ?")


def _code(match: regex.Match[str]) -> str:
    return f"␛{ord(match[0])}␛"


def _character(match: regex.Match[str]) -> str:
    """A model may write any number here: only a reserved character comes back, and never a line break."""
    character = chr(int(match[1]))
    return character if character not in "\r\n" and _RESERVED_OR_OPENING.match(character) else ""


def escape(text: str) -> str:
    """For a tokenizer that cuts at every symbol, so that `@ECB@` or `<unk>` cannot become the token of that name."""
    return _RESERVED.sub(_code, text)


def marked(parts: Iterable[str]) -> list[str]:
    """Words of any other tokenizer that stood together. Where a word meets a symbol, the symbol takes the mark."""
    words: list[str] = []
    for part in filter(None, parts):
        word = part if part.isalnum() else _RESERVED_OR_OPENING.sub(_code, part)
        if words and word[0].isalnum() and not words[-1][-1].isalnum():
            words[-1] += JOINER
        elif words:
            word = JOINER + word
        words.append(word)
    return words


def within(word: str, pieces: Sequence[str]) -> list[str]:
    """Pieces of a bare word, with the word's own marks at their two ends."""
    result = list(pieces)
    if word[0] == JOINER:
        result[0] = JOINER + result[0]
    if word[-1] == JOINER:
        result[-1] += JOINER
    return result


def join(tokens: Sequence[str]) -> str:
    """Undo subwords and tokenisation."""
    return _ESCAPED.sub(_character, _JOINT.sub("", " ".join(tokens)))
