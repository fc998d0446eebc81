"""Changing the validation and test sets of slices that were cut before, while their training data stays as it is.

A set that grows keeps its lines, and gets further ones by the rules of the first cut. A set that shrinks keeps its
first lines. A test set that the user brings can be replaced by one that does not overlap with the other splits.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tagbench.common.lines import as_lines
from tagbench.common.progress import Progress
from tagbench.common.values import fingerprint
from tagbench.data.corpus import overlap
from tagbench.data.corpus.directions import assumed_first_pair, check_directions
from tagbench.data.corpus.index import has_side_in, joined_keys, keys_of_lines, keys_of_pairs
from tagbench.data.corpus.reading import Corpora, IndexedCorpus, Selection, own_selection, read_whole
from tagbench.data.corpus.slices import HELD_OUT, VERSION, DomainSlice, HeldOutSizes, Slices, Text
from tagbench.data.corpus.splits import Part, PartSplit, Splitter, keys_of_other_splits, spare_rows
from tagbench.data.corpus.storing import store_sets
from tagbench.data.text.vocabulary import Integers
from tagbench.study.schema import SPLITS, Slice, Split
from tagpool.blobs import Blobs, Digest


class CannotResize(Exception):
    """The held-out sets cannot be changed like this without cutting training anew. The message says why."""


@dataclass(frozen=True)
class Resizer:
    """Changes the held-out sets of slices that were cut from these corpora."""

    corpora: Corpora
    samples: Sequence[Digest]  # Monolingual and synthetic training text, which new held-out lines must avoid too.
    blobs: Blobs
    progress: Progress

    def resize(self, slices: Slices, old: Slice, new: Slice, replaced_tests: Collection[Part] = ()) -> Slices:
        """The slices, which have the `old` sizes, with held-out sets of the `new` ones. Both are given by domain.

        `replaced_tests` are the parts whose own test file has changed.
        """
        old_held_out, new_held_out = HeldOutSizes.of(old), HeldOutSizes.of(new)
        if old_held_out == new_held_out and not replaced_tests:
            return slices
        first = slices.earlier_sizes[0].applied_to(old) if slices.earlier_sizes else old
        changes = _size_changes(slices, first, new)
        resized = {part for part, _ in changes}
        indexed = {
            part: IndexedCorpus(part, self.corpora[part, "train"], new, self.progress)
            for part in slices.parts
            if part in resized or part in replaced_tests
        }

        selections = self._read_sets(slices, new)
        sample_keys = joined_keys(keys_of_lines(as_lines(self.blobs.read(digest))) for digest in self.samples)
        if replaced_tests:
            self._replace_tests(selections, replaced_tests, sample_keys)
        missing = {place: change for place, change in changes.items() if change > 0}
        if missing:
            growing = {part for part, _ in missing}
            _grow(selections, missing, {part: indexed[part] for part in indexed if part in growing}, first, sample_keys)

        self.progress("Measuring overlap", None)
        pairs = {pair: dict(domains) for pair, domains in slices.pairs.items()}
        for part, texts in store_sets(selections, self.blobs).items():
            if part in indexed:
                pair, domain = part
                pairs[pair][domain] = self._with_texts(part, pairs[pair][domain], texts, indexed[part])
        return Slices(pairs=pairs, earlier_sizes=_earlier_sizes(slices, old_held_out, new_held_out))

    def _read_sets(self, slices: Slices, sizes: Slice) -> dict[PartSplit, Selection]:
        """Every set. Of a drawn one that is larger than `sizes` ask, only the first lines."""
        selections = {}
        for part, domain_slice in slices.parts.items():
            for split, text in domain_slice.texts.items():
                size = text.size if text.own or split == "train" else sizes.size(split, part[1])
                selections[part, split] = Selection(text.read_pairs(self.blobs)[:size], text.shards[:size], text.own)
        return selections

    def _replace_tests(
        self, selections: dict[PartSplit, Selection], parts: Collection[Part], sample_keys: Integers
    ) -> None:
        """Put the user's new test sets among the `selections`."""
        check_directions(self.corpora.values())
        excluded = joined_keys([keys_of_other_splits(_keys(selections), "test"), sample_keys])
        for part in parts:
            corpus = self.corpora[part, "test"]
            pairs = read_whole(corpus)
            leaked = has_side_in(keys_of_pairs(pairs), excluded).sum()
            if leaked:
                raise CannotResize(
                    f"{corpus.files[0]} overlaps with the training or validation text, in {leaked:,} of its pairs"
                )
            selections[part, "test"] = own_selection(pairs)

    def _with_texts(self, part: Part, old: DomainSlice, texts: dict[Split, Text], corpus: IndexedCorpus) -> DomainSlice:
        """A part's slice with its new sets, and with the facts that depend on them."""
        changes = {
            "texts": texts,
            "random_leak": overlap.leak_of_random_split(corpus.index, texts["train"].size, texts["test"].size),
            "first_pair": assumed_first_pair(each for (owner, _), each in self.corpora.items() if owner == part),
            "first_test": _first_test(old, texts["test"]),
        }
        return old.model_copy(update=changes)


