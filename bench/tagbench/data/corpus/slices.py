"""Cutting a study's corpora into slices, in two passes that never hold a whole corpus's text."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from pydantic import Field

from tagbench.common.errors import UsageError
from tagbench.common.lines import as_bytes, as_lines, tidy
from tagbench.common.progress import Progress
from tagbench.common.values import Frozen
from tagbench.data.corpus import overlap
from tagbench.data.corpus.directions import assumed_first_pair, check_directions
from tagbench.data.corpus.escapes import Unescaped
from tagbench.data.corpus.formats import Format, Row
from tagbench.data.corpus.index import Cleaning, Extent, build_index, key
from tagbench.data.corpus.splits import Part, choose
from tagbench.study.schema import SPLITS, Slice, Split
from tagpool.blobs import Blobs, Digest

VERSION = 2  # Raised whenever the same corpora and settings would give other slices.

Pairs = list[tuple[str, str]]


class Text(Frozen):
    """One split of one domain."""

    source: Digest
    target: Digest
    extent: Extent
    own: bool  # Brought by the user, and so not filtered by length.
    # The rest is for held-out sets only.
    shards: tuple[int, ...] = ()  # Each line's.
    near_repeats: tuple[int, ...] = ()  # Line numbers, from 0.
    leak: float = 0  # The share of pairs with a side in any domain's training data.

    @property
    def size(self) -> int:
        return self.extent.sentences

    def read(self, blobs: Blobs) -> tuple[list[str], list[str]]:
        return as_lines(blobs.read(self.source)), as_lines(blobs.read(self.target))


class DomainSlice(Frozen):
    texts: dict[Split, Text]
    cleaning: Cleaning
    original: Extent
    by_document: bool
    random_leak: float  # What `leak` would be under a plain random split.
    # Keys of the cache are made from the `repr`, and these two have no bearing on what is made from a slice.
    first_pair: tuple[str, str] | None = Field(default=None, repr=False)  # As read, if its order was only assumed.
    version: int = Field(default=1, repr=False)  # The `VERSION` by whose rules it was cut.

    @property
    def test_documents(self) -> int:
        """How many the test set is drawn from, or 0 if it is not made of documents."""
        return len(set(self.texts["test"].shards)) if self.by_document and not self.texts["test"].own else 0


class Slices(Frozen):
    pairs: dict[str, dict[str, DomainSlice]]  # By pair, then domain.


class _Cut(NamedTuple):
    pairs: Pairs
    shards: tuple[int, ...]


def _watched(corpus: Unescaped, activity: str, progress: Progress) -> Iterator[Row]:
    for number, row in enumerate(corpus.rows()):
        if number % 100_000 == 0:
            progress(f"{activity}: {number:,} pairs" if number else activity, None)
        yield row


def _whole(corpus: Format) -> Pairs:
    pairs = [pair for source, target, _ in Unescaped(corpus).rows() if all(pair := (tidy(source), tidy(target)))]
    if not pairs:
        raise UsageError(f"{corpus.files[0]} holds no sentence pairs")
    return pairs


def cut_slices(corpora: Mapping[tuple[Part, Split], Format], sizes: Slice, blobs: Blobs, progress: Progress) -> Slices:
    """A part's `train` corpus is the one to cut; a corpus for another split is taken whole."""
    check_directions(corpora.values())
    own = {place: _whole(corpus) for place, corpus in corpora.items() if place[1] != "train"}
    tested = {key(side) for (_, split), pairs in own.items() if split == "test" for pair in pairs for side in pair}
    for place in [place for place in own if place[1] == "valid"]:  # Or models would be chosen on test sentences.
        own[place] = [pair for pair in own[place] if not tested.intersection(map(key, pair))]
        if not own[place]:
            raise UsageError(f"every pair of {corpora[place].files[0]} is also in a test set: validate on other text")
    to_cut = {part: Unescaped(corpus) for (part, split), corpus in corpora.items() if split == "train"}
    indexes = {
        part: build_index(_watched(corpus, f"Reading {part[1]} {part[0]}", progress), sizes)
        for part, corpus in to_cut.items()
    }
    for part, index in indexes.items():
        if not len(index):
            raise UsageError(f"{corpora[part, 'train'].files[0]} has no usable sentence pair ({index.cleaning})")
    given = {place: np.array([key(side) for pair in pairs for side in pair]) for place, pairs in own.items()}
    chosen, shards = choose(indexes, given, sizes)

    cuts = {place: _Cut(pairs, tuple(range(len(pairs)))) for place, pairs in own.items()}
    for part, index in indexes.items():
        rows = {split: chosen[part, split] for split in SPLITS if (part, split) in chosen}
        wanted = {position for some in rows.values() for position in index.positions[some].tolist()}
        stream = enumerate(_watched(to_cut[part], f"Slicing {part[1]} {part[0]}", progress))
        found = {position: (tidy(row[0]), tidy(row[1])) for position, row in stream if position in wanted}
        for split, some in rows.items():
            pairs = [found[position] for position in index.positions[some].tolist()]
            cuts[part, split] = _Cut(pairs, tuple(shards[part].of_row[some].tolist()))

    progress("Measuring overlap", None)
    texts = _describe(cuts, set(own), blobs)
    slices: dict[str, dict[str, DomainSlice]] = {}
    for part, index in indexes.items():
        slices.setdefault(part[0], {})[part[1]] = DomainSlice(
            texts={split: texts[part, split] for split in SPLITS if (part, split) in texts},
            cleaning=index.cleaning,
            original=index.original,
            by_document=shards[part].are_documents,
            random_leak=overlap.leak_of_random_split(index, sizes.size("train", part[1]), texts[part, "test"].size),
            first_pair=assumed_first_pair(corpora[part, split] for split in SPLITS if (part, split) in corpora),
            version=VERSION,
        )
    return Slices(pairs=slices)


def _describe(
    cuts: Mapping[tuple[Part, Split], _Cut], own: set[tuple[Part, Split]], blobs: Blobs
) -> dict[tuple[Part, Split], Text]:
    """Store each cut, and measure the held-out ones against their language pair's training data."""
    texts = {}
    for pair in dict.fromkeys(pair for (pair, _), _ in cuts):
        ours = {place: cut for place, cut in cuts.items() if place[0][0] == pair}
        training = [p for (_, split), cut in ours.items() if split == "train" for p in cut.pairs]
        held_out = [p for (_, split), cut in ours.items() if split != "train" for p in cut.pairs]
        near = iter(overlap.near_repeats([p[0] for p in held_out], (p[0] for p in training)))
        seen = overlap.folded(training)
        for place, cut in ours.items():
            sides = list(zip(*cut.pairs, strict=True))
            source, target = (blobs.write(as_bytes(side)) for side in sides)
            held = place[1] != "train"
            texts[place] = Text(
                source=source,
                target=target,
                extent=Extent.of(*sides),
                own=place in own,
                shards=cut.shards if held else (),
                near_repeats=tuple(line for line in range(len(cut.pairs)) if held and next(near)),
                leak=overlap.leaked_share(cut.pairs, seen) if held else 0,
            )
    return texts
