"""The section "Data": what was dropped, what was cut, and how much of each test set training has."""

from collections.abc import Iterator, Mapping

from tagbench.data.corpus.index import Extent
from tagbench.data.corpus.overlap import NEAR_REPEAT, NGRAM
from tagbench.data.corpus.slices import DomainSlice, HeldOutSizes
from tagbench.data.encoding import Coverage
from tagbench.data.prepared import Data
from tagbench.data.slicing import slice_sizes
from tagbench.report.document import Block, Paragraph, Table
from tagbench.report.wording import series, spaced
from tagbench.study.schema import SPLITS, Study

Parts = list[tuple[str, str, DomainSlice]]  # Slices, each with its pair and its domain.


def blocks(study: Study, data: Data) -> Iterator[Block]:
    """The section's paragraphs and tables. `tagbench prepare` prints the tables too."""
    trained: Parts = []
    unseen: Parts = []
    for pair, prepared in data.pairs.items():
        trained += [(pair, name, part) for name, part in prepared.domains.items()]
        unseen += [(pair, name, part) for name, part in prepared.unseen.items()]

    yield _cleaning_rules(study, trained)
    yield _cleaning(trained)
    yield _slices(trained)
    yield Paragraph(
        "A test pair leaks if either side is in any domain's training data, ignoring case, spacing, punctuation "
        "and digits; “random leak” is what a plain random split of the same size would give. A near-repeat has at "
        f"least {NEAR_REPEAT:.0%} of its source's word {NGRAM}-grams in training."
    )
    if data.earlier_sizes:
        yield _resizing(study, data)
    replaced = sorted({name for _, name, part in trained if part.first_test})
    if replaced:
        yield Paragraph(
            f"Your own test set of {series(replaced)} was replaced after the training slices were cut, and does not "
            "overlap with them. To get the same slices in a new directory, run the study with the earlier file first."
        )
    if unseen:
        yield _unseen(unseen)
        yield Paragraph(
            "Nothing is taken out of training for an unseen corpus. A test set that is drawn from one prefers "
            "sentences that training lacks, and your own is kept whole. Here, monolingual and synthetic text counts "
            "as training data for the leak."
        )
    yield _segmentation(data)
    yield _lengths(trained)


def _cleaning_rules(study: Study, parts: Parts) -> Paragraph:
    """Which sentence pairs were dropped for their length or their length ratio."""
    if all(part.version == 1 for _, _, part in parts):  # They were cut by release 0.1.0.
        ratio = f"with one side over {study.slice.max_ratio:g} times as long as the other"
    else:
        ratio = f"whose length ratio is over {study.slice.max_ratio:g} times the usual one of their corpus, either way"
    own_sets: set[str] = set()
    for _, name, part in parts:
        own_sets.update(f"{name} {split}" for split, text in part.texts.items() if text.own)
    exception = f", except your own sets ({series(sorted(own_sets))}), which are whole" if own_sets else ""
    return Paragraph(
        f"Pairs with over {study.slice.max_words} words on a side were dropped before slicing, and so were pairs "
        f"{ratio}. So the validation and test sets have none either{exception}."
    )


def _cleaning(parts: Parts) -> Table:
    """How many sentence pairs each corpus had, and how many each rule dropped."""
    rows = []
    for pair, name, part in parts:
        counts = [f"{count:,}" for _, count in part.cleaning]  # Its fields are in the order of the heading.
        rows.append((pair, name, *counts, f"{part.cleaning.usable:,}"))
    heading = ("Pair", "Domain", "Read", "Empty side", "Too long", "Length ratio", "Repeats", "Usable")
    return Table("cleaning", "Sentence pairs read and dropped", heading, rows, numbers=range(2, 8))


def _slices(parts: Parts) -> Table:
    """The size of each slice, and how much of each test set is also in training."""
    rows = []
    for pair, name, part in parts:
        sizes = [f"{part.texts[split].size:,}" for split in SPLITS]
        rows.append((pair, name, *sizes, _test_origin(part), f"{part.random_leak:.1%}", *_overlap(part)))
    heading = ("Pair", "Domain", "Train", "Valid", "Test", "Test from", "Random leak", "Leak", "Near-repeats")
    return Table("slices", "The slices, and the overlap of test with training", heading, rows, numbers=range(2, 9))


