"""Marks that make tokenisation reversible.

OpenNMT's joiner `￭` stands on every cut that is not a space, so `e-mail` becomes `e ￭-￭ mail`. Characters that have a
meaning to the tokenizers are escaped as `␛`, their code point and `␛`. `join` undoes both.
"""

from collections.abc import Iterable, Sequence

import regex

JOINER = "￭"

# What OpenNMT's tokenizer would replace, drop or attach to a space.
_RESERVED = regex.compile(r"[␛￭￨▁％＃：｟｠\ufeff\p{Cc}]|^\p{M}")
# Also what begins a tag such as @ECB@, or a special token such as <unk>.
_RESERVED_OR_OPENING = regex.compile(f"{_RESERVED.pattern}|[@<]")
_ESCAPED = regex.compile(r"␛(\d{1,6})␛", flags=regex.ASCII)
_JOINER_WITH_SPACES = regex.compile(r" ?￭ ?")


def _escaped(match: regex.Match[str]) -> str:
    return f"␛{ord(match[0])}␛"


def _unescaped(match: regex.Match[str]) -> str:
    """The character of an escape. A model may write any number, so a line break or an unreserved one is dropped."""
    character = chr(int(match[1]))
    if character in "\r\n" or not _RESERVED_OR_OPENING.match(character):
        return ""
    return character


def escape(text: str) -> str:
    """The text with its reserved characters escaped, for OpenNMT's tokenizer.

    That cuts at every symbol, so `@ECB@` or `<unk>` in the text cannot become the token of that name.
    """
    return _RESERVED.sub(_escaped, text)


def mark_words(parts: Iterable[str]) -> list[str]:
    """The parts into which another tokenizer cut some text without spaces, escaped and with a joiner on each cut.

    Where a word meets a symbol, the symbol takes the joiner.
    """
    words: list[str] = []
    for part in parts:
        if not part:
            continue
        word = part if part.isalnum() else _RESERVED_OR_OPENING.sub(_escaped, part)
        if words and word[0].isalnum() and not words[-1][-1].isalnum():
            words[-1] += JOINER
        elif words:
            word = JOINER + word
        words.append(word)
    return words


def with_outer_joiners(word: str, pieces: Sequence[str]) -> list[str]:
    """The pieces of a word that was cut without its joiners, with those put back on the first and the last piece."""
    result = list(pieces)
    if word[0] == JOINER:
        result[0] = JOINER + result[0]
    if word[-1] == JOINER:
        result[-1] += JOINER
    return result


def join(tokens: Sequence[str]) -> str:
    """The plain sentence that these tokens spell. It undoes subwords, tokenisation and escapes."""
    text = _JOINER_WITH_SPACES.sub("", " ".join(tokens))
    return _ESCAPED.sub(_unescaped, text)
