"""Batches of sentences of similar length, in an order that depends only on the seed and the epoch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from tagbench.engine.model import derive_seed
from tagbench.jobs import Examples
from tagbench.text.vocabulary import BOS, EOS, PAD, Integers, Sequences
from tagpool.blobs import Blobs

POOL = 100  # Batches sorted together: enough to leave little padding, few enough to differ every epoch.


@dataclass(frozen=True)
class Batch:
    """Sentence pairs, longest target first, so the rows still alive at any time step are the first ones."""

    source: Tensor  # [batch, source]
    source_lengths: Tensor  # [batch]
    target: Tensor  # [batch, 1 + target], from <s> to </s>
    live: list[int]  # For each target time step, how many rows have a token to predict.

    @property
    def tokens(self) -> int:
        return sum(self.live)


def cut(rows: Integers, size: int) -> list[Integers]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@dataclass(frozen=True)
class Dataset:
    source: Sequences
    target: Sequences

    @classmethod
    def load(cls, examples: Examples, blobs: Blobs) -> Self:
        return cls(*(Sequences.from_bytes(blobs.read(side)) for side in (examples.source, examples.target)))

    def by_length(self, rows: Integers, size: int) -> list[Integers]:
        """A tag lengthens every sentence alike, so all variants get the same batches."""
        return cut(rows[np.lexsort((self.target.lengths[rows], self.source.lengths[rows]))], size)

    def epoch(self, size: int, seed: int, epoch: int) -> list[Integers]:
        """The rows of each batch. Every sentence is in exactly one."""
        random = np.random.RandomState(derive_seed(seed, "batches", epoch) % 2**32)  # A stream NumPy froze.
        pools = cut(random.permutation(len(self.source)), POOL * size)
        batches = [rows for pool in pools for rows in self.by_length(pool, size)]
        return [batches[index] for index in random.permutation(len(batches))]

    def batch(self, rows: Integers, device: torch.device) -> Batch:
        rows = rows[np.argsort(-self.target.lengths[rows], kind="stable")]
        lengths = self.target.lengths[rows]
        target = np.full((len(rows), lengths[0] + 2), PAD)
        target[:, 0], target[:, 1:-1] = BOS, self.target.padded(rows)
        target[np.arange(len(rows)), lengths + 1] = EOS
        return Batch(
            source=torch.as_tensor(self.source.padded(rows), device=device),
            source_lengths=torch.as_tensor(self.source.lengths[rows], device=device),
            target=torch.as_tensor(target, device=device),
            live=(lengths >= np.arange(lengths[0] + 1)[:, None]).sum(1).tolist(),
        )