def _unseen(parts: Parts) -> Table:
    """The test sets of the corpora that no model was trained on."""
    rows = []
    for pair, name, part in parts:
        size = part.texts["test"].size
        rows.append((pair, name, f"{size:,}", _test_origin(part), *_overlap(part)))
    heading = ("Pair", "Corpus", "Test", "Test from", "Leak", "Near-repeats")
    return Table("unseen", "The unseen corpora, and their overlap with training", heading, rows, numbers=range(2, 6))


def _test_origin(part: DomainSlice) -> str:
    """What a test set was drawn from, such as `32 documents`."""
    test = part.texts["test"]
    if test.own:
        return "your own"
    unit = "documents" if part.by_document else "blocks"
    return f"{len(set(test.shards))} {unit}"


def _overlap(part: DomainSlice) -> tuple[str, str]:
    """The shares of a test set that leak, and that are near-repeats."""
    test = part.texts["test"]
    return f"{test.leak:.1%}", f"{len(test.near_repeats) / test.size:.1%}"


def _resizing(study: Study, data: Data) -> Paragraph:
    """How the held-out sets came to their sizes, which a reader needs in order to get the same slices."""
    present = HeldOutSizes.of(slice_sizes(study, study.domains))
    first, *later = [
        f"slice.valid {_as_setting(sizes.valid)} and slice.test {_as_setting(sizes.test)}"
        for sizes in (*data.earlier_sizes, present)
    ]
    return Paragraph(
        f"The slices were first cut with {first}. The held-out sets were then taken to {', then to '.join(later)}, "
        "while the training slices stayed as they were. A new directory would be cut otherwise: to get the same "
        "slices there, run the study with each of these sizes in turn."
    )


def _as_setting(sizes: Mapping[str, int]) -> str:
    """Sizes by domain as a study file has them: one number if they are all the same."""
    if len(set(sizes.values())) == 1:
        return str(max(sizes.values()))
    return "{" + ", ".join(f"{name}: {size}" for name, size in sizes.items()) + "}"


def _segmentation(data: Data) -> Table:
    """The size of each vocabulary, and how it covers each domain."""
    rows = []
    for pair, prepared in data.pairs.items():
        for name, encoding in prepared.encodings.items():
            vocabulary = "{:,} / {:,}".format(*encoding.vocabulary_sizes)
            for domain, (source, target) in encoding.coverage.items():
                rows.append((pair, spaced(name), vocabulary, domain, *_coverage(source), *_coverage(target)))
    heading = ("Pair", "Segmentation", "Vocabulary", "Domain", *_for_each_side("types", "tokens a word", "unknown"))
    caption = "How the text is cut: distinct tokens in training, and tokens a word and unknown tokens in the test sets"
    return Table("segmentation", caption, heading, rows, numbers=range(2, len(heading)))


def _coverage(coverage: Coverage) -> tuple[str, str, str]:
    """One side's types, tokens a word, and share of unknown tokens."""
    tokens_a_word = coverage.tokens / coverage.words
    unknown = coverage.unknown / coverage.tokens
    return f"{coverage.types:,}", f"{tokens_a_word:.2f}", f"{unknown:.1%}"


def _lengths(parts: Parts) -> Table:
    """The lengths of sentences and words, to show whether the slices are like their corpus."""
    rows = []
    for pair, name, part in parts:
        extents = {"original": part.original, "train": part.texts["train"].extent, "test": part.texts["test"].extent}
        for label, extent in extents.items():
            rows.append((pair, name, label, f"{extent.sentences:,}", *_length(extent, 0), *_length(extent, 1)))
    heading = ("Pair", "Domain", "Text", "Sentences", *_for_each_side("words", "words a sentence", "characters a word"))
    return Table("lengths", "Each corpus beside its slices", heading, rows, numbers=range(3, 10), folded=True)


def _length(extent: Extent, side: int) -> tuple[str, str, str]:
    """One side's words, words a sentence, and characters a word."""
    words = extent.words(side)
    letters = extent.characters[side] - extent.spaces[side]
    return f"{words:,}", f"{words / extent.sentences:.1f}", f"{letters / words:.1f}"


def _for_each_side(*measures: str) -> list[str]:
    """Column titles for the source's measures and then the target's, such as `Source words`."""
    return [f"{side} {measure}" for side in ("Source", "Target") for measure in measures]
