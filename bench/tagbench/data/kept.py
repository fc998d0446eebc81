"""Using a directory's data again, so that its models need no retraining when the study or tagbench's rules change."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tagbench.common.errors import UsageError
from tagbench.common.lines import File
from tagbench.common.progress import Progress
from tagbench.data.cache import Cache
from tagbench.data.corpus.formats import Format
from tagbench.data.corpus.monolingual import Sample, Supplement, sample_files
from tagbench.data.corpus.reading import Corpora
from tagbench.data.corpus.resizing import CannotResize, Resizer
from tagbench.data.corpus.slices import VERSION, DomainSlice, Slices
from tagbench.data.corpus.splits import PartSplit
from tagbench.data.earlier_files import EarlierFiles
from tagbench.data.encoding import Encoding
from tagbench.data.prepared import Data
from tagbench.data.segmented import Tokens
from tagbench.data.slicing import sizes_key, slice_sizes, trained_slices
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.study.cell import Cell
from tagbench.study.schema import SPLITS, Study
from tagpool.blobs import Blobs, Digest

SAMPLE_SETTINGS = {"monolingual", "max_words", "seed"}  # The keys of `slice` that decide a sample.


@dataclass(frozen=True)
class TrainedOn:
    """The study that a directory has run, and its data. The methods take the study that is to be run there now.

    `unseen`, `monolingual` and `synthetic` may be asked only if `slices` gave a result for that study.
    """

    study: Study
    data: Data

    def slices(self, study: Study, corpora: Corpora, cache: Cache, progress: Progress) -> Slices | None:
        """The directory's slices of the trained domains, with the validation and test sets that `study` asks for.

        `corpora` are those of the trained domains. The result is None if `study` asks for other training data.
        CannotResize is raised if it does not, but its held-out sets cannot be had beside that data.
        """
        if _training_settings(study) != _training_settings(self.study):
            return None
        changed = self._changed_corpora(study, corpora, cache)
        if any(split != "test" for _, split in changed):
            return None

        supplements = [each for pair in self.data.pairs.values() for each in pair.supplements.values()]
        samples = [digest for digest in sample_files(supplements) if digest in cache.blobs]
        resizer = Resizer(corpora, samples, cache.blobs, progress)
        pairs = {pair: data.domains for pair, data in self.data.pairs.items()}
        slices = Slices(pairs=pairs, earlier_sizes=self.data.earlier_sizes)
        if not cache.is_whole(slices):
            self._cut_again(resizer, cache)
        if not cache.is_whole(slices):
            return None
        old, new = slice_sizes(self.study, study.domains), slice_sizes(study, study.domains)
        return resizer.resize(slices, old, new, replaced_tests=[part for part, _ in changed])

    def _cut_again(self, resizer: Resizer, cache: Cache) -> None:
        """Try to restore lost files of the slices, by repeating the first cut and each change of size since."""
        present = slice_sizes(self.study, self.study.domains)
        steps = [*(sizes.applied_to(present) for sizes in self.data.earlier_sizes), present]
        with suppress(CannotResize, UsageError):
            slices = trained_slices(resizer.corpora, steps[0], cache, resizer.progress)
            for old, new in pairwise(steps):
                slices = resizer.resize(slices, old, new)

    def _changed_corpora(self, study: Study, corpora: Corpora, cache: Cache) -> list[PartSplit]:
        """The corpora whose files are not those that the directory's data was prepared from."""
        files = EarlierFiles(self.data.sources, cache)
        places, earlier_places = study.domains | study.unseen, self.study.domains | self.study.unseen
        changed = []
        for (part, split), corpus in corpora.items():
            domain = part[1]
            if not files.has_corpus(corpus, getattr(places[domain], split), getattr(earlier_places[domain], split)):
                changed.append((part, split))
        return changed

    def unseen(
        self, study: Study, name: str, corpora: Corpora, supplements: dict[str, dict[str, Supplement]], cache: Cache
    ) -> Slices | None:
        """The test sets of an unseen corpus, if earlier rules drew them and `study` still asks for the same.

        Today's rules need no such help, since they give the same sets again. `supplements` are by pair and domain.
        """
        if name not in self.study.unseen or _settings(study, [name]) != _settings(self.study, [name]):
            return None
        if study.slice.size("test", name) != self.study.slice.size("test", name) and not study.unseen[name].test:
            return None
        if any(data.supplements != supplements[pair] for pair, data in self.data.pairs.items()):
            return None  # The overlap with training must be counted again.
        slices = Slices(pairs={pair: {name: data.unseen[name]} for pair, data in self.data.pairs.items()})
        if all(part.version == VERSION for part in slices.parts.values()):
            return None
        if self._changed_corpora(study, corpora, cache) or not cache.is_whole(slices):
            return None
        return slices

    def monolingual(self, study: Study, pair: str, domain: str, side: str, file: File, cache: Cache) -> Sample | None:
        """A domain's sample of `source` or `target` text, if `study` samples the same file in the same way."""
        place, earlier_place = study.domains[domain].monolingual, self.study.domains[domain].monolingual
        if place and earlier_place and EarlierFiles(self.data.sources, cache).has_file(file, place, earlier_place):
            return self._sample(study, pair, domain, side, cache)
        return None

    def synthetic(self, study: Study, pair: str, domain: str, corpus: Format, cache: Cache) -> Sample | None:
        """A domain's sample of synthetic pairs, if `study` samples the same corpus in the same way."""
        place, earlier_place = study.domains[domain].synthetic, self.study.domains[domain].synthetic
        if place and earlier_place and EarlierFiles(self.data.sources, cache).has_corpus(corpus, place, earlier_place):
            return self._sample(study, pair, domain, "synthetic", cache)
        return None

    def _sample(self, study: Study, pair: str, domain: str, kind: str, cache: Cache) -> Sample | None:
        if study.slice.model_dump(include=SAMPLE_SETTINGS) != self.study.slice.model_dump(include=SAMPLE_SETTINGS):
            return None
        sample: Sample | None = getattr(self.data.pairs[pair].supplements[domain], kind)
        return sample if sample and cache.is_whole(sample) else None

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
    """The slices, unseen ones included, that release 0.1.0 cut from these corpora and left in the cache."""
    domains = study.domains | study.unseen
    if any(corpus.columns for corpus in domains.values()):
        return None
    contents = []
    for place, corpus in corpora.items():
        is_tsv = corpus.files[0].path.name.lower().endswith((".tsv", ".tsv.gz"))
        contents.append((place, cache.contents(corpus.files, named_by=2 if is_tsv else 1)))
    return cache.find(Slices, [1, sizes_key(slice_sizes(study, domains)), contents])


