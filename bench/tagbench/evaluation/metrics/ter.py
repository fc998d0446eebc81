"""TER, the translation edit rate (Snover et al. 2006), from sacreBLEU.

A sentence's statistics are its number of edits and its references' mean length.
"""

from tagbench.evaluation.metrics.metric import BoundMetric, Floats, Metric, References, percentage
from tagbench.evaluation.metrics.sacre import from_sacrebleu
from tagbench.evaluation.metrics.scripts import CHARACTERS, CHINESE, JAPANESE, tokenization_of


def bind(references: References) -> BoundMetric:
    from tagbench.evaluation.metrics.fast_ter import FastTer, TerOnCharacters

    tokenization = tokenization_of(references.language)
    if tokenization is CHARACTERS:
        return from_sacrebleu(TerOnCharacters(references.texts))
    is_asian = tokenization in (CHINESE, JAPANESE)
    # `asian_support` splits no character unless `normalized` is set as well.
    return from_sacrebleu(FastTer(normalized=is_asian, asian_support=is_asian, references=references.texts))


def formula(sums: Floats) -> Floats:
    """sacreBLEU's formula for many rows at once. Against an empty reference, any edit scores 100."""
    import numpy as np

    edits, reference_length = sums[..., 0], sums[..., 1]
    return np.where(reference_length > 0, percentage(sums), 100.0 * (edits > 0))


TER = Metric(
    title="TER",
    computed="test sets",  # It is too slow for every run's validation.
    bind=bind,
    formula=formula,
    lower_is_better=True,
    worst=100.0,
)
