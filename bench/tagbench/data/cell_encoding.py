"""The encoding that a cell asks for: which text it trains on, the subwords learnt from that, and the cache of both."""

import random
from dataclasses import dataclass
from pathlib import Path

from tagbench.common.languages import base_language
from tagbench.common.lines import as_lines
from tagbench.common.progress import Progress
from tagbench.data.cache import Cache
from tagbench.data.corpus.monolingual import Supplement
from tagbench.data.corpus.slices import DomainSlice
from tagbench.data.encoder import PairText, encode_pair
from tagbench.data.encoding import Encoding
from tagbench.data.kept import TrainedOn
from tagbench.data.segmented import SOURCE, TARGET, Sides
from tagbench.data.text.korean import read_dictionary
from tagbench.data.text.segmenter import Segmentation
from tagbench.data.text.words import WordModel
from tagbench.study.cell import Cell
from tagbench.study.schema import Split, Study, languages
from tagbench.study.text_options import KOREAN_METHODS
from tagpool.blobs import Digest

VERSION = 2  # Raised whenever the same slices would give other token ids.


@dataclass(frozen=True)
class CellEncoder:
    """Gives the encodings of one language pair's text."""

    study: Study
    pair: str
    parts: dict[str, DomainSlice]  # By domain, the trained ones and then the unseen ones.
    supplements: dict[str, Supplement]  # By domain.
    first_valid_sizes: dict[str, int]  # For each validation set that has grown, its size at the first cut.
    kept: TrainedOn | None
    cache: Cache
    progress: Progress

    def encoding(self, cell: Cell) -> Encoding:
        """The text under a cell's tokenizer, subwords and training size: from the cache, or else encoded now."""
        source, target = languages(self.pair)
        word_models = [_word_model(cell, source, is_source=True), _word_model(cell, target, is_source=False)]
        options = cell.subwords
        training_inputs = [
            VERSION,
            self.study.real_pairs(cell),
            self.study.slice.seed,
            [self.parts[name].texts["train"] for name in self.study.domains],
            [self._sample_files(SOURCE), self._sample_files(TARGET)],
        ]
        segmentation = self.cache.blob(
            [*training_inputs, word_models, options.method, options.size, options.joint],
            lambda: self._learn_segmentation(cell, word_models),
        )
        inputs = [*training_inputs, segmentation, options, self.parts, self.study.variants]
        if self.first_valid_sizes:
            inputs.append(self.first_valid_sizes)
        if cell.model.share_embeddings:
            inputs.append("one vocabulary")
        return self.cache.get(Encoding, inputs, lambda: self._encode(cell, segmentation))

    def _learn_segmentation(self, cell: Cell, word_models: list[WordModel]) -> bytes:
        """A segmentation, as JSON, that is learnt from the cell's training pairs and from the samples."""
        self.progress(f"Learning subwords for {self._label(cell)}", None)
        texts = [self._read_set(cell, name, "train") for name in self.study.domains]
        texts.append(self._read_samples())
        sides = [[sentence for text in texts for sentence in text[side]] for side in (SOURCE, TARGET)]
        options = cell.subwords
        segmentation = Segmentation.learn(sides, word_models, options.method, options.size, options.joint)
        return segmentation.model_dump_json().encode()

    def _encode(self, cell: Cell, segmentation: Digest) -> Encoding:
        self.progress(f"Segmenting {self._label(cell)}", None)
        blobs = self.cache.blobs
        domains = {
            name: {split: self._read_set(cell, name, split) for split in part.texts}
            for name, part in self.parts.items()
        }
        text = PairText(domains, self._read_samples(), self.first_valid_sizes)
        draws = self.kept.draws(self.pair, cell, self.parts, segmentation, blobs) if self.kept else None
        variants = self.study.variants
        return encode_pair(text, segmentation, cell.subwords, variants, blobs, draws, cell.model.share_embeddings)

    def _label(self, cell: Cell) -> str:
        return self.pair if cell.encoding == "default" else f"{self.pair}, {cell.encoding}"

    def _read_set(self, cell: Cell, domain: str, split: Split) -> Sides:
        """A domain's set as the cell uses it. With a `train_size`, training is the start of a seeded random order."""
        sources, targets = self.parts[domain].texts[split].read(self.cache.blobs)
        size = self.study.real_pairs(cell)[domain] if split == "train" else len(sources)
        if size == len(sources):
            return sources, targets
        order = random.Random(f"{self.study.slice.seed} {domain}").sample(range(len(sources)), len(sources))
        rows = order[:size]
        return [sources[row] for row in rows], [targets[row] for row in rows]

    def _sample_files(self, side: int) -> list[Digest]:
        return [digest for supplement in self.supplements.values() for digest in supplement.side(side)]

    def _read_samples(self) -> Sides:
        """All monolingual and synthetic sentences in the source language, and all in the target language."""
        samples: Sides = ([], [])
        for side in (SOURCE, TARGET):
            for digest in self._sample_files(side):
                samples[side].extend(as_lines(self.cache.blobs.read(digest)))
        return samples


def _word_model(cell: Cell, language: str, is_source: bool) -> WordModel:
    """The settings of one side's tokenizer. A Korean tokenizer leaves any other language to the default one."""
    options = cell.tokenizer
    if options.method not in KOREAN_METHODS:
        return WordModel(method=options.method, pattern=options.pattern if options.method == "regex" else "")
    if base_language(language) != "ko":
        return WordModel()
    may_correct = is_source and options.method == "kiwi"  # A target must stay as its references are.
    return WordModel(
        method=options.method,
        dictionary=read_dictionary(Path(options.dictionary)) if options.dictionary else (),
        spacing=may_correct and options.spacing,
        typos=may_correct and options.typos,
    )
