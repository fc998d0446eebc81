"""The floating-point operations that a model needs for its matrix products in training, without any padding."""

import numpy as np

from tagbench.data.text.vocabulary import Integers
from tagbench.study.options import ModelOptions
from tagbench.sweep.sizes import source_side_weights, target_side_weights

FLOPS_A_WEIGHT = 6  # A multiplication and an addition, once forwards and twice backwards.


def training_flops(model: ModelOptions, vocabulary: int, source_lengths: Integers, target_lengths: Integers) -> int:
    """For one pass over sentences of these lengths. A target's includes </s>, and `vocabulary` is the target's size."""
    model = model.effective
    width = model.hidden_size
    by_source = source_lengths.sum() * source_side_weights(model)
    by_target = target_lengths.sum() * (target_side_weights(model) + vocabulary * width)

    pairs = source_lengths * target_lengths  # Of a token that attends, and one that it attends to.
    if model.is_transformer:
        pairs = model.layers * (pairs + source_lengths**2 + target_lengths * (target_lengths + 1) // 2)
    by_attention = 2 * width * np.sum(pairs) if model.has_attention else 0  # A score, and a weighted value.
    return FLOPS_A_WEIGHT * int(by_source + by_target + by_attention)
