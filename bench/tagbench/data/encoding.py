"""What is recorded about an encoding: one language pair's slices as token ids, under one segmentation."""

from tagbench.common.values import Frozen
from tagbench.data.examples import Examples
from tagbench.study.schema import Split
from tagpool.blobs import Digest

# The names of two probes. Each of the others is named by the tag that it gives to every sentence.
NO_TAG = "no tag"
PREDICTED = "predicted tag"


class Corpus(Frozen):
    """One split as one variant reads it, with the domains one after another."""

    ids: Examples
    text: Examples  # The same as lines of subwords, for other tools.
    untagged: Digest | None = None  # The source ids without tags, for tag dropout.


class Probes(Frozen):
    """The test sentences under other tags than their own. Those of unseen domains follow those of trained ones."""

    sources: dict[str, dict[str, Digest]]  # Token ids, by variant and then by probe.
    references: Digest  # Lines of text.
    guesses: dict[str, dict[str, int]]  # For each true domain, how often the domain classifier named each trained one.


class Coverage(Frozen):
    """How well the vocabulary covers one side of one domain."""

    types: int  # Distinct tokens in the training slice.
    words: int  # In the test set, between spaces, and so the same for every segmentation.
    tokens: int  # In the test set.
    unknown: int  # Test tokens that the vocabulary lacks.


class Encoding(Frozen):
    """All that training and decoding read. Where there are two values, they are the source's and the target's."""

    segmentation: Digest
    vocabulary: Digest
    reverse_vocabulary: Digest  # With the sides swapped, for a model of the other direction.
    vocabulary_sizes: tuple[int, int]
    corpora: dict[str, dict[Split, Corpus]]  # By variant.
    by_domain: dict[str, dict[Split, Examples]]  # Without tags. Empty unless a variant has a model for each domain.
    # If subwords are sampled: several cuts of each training word. Training ids then stand for whole words.
    draws: Examples | None
    probes: Probes
    coverage: dict[str, tuple[Coverage, Coverage]]  # By domain.
    longest: tuple[int, int]  # In tokens, among the training sentences and the validation sentences of the first cut.
