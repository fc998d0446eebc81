"""Preparing a study's data: slices, subwords and each variant's token ids, each made once."""

import gc
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from tagbench.corpus import slices
from tagbench.corpus.formats import Format, Tsv
from tagbench.corpus.index import fold
from tagbench.corpus.monolingual import Sample, Supplement, locate_monolingual, sample
from tagbench.corpus.slices import DomainSlice, Slices
from tagbench.corpus.sources import locate
from tagbench.data.cache import Cache, Stored
from tagbench.data.encoding import Encoding, Sides, encode_pair
from tagbench.data.prepared import Data, PairData
from tagbench.errors import UsageError
from tagbench.extras import require
from tagbench.jobs import Examples
from tagbench.lines import File, as_bytes, as_lines, base_language
from tagbench.progress import Progress
from tagbench.scoring.languages import check_scorable, stopwords
from tagbench.scoring.names import CONTENT_METRICS
from tagbench.study.cell import Cell
from tagbench.study.schema import SPLITS, Split, Study, languages
from tagbench.text.korean import read_dictionary
from tagbench.text.segmenter import Segmentation
from tagbench.text.words import KOREAN_METHODS, WordModel
from tagpool.blobs import Blobs, Digest, digest_of

VERSION = 2  # Raised whenever the same slices would give other token ids.


