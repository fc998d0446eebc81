"""Making the test set of an unseen corpus, which no model is trained on.

It is made after the trained domains are cut, and has no bearing on them. What it shares with training is counted.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tagbench.common.lines import as_lines
from tagbench.common.progress import Progress
from tagbench.data.corpus.directions import assumed_first_pair, check_directions
from tagbench.data.corpus.index import (
    Index,
    Pairs,
    has_side_in,
    joined_keys,
    keys_of_lines,
    keys_of_pairs,
    positions_in,
)
from tagbench.data.corpus.multi_parallel import common_side
from tagbench.data.corpus.reading import Corpora, IndexedCorpus, own_selection, read_whole
from tagbench.data.corpus.shards import Shards
from tagbench.data.corpus.slices import VERSION, DomainSlice, Slices, Text
from tagbench.data.corpus.splits import seeded, spare_rows, too_small
from tagbench.data.corpus.storing import store_held_out
from tagbench.data.text.vocabulary import Integers
from tagbench.study.schema import Slice
from tagpool.blobs import Blobs, Digest


@dataclass(frozen=True)
class TrainingText:
    """All that the models of one language pair are trained on."""

    slices: Sequence[Text]  # Each domain's training set.
    samples: Sequence[Digest]  # Monolingual and synthetic text, as files of lines.

    def pairs(self, blobs: Blobs) -> Pairs:
        return [pair for text in self.slices for pair in text.read_pairs(blobs)]

    def sample_lines(self, blobs: Blobs) -> Iterator[str]:
        for digest in self.samples:
            yield from as_lines(blobs.read(digest))

    def keys(self, blobs: Blobs) -> Integers:
        return joined_keys([keys_of_pairs(self.pairs(blobs)), keys_of_lines(self.sample_lines(blobs))])


def cut_unseen(
    name: str, corpora: Corpora, sizes: Slice, training: Mapping[str, TrainingText], blobs: Blobs, progress: Progress
) -> Slices:
    """One unseen corpus's test set in each pair: the user's own as it is, or else one that is drawn.

    `corpora` has only this corpus's files, and `training` is by pair.
    """
    check_directions(corpora.values())
    indexed = {pair: IndexedCorpus((pair, name), corpora[(pair, name), "train"], sizes, progress) for pair in training}
    size = sizes.size("test", name)
    is_own = any(split == "test" for _, split in corpora)
    ranked = {}
    if not is_own:
        training_keys = joined_keys(text.keys(blobs) for text in training.values())
        ranked = _ranked_rows({pair: corpus.index for pair, corpus in indexed.items()}, training_keys, sizes.seed, name)

    pairs = {}
    for pair, corpus in indexed.items():
        part, index = (pair, name), corpus.index
        shards = Shards(index, size, spare_rows(len(index), size))
        if is_own:
            selection = own_selection(read_whole(corpora[part, "test"]))
        elif len(ranked[pair]) >= size:
            selection = corpus.select({"test": ranked[pair][:size]}, shards)["test"]
        else:
            raise too_small(part, "test", size, len(ranked[pair]), index)
        [test] = store_held_out([selection], training[pair].pairs(blobs), blobs, training[pair].sample_lines(blobs))
        domain_slice = DomainSlice(
            texts={"test": test},
            cleaning=index.cleaning,
            original=index.original,
            by_document=shards.are_documents,
            random_leak=0,
            first_pair=assumed_first_pair(each for (owner, _), each in corpora.items() if owner == part),
            version=VERSION,
        )
        pairs[pair] = {name: domain_slice}
    return Slices(pairs=pairs)


def _ranked_rows(indexes: Mapping[str, Index], training_keys: Integers, seed: int, name: str) -> dict[str, Integers]:
    """For each pair, all rows that may be tested on, in the order in which they are taken.

    Sentences that training lacks come first, and among them those that all pairs have. Otherwise the order is random,
    and the other pairs follow the first pair's. No size has a say, so a larger test set starts with a smaller one.
    """
    common = common_side(indexes)
    first_pair_keys = None  # Of the common side, in the first pair's order.
    ranked = {}
    for pair, index in indexes.items():
        rows = seeded(seed, name, "unseen").permutation(np.flatnonzero(index.without_repeated_sides()))
        if common and first_pair_keys is not None:
            positions = positions_in(first_pair_keys, common.by_pair[pair][rows])
            positions[positions < 0] = len(first_pair_keys)
            rows = _sorted_by(rows, positions)
        elif common:
            rows = _sorted_by(rows, ~np.isin(common.by_pair[pair][rows], common.in_all))
        rows = _sorted_by(rows, has_side_in(index.keys[rows], training_keys))
        if common and first_pair_keys is None:
            first_pair_keys = common.by_pair[pair][rows]
        ranked[pair] = rows
    return ranked


def _sorted_by(rows: Integers, ranks: ArrayLike) -> Integers:
    """The rows with the lowest rank first, and False before True. Rows of equal rank keep their order."""
    return rows[np.argsort(ranks, kind="stable")]
