"""Where a trained model looks in the source while it is given the reference."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from tagbench.engine.architecture import Architecture
from tagbench.engine.batches import Dataset
from tagbench.engine.batching import Batching

BATCH_SIZE = 32


@torch.no_grad()
def attention_maps(
    architecture: Architecture, dataset: Dataset, tick: Callable[[], None] = lambda: None
) -> list[NDArray[np.float32]]:
    """For each sentence pair, the attention of each target token and of </s> over the source: [target + 1, source].

    `tick` is called after each batch.
    """
    if not architecture.network.options.has_attention:
        raise ValueError("a model without attention has no attention maps")
    maps = {}
    for rows in Batching(BATCH_SIZE).in_order(dataset):
        batch = dataset.batch(rows, architecture.device)
        padded_maps = architecture.attention(batch).cpu().numpy()  # [batch, target, source]
        for row, padded in zip(batch.rows, padded_maps, strict=True):
            target_length = dataset.target.lengths[row] + 1
            source_length = dataset.source.lengths[row]
            maps[row] = padded[:target_length, :source_length].copy()
        tick()
    return [maps[row] for row in sorted(maps)]
