"""Sentence pairs as token ids, and a batch of them as tensors."""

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
from tagbench.study.variants import Channel
from tagpool.blobs import Blobs


def padded_length(length: int) -> int:
    """The length rounded up to 8, 16, 24, 32, 48, 64, 96, 128 and so on: few shapes, with little padding."""
    next_power_of_two = 1 << (length - 1).bit_length()
    unit = max(8, next_power_of_two // 4)
    return math.ceil(length / unit) * unit


@dataclass(frozen=True)
class Batch:
    """Sentence pairs, longest target first. At any time step, the rows whose target goes on are the first ones."""

    rows: Integers  # Each pair's row in the dataset.
    source: Tensor  # [batch, source, word and features]
    source_lengths: Tensor  # [batch]
    target: Tensor  # [batch, 1 + target], from <s> to </s>
    rows_per_step: list[int]  # For each target time step, how many rows are computed.
    leading_tags: int  # 1 if each target begins with a tag, else 0.
    tokens: int  # The target tokens that count in accuracy and perplexity: with </s>, and without tags.
    divisor: Tensor  # A scalar that the summed loss is divided by: the number of sentences, unless it is replaced.

    @property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.source, self.source_lengths, self.target, self.divisor

    @property
    def target_lengths(self) -> Tensor:
        """For each row, its target tokens with </s>: [batch]."""
        return (self.target[:, 1:] != PAD).sum(1)

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        """The batch with `change` applied to each of its tensors."""
        source, lengths, target, divisor = map(change, self.tensors)
        return replace(self, source=source, source_lengths=lengths, target=target, divisor=divisor)

    def to(self, device: torch.device) -> Self:
        return self.map(lambda tensor: tensor.to(device))

    def by_step(self, values: Tensor) -> Tensor:
        """From [batch, target, ...] to [tokens, ...]: the computed rows of one time step after another."""
        time_first = values.transpose(0, 1)  # [target, batch, ...]
        if self.rows_per_step[-1] == len(self.target):  # No mask is needed, and indexing by one waits for a GPU.
            return time_first.flatten(0, 1)
        is_token = self.target.T[1:] != PAD  # [target, batch]
        return time_first[is_token]

    def to_fixed_shape(self, size: int) -> Self:
        """The batch padded to `size` rows and to lengths of `padded_length`, as a CUDA graph needs it.

        Every row is then computed at every time step. An added row is all padding.
        """
        added_rows = size - len(self.target)
        source_length = self.source.shape[1]
        added_words = padded_length(source_length) - source_length
        steps = padded_length(len(self.rows_per_step))
        added_steps = steps - len(self.rows_per_step)
        # `pad` takes what to add before and after each dimension, from the last dimension to the first.
        return replace(
            self,
            source=pad(self.source, (0, 0, 0, added_words, 0, added_rows), value=PAD),
            source_lengths=pad(self.source_lengths, (0, added_rows), value=1),  # A softmax needs one position.
            target=pad(self.target, (0, added_steps, 0, added_rows), value=PAD),
            rows_per_step=[size] * steps,
        )


def split_rows(rows: Integers, size: int) -> list[Integers]:
    """Consecutive parts of `size` rows each. The last may be shorter."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def source_tensor(source: Sequences, rows: Integers, channel: Channel | None, device: torch.device) -> Tensor:
    """Some sentences as OpenNMT's embeddings take them: [rows, longest, word and features].

    If the tag's channel is "feature", a sentence's tag is the one feature of each of its words.
    """
    words = source.padded(rows)  # [rows, longest]
    layers = [words]
    if channel == "feature" and source.tags is not None:
        layers.append(np.where(words == PAD, PAD, source.tags[rows, None]))
    return torch.as_tensor(np.stack(layers, -1), device=device)


@dataclass(frozen=True)
class Dataset:
    """Sentence pairs as token ids. A row is the number of a pair."""

    source: Sequences
    target: Sequences
    channel: Channel | None = None  # The tag is a feature of every source word, or the first token of the target.

    @classmethod
    def load(cls, examples: Examples, blobs: Blobs, channel: Channel | None) -> Self:
        """Read both sides from their stored files."""
        source = Sequences.from_bytes(blobs.read(examples.source))
        target = Sequences.from_bytes(blobs.read(examples.target))
        return cls(source, target, channel)

    def batch(self, rows: Integers, device: torch.device) -> Batch:
        """The tensors of these rows."""
        rows = rows[np.argsort(-self.target.lengths[rows], kind="stable")]  # Longest target first.
        lengths = self.target.lengths[rows]
        longest = lengths[0]
        target = np.full((len(rows), longest + 2), PAD)
        target[:, 0] = BOS
        target[:, 1:-1] = self.target.padded(rows)
        target[np.arange(len(rows)), lengths + 1] = EOS

        is_computed = lengths >= np.arange(longest + 1)[:, None]  # [time step, row]. A row's last step predicts </s>.
        leading_tags = 1 if self.channel == "target" else 0
        return Batch(
            rows=rows,
            source=source_tensor(self.source, rows, self.channel, device),
            source_lengths=torch.as_tensor(self.source.lengths[rows], device=device),
            target=torch.as_tensor(target, device=device),
            rows_per_step=is_computed.sum(1).tolist(),
            leading_tags=leading_tags,
            tokens=int(sum(lengths + 1 - leading_tags)),
            divisor=torch.tensor(len(rows), device=device),
        )
