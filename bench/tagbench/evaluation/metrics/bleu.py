"""BLEU (Papineni et al. 2002), from sacreBLEU.

A sentence's statistics are its length, its reference's length, its matching 1- to 4-grams and all its 1- to 4-grams.
"""

from tagbench.evaluation.metrics.metric import BoundMetric, Floats, Metric, References, ratio
from tagbench.evaluation.metrics.sacre import from_sacrebleu
from tagbench.evaluation.metrics.scripts import tokenization_of


def bind(references: References) -> BoundMetric:
    import sacrebleu

    tokenizer = tokenization_of(references.language).bleu
    return from_sacrebleu(sacrebleu.BLEU(tokenize=tokenizer, force=True, references=references.texts))


def formula(sums: Floats) -> Floats:
    """sacreBLEU's formula for many rows at once, which the bootstrap needs."""
    import numpy as np

    length, reference_length = sums[..., 0], sums[..., 1]
    matches, totals = sums[..., 2:6], sums[..., 6:]  # [..., orders]

    # sacreBLEU's default smoothing: the nth order without a match counts as 2^-n matches.
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, -1))
    mean_precision = ratio(smoothed, totals).prod(-1) ** 0.25
    brevity_penalty = np.exp(np.minimum(0, 1 - ratio(reference_length, length)))
    has_a_match = matches.any(-1)
    score: Floats = 100 * brevity_penalty * mean_precision * has_a_match
    return score


BLEU = Metric(title="BLEU", computed="every split", bind=bind, formula=formula)
