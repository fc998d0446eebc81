"""The metrics. Each reduces a sentence to statistics whose sum over any set of sentences gives its score."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np
import sacrebleu
from numpy.typing import NDArray

from tagbench.common.lines import as_bytes
from tagbench.evaluation.metrics.languages import check_scorable, content_words, words
from tagbench.evaluation.metrics.names import METRICS
from tagbench.evaluation.metrics.scripts import CHARACTERS, CHINESE, JAPANESE, KOREAN, tokenization_of
from tagbench.evaluation.metrics.ter import FastTer, TerOnCharacters

Statistics = NDArray[np.float64]  # [sentences, columns]


class Metric(Protocol):
    """A metric bound to its references."""

    @property
    def signature(self) -> str: ...

    def statistics(self, hypotheses: Sequence[str]) -> Statistics: ...

    def score(self, sums: Statistics) -> float:
        """From 0 to 100."""


class SacreMetric:
    def __init__(self, metric: Any) -> None:
        self._metric = metric

    @property
    def signature(self) -> str:
        return str(self._metric.get_signature())

    def statistics(self, hypotheses: Sequence[str]) -> Statistics:
        return np.array(self._metric._extract_corpus_statistics(hypotheses, None), np.float64)

    def score(self, sums: Statistics) -> float:
        return float(self._metric._compute_score_from_stats(sums.tolist()).score)


class References(NamedTuple):
    """What a metric is bound to."""

    texts: Sequence[Sequence[str]]  # [references, sentences]
    language: str
    stopwords: Sequence[str]


class Rouge:
    """The mean of the sentences' F-measures, each against its best reference.

    rouge-score's own aggregate is a random bootstrap's median. With `of_content` it reads lemmas without
    stopwords, and leaves out the sentences whose references have no content word.
    """

    def __init__(self, kind: str, given: References, of_content: bool) -> None:
        from rouge_score.rouge_scorer import RougeScorer  # It loads NLTK, which takes a second.

        self._kind = kind
        self._references = list(zip(*given.texts, strict=True))  # [sentences, references]
        if of_content:
            cut = content_words(given.language, set(given.stopwords))
            listed = f"{len(given.stopwords)}-{zlib.crc32(as_bytes(given.stopwords)):08x}"
            method = f"tok:unicode|lemma:simplemma-{version('simplemma')}|stop:{listed}"
            self._counts = [any(map(cut, references)) for references in self._references]
        else:
            cut = words(given.language)
            tokenization = tokenization_of(given.language)
            method = f"tok:{tokenization.name if tokenization in (KOREAN, CHARACTERS) else 'unicode'}|stem:no"
            self._counts = [True] * len(self._references)
        several = f"nrefs:{len(given.texts)}|" if len(given.texts) > 1 else ""
        self.signature = f"{several}f1|case:lc|{method}|rouge-score:{version('rouge-score')}"
        self._scorer = RougeScorer([kind], tokenizer=SimpleNamespace(tokenize=cut))

    def statistics(self, hypotheses: Sequence[str]) -> Statistics:
        pairs = zip(self._references, hypotheses, strict=True)
        scores = [self._scorer.score_multi(*pair)[self._kind].fmeasure for pair in pairs]
        return np.column_stack([scores, self._counts]).astype(np.float64)

    def score(self, sums: Statistics) -> float:
        return float(100 * sums[0] / max(sums[1], 1))


def _bleu(given: References) -> Metric:
    tokenizer = tokenization_of(given.language).bleu
    return SacreMetric(sacrebleu.BLEU(tokenize=tokenizer, force=True, references=given.texts))


def _ter(given: References) -> Metric:
    tokenization = tokenization_of(given.language)
    if tokenization is CHARACTERS:
        return SacreMetric(TerOnCharacters(given.texts))
    is_asian = tokenization in (CHINESE, JAPANESE)
    # `asian_support` splits no character unless `normalized` is set as well.
    return SacreMetric(FastTer(normalized=is_asian, asian_support=is_asian, references=given.texts))


DEFINITIONS: dict[str, Callable[[References], Metric]] = {
    "bleu": _bleu,
    "chrf": lambda given: SacreMetric(sacrebleu.CHRF(references=given.texts)),
    "ter": _ter,
    **{f"rouge{kind}": partial(Rouge, f"rouge{kind}", of_content=False) for kind in "12L"},
    **{f"content{kind}": partial(Rouge, f"rouge{kind}", of_content=True) for kind in "12L"},
}


class Scorer:
    """Scores any number of outputs against the same references.

    `references` has a line for each sentence, and so has each text of `further_references`.
    """

    def __init__(
        self,
        references: Sequence[str],
        language: str,
        metrics: Sequence[str] = METRICS,
        stopwords: Sequence[str] = (),
        further_references: Sequence[Sequence[str]] = (),
    ) -> None:
        check_scorable(language, metrics)
        self._size = len(references)
        if any(len(text) != self._size for text in further_references):
            raise ValueError("the references differ in their number of lines")
        given = References([references, *further_references], language, stopwords)
        self.metrics = {name: DEFINITIONS[name](given) for name in metrics}

    def statistics(self, hypotheses: Sequence[str]) -> dict[str, Statistics]:
        if len(hypotheses) != self._size:  # sacreBLEU would score the shorter length without a word.
            raise ValueError(f"{len(hypotheses):,} hypotheses for {self._size:,} references")
        return {name: metric.statistics(hypotheses) for name, metric in self.metrics.items()}

    def scores(self, statistics: dict[str, Statistics], rows: Any = slice(None)) -> dict[str, float]:
        return {name: metric.score(statistics[name][rows].sum(0)) for name, metric in self.metrics.items()}

    @property
    def signatures(self) -> dict[str, str]:
        return {name: metric.signature for name, metric in self.metrics.items()}
