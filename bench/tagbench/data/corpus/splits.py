"""Choosing each split's pairs, for all domains and language pairs at once.

A corpus is cut into shards, and a shard serves one split only. Test sets are drawn first, then
validation sets, then training data. Each avoids, on both sides, every sentence that an earlier split
holds in any domain or language pair.
"""

import zlib
from collections.abc import Mapping
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from tagbench.common.errors import UsageError
from tagbench.data.corpus.index import Index
from tagbench.data.text.vocabulary import Integers
from tagbench.study.schema import SPLITS, Slice, Split, languages

SPREAD = 32  # Shards that a held-out set draws on, where the corpus can spare them.
MIN_DOCUMENTS = 20  # Fewer could not give each split several of its own.
MIN_DRAWN = 4
MAX_BLOCK = 100
MULTI_PARALLEL = 0.3  # Below this share of common sentences, the common ones are mostly boilerplate.

Mask = NDArray[np.bool_]
Part = tuple[str, str]  # pair, domain


class Shards:
    """A corpus's shards, and which are still free."""

    def __init__(self, index: Index, held_out: int, spare: int) -> None:
        documents = len(np.unique(index.documents))
        fit = documents * (held_out + spare) / len(index)  # How many a held-out set can have.
        self.are_documents = documents >= MIN_DOCUMENTS and fit >= MIN_DRAWN
        labels = index.documents
        if not self.are_documents:
            block = int(np.clip(held_out // SPREAD, 1, MAX_BLOCK))
            labels = labels * len(index) + np.arange(len(index)) // block
        self.of_row: Integers = np.unique(labels, return_inverse=True)[1]
        self.sizes = np.bincount(self.of_row)
        self.free = np.ones(len(self.sizes), bool)

    def count(self, rows: Mask) -> Integers:
        return np.bincount(self.of_row[rows], minlength=len(self.sizes))

    def draw(self, size: int, allowed: Mask, wanted: Mask, spare: int, random: np.random.RandomState) -> Integers:
        """Up to `size` allowed rows of free shards, wanted ones first.

        Up to `spare` further rows may be used up, to reach more shards or more of the wanted rows.
        """
        allowed = allowed & self.free[self.of_row]
        gives, pleases = self.count(allowed), self.count(allowed & wanted)
        order = random.permutation(len(gives))
        order = order[gives[order] > 0]
        # Only coarse ranks, so that the draw stays random among shards that are about as good.
        rank = (pleases > 0).astype(int) + (2 * pleases >= gives)
        order = order[np.argsort(-rank[order], kind="stable")]

        enough = _reach(gives[order], size)
        affordable = int(np.searchsorted(self.sizes[order].cumsum(), size + spare, side="right"))
        desired = max(SPREAD, _reach(pleases[order], min(size, pleases.sum())))
        taken = order[: max(enough, min(desired, affordable))]
        self.free[taken] = False

        rows = random.permutation(np.flatnonzero(allowed & np.isin(self.of_row, taken)))
        return np.sort(rows[np.argsort(~wanted[rows], kind="stable")][:size])


def _reach(amounts: Integers, total: int) -> int:
    """How many of the first amounts add up to the total."""
    return int(np.searchsorted(amounts.cumsum(), total)) + 1


def _first_of_each(keys: Integers) -> Mask:
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def _shared_sides(indexes: Mapping[str, Index]) -> dict[str, Integers]:
    """Each pair's keys in the language common to all pairs, if the corpora are of the same texts."""
    common = set.intersection(*(set(languages(pair)) for pair in indexes))
    if len(indexes) < 2 or not common:
        return {}
    sides = {pair: index.keys[:, languages(pair).index(min(common))] for pair, index in indexes.items()}
    shared = reduce(np.intersect1d, sides.values())
    return sides if len(shared) >= MULTI_PARALLEL * min(map(len, sides.values())) else {}


def choose(
    indexes: Mapping[Part, Index], given: Mapping[tuple[Part, Split], Integers], sizes: Slice
) -> tuple[dict[tuple[Part, Split], Integers], dict[Part, Shards]]:
    """The rows of each index for each split. `given` has the keys of the sets that the user brought."""
    spares = {
        part: max(0, len(index) - sum(sizes.size(s, part[1]) for s in SPLITS)) // 4 for part, index in indexes.items()
    }
    shards = {
        part: Shards(index, min(sizes.size("valid", part[1]), sizes.size("test", part[1])), spares[part])
        for part, index in indexes.items()
    }
    sides = {
        domain: _shared_sides({pair: index for (pair, name), index in indexes.items() if name == domain})
        for domain in dict.fromkeys(domain for _, domain in indexes)
    }
    held = {(part, split): keys.ravel() for (part, split), keys in given.items()}
    chosen = {}
    for split in reversed(SPLITS):
        taboo = np.concatenate([np.empty(0, np.int64), *(k for (_, s), k in held.items() if s != split)])
        # The first pair aims for sentences that all pairs have, and the others for the first pair's.
        aims = {domain: reduce(np.intersect1d, side.values()) for domain, side in sides.items() if side}
        led = set()
        for (pair, domain), index in indexes.items():
            part, size = (pair, domain), sizes.size(split, domain)
            if (part, split) in given or not size:
                continue
            allowed, spare = ~index.touches(taboo), 0
            if split != "train":
                allowed &= _first_of_each(index.keys[:, 0]) & _first_of_each(index.keys[:, 1])
                spare = spares[part]
            wanted = np.isin(sides[domain][pair], aims[domain]) if domain in aims else allowed
            random = np.random.RandomState(zlib.crc32(f"{sizes.seed} {domain} {split}".encode()))
            rows = chosen[part, split] = shards[part].draw(size, allowed, wanted, spare, random)
            if len(rows) < size:
                raise UsageError(
                    f"{domain} {pair} is too small: slice.{split} asks for {size:,} pairs, but only "
                    f"{len(rows):,} are left. It has {index.cleaning.read:,}, of which {len(index):,} are "
                    "usable and distinct, and no sentence or shard may serve two splits: lower the sizes"
                )
            if split != "train":
                held[part, split] = index.keys[rows].ravel()
            if domain in aims and domain not in led:
                aims[domain] = sides[domain][pair][rows]
                led.add(domain)
    return chosen, shards
