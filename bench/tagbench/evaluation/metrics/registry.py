"""Every metric, by the name that study files, `score --metrics` and results.csv have for it.

Tables show the metrics in this order. The order is also part of a scoring job's id, so add a metric at the end.
"""

from tagbench.evaluation.metrics import bleu, chrf, content_rouge, rouge, ter
from tagbench.evaluation.metrics.metric import Metric

REGISTRY: dict[str, Metric] = {
    "bleu": bleu.BLEU,
    "chrf": chrf.CHRF,
    "ter": ter.TER,
    "rouge1": rouge.ROUGE_1,
    "rouge2": rouge.ROUGE_2,
    "rougeL": rouge.ROUGE_L,
    "content1": content_rouge.CONTENT_ROUGE_1,
    "content2": content_rouge.CONTENT_ROUGE_2,
    "contentL": content_rouge.CONTENT_ROUGE_L,
}
