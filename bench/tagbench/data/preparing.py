"""Preparing a study's data: slices, subwords and each variant's token ids, each made once."""

import gc
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tagbench.common.extras import require
from tagbench.common.languages import base_language
from tagbench.common.lines import as_bytes, as_lines
from tagbench.common.progress import Progress
from tagbench.data.cache import Cache
from tagbench.data.corpus.monolingual import Supplement
from tagbench.data.corpus.slices import DomainSlice, Slices
from tagbench.data.encoding import Encoding, Sides, encode_pair
from tagbench.data.examples import Examples
from tagbench.data.kept import TrainedOn, slices_of_first_release
from tagbench.data.prepared import Data, PairData
from tagbench.data.slicing import locate_corpora, slices_of
from tagbench.data.supplements import Supplements
from tagbench.data.text.korean import read_dictionary
from tagbench.data.text.segmenter import Segmentation
from tagbench.data.text.words import WordModel
from tagbench.evaluation.metrics.languages import check_scorable, stopwords, tokenization
from tagbench.evaluation.metrics.names import CONTENT_METRICS
from tagbench.study.cell import Cell
from tagbench.study.schema import SPLITS, Split, Study, languages
from tagbench.study.text_options import KOREAN_METHODS
from tagpool.blobs import Blobs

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
def prepare_data(study: Study, blobs: Blobs, cache_folder: Path, progress: Progress, kept: TrainedOn | None) -> Data:
    """`kept` is what the directory has trained on. It is used again wherever the study still asks for the same."""
    for pair in study.pairs:
        check_scorable(languages(pair)[1], study.test_metrics)
        if any(cell.backtranslation.method in {"nmt", "usmt"} for cell in study.cells):
            check_scorable(languages(pair)[0], ())
    if any(cell.backtranslation.method == "usmt" for cell in study.cells):
        require("usmt", "Unsupervised back-translation")
    preparer = _Preparer(study, blobs, Cache(cache_folder, blobs), progress, kept)
    pairs = {pair: preparer.pair(pair) for pair in study.pairs}
    return Data(pairs=pairs, sources={str(path): digest for path, digest in preparer.cache.sources.items()})


def _word_model(cell: Cell, language: str, is_source: bool) -> WordModel:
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


@dataclass
class _Preparer:
    study: Study
    blobs: Blobs
    cache: Cache
    progress: Progress
    kept: TrainedOn | None

    @cached_property
    def slices(self) -> Slices:
        study, corpora = self.study, locate_corpora(self.study, self.progress)
        self.progress("Hashing the corpora", None)
        if self.kept:
            earlier = self.kept.slices(study, corpora, self.cache) or slices_of_first_release(
                study, corpora, self.cache
            )
            if earlier:
                return earlier
        return slices_of(study, corpora, self.cache, self.progress)

    def pair(self, pair: str) -> PairData:
        study, blobs, parts = self.study, self.blobs, self.slices.pairs[pair]
        domains, unseen = ({name: parts[name] for name in names} for names in (study.domains, study.unseen))
        further = Supplements(study, self.slices, blobs, self.cache, self.progress)
        supplements = {name: further.of(pair, name) for name in domains}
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
            embeddings=further.embeddings(pair),
            encodings={name: self._encoding(pair, cell, domains | unseen, supplements) for name, cell in cells.items()},
            supplements=supplements,
            tokenizations=tuple(map(tokenization, languages(pair))),
            bans_tags=True,
        )

    def _encoding(
        self, pair: str, cell: Cell, parts: dict[str, DomainSlice], supplements: dict[str, Supplement]
    ) -> Encoding:
        blobs, real, options = self.blobs, self.study.real_pairs(cell), cell.subwords
        words = [_word_model(cell, code, is_source=not side) for side, code in enumerate(languages(pair))]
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
            draws = self.kept.draws(pair, cell, parts, segmentation, blobs) if self.kept else None
            return encode_pair(texts, further(), segmentation, options, self.study.variants, blobs, draws)

        training = [VERSION, real, self.study.slice.seed, [parts[name].texts["train"] for name in real], beside]
        segmentation = self.cache.blob([*training, words, options.method, options.size, options.joint], learn)
        return self.cache.get(Encoding, [*training, segmentation, options, parts, self.study.variants], encode)
