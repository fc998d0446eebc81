"""The data: what was dropped, what was cut, and how much of the test set training has seen."""

from collections.abc import Iterator

from tagbench.data.corpus.index import Extent
from tagbench.data.corpus.overlap import NEAR_REPEAT, NGRAM
from tagbench.data.corpus.slices import DomainSlice
from tagbench.data.encoding import Coverage
from tagbench.data.prepared import Data
from tagbench.report.document import Block, Paragraph, Table, series, spaced
from tagbench.study.schema import SPLITS, Study


def _lengths(extent: Extent, side: int) -> tuple[str, ...]:
    words, letters = extent.words(side), extent.characters[side] - extent.spaces[side]
    return f"{words:,}", f"{words / extent.sentences:.1f}", f"{letters / words:.1f}"


def _overlap(part: DomainSlice) -> tuple[str, ...]:
    test = part.texts["test"]
    drawn = "your own" if test.own else f"{len(set(test.shards))} {'documents' if part.by_document else 'blocks'}"
    return drawn, f"{part.random_leak:.1%}", f"{test.leak:.1%}", f"{len(test.near_repeats) / test.size:.1%}"


def _segmentation(data: Data) -> Table:
    def side(coverage: Coverage) -> tuple[str, ...]:
        rates = f"{coverage.tokens / coverage.words:.2f}", f"{coverage.unknown / coverage.tokens:.1%}"
        return f"{coverage.types:,}", *rates

    rows = [
        (pair, spaced(name), "{:,} / {:,}".format(*encoding.vocabulary_sizes), domain, *side(a), *side(b))
        for pair, prepared in data.pairs.items()
        for name, encoding in prepared.encodings.items()
        for domain, (a, b) in encoding.coverage.items()
    ]
    measures = (f"{side} {m}" for side in ("Source", "Target") for m in ("types", "tokens a word", "unknown"))
    heading = ("Pair", "Segmentation", "Vocabulary", "Domain", *measures)
    caption = "How the text is cut: distinct tokens in training, and tokens a word and unknown tokens in the test sets"
    return Table("segmentation", caption, heading, rows, range(2, len(heading)))


def blocks(study: Study, data: Data) -> Iterator[Block]:
    parts = [(pair, name, part) for pair, prepared in data.pairs.items() for name, part in prepared.domains.items()]
    own = sorted({f"{name} {split}" for _, name, part in parts for split, text in part.texts.items() if text.own})
    ratio = f"whose length ratio is over {study.slice.max_ratio:g} times the usual one of their corpus, either way"
    if all(part.version == 1 for _, _, part in parts):  # Cut by release 0.1.0.
        ratio = f"with one side over {study.slice.max_ratio:g} times as long as the other"
    yield Paragraph(
        f"Pairs with over {study.slice.max_words} words on a side were dropped before slicing, and so were pairs "
        f"{ratio}. So the validation and test sets have none either"
        + (f", except your own sets ({series(own)}), which are whole." if own else ".")
    )
    rows = [
        (pair, name, *(f"{count:,}" for _, count in part.cleaning), f"{part.cleaning.usable:,}")
        for pair, name, part in parts
    ]
    heading: tuple[str, ...] = ("Pair", "Domain", "Read", "Empty side", "Too long", "Length ratio", "Repeats", "Usable")
    yield Table("cleaning", "Sentence pairs read and dropped", heading, rows, range(2, 8))

    rows = [
        (pair, name, *(f"{part.texts[split].size:,}" for split in SPLITS), *_overlap(part))
        for pair, name, part in parts
    ]
    heading = ("Pair", "Domain", "Train", "Valid", "Test", "Test from", "Random leak", "Leak", "Near-repeats")
    yield Table("slices", "The slices, and the overlap of test with training", heading, rows, range(2, 9))
    yield Paragraph(
        "A test pair leaks if either side is in any domain's training data, ignoring case, spacing, punctuation "
        "and digits; “random leak” is what a plain random split of the same size would give. A near-repeat has at "
        f"least {NEAR_REPEAT:.0%} of its source's word {NGRAM}-grams in training."
    )

    yield _segmentation(data)
    sizes = [
        (pair, name, label, f"{size.sentences:,}", *_lengths(size, 0), *_lengths(size, 1))
        for pair, name, part in parts
        for label, size in (
            ("original", part.original),
            ("train", part.texts["train"].extent),
            ("test", part.texts["test"].extent),
        )
    ]
    measures = ("words", "words a sentence", "characters a word")
    columns = (
        "Pair",
        "Domain",
        "Text",
        "Sentences",
        *(f"{side} {m}" for side in ("Source", "Target") for m in measures),
    )
    yield Table("lengths", "Each corpus beside its slices", columns, sizes, range(3, 10), folded=True)
