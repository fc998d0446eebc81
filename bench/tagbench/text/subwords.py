"""Byte-pair encoding over OpenNMT's reversible tokenisation.

The merges are subword-nmt's. OpenNMT's tokenizer applies them, so `onmt_translate` can do the same to
raw text. It marks every cut with `￭`, which is all that detokenising needs, and it cuts at every symbol,
so text such as `@ECB@` or `<unk>` can never become the token of that name.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice

import pyonmttok
import regex

from tagbench.errors import UsageError
from tagbench.text.merges import merges

TOKENIZER_OPTIONS = {"mode": "aggressive", "joiner_annotate": True}

# What the tokenizer would replace, drop or glue to a space travels as ␛, its code point, and ␛.
_RESERVED = regex.compile(r"[␛￭￨▁％＃：｟｠\ufeff\p{Cc}]|^\p{M}")
_ESCAPED = regex.compile(r"␛(\d{1,6})␛", flags=regex.ASCII)
_JOINT = regex.compile(r" ?￭ ?")


def _escape(word: str) -> str:
    return _RESERVED.sub(lambda match: f"␛{ord(match[0])}␛", word)


def _unescape(match: regex.Match[str]) -> str:
    """A model may write any number here: only a reserved character comes back, and never a line break."""
    character = chr(int(match[1]))
    return character if character not in "\r\n" and _RESERVED.match(character) else ""


def learn_codes(sentences: Iterable[str], size: int) -> str:
    """Learn up to `size` merges, and give them in subword-nmt's format."""
    tokenizer = pyonmttok.Tokenizer(TOKENIZER_OPTIONS["mode"])
    words: Counter[str] = Counter()
    for chunk, count in Counter(chain.from_iterable(map(str.split, sentences))).items():
        for word in tokenizer(_escape(chunk)):
            words[word] += count
    codes = [f"{left} {right}\n" for left, right in islice(merges(words), size)]
    if not codes:
        raise UsageError("the training slice is too small to learn subwords from: raise slice.train")
    return "".join(["#version: 0.2\n", *codes])


class Segmenter:
    """No cut depends on what lies beyond a space, so each word is segmented only once."""

    def __init__(self, codes: str) -> None:
        with tempfile.NamedTemporaryFile() as file:
            file.write(codes.encode())
            file.flush()
            tokenizer = pyonmttok.Tokenizer(**TOKENIZER_OPTIONS, bpe_model_path=file.name)
        self._pieces = lru_cache(maxsize=2**20)(lambda word: [*map(sys.intern, tokenizer(_escape(word)))])

    def split(self, sentence: str) -> list[str]:
        return [*chain.from_iterable(map(self._pieces, sentence.split()))]


def join(tokens: Sequence[str]) -> str:
    """Undo subwords and tokenisation."""
    return _ESCAPED.sub(_unescape, _JOINT.sub("", " ".join(tokens)))
