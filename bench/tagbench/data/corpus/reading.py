"""Reading a corpus for slicing.

A corpus to cut is read twice, once for its index and once for the chosen pairs, so its whole text is never in memory.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tagbench.common.errors import UsageError
from tagbench.common.lines import tidy
from tagbench.common.progress import Progress
from tagbench.data.corpus.escapes import Unescaped
from tagbench.data.corpus.formats import Format, Row
from tagbench.data.corpus.index import Pairs, build_index
from tagbench.data.corpus.shards import Shards
from tagbench.data.corpus.splits import Part, PartSplit
from tagbench.data.text.vocabulary import Integers
from tagbench.study.schema import Slice, Split

Corpora = dict[PartSplit, Format]  # A part's `train` corpus is the one to cut. One for another split is taken whole.

PROGRESS_STEP = 100_000  # Pairs.


@dataclass(frozen=True)
class Selection:
    """The sentence pairs of one set, in memory."""

    pairs: Pairs
    shards: tuple[int, ...]  # For each pair, the number of the document or block that it comes from.
    own: bool = False  # Brought by the user.


def own_selection(pairs: Pairs) -> Selection:
    """A set that the user brings. Each of its pairs counts as a shard."""
    return Selection(pairs, tuple(range(len(pairs))), own=True)


def read_whole(corpus: Format) -> Pairs:
    """All pairs of a corpus that have two sides."""
    pairs = []
    for source, target, _ in Unescaped(corpus).rows():
        source, target = tidy(source), tidy(target)
        if source and target:
            pairs.append((source, target))
    if not pairs:
        raise UsageError(f"{corpus.files[0]} holds no sentence pairs")
    return pairs


class IndexedCorpus:
    """One part's corpus with its index. Making it reads the corpus for the first time."""

    def __init__(self, part: Part, corpus: Format, limits: Slice, progress: Progress) -> None:
        pair, domain = part
        self._name = f"{domain} {pair}"
        self._text = Unescaped(corpus)
        self._progress = progress
        self.index = build_index(self._rows("Reading"), limits)
        if not len(self.index):
            raise UsageError(f"{corpus.files[0]} has no usable sentence pair ({self.index.cleaning})")

    def select(self, rows: Mapping[Split, Integers], shards: Shards) -> dict[Split, Selection]:
        """The text of each split's rows of the index. It reads the corpus for the second time."""
        positions = {split: self.index.positions[each].tolist() for split, each in rows.items()}
        wanted = set().union(*positions.values())
        found = {}
        for position, (source, target, _) in enumerate(self._rows("Slicing")):
            if position in wanted:
                found[position] = tidy(source), tidy(target)
        selections = {}
        for split, each in rows.items():
            pairs = [found[position] for position in positions[split]]
            selections[split] = Selection(pairs, tuple(shards.of_row[each].tolist()))
        return selections

    def _rows(self, verb: str) -> Iterator[Row]:
        activity = f"{verb} {self._name}"
        for number, row in enumerate(self._text.rows()):
            if number % PROGRESS_STEP == 0:
                self._progress(f"{activity}: {number:,} pairs" if number else activity, None)
            yield row
