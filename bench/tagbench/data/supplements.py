"""Preparing what back-translation reads: monolingual text, the user's synthetic pairs, and word vectors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from tagbench.common.errors import UsageError
from tagbench.common.lines import File, as_lines
from tagbench.common.progress import Progress
from tagbench.data.cache import Cache, Stored
from tagbench.data.corpus.directions import check_directions
from tagbench.data.corpus.escapes import Unescaped, unescaped_lines
from tagbench.data.corpus.index import fold
from tagbench.data.corpus.monolingual import Sample, Supplement, locate_monolingual, sample
from tagbench.data.corpus.names import file_with_language
from tagbench.data.corpus.slices import Slices
from tagbench.data.corpus.sources import locate
from tagbench.data.examples import Examples
from tagbench.data.slicing import corpus_contents, corpus_order
from tagbench.study.schema import Corpus, Study, languages
from tagpool.blobs import Blobs, Digest

VERSION = 2  # Raised whenever the same files would give other samples.


def _stored_vectors(file: File, blobs: Blobs) -> Stored:
    """A look at its start finds the wrong kind of file before any work is done."""
    for line in islice(file.lines(), 1, 3):
        if not re.fullmatch(r"\S.*?(\s+[-+\d.][-+\d.eE]*){2}\s*", line[-200:].lstrip()):
            raise UsageError(f"{file} is not word vectors as text, with a word and its numbers on each line")
    with blobs.scratch() as folder:
        with (folder / "vectors").open("wb") as copy:
            copy.writelines(file.chunks())
        return Stored(digest=blobs.take(folder / "vectors"))


@dataclass
class Supplements:
    study: Study
    slices: Slices
    blobs: Blobs
    cache: Cache
    progress: Progress

    @cached_property
    def _held_out(self) -> list[Digest]:
        texts = [part.texts for parts in self.slices.pairs.values() for part in parts.values()]
        return [side for text in texts for s in text if s != "train" for side in (text[s].source, text[s].target)]

    @property
    def _keeps_first_samples(self) -> bool:
        """Slices that were cut by the rules of version 1 keep the samples that were drawn with them."""
        return all(part.version == 1 for parts in self.slices.pairs.values() for part in parts.values())

    def _sample(self, name: str, contents: object, rows: Iterator[tuple[str, ...]]) -> Sample:
        def make() -> Sample:
            self.progress(f"Reading {name}", None)
            held_out = {fold(line) for digest in self._held_out for line in as_lines(self.blobs.read(digest))}
            return sample(rows, held_out, self.study.slice, self.blobs)

        limits = self.study.slice.model_dump(include={"monolingual", "max_words", "seed"})
        version = 1 if self._keeps_first_samples else VERSION
        return self.cache.get(Sample, [version, contents, self._held_out, limits], make)

    def _synthetic(self, place: str, corpus: Corpus, pair: str) -> Sample:
        own = locate(place, pair, self.progress, corpus.columns)

        def rows() -> Iterator[tuple[str, ...]]:
            check_directions(locate(place, each, self.progress, corpus.columns) for each in self.study.pairs)
            for source, target, _ in Unescaped(own).rows():
                yield source, target

        contents = [pair, corpus_contents(own, self.cache)]
        if corpus.columns or not self._keeps_first_samples:
            contents.append(corpus_order(own))
        return self._sample(str(own.files[0]), contents, rows())

    def of(self, pair: str, domain: str) -> Supplement:
        corpus, samples = self.study.domains[domain], {}
        is_unsupervised = any(cell.backtranslation.method == "usmt" for cell in self.study.cells)
        if corpus.monolingual:
            targets = len({languages(each)[1] for each in self.study.pairs})
            for side, file in locate_monolingual(corpus.monolingual, languages(pair), is_unsupervised, targets).items():
                rows = ((line,) for line in unescaped_lines(file))
                samples[side] = self._sample(str(file), self.cache.contents([file]), rows)
                if not samples[side].size:
                    raise UsageError(f"{file} has no usable line: it takes a sentence on each")
        if corpus.synthetic:
            samples["synthetic"] = self._synthetic(corpus.synthetic, corpus, pair)
        for cell in self.study.cells:
            wanted = self.study.synthetic_pairs(cell).get(domain, 0)
            kind = "synthetic" if cell.backtranslation.method == "own" else "target"
            if wanted and wanted > samples[kind].size:
                raise UsageError(
                    f"{domain} {pair} has {samples[kind].size:,} usable lines for back-translation, but "
                    f"backtranslation.ratio asks for {wanted:,}: lower it, or bring more text"
                )
        return Supplement(**samples)

    def embeddings(self, pair: str) -> Examples | None:
        if not (place := self.study.backtranslation.embeddings):
            return None

        def store(language: str) -> Digest:
            file = file_with_language(place, language)
            if file is None:
                raise UsageError(f"{place.replace('{language}', language)}: no such file of embeddings")
            return self.cache.get(Stored, self.cache.contents([file]), lambda: _stored_vectors(file, self.blobs)).digest

        source, target = map(store, languages(pair))
        return Examples(source=source, target=target)
