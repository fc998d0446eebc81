"""Choosing the sentence pairs of each split, for all domains and language pairs at once.

Test sets are drawn first, then validation sets, then training data. Each avoids, on both sides, every sentence that
another split has in any domain or language pair. The work is done on the corpora's indexes, and gives rows of them.
"""

import zlib
from collections.abc import Mapping

import numpy as np

from tagbench.common.errors import UsageError
from tagbench.data.corpus.index import Index, has_side_in, joined_keys
from tagbench.data.corpus.multi_parallel import common_side
from tagbench.data.corpus.shards import Shards
from tagbench.data.corpus.slices import HELD_OUT
from tagbench.data.text.vocabulary import Integers
from tagbench.study.schema import Slice, Split

Part = tuple[str, str]  # A language pair and a domain, such as ("de-en", "EMEA").
PartSplit = tuple[Part, Split]

# With `train: all`: the share of a corpus that one held-out set may use up beyond its size, to draw on more shards.
SPARE_SHARE_OF_ALL = 0.02


def seeded(*purpose: object) -> np.random.RandomState:
    """A generator whose seed is made from these values. RandomState draws the same in every NumPy version."""
    return np.random.RandomState(zlib.crc32(" ".join(map(str, purpose)).encode()))


def spare_rows(available: int, needed: int) -> int:
    """The rows that one held-out set may use up beyond its size: a quarter of those that no split needs."""
    return max(0, available - needed) // 4


def keys_of_other_splits(keys: Mapping[PartSplit, Integers], split: Split) -> Integers:
    """The sentences that a split must avoid, given the keys of the sets that there are so far."""
    return joined_keys(each for (_, other), each in keys.items() if other != split)


def too_small(part: Part, split: Split, size: int, found: int, index: Index) -> UsageError:
    """The error for a corpus that has only `found` pairs for a set of `size`."""
    pair, domain = part
    return UsageError(
        f"{domain} {pair} is too small: slice.{split} asks for {size:,} pairs, but only "
        f"{found:,} are left. It has {index.cleaning.read:,}, of which {len(index):,} are "
        "usable and distinct, and no sentence or shard may serve two splits: lower the sizes"
    )


class Splitter:
    """Draws rows from the corpora of all parts, and remembers which split each shard has been given to."""

    def __init__(self, indexes: Mapping[Part, Index], sizes: Slice) -> None:
        """The sizes decide how large the shards are."""
        self.indexes = indexes
        self.spares: dict[Part, int] = {}
        self.shards: dict[Part, Shards] = {}
        by_domain: dict[str, dict[str, Index]] = {}
        for part, index in indexes.items():
            pair, domain = part
            valid, test = sizes.size("valid", domain), sizes.size("test", domain)
            if sizes.takes_all:
                self.spares[part] = round(SPARE_SHARE_OF_ALL * len(index))
            else:
                self.spares[part] = spare_rows(len(index), sizes.size("train", domain) + valid + test)
            self.shards[part] = Shards(index, min(valid, test), self.spares[part])
            by_domain.setdefault(domain, {})[pair] = index
        self._common_sides = {domain: common_side(by_pair) for domain, by_pair in by_domain.items()}

    def draw(self, split: Split, counts: Mapping[Part, int], excluded: Integers, seed: str) -> dict[Part, Integers]:
        """For each part, `counts[part]` rows with no side among the `excluded` keys, or as many as there are.

        Where a domain's pairs translate the same texts, the first pair prefers sentences that all pairs have, and
        the others prefer those that the first pair drew.
        """
        drawn = {}
        drawn_by_first_pair: dict[str, Integers] = {}  # By domain, as keys of the common side.
        for part, count in counts.items():
            pair, domain = part
            index, common = self.indexes[part], self._common_sides[domain]
            allowed = ~has_side_in(index.keys, excluded)
            spare = 0
            if split != "train":
                allowed &= index.without_repeated_sides()
                spare = self.spares[part]
            preferred = allowed
            if common:
                preferred = np.isin(common.by_pair[pair], drawn_by_first_pair.get(domain, common.in_all))
            drawn[part] = self.shards[part].draw(split, count, allowed, preferred, spare, seeded(seed, domain, split))
            if common:
                drawn_by_first_pair.setdefault(domain, common.by_pair[pair][drawn[part]])
        return drawn


def draw_splits(splitter: Splitter, own_keys: Mapping[PartSplit, Integers], sizes: Slice) -> dict[PartSplit, Integers]:
    """The rows of every set that is to be drawn. `own_keys` has the sentences of the sets that the user brings."""
    held_out_keys = dict(own_keys)
    chosen = {}
    for split in reversed(HELD_OUT):
        counts = {part: sizes.size(split, part[1]) for part in splitter.indexes if (part, split) not in own_keys}
        for part, rows in _draw_exactly(splitter, split, counts, held_out_keys, sizes.seed).items():
            chosen[part, split] = rows
            held_out_keys[part, split] = splitter.indexes[part].keys[rows]

    if sizes.takes_all:
        training = _draw_all_but_reserve(splitter, held_out_keys, sizes)
    else:
        counts = {part: sizes.size("train", part[1]) for part in splitter.indexes}
        training = _draw_exactly(splitter, "train", counts, held_out_keys, sizes.seed)
    return chosen | {(part, "train"): rows for part, rows in training.items()}


def _draw_exactly(
    splitter: Splitter, split: Split, counts: Mapping[Part, int], taken: Mapping[PartSplit, Integers], seed: int
) -> dict[Part, Integers]:
    """So many rows for each part, which avoid the sentences that other splits have `taken`."""
    drawn = splitter.draw(split, counts, keys_of_other_splits(taken, split), str(seed))
    for part, rows in drawn.items():
        if len(rows) < counts[part]:
            raise too_small(part, split, counts[part], len(rows), splitter.indexes[part])
    return drawn


def _draw_all_but_reserve(
    splitter: Splitter, held_out_keys: Mapping[PartSplit, Integers], sizes: Slice
) -> dict[Part, Integers]:
    """Every row that training may have, once each part's reserve has been drawn as further test sentences are."""
    counts = {part: sizes.reserve_of(part[1]) for part in splitter.indexes if sizes.reserve_of(part[1])}
    excluded = keys_of_other_splits(held_out_keys, "test")
    reserves = splitter.draw("test", counts, excluded, f"{sizes.seed} reserve")
    reserved_keys = [splitter.indexes[part].keys[rows] for part, rows in reserves.items()]

    everything = {part: len(index) for part, index in splitter.indexes.items()}
    excluded = joined_keys([keys_of_other_splits(held_out_keys, "train"), *reserved_keys])
    drawn = splitter.draw("train", everything, excluded, str(sizes.seed))
    for (pair, domain), rows in drawn.items():
        if not len(rows):
            raise UsageError(
                f"{domain} {pair} has {everything[pair, domain]:,} usable and distinct pairs, and none is left for "
                "training: lower slice.valid, slice.test or slice.reserve"
            )
    return drawn
