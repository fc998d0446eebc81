"""Preparing the text that back-translation reads: samples of monolingual text and of the user's synthetic pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tagbench.common.errors import UsageError
from tagbench.common.lines import File, as_lines
from tagbench.common.progress import Progress
from tagbench.data.cache import Cache
from tagbench.data.corpus.directions import check_directions
from tagbench.data.corpus.escapes import Unescaped, unescaped_lines
from tagbench.data.corpus.index import fold
from tagbench.data.corpus.monolingual import Sample, Supplement, locate_monolingual, sample
from tagbench.data.corpus.slices import Slices
from tagbench.data.corpus.sources import locate
from tagbench.data.kept import SAMPLE_SETTINGS, TrainedOn
from tagbench.data.slicing import corpus_contents, corpus_order
from tagbench.study.schema import Study, languages
from tagpool.blobs import Digest

VERSION = 2  # Raised whenever the same files would give other samples.


@dataclass
class Sampler:
    """Samples a study's monolingual and synthetic text, leaving out the validation and test sentences of `slices`."""

    study: Study
    slices: Slices
    kept: TrainedOn | None  # The directory's data, if the slices are its own. Its samples then stay as they are.
    cache: Cache
    progress: Progress

    def supplement(self, pair: str, domain: str) -> Supplement:
        """A domain's samples. It is an error if they are too small for one of the study's cells."""
        corpus = self.study.domains[domain]
        samples = {}
        if corpus.monolingual:
            needs_source = any(cell.backtranslation.method == "usmt" for cell in self.study.cells)
            targets = {languages(each)[1] for each in self.study.pairs}
            files = locate_monolingual(corpus.monolingual, languages(pair), needs_source, len(targets))
            for side, file in files.items():
                samples[side] = self._monolingual(pair, domain, side, file)
        if corpus.synthetic:
            samples["synthetic"] = self._synthetic(pair, domain, corpus.synthetic)
        self._check_sizes(pair, domain, samples)
        return Supplement(**samples)

    def _check_sizes(self, pair: str, domain: str, samples: dict[str, Sample]) -> None:
        study = self.study.with_train_sizes(self.slices.train_sizes(pair))
        for cell in study.cells:
            wanted = study.synthetic_pairs(cell).get(domain, 0)
            kind = "synthetic" if cell.backtranslation.method == "own" else "target"
            if wanted and wanted > samples[kind].size:
                raise UsageError(
                    f"{domain} {pair} has {samples[kind].size:,} usable lines for back-translation, but "
                    f"backtranslation.ratio asks for {wanted:,}: lower it, or bring more text"
                )

    def _monolingual(self, pair: str, domain: str, side: str, file: File) -> Sample:
        if self.kept and (earlier := self.kept.monolingual(self.study, pair, domain, side, file, self.cache)):
            return earlier
        rows = ((line,) for line in unescaped_lines(file))
        lines = self._sample(file, self.cache.contents([file]), rows)
        if not lines.size:
            raise UsageError(f"{file} has no usable line: it takes a sentence on each")
        return lines

    def _synthetic(self, pair: str, domain: str, place: str) -> Sample:
        columns = self.study.domains[domain].columns
        corpus = locate(place, pair, self.progress, columns)
        if self.kept and (earlier := self.kept.synthetic(self.study, pair, domain, corpus, self.cache)):
            return earlier

        def rows() -> Iterator[tuple[str, ...]]:
            check_directions(locate(place, each, self.progress, columns) for each in self.study.pairs)
            for source, target, _ in Unescaped(corpus).rows():
                yield source, target

        contents = [pair, corpus_contents(corpus, self.cache)]
        if columns or self._version > 1:  # The keys of version 1 have no order.
            contents.append(corpus_order(corpus))
        return self._sample(corpus.files[0], contents, rows())

    def _sample(self, file: File, contents: object, rows: Iterator[tuple[str, ...]]) -> Sample:
        """A sample of the rows: from the cache, where `contents` stands for them, or else drawn now."""
        blobs = self.cache.blobs

        def draw() -> Sample:
            self.progress(f"Reading {file}", None)
            held_out = {fold(line) for digest in self._held_out_files for line in as_lines(blobs.read(digest))}
            return sample(rows, held_out, self.study.slice, blobs)

        settings = self.study.slice.model_dump(include=SAMPLE_SETTINGS)
        return self.cache.get(Sample, [self._version, contents, self._held_out_files, settings], draw)

    @cached_property
    def _held_out_files(self) -> list[Digest]:
        """Both sides of every validation and test set."""
        files = []
        for part in self.slices.parts.values():
            for split, text in part.texts.items():
                if split != "train":
                    files += [text.source, text.target]
        return files

    @property
    def _version(self) -> int:
        """The version in the cache's keys. Slices of version 1 find the samples that were drawn with them."""
        if all(part.version == 1 for part in self.slices.parts.values()):
            return 1
        return VERSION
