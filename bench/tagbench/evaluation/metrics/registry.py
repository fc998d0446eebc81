"""Every metric, by the name that study files, `score --metrics` and results.csv have for it.

Tables show the metrics in this order. The order is also part of a scoring job's id, so add a metric at the end.
"""

from pkgutil import resolve_name

from tagbench.evaluation.metrics.metric import Metric

# Where each metric is defined: a module of this package, and a name in that module.
_DEFINITIONS = {
    "bleu": "bleu:BLEU",
    "chrf": "chrf:CHRF",
    "ter": "ter:TER",
    "rouge1": "rouge:ROUGE_1",
    "rouge2": "rouge:ROUGE_2",
    "rougeL": "rouge:ROUGE_L",
    "content1": "content_rouge:CONTENT_ROUGE_1",
    "content2": "content_rouge:CONTENT_ROUGE_2",
    "contentL": "content_rouge:CONTENT_ROUGE_L",
}

REGISTRY: dict[str, Metric] = {name: resolve_name(f"{__package__}.{place}") for name, place in _DEFINITIONS.items()}