def _size_changes(slices: Slices, first: Slice, new: Slice) -> dict[PartSplit, int]:
    """How many lines each drawn set gains, or loses if the number is negative. Sets that stay are left out."""
    changes = {}
    for part, domain_slice in slices.parts.items():
        domain = part[1]
        for split in HELD_OUT:
            text, size = domain_slice.texts[split], new.size(split, domain)
            if text.own or size == text.size:
                continue
            if domain_slice.version != VERSION:
                raise CannotResize("the slices here were cut by an earlier release, whose sets cannot be resized")
            if size < first.size(split, domain):
                raise CannotResize(
                    f"slice.{split} of {domain} is below the {first.size(split, domain):,} that it was first cut with"
                )
            changes[part, split] = size - text.size
    return changes


def _keys(selections: dict[PartSplit, Selection]) -> dict[PartSplit, Integers]:
    return {place: keys_of_pairs(selection.pairs) for place, selection in selections.items()}


def _grow(
    selections: dict[PartSplit, Selection],
    missing: dict[PartSplit, int],
    corpora: dict[Part, IndexedCorpus],
    first: Slice,
    sample_keys: Integers,
) -> None:
    """Append the missing number of pairs to each of the `selections`, to test sets first."""
    splitter = _restored_splitter(selections, corpora, first)
    for part, shards in splitter.shards.items():
        needed = sum(missing.get((part, split), 0) for split in HELD_OUT)
        splitter.spares[part] = spare_rows(shards.free_rows, needed)

    keys = _keys(selections)
    further: dict[Part, dict[Split, Integers]] = {part: {} for part in corpora}
    for split in reversed(HELD_OUT):
        counts = {part: missing[part, split] for part in corpora if (part, split) in missing}
        excluded = joined_keys([keys_of_other_splits(keys, split), sample_keys])
        for part, rows in splitter.draw(split, counts, excluded, f"{first.seed} further").items():
            if len(rows) < counts[part]:
                pair, domain = part
                most = len(selections[part, split].pairs) + len(rows)
                raise CannotResize(
                    f"{domain} {pair} has too few sentences to spare: beside its training slice, "
                    f"slice.{split} can grow to {most:,} at most"
                )
            keys[part, split] = joined_keys([keys[part, split], splitter.indexes[part].keys[rows]])
            further[part][split] = rows

    for part, corpus in corpora.items():
        for split, added in corpus.select(further[part], splitter.shards[part]).items():
            present = selections[part, split]
            selections[part, split] = Selection(present.pairs + added.pairs, present.shards + added.shards)


def _restored_splitter(
    selections: dict[PartSplit, Selection], corpora: dict[Part, IndexedCorpus], first: Slice
) -> Splitter:
    """A splitter with the shards of the first cut, which knows the rows that each split has now."""
    splitter = Splitter({part: corpus.index for part, corpus in corpora.items()}, first)
    for part, shards in splitter.shards.items():
        for split in SPLITS:
            selection = selections[part, split]
            if selection.own:
                continue
            rows = splitter.indexes[part].rows_of(selection.pairs)
            has_same_shards = split == "train" or tuple(shards.of_row[rows].tolist()) == selection.shards
            if rows.min() < 0 or not has_same_shards:  # As when the file that marks its documents is gone.
                raise CannotResize(f"{part[1]} {part[0]} no longer has the lines and documents that it was cut from")
            shards.use(split, rows)
    return splitter


def _first_test(old: DomainSlice, test: Text) -> str | None:
    """The fingerprint of the user's test set that training was cut for. None if that is `test` itself."""
    if not test.own:
        return None
    first = old.first_test
    if first is None:
        first = fingerprint(old.texts["test"].source, old.texts["test"].target)
    return None if first == fingerprint(test.source, test.target) else first


def _earlier_sizes(slices: Slices, old: HeldOutSizes, new: HeldOutSizes) -> tuple[HeldOutSizes, ...]:
    """The steps that lead to the `new` sizes. Going back to an earlier step's sets drops the steps after it."""
    steps = (*slices.earlier_sizes, old)
    for number, step in enumerate(steps):
        if step == new and all(later.is_at_least(new) for later in steps[number:]):
            return steps[:number]
    return steps
