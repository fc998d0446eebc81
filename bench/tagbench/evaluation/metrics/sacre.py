"""Using one of sacreBLEU's metrics, which keep statistics for each sentence as ours do."""

from collections.abc import Sequence
from typing import Any

from tagbench.evaluation.metrics.metric import BoundMetric, Floats


def from_sacrebleu(metric: Any) -> BoundMetric:
    """Wrap a sacreBLEU metric that was made with its `references`. Signature, statistics and score are its own."""

    def statistics(hypotheses: Sequence[str]) -> list[list[float]]:
        return list(metric._extract_corpus_statistics(hypotheses, None))

    def exact_score(sums: Floats) -> float:
        return float(metric._compute_score_from_stats(sums.tolist()).score)

    return BoundMetric(str(metric.get_signature()), statistics, exact_score)
