"""chrF (Popović 2015), from sacreBLEU: an F-score of character n-grams, with beta 2.

A sentence has three statistics for each order of n-gram: its own n-grams, its reference's, and those that match.
"""

from tagbench.evaluation.metrics.metric import BoundMetric, Floats, Metric, References, ratio
from tagbench.evaluation.metrics.sacre import from_sacrebleu

BETA = 2  # Recall counts so many times as much as precision.


def bind(references: References) -> BoundMetric:
    import sacrebleu

    return from_sacrebleu(sacrebleu.CHRF(beta=BETA, references=references.texts))


def formula(sums: Floats) -> Floats:
    """sacreBLEU's formula for many rows at once, which the bootstrap needs."""
    in_output, in_reference, matches = sums[..., 0::3], sums[..., 1::3], sums[..., 2::3]  # [..., orders]

    # Precision and recall are averaged over the orders that both sides have.
    orders = ((in_output > 0) & (in_reference > 0)).sum(-1).astype(float)
    precision = ratio(ratio(matches, in_output).sum(-1), orders)
    recall = ratio(ratio(matches, in_reference).sum(-1), orders)
    return 100 * ratio((1 + BETA**2) * precision * recall, BETA**2 * precision + recall)


CHRF = Metric(title="chrF", computed="every split", bind=bind, formula=formula, ignores_spaces=True)
