"""A study's data, once it is prepared."""

from itertools import accumulate, pairwise, starmap

from tagbench.common.values import Frozen
from tagbench.data.corpus.monolingual import Supplement
from tagbench.data.corpus.slices import DomainSlice
from tagbench.data.encoding import Encoding
from tagbench.data.examples import Examples
from tagbench.data.text.segmenter import Segmentation
from tagbench.study.cell import Cell
from tagbench.study.schema import SPLITS, Split, languages
from tagpool.blobs import Blobs, Digest


class PairData(Frozen):
    domains: dict[str, DomainSlice]
    unseen: dict[str, DomainSlice]  # With a test set only.
    pooled: dict[Split, Examples]  # The held-out sets as text, with the domains one after another.
    blanks: dict[str, dict[Split, Digest]]  # Each domain's output from a model that diverged.
    encodings: dict[str, Encoding]  # By `Cell.encoding`.
    supplements: dict[str, Supplement]  # By domain.
    embeddings: Examples | None  # The user's word vectors.
    stopwords: Digest | None
    # These are part of the ids of jobs. Their defaults find the results that release 0.1.0 stored.
    tokenizations: tuple[str | None, str | None] = (None, None)  # How source and target are cut for scoring.
    bans_tags: bool = False  # A model that writes its tag first is kept from writing another.

    def encoding(self, cell: Cell) -> Encoding:
        return self.encodings[cell.encoding]

    def sizes(self, split: Split) -> dict[str, int]:
        return {name: domain.texts[split].size for name, domain in self.domains.items()}

    def size(self, split: Split) -> int:
        return sum(self.sizes(split).values())

    def lines(self, split: Split) -> dict[str, range]:
        """Where each domain lies in the pooled set."""
        ends = accumulate(self.sizes(split).values())
        return dict(zip(self.domains, starmap(range, pairwise([0, *ends])), strict=True))

    def near_repeats(self, split: Split) -> tuple[int, ...]:
        lines = self.lines(split)
        return tuple(lines[name][n] for name, domain in self.domains.items() for n in domain.texts[split].near_repeats)


class Data(Frozen):
    pairs: dict[str, PairData]
    sources: dict[str, Digest]  # The SHA-256 of each file read.


def data_files(data: Data, blobs: Blobs) -> dict[str, bytes]:
    """What the `data` folder shows, by path."""
    files: dict[str, bytes] = {}
    for pair, prepared in data.pairs.items():
        parts = (prepared.domains | prepared.unseen).items()
        texts = {
            f"{pair}/{split}.{name}": (text.source, text.target)
            for name, part in parts
            for split, text in part.texts.items()
        }
        for name, encoding in prepared.encodings.items():
            folder = f"{pair}/{name}" if len(prepared.encodings) > 1 else pair
            models = Segmentation.model_validate_json(blobs.read(encoding.segmentation)).files
            files |= {f"{folder}/{file}": content for file, content in models.items()}
            texts |= {
                f"{folder}/{variant}/{split}": (corpus[split].text.source, corpus[split].text.target)
                for variant, corpus in encoding.corpora.items()
                for split in SPLITS
            }
        for stem, sides in texts.items():
            files |= {f"{stem}.{code}": blobs.read(side) for code, side in zip(languages(pair), sides, strict=True)}
    return files
