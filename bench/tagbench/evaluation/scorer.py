"""Scoring outputs with several metrics at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagbench.evaluation.metrics.languages import check_scorable
from tagbench.evaluation.metrics.metric import References
from tagbench.evaluation.metrics.names import METRICS
from tagbench.evaluation.metrics.registry import REGISTRY

Statistics = NDArray[np.float64]  # [sentences, columns]. The sum of any rows gives the score of those sentences.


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
        all_references = References([references, *further_references], language, stopwords)
        self._metrics = {name: REGISTRY[name].bind(all_references) for name in metrics}

    def statistics(self, hypotheses: Sequence[str]) -> dict[str, Statistics]:
        """The statistics of each sentence of an output, by metric."""
        if len(hypotheses) != self._size:  # sacreBLEU would silently score the shorter length.
            raise ValueError(f"{len(hypotheses):,} hypotheses for {self._size:,} references")
        return {name: np.array(metric.statistics(hypotheses), np.float64) for name, metric in self._metrics.items()}

    def scores(self, statistics: dict[str, Statistics], rows: Any = slice(None)) -> dict[str, float]:
        """The score of the sentences that the NumPy index `rows` selects, by metric."""
        scores = {}
        for name, metric in self._metrics.items():
            sums = statistics[name][rows].sum(0)
            if metric.exact_score:
                scores[name] = metric.exact_score(sums)
            else:
                scores[name] = float(REGISTRY[name].formula(sums))
        return scores

    @property
    def signatures(self) -> dict[str, str]:
        """How each metric's scores are made."""
        return {name: metric.signature for name, metric in self._metrics.items()}
