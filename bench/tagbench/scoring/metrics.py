"""The metrics. Each reduces a sentence to statistics whose sum over any set of sentences gives its score."""

import zlib
from collections.abc import Callable, Sequence
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np
import sacrebleu
from numpy.typing import NDArray

from tagbench.lines import as_bytes, base_language
from tagbench.scoring.languages import BLEU_TOKENIZERS, check_scorable, content_words, words
from tagbench.scoring.names import METRICS
from tagbench.scoring.ter import FastTer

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


class Rouge:
    """The mean of the sentences' F-measures. rouge-score's own aggregate is a random bootstrap's median.

    With `stopwords` it reads lemmas, and leaves out the sentences whose reference has no content word.
    """

    def __init__(self, kind: str, references: Sequence[str], language: str, stopwords: Sequence[str] | None) -> None:
        from rouge_score.rouge_scorer import RougeScorer  # It loads NLTK, which takes a second.

        self._kind, self._references, self._counts = kind, references, [True] * len(references)
        cut, self._method = words(language), f"tok:{'ko-mecab' if language == 'ko' else 'unicode'}|stem:no"
        if stopwords is not None:
            cut, listed = content_words(language, set(stopwords)), f"{zlib.crc32(as_bytes(stopwords)):08x}"
            self._method = f"tok:unicode|lemma:simplemma-{version('simplemma')}|stop:{len(stopwords)}-{listed}"
            self._counts = [bool(cut(reference)) for reference in references]
        self._scorer = RougeScorer([kind], tokenizer=SimpleNamespace(tokenize=cut))

    @property
    def signature(self) -> str:
        return f"f1|case:lc|{self._method}|rouge-score:{version('rouge-score')}"

    def statistics(self, hypotheses: Sequence[str]) -> Statistics:
        pairs = zip(self._references, hypotheses, strict=True)
        scores = [self._scorer.score(*pair)[self._kind].fmeasure for pair in pairs]
        return np.column_stack([scores, self._counts]).astype(np.float64)

    def score(self, sums: Statistics) -> float:
        return float(100 * sums[0] / max(sums[1], 1))


class References(NamedTuple):
    lines: Sequence[str]
    language: str
    stopwords: Sequence[str]


def _rouge(kind: str, of_content: bool) -> Callable[[References], Metric]:
    return lambda given: Rouge(f"rouge{kind}", given.lines, given.language, given.stopwords if of_content else None)


def _bleu(given: References) -> Metric:
    tokenizer = BLEU_TOKENIZERS.get(given.language, "13a")
    return SacreMetric(sacrebleu.BLEU(tokenize=tokenizer, force=True, references=[given.lines]))


DEFINITIONS: dict[str, Callable[[References], Metric]] = {
    "bleu": _bleu,
    "chrf": lambda given: SacreMetric(sacrebleu.CHRF(references=[given.lines])),
    "ter": lambda given: SacreMetric(FastTer(references=[given.lines])),
    **{f"rouge{kind}": _rouge(kind, of_content=False) for kind in "12L"},
    **{f"content{kind}": _rouge(kind, of_content=True) for kind in "12L"},
}


class Scorer:
    """Scores any number of outputs against the same references."""

    def __init__(
        self, references: Sequence[str], language: str, metrics: Sequence[str] = METRICS, stopwords: Sequence[str] = ()
    ) -> None:
        check_scorable(language, metrics)
        given = References(references, base_language(language), stopwords)
        self._size = len(references)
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
