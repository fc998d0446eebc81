"""Word tokenizers. Each only adds cuts and marks them with the joiner, so that the text can be put together again.

A tokenizer works on chunks. A chunk is what stands between two spaces, such as `(e-mail)`.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import pyonmttok
import regex
from pydantic import BaseModel

from tagbench.common.errors import UsageError
from tagbench.data.text import korean
from tagbench.data.text.marks import JOINER, escape, mark_words, with_outer_joiners
from tagbench.study.text_options import WordMethod

ONMT_OPTIONS = {"mode": "aggressive", "joiner_annotate": True}
PATTERN_SECONDS = 1  # The time that the user's pattern may take on one chunk.


class WordModel(BaseModel, frozen=True):
    """A tokenizer's settings and all that it has learnt, so that it needs no file."""

    method: WordMethod = "default"
    pattern: str = ""  # For `regex`: it matches a word.
    dictionary: tuple[tuple[str, str], ...] = ()  # For Korean: words that stay whole, each with its part of speech.
    spacing: bool = False  # For `kiwi`: it inserts missing spaces.
    typos: bool = False  # For `kiwi`: it corrects common misspellings.
    cohesion: tuple[tuple[str, float], ...] = ()  # For `soynlp`: the score of each frequent beginning of a word.


Cut = Callable[[str], list[str]]  # A function that cuts a text into parts.


class CutCache(dict[str, list[str]]):
    """The results of a cutting function, each made when it is first looked up. It is faster than `functools.cache`."""

    def __init__(self, cut: Cut) -> None:
        self._cut = cut

    def __missing__(self, text: str) -> list[str]:
        parts = self._cut(text)
        self[text] = parts
        return parts


def _default(model: WordModel) -> Cut:
    """OpenNMT's aggressive mode, which cuts at every symbol, and between letters and digits."""
    onmt_tokenizer = pyonmttok.Tokenizer(**ONMT_OPTIONS)

    def cut(chunk: str) -> list[str]:
        if chunk.isascii() and chunk.isalpha():  # The common case, with nothing to cut.
            return [chunk]
        words: list[str] = onmt_tokenizer(escape(chunk))
        return words

    return cut


def _none(model: WordModel) -> Cut:
    """Each chunk is one word."""
    return lambda chunk: mark_words([chunk])


def _regex(model: WordModel) -> Cut:
    """Each match of the user's pattern is a word, and so is the text between two matches."""
    pattern = regex.compile(model.pattern)

    def cut(chunk: str) -> list[str]:
        try:
            edges = {edge for match in pattern.finditer(chunk, timeout=PATTERN_SECONDS) for edge in match.span()}
        except TimeoutError:
            raise UsageError(f"tokenizer.pattern takes over {PATTERN_SECONDS} s on {chunk:.40}: simplify it") from None
        return mark_words(chunk[start:end] for start, end in pairwise([0, *sorted(edges), len(chunk)]))

    return cut


def _kiwi(model: WordModel) -> Cut:
    """Each morpheme is a word. Kiwi needs the whole sentence, so its chunks arrive with their cuts already in them."""
    return lambda chunk: mark_words(chunk.split(korean.CUT))


def _soynlp(model: WordModel) -> Cut:
    """The default tokenizer's words are each cut into a stem and an ending."""
    default_cut = _default(model)
    scores = dict(model.cohesion) | {word: 1.0 for word, _ in model.dictionary}

    def cut(chunk: str) -> list[str]:
        parts = []
        for word in default_cut(chunk):
            stem, ending = korean.stem_and_ending(word.strip(JOINER), scores)
            if ending:
                parts += with_outer_joiners(word, [stem, JOINER + ending])
            else:
                parts.append(word)
        return parts

    return cut


# For each method, what makes its function from a chunk to words.
CUTS: dict[WordMethod, Callable[[WordModel], Cut]] = {
    "default": _default,
    "none": _none,
    "regex": _regex,
    "kiwi": _kiwi,
    "soynlp": _soynlp,
}


class Tokenizer:
    """`chunks` splits a sentence into chunks, and `words` cuts a chunk into words, each distinct chunk only once."""

    def __init__(self, model: WordModel) -> None:
        self.words: Cut = CutCache(CUTS[model.method](model)).__getitem__
        self.chunks: Cut = str.split
        self._analyser = None
        if model.method == "kiwi":
            self._analyser = korean.Analyser(model.dictionary, model.spacing, model.typos)
            self.chunks = self._analyser.chunks

    def analyse_ahead(self, sentences: Sequence[str]) -> None:
        """Prepare for sentences that will be cut later. Only Kiwi needs it, which is faster on many at once."""
        if self._analyser:
            self._analyser.analyse(sentences)

    def count(self, sentences: Sequence[str]) -> Counter[str]:
        """How often each word occurs in the sentences, without its joiners."""
        chunk_counts = Counter(chain.from_iterable(map(self.chunks, sentences)))
        counts: Counter[str] = Counter()
        for chunk, count in chunk_counts.items():
            for word in self.words(chunk):
                counts[word.strip(JOINER)] += count
        return counts


@lru_cache(maxsize=4)
def tokenizer(model: WordModel) -> Tokenizer:
    """A model's tokenizer. Recent ones are kept, so that learning subwords and segmenting share the chunks cut."""
    return Tokenizer(model)


def learn_words(model: WordModel, sentences: Sequence[str]) -> WordModel:
    """The model with what its method learns from the training text. Only `soynlp` learns anything."""
    if model.method != "soynlp":
        return model
    scores = korean.cohesion(tokenizer(WordModel()).count(sentences))
    return model.model_copy(update={"cohesion": tuple(sorted(scores.items()))})
