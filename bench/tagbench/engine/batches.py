"""Batches of sentences of similar length, in an order that depends only on the seed and the epoch."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from tagbench.data.examples import Examples
from tagbench.data.text.vocabulary import BOS, EOS, PAD, Integers, Sequences
from tagbench.engine.model import random_stream
from tagbench.study.variants import Channel
from tagpool.blobs import Blobs

POOL = 100  # Batches sorted together: enough to leave little padding, few enough to differ every epoch.


def padded_length(length: int) -> int:
    """The next of 8, 16, 24, 32, 48, 64, 96, 128 and so on: few shapes, with little padding."""
    step = max(8, 2 ** (length - 1).bit_length() // 4)
    return math.ceil(length / step) * int(step)


@dataclass(frozen=True)
class Batch:
    """Sentence pairs, longest target first, so the rows still alive at any time step are the first ones."""

    rows: Integers  # Of the dataset.
    source: Tensor  # [batch, source, word and features]
    source_lengths: Tensor  # [batch]
    target: Tensor  # [batch, 1 + target], from <s> to </s>
    live: list[int]  # For each target time step, how many rows are computed.
    given: int  # How many leading target tokens are tags: learnt, but left out of accuracy and perplexity.
    tokens: int  # How many count there.

    @property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.source, self.source_lengths, self.target

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        source, lengths, target = map(change, self.tensors)
        return replace(self, source=source, source_lengths=lengths, target=target)

    def to(self, device: torch.device) -> Self:
        return self.map(lambda tensor: tensor.to(device))

    def by_step(self, values: Tensor) -> Tensor:
        """From [batch, target, ...] to the live rows of one time step after another."""
        if self.live[-1] == len(self.target):  # Masking would make a card tell the host how many are left.
            return values.transpose(0, 1).flatten(0, 1)
        return values.transpose(0, 1)[self.target.T[1:] != PAD]

    def fixed(self, size: int) -> Self:
        """Padded to one of a few shapes, with every row live throughout. An added row has no target at all."""
        rows, steps = size - len(self.target), padded_length(len(self.live))
        words = padded_length(self.source.shape[1]) - self.source.shape[1]
        return replace(
            self,
            source=pad(self.source, (0, 0, 0, words, 0, rows), value=PAD),
            source_lengths=pad(self.source_lengths, (0, rows), value=1),  # Attention needs somewhere to look.
            target=pad(self.target, (0, steps - len(self.live), 0, rows), value=PAD),
            live=[size] * steps,
        )


def cut(rows: Integers, size: int) -> list[Integers]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def source_tensor(source: Sequences, rows: Integers, channel: Channel | None, device: torch.device) -> Tensor:
    """[rows, longest, word and features], as OpenNMT's embeddings take it."""
    layers = [words := source.padded(rows)]
    if channel == "feature" and source.tags is not None:
        layers.append(np.where(words == PAD, PAD, source.tags[rows, None]))
    return torch.as_tensor(np.stack(layers, -1), device=device)


@dataclass(frozen=True)
class Dataset:
    source: Sequences
    target: Sequences
    channel: Channel | None = None

    @classmethod
    def load(cls, examples: Examples, blobs: Blobs, channel: Channel | None) -> Self:
        source, target = (Sequences.from_bytes(blobs.read(side)) for side in (examples.source, examples.target))
        return cls(source, target, channel)

    def by_length(self, rows: Integers, size: int) -> list[Integers]:
        """A tag lengthens every sentence alike, so all variants get the same batches."""
        return cut(rows[np.lexsort((self.target.lengths[rows], self.source.lengths[rows]))], size)

    def in_order(self, size: int) -> list[Integers]:
        return self.by_length(np.arange(len(self.source)), size)

    def epoch(self, size: int, seed: int, epoch: int, sentences: int | None = None) -> list[Integers]:
        """The rows of each batch. Every sentence is in exactly one, unless so many `sentences` are wanted."""
        random, corpus = random_stream(seed, "batches", epoch), len(self.source)
        batches: list[Integers] = []
        while (wanted := (sentences or corpus) - size * len(batches)) > 0:
            # A pass before the last gives whole batches only, so that no batch holds a sentence twice.
            order = random.permutation(corpus)[: wanted if wanted <= corpus else corpus - corpus % size or corpus]
            batches += [rows for pool in cut(order, POOL * size) for rows in self.by_length(pool, size)]
        return [batches[index] for index in random.permutation(len(batches))]

    def batch(self, rows: Integers, device: torch.device) -> Batch:
        rows = rows[np.argsort(-self.target.lengths[rows], kind="stable")]
        lengths, given = self.target.lengths[rows], int(self.channel == "target")
        target = np.full((len(rows), lengths[0] + 2), PAD)
        target[:, 0], target[:, 1:-1] = BOS, self.target.padded(rows)
        target[np.arange(len(rows)), lengths + 1] = EOS
        return Batch(
            rows=rows,
            source=source_tensor(self.source, rows, self.channel, device),
            source_lengths=torch.as_tensor(self.source.lengths[rows], device=device),
            target=torch.as_tensor(target, device=device),
            live=(lengths >= np.arange(lengths[0] + 1)[:, None]).sum(1).tolist(),
            given=given,
            tokens=int(sum(lengths + 1 - given)),
        )
