"""The metrics. Each reduces a sentence to statistics whose sum over any set of sentences gives its score."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib.metadata import version
from typing import Any, Protocol

import numpy as np
import regex
import sacrebleu
from numpy.typing import NDArray

from tagbench.scoring.names import METRICS
from tagbench.scoring.ter import FastTer

Statistics = NDArray[np.float64]  # [sentences, columns]

_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]|[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]+", regex.V1
)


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


class UnicodeWords:
    """rouge-score's own tokenizer keeps only a-z and 0-9: "Bär" would equal "Bör", and Russian score 0."""

    @staticmethod
    @lru_cache(maxsize=2**15)
    def tokenize(text: str) -> list[str]:
        return _WORD.findall(text.lower())


class Rouge:
    """The mean of the sentences' F-measures. rouge-score's own aggregate is a random bootstrap's median."""

    def __init__(self, kind: str, references: Sequence[str]) -> None:
        from rouge_score.rouge_scorer import RougeScorer  # It loads NLTK, which takes a second.

        self._kind, self._references = kind, references
        self._scorer = RougeScorer([kind], tokenizer=UnicodeWords())

    @property
    def signature(self) -> str:
        return f"f1|case:lc|tok:unicode|stem:no|rouge-score:{version('rouge-score')}"

    def statistics(self, hypotheses: Sequence[str]) -> Statistics:
        pairs = zip(self._references, hypotheses, strict=True)
        return np.array([(self._scorer.score(*pair)[self._kind].fmeasure, 1) for pair in pairs], np.float64)

    def score(self, sums: Statistics) -> float:
        return float(100 * sums[0] / sums[1])


def _bleu(references: Sequence[str], language: str) -> Metric:
    # sacreBLEU's Japanese and Korean tokenizers need MeCab; characters need nothing, and the signature says so.
    tokenizer = {"zh": "zh", "ja": "char", "ko": "char"}.get(regex.split("[-_]", language.lower())[0], "13a")
    return SacreMetric(sacrebleu.BLEU(tokenize=tokenizer, force=True, references=[references]))


DEFINITIONS: dict[str, Callable[[Sequence[str], str], Metric]] = {
    "bleu": _bleu,
    "chrf": lambda references, _: SacreMetric(sacrebleu.CHRF(references=[references])),
    "ter": lambda references, _: SacreMetric(FastTer(references=[references])),
    "rouge1": lambda references, _: Rouge("rouge1", references),
    "rouge2": lambda references, _: Rouge("rouge2", references),
    "rougeL": lambda references, _: Rouge("rougeL", references),
}


class Scorer:
    """Scores any number of outputs against the same references."""

    def __init__(self, references: Sequence[str], language: str, metrics: Sequence[str] = METRICS) -> None:
        self._size = len(references)
        self.metrics = {name: DEFINITIONS[name](references, language) for name in metrics}

    def statistics(self, hypotheses: Sequence[str]) -> dict[str, Statistics]:
        if len(hypotheses) != self._size:  # sacreBLEU would score the shorter length without a word.
            raise ValueError(f"{len(hypotheses):,} hypotheses for {self._size:,} references")
        return {name: metric.statistics(hypotheses) for name, metric in self.metrics.items()}

    def scores(self, statistics: dict[str, Statistics], rows: Any = slice(None)) -> dict[str, float]:
        return {name: metric.score(statistics[name][rows].sum(0)) for name, metric in self.metrics.items()}

    @property
    def signatures(self) -> dict[str, str]:
        return {name: metric.signature for name, metric in self.metrics.items()}
