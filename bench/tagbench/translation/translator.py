"""Translating raw text with one of a study's models."""

import math
import warnings
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

from tagbench.common.errors import CutTranslation, UsageError
from tagbench.common.lines import tidy
from tagbench.data.text.marks import join
from tagbench.data.text.segmenter import Segmenter
from tagbench.data.text.sentences import split_sentences
from tagbench.data.text.tagging import encode_sources
from tagbench.engine.device import claim_device
from tagbench.engine.search import Searcher, Translation
from tagbench.store.opening import load_results
from tagbench.study.schema import languages
from tagbench.study.variants import tag
from tagbench.translation.choosing import choose_name, choose_run
from tagbench.translation.exporting import export_model, onmt_can_segment
from tagbench.translation.trained_model import TrainedModel

MAX_SOURCE = 2000  # Subwords in a sentence.
MAX_OUTPUT = 4990  # OpenNMT's Transformer has 5,000 positions.
MAX_LINES_IN_WARNING = 10

Watch = Callable[[float], None] | None  # It is called with the fraction of the work that is done.


class Translator:
    """One of a study's models: by default the best seed of the best cell, for the first variant with tags.

    It computes in fp32, so that a sentence's translation does not depend on what is translated with it.
    """

    def __init__(
        self, directory: Path | str, pair: str | None = None, variant: str | None = None, run: str | None = None
    ) -> None:
        results = load_results(directory)
        self.run = choose_run(results, pair, variant, run)
        self._model = TrainedModel(results, self.run)
        self._segmenter = Segmenter(self._model.segmentation.source)
        self._searchers: dict[str | None, Searcher] = {}  # By domain, or under None if the domains share weights.

    def check_domain(self, domain: str | None) -> str | None:
        """The domain to translate for. It may be left out if the model has no use for it, or can do without."""
        variant = self._model.variant
        can_do_without_tag = bool(self.run.recipe.tag_dropout) or variant.channel == "target"
        is_needed = variant.per_domain or (variant.has_tags and not can_do_without_tag)
        if not domain and not is_needed:
            return None
        return choose_name("domain", domain, self._model.domains)

    def translate(self, sentences: Iterable[str], domain: str | None = None, watch: Watch = None) -> list[str]:
        """The translation of each sentence, from raw text to raw text. A blank sentence stays blank.

        A translation that reaches the limit on its length gets a `CutTranslation` warning.
        """
        if isinstance(sentences, str):
            raise TypeError("translate takes a list of sentences")
        lines = [[sentence] for sentence in sentences]
        return self._translate_lines(lines, domain, watch)

    def translate_paragraphs(
        self, paragraphs: Iterable[str], domain: str | None = None, watch: Watch = None
    ) -> list[str]:
        """The translation of each paragraph. It is split into sentences, whose translations are joined again."""
        if isinstance(paragraphs, str):
            raise TypeError("translate_paragraphs takes a list of paragraphs")
        source_language, _ = languages(self.run.pair)
        lines = [split_sentences(paragraph, source_language) for paragraph in paragraphs]
        return self._translate_lines(lines, domain, watch)

    @property
    def exports_raw_text(self) -> bool:
        """Whether `onmt_translate` can read raw text with the export. Otherwise `tagbench segment` cuts it first."""
        return onmt_can_segment(self._model)

    def export(self, folder: Path | str) -> list[Path]:
        """Write the model for `onmt_translate`, and give the path of its config for each domain."""
        return export_model(self._model, Path(folder))

    def _translate_lines(self, lines: list[list[str]], domain: str | None, watch: Watch) -> list[str]:
        """For each line, which is a list of sentences, their translations joined by spaces."""
        domain = self.check_domain(domain)
        sources, line_indexes = self._segment(lines)
        translations = self._search(sources, domain, watch)

        texts_by_line: list[list[str]] = [[] for _ in lines]
        cut_line_numbers = set()
        for index, translation in zip(line_indexes, translations, strict=True):
            if text := join(translation.tokens):
                texts_by_line[index].append(text)
            if translation.is_capped:
                cut_line_numbers.add(index + 1)
        if cut_line_numbers:
            warnings.warn(self._cut_warning(sorted(cut_line_numbers)), stacklevel=3)
        return [" ".join(texts) for texts in texts_by_line]

    def _segment(self, lines: list[list[str]]) -> tuple[list[list[str]], list[int]]:
        """The subwords of each sentence that is not blank, and the index of the line that each is from."""
        sources = []
        line_indexes = []
        for index, sentences in enumerate(lines):
            for sentence in sentences:
                subwords = self._segmenter.split(tidy(sentence))
                if len(subwords) > MAX_SOURCE:
                    raise UsageError(
                        f"line {index + 1:,} has over {MAX_SOURCE:,} subwords: "
                        "put one sentence on each line, or use --split"
                    )
                if subwords:
                    sources.append(subwords)
                    line_indexes.append(index)
        return sources, line_indexes

    def _search(self, sources: list[list[str]], domain: str | None, watch: Watch) -> list[Translation]:
        """Beam search for each source. Those with the same limit on their output's length are searched together."""
        searcher = self._searcher(domain)
        rows_by_limit: dict[int, list[int]] = {}
        for row, source in enumerate(sources):
            rows_by_limit.setdefault(self._length_limit(source), []).append(row)

        beam_size = self.run.cell.decode.beam_size
        batch_size = searcher.sentences_per_batch(beam_size)
        batches = sum(math.ceil(len(rows) / batch_size) for rows in rows_by_limit.values())
        finished_batches = count(1)

        def after_batch() -> None:
            if watch:
                watch(next(finished_batches) / batches)

        domain_tag = tag(domain) if domain else None
        by_row: dict[int, Translation] = {}
        for limit, rows in rows_by_limit.items():
            group = [sources[row] for row in rows]
            ids = encode_sources(self._model.variant, group, [domain_tag] * len(rows), self._model.vocabulary.source)
            translations = searcher.translate(ids, beam_size, limit, after_batch)
            by_row.update(zip(rows, translations, strict=True))
        return [by_row[row] for row in range(len(sources))]

    def _searcher(self, domain: str | None) -> Searcher:
        """The beam search with the weights for this domain, which are loaded on first use."""
        if not self._model.variant.per_domain:
            domain = None
        if domain not in self._searchers:
            architecture = self._model.load(domain, claim_device())
            self._searchers[domain] = Searcher(architecture, self.run.cell.decode.penalty)
        return self._searchers[domain]

    def _length_limit(self, source: list[str]) -> int:
        """The most tokens that this source's translation may have.

        Where `decode.max_length` is `auto`, a source that is longer than any in the study gets a multiple of the
        study's limit: twice the limit for up to twice the length, and so on.
        """
        study_limit = self.run.max_length
        if self.run.cell.decode.max_length:
            return study_limit
        multiple = math.ceil(len(source) / self._model.longest_source)
        highest_limit = max(study_limit, MAX_OUTPUT)
        return min(multiple * study_limit, highest_limit)

    def _cut_warning(self, line_numbers: list[int]) -> CutTranslation:
        """The warning that the translations of these lines have reached the limit on their length."""
        numbers = ", ".join(map(str, line_numbers[:MAX_LINES_IN_WARNING]))
        if len(line_numbers) > MAX_LINES_IN_WARNING:
            numbers += f" and {len(line_numbers) - MAX_LINES_IN_WARNING:,} more"
        if self.run.cell.decode.max_length:
            cause = f"the study sets decode.max_length to {self.run.max_length}"
        else:
            cause = "the model did not end it, which mostly means that it repeats itself"
        return CutTranslation(f"the translation of line {numbers} was cut at the limit on its length: {cause}")
