"""Using a study's winning model: translating with it, and exporting it for `onmt_translate`."""

import math
import warnings
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

import yaml

from tagbench.common.destinations import write_folder
from tagbench.common.errors import CutTranslation, UsageError, suggest
from tagbench.common.lines import tidy
from tagbench.data.text.marks import join
from tagbench.data.text.segmenter import Segmentation, Segmenter
from tagbench.data.text.sentences import split_sentences
from tagbench.data.text.tagging import encode_sources
from tagbench.data.text.vocabulary import Vocabulary
from tagbench.engine.device import CPU, claim_device
from tagbench.engine.export import onmt_checkpoint, onmt_config
from tagbench.engine.loading import load_architecture
from tagbench.engine.search import Searcher, Translation, sentences_per_batch
from tagbench.store.layout import SEGMENTATION
from tagbench.store.opening import load_results
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import languages
from tagbench.study.variants import VARIANTS, tag
from tagpool.blobs import Digest

MAX_SOURCE = 2000  # Subwords in a line.
MAX_OUTPUT = 4990  # OpenNMT's Transformer has 5,000 positions.
SHOWN_LINES = 10

Watch = Callable[[float], None] | None  # Hears what share is done.


def _one_of(what: str, given: str | None, valid: Iterable[str]) -> str:
    names = list(valid)
    if given is None and len(names) > 1:
        raise UsageError(f"say which {what} with --{what}: {', '.join(names)}")
    if given is not None and given not in names:
        raise UsageError(f"the study has no {what} {given}: {suggest(given, names)}")
    return given or names[0]


def _pick(results: Results, pair: str | None, variant: str | None, name: str | None) -> Run:
    study, runs = results.study, [run for run in results.runs if run.evaluations]
    if not runs:
        raise UsageError(f"no run in {results.layout.root} has finished yet")
    if name:
        return {run.name: run for run in runs}[_one_of("finished run", name, (run.name for run in runs))]
    pair = _one_of("pair", pair, study.pairs)
    variant = _one_of(
        "variant", variant or max(study.variants, key=lambda name: VARIANTS[name].knows_domain), study.variants
    )
    if pair not in results.choices:
        raise UsageError(f"{pair} has no winner yet: finish the study, or name a finished run with --run")
    choice = results.choices[pair]
    cell = choice.best.get(variant, choice.matched).name
    seeds = [run for run in runs if (run.pair, run.variant, run.cell.name) == (pair, variant, cell)]
    if not seeds:
        raise UsageError(f"no {variant} model of {pair} has finished: see `tagbench status --runs`")
    return max(seeds, key=lambda run: run.score("valid") or 0)