def _training_settings(study: Study) -> object:
    """All that a study says about its training slices, but for where the files are."""
    return _settings(study, study.domains), slice_sizes(study, study.domains).train


def _settings(study: Study, domains: Collection[str]) -> object:
    """How a study reads and cuts these domains, but for the sizes and for where the files are."""
    corpora = []
    for name in domains:
        corpus = (study.domains | study.unseen)[name]
        splits_with_files = [split for split in SPLITS if getattr(corpus, split)]
        corpora.append((name, splits_with_files, corpus.columns))
    return study.pairs, corpora, study.slice.model_dump(exclude={*SPLITS, "monolingual"})


def _training_texts(parts: dict[str, DomainSlice]) -> list[tuple[Digest, Digest]]:
    texts = [part.texts["train"] for part in parts.values() if "train" in part.texts]
    return [(text.source, text.target) for text in texts]


def _read_draws(encoding: Encoding, blobs: Blobs) -> list[Tokens] | None:
    """An encoding's sampled cuts as tokens, for the source and for the target. None if a file of them is lost."""
    draws = encoding.draws
    if not draws or not all(digest in blobs for digest in (draws.source, draws.target, encoding.vocabulary)):
        return None
    vocabulary = Vocabulary.model_validate_json(blobs.read(encoding.vocabulary))
    sides = []
    for digest, tokens in ((draws.source, vocabulary.source), (draws.target, vocabulary.target)):
        sequences = Sequences.from_bytes(blobs.read(digest))
        cuts = np.split(sequences.ids, sequences.starts[1:])
        sides.append([[tokens[id] for id in ids] for ids in cuts])
    return sides
