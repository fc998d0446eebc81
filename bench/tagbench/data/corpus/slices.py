"""What is recorded about a study's slices: each domain's training, validation and test set in each language pair."""

from typing import Self

from pydantic import Field

from tagbench.common.lines import as_lines
from tagbench.common.values import Frozen
from tagbench.data.corpus.index import Cleaning, Extent, Pairs
from tagbench.study.schema import Slice, Split
from tagpool.blobs import Blobs, Digest

VERSION = 2  # Raised whenever the same corpora and settings would give other slices.
HELD_OUT: tuple[Split, ...] = ("valid", "test")
MIN_RESAMPLED_DOCUMENTS = 10  # Resampling fewer would understate the variance, down to none at all.


class Text(Frozen):
    """One split of one domain, as a file of lines for each side."""

    source: Digest
    target: Digest
    extent: Extent
    own: bool  # Brought by the user, and so not filtered by length.
    # The rest is for validation and test sets only.
    shards: tuple[int, ...] = ()  # For each line, the number of the document or block that it comes from.
    near_repeats: tuple[int, ...] = ()  # The numbers, from 0, of the lines that closely resemble training text.
    leak: float = 0.0  # The share of pairs with a side in any domain's training data.

    @property
    def size(self) -> int:
        return self.extent.sentences

    def read(self, blobs: Blobs) -> tuple[list[str], list[str]]:
        """The source sentences and the target sentences."""
        return as_lines(blobs.read(self.source)), as_lines(blobs.read(self.target))

    def read_pairs(self, blobs: Blobs) -> Pairs:
        return list(zip(*self.read(blobs), strict=True))


class DomainSlice(Frozen):
    """The sets of one domain in one language pair, and facts about the corpus that they were cut from."""

    texts: dict[Split, Text]
    cleaning: Cleaning
    original: Extent  # Of the whole corpus.
    by_document: bool  # Whether the corpus was divided into documents, and not into blocks of lines.
    random_leak: float  # What the test set's `leak` would be under a plain random split.
    # Keys of the cache are made from the `repr`, and the rest has no bearing on what is made from a slice.
    first_pair: tuple[str, str] | None = Field(default=None, repr=False)  # As read, if its order was only assumed.
    version: int = Field(default=1, repr=False)  # The `VERSION` by whose rules it was cut.
    # If the user has replaced their own test set since training was cut: a fingerprint of the one that it was cut for.
    first_test: str | None = Field(default=None, repr=False)

    @property
    def test_documents(self) -> int:
        """How many documents the test set is drawn from, or 0 if it is not made of documents."""
        test = self.texts["test"]
        if test.own or not self.by_document:
            return 0
        return len(set(test.shards))

    @property
    def test_units(self) -> tuple[int, ...]:
        """A label for each test sentence. The bootstrap draws those with one label, their document's, together."""
        test = self.texts["test"]
        if self.test_documents >= MIN_RESAMPLED_DOCUMENTS:
            return test.shards
        return tuple(range(test.size))


class HeldOutSizes(Frozen):
    """The settings `slice.valid` and `slice.test`, for each trained domain."""

    valid: dict[str, int]
    test: dict[str, int]

    @classmethod
    def of(cls, sizes: Slice) -> Self:
        """Those of a `slice` that gives its sizes by domain."""
        return cls.model_validate(sizes.model_dump(include={"valid", "test"}))

    def applied_to(self, sizes: Slice) -> Slice:
        """The `slice` settings, with these sizes in the place of their own."""
        return sizes.model_copy(update=self.model_dump())

    def is_at_least(self, other: "HeldOutSizes") -> bool:
        """Whether no set is smaller than it is in `other`."""
        return all(self.valid[name] >= other.valid[name] and self.test[name] >= other.test[name] for name in self.test)


class Slices(Frozen):
    """The slices of several domains in all of a study's language pairs."""

    pairs: dict[str, dict[str, DomainSlice]]  # By pair, then domain.
    # If the held-out sets were resized: the sizes of the first cut, and then those of each step before the present one.
    earlier_sizes: tuple[HeldOutSizes, ...] = ()

    @property
    def parts(self) -> dict[tuple[str, str], DomainSlice]:
        """Every slice, by its pair and domain."""
        return {(pair, name): part for pair, domains in self.pairs.items() for name, part in domains.items()}

    def train_sizes(self, pair: str) -> dict[str, int]:
        """The training pairs of each domain that has any."""
        return {name: part.texts["train"].size for name, part in self.pairs[pair].items() if "train" in part.texts}
