"""Dividing a corpus into shards, and drawing sentence pairs so that no shard serves two splits.

A shard is a document, or else a block of neighbouring pairs. Neighbours resemble each other, so a test sentence
from the middle of a training document would be too easy.
"""

import numpy as np

from tagbench.data.corpus.index import Index, Mask
from tagbench.data.text.vocabulary import Integers
from tagbench.study.schema import SPLITS, Split

SPREAD = 32  # The shards that a validation or test set draws on, where the corpus can spare them.
MIN_DOCUMENTS = 20  # With fewer, each split could not have several of its own.
MIN_DOCUMENTS_IN_A_SET = 4  # Documents are the shards only if a validation or test set can have this many.
MAX_BLOCK = 100  # Pairs.

_FREE = -1  # In place of the number of a split, for a shard that serves none.


class Shards:
    """A corpus's shards, and the split that each has been given to. A row is a row of the corpus's index."""

    def __init__(self, index: Index, held_out: int, spare: int) -> None:
        """`held_out` is the size of the smaller held-out set, which may use up `spare` further rows."""
        documents = len(np.unique(index.documents))
        documents_in_a_set = documents * (held_out + spare) / len(index)
        self.are_documents = documents >= MIN_DOCUMENTS and documents_in_a_set >= MIN_DOCUMENTS_IN_A_SET
        if self.are_documents:
            labels = index.documents
        else:
            block_size = int(np.clip(held_out // SPREAD, 1, MAX_BLOCK))
            blocks = np.arange(len(index)) // block_size
            labels = index.documents * len(index) + blocks  # A block ends where its document does.
        self.of_row: Integers = np.unique(labels, return_inverse=True)[1]  # Each row's shard.
        self._sizes = np.bincount(self.of_row)
        self._splits = np.full(len(self._sizes), _FREE)
        self._is_used = np.zeros(len(index), bool)  # For each row.

    @property
    def free_rows(self) -> int:
        """The number of rows in shards that serve no split."""
        return int(self._sizes[self._splits == _FREE].sum())

    def use(self, split: Split, rows: Integers) -> None:
        """Note that a split has these rows, so that none is drawn again, and their shards serve no other split."""
        self._splits[self.of_row[rows]] = SPLITS.index(split)
        self._is_used[rows] = True

    def draw(
        self, split: Split, size: int, allowed: Mask, preferred: Mask, spare: int, random: np.random.RandomState
    ) -> Integers:
        """Up to `size` further rows for a split, in file order. All are allowed, and preferred ones are taken first.

        The shards that are given to the split may hold up to `spare` rows more than it needs, so that it draws on
        more shards or gets more preferred rows.
        """
        is_open = np.isin(self._splits, (_FREE, SPLITS.index(split)))
        allowed = allowed & is_open[self.of_row] & ~self._is_used
        shards = self._choose_shards(size, allowed, preferred, spare, random)
        self._splits[shards] = SPLITS.index(split)

        candidates = random.permutation(np.flatnonzero(allowed & np.isin(self.of_row, shards)))
        preferred_first = candidates[np.argsort(~preferred[candidates], kind="stable")]
        rows = np.sort(preferred_first[:size])
        self.use(split, rows)
        return rows

    def _choose_shards(
        self, size: int, allowed: Mask, preferred: Mask, spare: int, random: np.random.RandomState
    ) -> Integers:
        allowed_counts = self._count_by_shard(allowed)
        preferred_counts = self._count_by_shard(allowed & preferred)
        order = random.permutation(len(self._sizes))
        order = order[allowed_counts[order] > 0]
        # Shards with mostly preferred rows come first, then those with some. A finer rank would leave less to chance.
        rank = (preferred_counts > 0).astype(int) + (2 * preferred_counts >= allowed_counts)
        order = order[np.argsort(-rank[order], kind="stable")]

        needed = _how_many_add_up_to(allowed_counts[order], size)
        needed_for_preferred = _how_many_add_up_to(preferred_counts[order], min(size, preferred_counts.sum()))
        desired = max(SPREAD, needed_for_preferred)
        affordable = int(np.searchsorted(self._sizes[order].cumsum(), size + spare, side="right"))
        count = max(needed, min(desired, affordable))
        chosen: Integers = order[:count]
        return chosen

    def _count_by_shard(self, rows: Mask) -> Integers:
        return np.bincount(self.of_row[rows], minlength=len(self._sizes))


def _how_many_add_up_to(amounts: Integers, total: int) -> int:
    """How many of the first amounts it takes to reach the total."""
    return int(np.searchsorted(amounts.cumsum(), total)) + 1