@contextmanager
def without_collections() -> Iterator[None]:
    """The millions of token lists hold no cycles, but looking for some would take a quarter of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@without_collections()
def prepare_data(study: Study, blobs: Blobs, cache_folder: Path, progress: Progress) -> Data:
    for pair in study.pairs:
        check_scorable(languages(pair)[1], study.test_metrics)
        if any(cell.backtranslation.method in {"nmt", "usmt"} for cell in study.cells):
            check_scorable(languages(pair)[0], ())
    if any(cell.backtranslation.method == "usmt" for cell in study.cells):
        require("usmt", "Unsupervised back-translation")
    preparer = _Preparer(study, blobs, Cache(cache_folder, blobs), progress)
    pairs = {pair: preparer.pair(pair) for pair in study.pairs}
    return Data(pairs=pairs, sources={str(path): digest for path, digest in preparer.sources.items()})


def word_model(cell: Cell, language: str, is_source: bool) -> WordModel:
    """Only a source is repaired: a target must stay as its references are."""
    options = cell.tokenizer
    if options.method not in KOREAN_METHODS:
        return WordModel(method=options.method, pattern=options.pattern if options.method == "regex" else "")
    if base_language(language) != "ko":
        return WordModel()
    repairs = is_source and options.method == "kiwi"
    return WordModel(
        method=options.method,
        dictionary=read_dictionary(Path(options.dictionary)) if options.dictionary else (),
        spacing=repairs and options.spacing,
        typos=repairs and options.typos,
    )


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
class _Preparer:
    study: Study
    blobs: Blobs
    cache: Cache
    progress: Progress
    sources: dict[Path, Digest] = field(default_factory=dict)

    def _contents(self, files: Sequence[File], named_by: int = 1) -> list[tuple[tuple[str, ...], Digest]]:
        """A file's name is part of its content: it can give a TSV's column order."""
        for file in files:
            self.sources[file.path] = self.sources.get(file.path) or digest_of(file.path)
        return [(file.path.parts[-named_by:], self.sources[file.path]) for file in files]

    def _corpus_contents(self, corpus: Format) -> object:
        return self._contents(corpus.files, 2 if isinstance(corpus, Tsv) else 1)

    @cached_property
    def slices(self) -> Slices:
        study, named = self.study, self.study.domains | self.study.unseen
        corpora = {
            ((pair, domain), split): locate(place, pair, self.progress)
            for pair in study.pairs
            for domain, corpus in named.items()
            for split in SPLITS
            if (place := getattr(corpus, split))
        }
        wanted = {
            str(split): {n: study.slice.size(split, n) if n in study.domains or split == "test" else 0 for n in named}
            for split in SPLITS
        }
        sizes = study.slice.model_copy(update=wanted)
        self.progress("Hashing the corpora", None)
        contents = [(place, self._corpus_contents(corpus)) for place, corpus in corpora.items()]
        return self.cache.get(
            Slices,
            [slices.VERSION, sizes.model_dump_json(exclude={"monolingual"}), contents],
            lambda: slices.cut_slices(corpora, sizes, self.blobs, self.progress),
        )

    def pair(self, pair: str) -> PairData:
        study, blobs, parts = self.study, self.blobs, self.slices.pairs[pair]
        domains, unseen = ({name: parts[name] for name in names} for names in (study.domains, study.unseen))
        supplements = {name: self._supplement(pair, name) for name in domains}
        cells = {cell.encoding: cell for cell in study.cells}

        def pooled(split: Split) -> Examples:
            texts = [domain.texts[split] for domain in domains.values()]
            return Examples(
                source=blobs.write(b"".join(blobs.read(text.source) for text in texts)),
                target=blobs.write(b"".join(blobs.read(text.target) for text in texts)),
            )

        has_content = set(CONTENT_METRICS) <= set(study.test_metrics)
        return PairData(
            domains=domains,
            unseen=unseen,
            pooled={split: pooled(split) for split in SPLITS[1:]},
            blanks={
                name: {split: blobs.write(b"\n" * domain.texts[split].size) for split in SPLITS[1:]}
                for name, domain in domains.items()
            },
            stopwords=blobs.write(as_bytes(stopwords(languages(pair)[1], study.stopwords))) if has_content else None,
            embeddings=self._embeddings(pair),
            encodings={name: self._encoding(pair, cell, domains | unseen, supplements) for name, cell in cells.items()},
            supplements=supplements,
        )

    def _encoding(
        self, pair: str, cell: Cell, parts: dict[str, DomainSlice], supplements: dict[str, Supplement]
    ) -> Encoding:
        blobs, real, options = self.blobs, self.study.real_pairs(cell), cell.subwords
        words = [word_model(cell, code, is_source=not side) for side, code in enumerate(languages(pair))]
        beside = [[digest for each in supplements.values() for digest in each.side(side)] for side in (0, 1)]
        label = pair if cell.encoding == "default" else f"{pair}, {cell.encoding}"

        def read(name: str, split: Split) -> Sides:
            """A smaller training set is a random part of a larger one."""
            source, target = parts[name].texts[split].read(blobs)
            if split != "train" or real[name] == len(source):
                return source, target
            rows = random.Random(f"{self.study.slice.seed} {name}").sample(range(len(source)), len(source))
            return [source[row] for row in rows[: real[name]]], [target[row] for row in rows[: real[name]]]

        def further() -> Sides:
            source, target = ([line for digest in side for line in as_lines(blobs.read(digest))] for side in beside)
            return source, target

        def learn() -> bytes:
            self.progress(f"Learning subwords for {label}", None)
            sides = zip(*(read(name, "train") for name in real), further(), strict=True)
            texts = [[line for text in side for line in text] for side in sides]
            learnt = Segmentation.learn(texts, words, options.method, options.size, options.joint)
            return learnt.model_dump_json().encode()

        def encode() -> Encoding:
            self.progress(f"Segmenting {label}", None)
            texts = {name: {split: read(name, split) for split in part.texts} for name, part in parts.items()}
            return encode_pair(texts, further(), segmentation, options, self.study.variants, blobs)

        training = [VERSION, real, self.study.slice.seed, [parts[name].texts["train"] for name in real], beside]
        segmentation = self.cache.blob([*training, words, options.method, options.size, options.joint], learn)
        return self.cache.get(Encoding, [*training, segmentation, options, parts, self.study.variants], encode)

    @cached_property
    def _held_out(self) -> list[Digest]:
        texts = [part.texts for parts in self.slices.pairs.values() for part in parts.values()]
        return [side for text in texts for s in text if s != "train" for side in (text[s].source, text[s].target)]

    def _sample(self, name: str, contents: object, rows: Iterator[tuple[str, ...]]) -> Sample:
        def make() -> Sample:
            self.progress(f"Reading {name}", None)
            held_out = {fold(line) for digest in self._held_out for line in as_lines(self.blobs.read(digest))}
            return sample(rows, held_out, self.study.slice, self.blobs)

        limits = self.study.slice.model_dump(include={"monolingual", "max_words", "seed"})
        return self.cache.get(Sample, [VERSION, contents, self._held_out, limits], make)

    def _supplement(self, pair: str, domain: str) -> Supplement:
        corpus, samples = self.study.domains[domain], {}
        is_unsupervised = any(cell.backtranslation.method == "usmt" for cell in self.study.cells)
        if corpus.monolingual:
            targets = len({languages(each)[1] for each in self.study.pairs})
            for side, file in locate_monolingual(corpus.monolingual, languages(pair), is_unsupervised, targets).items():
                samples[side] = self._sample(str(file), self._contents([file]), ((line,) for line in file.lines()))
                if not samples[side].size:
                    raise UsageError(f"{file} has no usable line: it takes a sentence on each")
        if corpus.synthetic:
            own = locate(corpus.synthetic, pair, self.progress)
            rows = (row[:2] for row in own.rows())
            samples["synthetic"] = self._sample(str(own.files[0]), [pair, self._corpus_contents(own)], rows)
        for cell in self.study.cells:
            wanted = self.study.synthetic_pairs(cell).get(domain, 0)
            kind = "synthetic" if cell.backtranslation.method == "own" else "target"
            if wanted and wanted > samples[kind].size:
                raise UsageError(
                    f"{domain} {pair} has {samples[kind].size:,} usable lines for back-translation, but "
                    f"backtranslation.ratio asks for {wanted:,}: lower it, or bring more text"
                )
        return Supplement(**samples)

    def _embeddings(self, pair: str) -> Examples | None:
        if not (place := self.study.backtranslation.embeddings):
            return None

        def store(language: str) -> Digest:
            file = File(Path(place.replace("{language}", language)))
            if not file.path.is_file():
                raise UsageError(f"{file}: no such file of embeddings")
            return self.cache.get(Stored, self._contents([file]), lambda: _stored_vectors(file, self.blobs)).digest

        source, target = map(store, languages(pair))
        return Examples(source=source, target=target)
