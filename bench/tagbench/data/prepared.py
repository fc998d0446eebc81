"""A study's prepared data: the slices and token ids of each language pair, named by their digests."""

from pydantic import Field

from tagbench.common.values import Frozen
from tagbench.data.corpus.monolingual import Supplement
from tagbench.data.corpus.slices import DomainSlice, HeldOutSizes, Text
from tagbench.data.encoding import Encoding
from tagbench.data.examples import Examples
from tagbench.data.text.segmenter import Segmentation
from tagbench.study.cell import Cell
from tagbench.study.schema import SPLITS, Split, languages
from tagpool.blobs import Blobs, Digest


class PairData(Frozen):
    """The prepared data of one language pair."""

    domains: dict[str, DomainSlice]  # Those that are trained on.
    unseen: dict[str, DomainSlice]  # With a test set only.
    pooled: dict[Split, Examples]  # The held-out sets as text, with the trained domains one after another.
    blanks: dict[str, dict[Split, Digest]]  # By domain: empty lines, which stand for a diverged model's output.
    encodings: dict[str, Encoding]  # By `Cell.encoding`.
    supplements: dict[str, Supplement]  # By domain: its monolingual and synthetic text.
    embeddings: Examples | None  # The user's word vectors.
    stopwords: Digest | None  # Of the target language, if content words are scored.

    def encoding(self, cell: Cell) -> Encoding:
        """The token ids that a cell's models read."""
        return self.encodings[cell.encoding]

    def sizes(self, split: Split) -> dict[str, int]:
        """The number of sentence pairs that each trained domain has in a split."""
        return {name: domain.texts[split].size for name, domain in self.domains.items()}

    def size(self, split: Split) -> int:
        """The number of sentence pairs in a split, over all trained domains."""
        return sum(self.sizes(split).values())

    def lines(self, split: Split) -> dict[str, range]:
        """The line numbers of each domain in the pooled set."""
        lines = {}
        start = 0
        for name, size in self.sizes(split).items():
            lines[name] = range(start, start + size)
            start += size
        return lines

    def test_units(self) -> dict[str, tuple[int, ...]]:
        """What the bootstrap draws from each trained domain's test set."""
        return {name: domain.test_units for name, domain in self.domains.items()}

    def near_repeats(self, split: Split) -> tuple[int, ...]:
        """The line numbers in the pooled set of the sentences that closely resemble training text."""
        numbers = []
        for name, lines in self.lines(split).items():
            numbers += [lines[number] for number in self.domains[name].texts[split].near_repeats]
        return tuple(numbers)


class Data(Frozen):
    """The prepared data of a study."""

    pairs: dict[str, PairData]
    sources: dict[str, Digest]  # The SHA-256 of each of the user's files that was read, by its path.
    # If the held-out sets were resized: the sizes of the first cut, and then those of each step before the present one.
    earlier_sizes: tuple[HeldOutSizes, ...] = ()
    # For the user, if only held-out sets changed and yet the directory's slices could not be kept. It is not stored.
    why_cut_anew: str | None = Field(default=None, exclude=True)


def data_files(data: Data, blobs: Blobs) -> dict[str, bytes]:
    """The content of a study's `data` folder, by path: the slices, the subword models and each variant's subwords."""
    files: dict[str, bytes] = {}
    for pair, prepared in data.pairs.items():
        for name, part in (prepared.domains | prepared.unseen).items():
            for split, text in part.texts.items():
                files |= _parallel_files(f"{pair}/{split}.{name}", pair, text, blobs)
        for name, encoding in prepared.encodings.items():
            folder = f"{pair}/{name}" if len(prepared.encodings) > 1 else pair
            segmentation = Segmentation.model_validate_json(blobs.read(encoding.segmentation))
            for file, content in segmentation.files.items():
                files[f"{folder}/{file}"] = content
            for variant, corpus in encoding.corpora.items():
                for split in SPLITS:
                    files |= _parallel_files(f"{folder}/{variant}/{split}", pair, corpus[split].text, blobs)
    return files


def _parallel_files(prefix: str, pair: str, text: Text | Examples, blobs: Blobs) -> dict[str, bytes]:
    """A text as two files, such as `PREFIX.de` and `PREFIX.en`."""
    source, target = languages(pair)
    return {f"{prefix}.{source}": blobs.read(text.source), f"{prefix}.{target}": blobs.read(text.target)}
