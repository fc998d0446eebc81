"""The registered metrics in groups, and what can be said of a metric from its name."""

from collections.abc import Iterable

from tagbench.evaluation.metrics.metric import Metric
from tagbench.evaluation.metrics.registry import REGISTRY

TITLES = {name: metric.title for name, metric in REGISTRY.items()}
# Computed on validation and test sets, and by `tagbench score` when it is given no metric.
METRICS = tuple(name for name, metric in REGISTRY.items() if metric.computed == "every split")
# Computed on the test sets of every study.
TEST_METRICS = tuple(name for name, metric in REGISTRY.items() if metric.computed != "on request")
# Computed on lemmas, without stopwords.
CONTENT_METRICS = tuple(name for name, metric in REGISTRY.items() if metric.reads_content_words)


def is_error_rate(metric: str) -> bool:
    """Whether a lower score is the better one. It is not for scores that are read from a user's files."""
    return metric in REGISTRY and REGISTRY[metric].lower_is_better


def ignores_spaces(metric: str) -> bool:
    """Whether the score is the same for tokenised and for plain text."""
    return metric in REGISTRY and REGISTRY[metric].ignores_spaces


def worst(metric: str) -> float:
    """The score of an empty output."""
    return REGISTRY[metric].worst if metric in REGISTRY else Metric.worst


def needs_content_words(metrics: Iterable[str]) -> bool:
    """Whether any of the metrics needs lemmas and stopwords."""
    return any(name in CONTENT_METRICS for name in metrics)
