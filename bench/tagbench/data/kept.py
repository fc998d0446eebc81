"""The data that a directory's models were trained on, which stays as it is when tagbench's own rules change."""

from dataclasses import dataclass

import numpy as np

from tagbench.data.cache import Cache
from tagbench.data.corpus.slices import DomainSlice, Slices
from tagbench.data.encoding import Encoding, Tokens
from tagbench.data.prepared import Data
from tagbench.data.slicing import Corpora, slice_sizes
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.study.cell import Cell
from tagbench.study.schema import Study
from tagpool.blobs import Blobs, Digest


@dataclass(frozen=True)
class TrainedOn:
    """The study that a directory has run, and its data."""

    study: Study
    data: Data

    def slices(self, study: Study, corpora: Corpora, cache: Cache) -> Slices | None:
        """The directory's slices, if `study` cuts the same corpora in the same way."""
        if _slicing_settings(study) != _slicing_settings(self.study):
            return None
        files = [file for corpus in corpora.values() for file in corpus.files]
        cache.contents(files)
        if any(self.data.sources.get(str(file.path)) != cache.sources[file.path] for file in files):
            return None
        slices = Slices(pairs={pair: data.domains | data.unseen for pair, data in self.data.pairs.items()})
        return slices if cache.is_whole(slices) else None

    def draws(
        self, pair: str, cell: Cell, parts: dict[str, DomainSlice], segmentation: Digest, blobs: Blobs
    ) -> list[Tokens] | None:
        """Each side's sampled cuts of its words, if the cell samples the same text with the same subwords."""
        data = self.data.pairs.get(pair)
        if not cell.subwords.sampling or not data or _training_texts(data.domains) != _training_texts(parts):
            return None
        for earlier in self.study.cells:
            encoding = data.encoding(earlier)
            samples_alike = (earlier.subwords, earlier.train.train_size) == (cell.subwords, cell.train.train_size)
            if samples_alike and encoding.segmentation == segmentation:
                return _read_draws(encoding, blobs)
        return None


def slices_of_first_release(study: Study, corpora: Corpora, cache: Cache) -> Slices | None:
    """The slices that release 0.1.0 cut from these corpora in this directory, under the key that it gave them."""
    if any(corpus.columns for corpus in (study.domains | study.unseen).values()):
        return None
    contents = []
    for place, corpus in corpora.items():
        is_tsv = corpus.files[0].path.name.lower().endswith((".tsv", ".tsv.gz"))
        contents.append((place, cache.contents(corpus.files, named_by=2 if is_tsv else 1)))
    return cache.find(Slices, [1, slice_sizes(study).model_dump_json(exclude={"monolingual"}), contents])


def _slicing_settings(study: Study) -> object:
    named = (study.domains | study.unseen).items()
    corpora = [(name, corpus.model_dump(exclude={"monolingual", "synthetic"})) for name, corpus in named]
    return study.pairs, corpora, slice_sizes(study).model_dump(exclude={"monolingual"})


def _training_texts(parts: dict[str, DomainSlice]) -> list[tuple[Digest, Digest]]:
    texts = [part.texts["train"] for part in parts.values() if "train" in part.texts]
    return [(text.source, text.target) for text in texts]


def _read_draws(encoding: Encoding, blobs: Blobs) -> list[Tokens] | None:
    draws = encoding.draws
    if not draws or not all(digest in blobs for digest in (draws.source, draws.target, encoding.vocabulary)):
        return None
    vocabulary = Vocabulary.model_validate_json(blobs.read(encoding.vocabulary))
    sides = []
    for digest, tokens in ((draws.source, vocabulary.source), (draws.target, vocabulary.target)):
        sequences = Sequences.from_bytes(blobs.read(digest))
        sides.append([[tokens[id] for id in ids] for ids in np.split(sequences.ids, sequences.starts[1:])])
    return sides
