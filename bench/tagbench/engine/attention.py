"""Where a trained model looks in the source while it is given the reference."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from tagbench.data.text.vocabulary import Vocabulary
from tagbench.engine.batches import Dataset
from tagbench.engine.model import trained_model
from tagbench.engine.recipe import Network

BATCH_SIZE = 32


@torch.no_grad()
def attention_maps(
    network: Network,
    vocabulary: Vocabulary,
    weights: Path,
    dataset: Dataset,
    device: torch.device,
    tick: Callable[[], None] = lambda: None,
) -> list[NDArray[np.float32]]:
    """[target and </s>, source] for each sentence. A Transformer's is its last layer's mean over the heads.

    Calls `tick` after each batch.
    """
    options = network.options.effective
    if not options.has_attention:
        raise ValueError("a model without attention has no attention maps")
    model = trained_model(network, vocabulary, weights, device)
    model.decoder.alignment_layer = -1
    maps = {}
    for rows in dataset.in_order(BATCH_SIZE):
        batch = dataset.batch(rows, device)
        _, found = model(batch.source, batch.target[..., None], batch.source_lengths, with_align=options.is_transformer)
        padded = found["align" if options.is_transformer else "std"]
        padded = padded.transpose(0, 1) if options.input_feed else padded  # [batch, target, source]
        for row, shares in zip(batch.rows, padded.cpu().numpy(), strict=True):
            maps[row] = shares[: dataset.target.lengths[row] + 1, : dataset.source.lengths[row]].copy()
        tick()
    return [maps[row] for row in sorted(maps)]
