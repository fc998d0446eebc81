"""Word tokenizers. Each only adds cuts, so that the text can be put together again."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import pyonmttok
import regex
from pydantic import BaseModel

from tagbench.common.errors import UsageError
from tagbench.data.text import korean
from tagbench.data.text.marks import JOINER, escape, marked, within
from tagbench.study.text_options import WordMethod

ONMT_OPTIONS = {"mode": "aggressive", "joiner_annotate": True}
PATTERN_SECONDS = 1  # For one word.


class WordModel(BaseModel, frozen=True):
    """All that a tokenizer knows, with no file beside it."""

    method: WordMethod = "default"
    pattern: str = ""
    dictionary: tuple[tuple[str, str], ...] = ()  # Words, each with its part of speech.
    spacing: bool = False
    typos: bool = False
    cohesion: tuple[tuple[str, float], ...] = ()


Cut = Callable[[str], list[str]]


class Remembered(dict[str, list[str]]):
    """A cut's results. A plain dictionary is quicker to look in than `functools.cache`."""

    def __init__(self, cut: Cut) -> None:
        self._cut = cut

    def __missing__(self, text: str) -> list[str]:
        self[text] = result = self._cut(text)
        return result


def _default(_: WordModel) -> Cut:
    tokenizer = pyonmttok.Tokenizer(**ONMT_OPTIONS)
    return lambda chunk: [chunk] if chunk.isascii() and chunk.isalpha() else tokenizer(escape(chunk))


def _regex(model: WordModel) -> Cut:
    """What the pattern does not match is kept too, as words between its matches."""
    pattern = regex.compile(model.pattern)

    def cut(chunk: str) -> list[str]:
        try:
            edges = {edge for match in pattern.finditer(chunk, timeout=PATTERN_SECONDS) for edge in match.span()}
        except TimeoutError:
            raise UsageError(f"tokenizer.pattern takes over {PATTERN_SECONDS} s on {chunk:.40}: simplify it") from None
        return marked(chunk[start:end] for start, end in pairwise([0, *sorted(edges), len(chunk)]))

    return cut


def _soynlp(model: WordModel) -> Cut:
    words, scores = _default(model), dict(model.cohesion) | {word: 1.0 for word, _ in model.dictionary}

    def cut(word: str) -> list[str]:
        stem, ending = korean.stem_and_ending(word.strip(JOINER), scores)
        return within(word, [stem, JOINER + ending]) if ending else [word]

    return lambda chunk: [part for word in words(chunk) for part in cut(word)]


_CUTS: dict[WordMethod, Callable[[WordModel], Cut]] = {
    "default": _default,
    "none": lambda _: lambda chunk: marked([chunk]),
    "regex": _regex,
    "kiwi": lambda _: lambda chunk: marked(chunk.split(korean.CUT)),
    "soynlp": _soynlp,
}


class Tokenizer:
    """A sentence falls into chunks, whose words do not depend on their neighbours, so each is cut only once."""

    def __init__(self, model: WordModel) -> None:
        self.words: Cut = Remembered(_CUTS[model.method](model)).__getitem__
        self._kiwi = korean.Analyser(model.dictionary, model.spacing, model.typos) if model.method == "kiwi" else None
        self.chunks: Cut = self._kiwi.chunks if self._kiwi else str.split

    def expect(self, sentences: Sequence[str]) -> None:
        """Kiwi is faster when it gets its sentences together."""
        if self._kiwi:
            self._kiwi.analyse(sentences)

    def count(self, sentences: Sequence[str]) -> Counter[str]:
        """How often each word occurs, without its marks."""
        counts: Counter[str] = Counter()
        for chunk, count in Counter(chain.from_iterable(map(self.chunks, sentences))).items():
            for word in self.words(chunk):
                counts[word.strip(JOINER)] += count
        return counts


tokenizer = lru_cache(maxsize=4)(Tokenizer)  # Learning and segmenting then share their work.


def learn_words(model: WordModel, sentences: Sequence[str]) -> WordModel:
    if model.method != "soynlp":
        return model
    scores = korean.cohesion(tokenizer(WordModel()).count(sentences))
    return model.model_copy(update={"cohesion": tuple(sorted(scores.items()))})