class Translator:
    """One of a study's models: by default the best seed of the best cell, for the first variant with tags.

    It computes in fp32, so that a sentence's translation does not depend on what is translated with it.
    """

    def __init__(
        self, directory: Path | str, pair: str | None = None, variant: str | None = None, run: str | None = None
    ) -> None:
        results = load_results(directory)
        self._layout, self._corpora = results.layout, results.data.sources
        self.run = _pick(results, pair, variant, run)
        self._study, self._blobs, data = results.study, results.blobs, results.data.pairs[self.run.pair]
        self._cap, encoding = self.run.max_length, data.encoding(self.run.cell)
        self._longest_source = encoding.longest[0]
        self._segmentation = Segmentation.model_validate_json(self._blobs.read(encoding.segmentation))
        self._segmenter = Segmenter(self._segmentation.source)
        self._vocabulary = Vocabulary.model_validate_json(self._blobs.read(encoding.vocabulary))
        self._variant = VARIANTS[self.run.variant]
        self._network = self.run.recipe.network.model_copy(update={"precision": "fp32"})
        self._searchers: dict[str | None, Searcher] = {}

    @property
    def study_files(self) -> list[Path]:
        """The study's record, slices and corpora, none of which a translation may replace."""
        layout = self._layout
        return [*layout.own_paths, *layout.blobs.glob("*"), *layout.data.rglob("*"), *map(Path, self._corpora)]

    def check_domain(self, domain: str | None) -> str | None:
        """It may be left out if the model has no use for it, or has learnt to do without."""
        variant, can_guess = self._variant, self.run.recipe.tag_dropout or self._variant.channel == "target"
        is_needed = variant.per_domain or (variant.has_tags and not can_guess)
        return _one_of("domain", domain, self._study.domains) if domain or is_needed else None

    def _weights(self, domain: str | None) -> Digest:
        best = next(model for model in self.run.models if model.domain == domain).checkpoint.best
        if not best:
            raise UsageError(f"the {domain} model of {self.run.name} diverged")
        if best not in self._blobs:
            raise UsageError(f"the weights of {self.run.name} are not here: a pool sends back only the tested models'")
        return best

    def translate(self, sentences: Iterable[str], domain: str | None = None, watch: Watch = None) -> list[str]:
        """Raw text to raw text, one for one. A blank sentence stays blank.

        A translation that reaches the limit on its length gets a `CutTranslation` warning.
        """
        if isinstance(sentences, str):
            raise TypeError("translate takes a list of sentences")
        return self._translate_lines([[sentence] for sentence in sentences], domain, watch)

    def translate_paragraphs(
        self, paragraphs: Iterable[str], domain: str | None = None, watch: Watch = None
    ) -> list[str]:
        """Running text, one for one. Each is split into sentences, whose translations are joined again."""
        if isinstance(paragraphs, str):
            raise TypeError("translate_paragraphs takes a list of paragraphs")
        language = languages(self.run.pair)[0]
        return self._translate_lines([split_sentences(paragraph, language) for paragraph in paragraphs], domain, watch)

    def _translate_lines(self, lines: list[list[str]], domain: str | None, watch: Watch) -> list[str]:
        """For the sentences of each line, their translations joined by spaces."""
        domain = self.check_domain(domain)
        sources, line_of = [], []
        for line, sentences in enumerate(lines):
            for sentence in sentences:
                source = self._segmenter.split(tidy(sentence))
                if len(source) > MAX_SOURCE:
                    raise UsageError(
                        f"line {line + 1:,} has over {MAX_SOURCE:,} subwords: "
                        "put one sentence on each line, or use --split"
                    )
                if source:
                    sources.append(source)
                    line_of.append(line)
        translations = self._search(sources, domain, watch)
        texts: list[list[str]] = [[] for _ in lines]
        for line, translation in zip(line_of, translations, strict=True):
            texts[line].append(join(translation.tokens))
        if cut := sorted({line + 1 for line, each in zip(line_of, translations, strict=True) if each.is_capped}):
            warnings.warn(self._cut_warning(cut), stacklevel=3)
        return [" ".join(filter(None, parts)) for parts in texts]

    def _search(self, sources: list[list[str]], domain: str | None, watch: Watch) -> list[Translation]:
        """Sentences with the same limit on their length are searched together."""
        part = domain if self._variant.per_domain else None
        if part not in self._searchers:
            architecture = load_architecture(self._network, self._weights(part), self._blobs, claim_device())
            self._searchers[part] = Searcher(architecture)
        rows_by_cap: dict[int, list[int]] = {}
        for row, source in enumerate(sources):
            rows_by_cap.setdefault(self._length_cap(source), []).append(row)
        beam = self.run.cell.decode.beam_size
        batches = sum(math.ceil(len(rows) / sentences_per_batch(beam)) for rows in rows_by_cap.values())
        finished = count(1)

        def tick() -> None:
            if watch:
                watch(next(finished) / batches)

        translations: dict[int, Translation] = {}
        for cap, rows in rows_by_cap.items():
            tags = [tag(domain) if domain else None] * len(rows)
            ids = encode_sources(self._variant, [sources[row] for row in rows], tags, self._vocabulary.source)
            translations.update(zip(rows, self._searchers[part].translate(ids, beam, cap, tick), strict=True))
        return [translations[row] for row in range(len(sources))]

    def _length_cap(self, source: list[str]) -> int:
        """The study's cap on output tokens. Unless the study sets it, it grows for a source longer than any there."""
        if self.run.cell.decode.max_length:
            return self._cap
        multiple = math.ceil(len(source) / self._longest_source)
        return min(multiple * self._cap, max(self._cap, MAX_OUTPUT))

    def _cut_warning(self, lines: list[int]) -> CutTranslation:
        numbers = ", ".join(map(str, lines[:SHOWN_LINES]))
        if len(lines) > SHOWN_LINES:
            numbers += f" and {len(lines) - SHOWN_LINES:,} more"
        if self.run.cell.decode.max_length:
            cause = f"the study sets decode.max_length to {self._cap}"
        else:
            cause = "the model did not end it, which mostly means that it repeats itself"
        return CutTranslation(f"the translation of line {numbers} was cut at the limit on its length: {cause}")

    @property
    def exports_raw_text(self) -> bool:
        """Whether `onmt_translate` can cut the text itself. Otherwise `tagbench segment` does that first."""
        source = self._segmentation.source
        return (source.words.method, source.method) == ("default", "bpe")

    def export(self, folder: Path | str) -> list[Path]:
        """Write the checkpoints and subwords. Gives a config of `onmt_translate` for each domain."""
        folder = Path(folder).absolute()
        subwords = self._segmentation.files
        files = subwords | {SEGMENTATION: self._segmentation.model_dump_json().encode()}
        codes = [folder / name for name in subwords if self.exports_raw_text]
        checkpoints = {}
        for model in self.run.models:
            name = f"model.{model.domain}.pt" if model.domain else "model.pt"
            architecture = load_architecture(self._network, self._weights(model.domain), self._blobs, CPU)
            files[name] = onmt_checkpoint(architecture)
            checkpoints[model.domain] = folder / name
        beam = self.run.cell.decode.beam_size
        for domain in self._study.domains:
            checkpoint = checkpoints.get(domain) or checkpoints[None]
            config = onmt_config(checkpoint, codes, self._variant, tag(domain), beam, self._cap)
            files[f"{domain}.yaml"] = yaml.safe_dump(config, allow_unicode=True).encode()
        write_folder(folder, "export", files)
        return [folder / f"{domain}.yaml" for domain in self._study.domains]
