"""Using a study's winning model: translating with it, and exporting it for `onmt_translate`."""

from collections.abc import Callable, Iterable
from itertools import chain, count, islice
from pathlib import Path

import yaml

from tagbench.directory.layout import SEGMENTATION
from tagbench.directory.results import Results, load_results
from tagbench.engine.device import claim_device
from tagbench.engine.export import onmt_config, write_checkpoint
from tagbench.engine.search import BATCH_ROWS, Searcher
from tagbench.errors import UsageError, suggest
from tagbench.files import write_file
from tagbench.lines import tidy
from tagbench.study.schema import languages
from tagbench.sweep.evaluation import length_cap
from tagbench.sweep.runs import Run
from tagbench.text.marks import join
from tagbench.text.segmenter import Segmentation, Segmenter
from tagbench.text.sentences import split_sentences
from tagbench.text.variants import VARIANTS, tag
from tagbench.text.vocabulary import Vocabulary

MAX_SOURCE = 2000  # Subwords in a line.

Watch = Callable[[float], None] | None  # Hears what share is done.


def _one_of(what: str, given: str | None, valid: Iterable[str]) -> str:
    names = list(valid)
    if given is None and len(names) > 1:
        raise UsageError(f"say which {what} with --{what}: {', '.join(names)}")
    if given is not None and given not in names:
        raise UsageError(f"the study has no {what} {given}: {suggest(given, names)}")
    return given or names[0]


def _pick(results: Results, pair: str | None, variant: str | None, name: str | None) -> Run:
    study, runs = results.study, [run for run in results.plan.runs if run.evaluations]
    if not runs:
        raise UsageError(f"no run in {results.layout.root} has finished yet")
    if name:
        return {run.name: run for run in runs}[_one_of("finished run", name, (run.name for run in runs))]
    pair = _one_of("pair", pair, study.pairs)
    variant = _one_of(
        "variant", variant or max(study.variants, key=lambda name: VARIANTS[name].knows_domain), study.variants
    )
    if pair not in results.plan.choices:
        raise UsageError(f"{pair} has no winner yet: finish the study, or name a finished run with --run")
    choice = results.plan.choices[pair]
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
        self.run = _pick(results, pair, variant, run)
        self._study, self._blobs, data = results.study, results.blobs, results.data.pairs[self.run.pair]
        self._cap, encoding = length_cap(self.run.cell, data), data.encoding(self.run.cell)
        self._segmentation = Segmentation.model_validate_json(self._blobs.read(encoding.segmentation))
        self._segmenter = Segmenter(self._segmentation.source)
        self._vocabulary = Vocabulary.model_validate_json(self._blobs.read(encoding.vocabulary))
        self._variant = VARIANTS[self.run.variant]
        self._network = self.run.recipe.network.model_copy(update={"precision": "fp32"})
        self._searchers: dict[str | None, Searcher] = {}

    def check_domain(self, domain: str | None) -> str | None:
        """It may be left out if the model has no use for it, or has learnt to do without."""
        variant, can_guess = self._variant, self.run.recipe.tag_dropout or self._variant.channel == "target"
        is_needed = variant.per_domain or (variant.has_tags and not can_guess)
        return _one_of("domain", domain, self._study.domains) if domain or is_needed else None

    def _weights(self, domain: str | None) -> Path:
        best = next(model for model in self.run.models if model.domain == domain).checkpoint.best
        if not best:
            raise UsageError(f"the {domain} model of {self.run.name} diverged")
        if best not in self._blobs:
            raise UsageError(f"the weights of {self.run.name} are not here: a pool sends back only the tested models'")
        return self._blobs.path(best)

    def translate(self, sentences: Iterable[str], domain: str | None = None, watch: Watch = None) -> list[str]:
        """Raw text to raw text, one for one. A blank sentence stays blank."""
        if isinstance(sentences, str):
            raise TypeError("translate takes a list of sentences")
        domain = self.check_domain(domain)
        sources = [self._segmenter.split(tidy(sentence)) for sentence in sentences]
        for number, source in enumerate(sources, 1):
            if len(source) > MAX_SOURCE:
                raise UsageError(
                    f"line {number:,} has over {MAX_SOURCE:,} subwords: put one sentence on each line, or use --split"
                )
        part = domain if self._variant.per_domain else None
        if part not in self._searchers:
            self._searchers[part] = Searcher(self._network, self._vocabulary, self._weights(part), claim_device())
        filled = [source for source in sources if source]
        ids = self._variant.encode(filled, [tag(domain) if domain else None] * len(filled), self._vocabulary.source)
        beam = self.run.cell.decode.beam_size
        done = (min(1, batches * max(1, BATCH_ROWS // beam) / len(filled)) for batches in count(1))
        outputs = iter(
            self._searchers[part].translate(ids, beam, self._cap, lambda: watch(next(done)) if watch else None)
        )
        return [join(next(outputs).tokens) if source else "" for source in sources]

    def translate_paragraphs(
        self, paragraphs: Iterable[str], domain: str | None = None, watch: Watch = None
    ) -> list[str]:
        """Running text, one for one. Each is split into sentences, whose translations are joined again."""
        if isinstance(paragraphs, str):
            raise TypeError("translate_paragraphs takes a list of paragraphs")
        split = [split_sentences(paragraph, languages(self.run.pair)[0]) for paragraph in paragraphs]
        translations = iter(self.translate(chain.from_iterable(split), domain, watch))
        return [" ".join(filter(None, islice(translations, len(sentences)))) for sentences in split]

    @property
    def exports_raw_text(self) -> bool:
        """Whether `onmt_translate` can cut the text itself. Otherwise `tagbench segment` does that first."""
        source = self._segmentation.source
        return (source.words.method, source.method) == ("default", "bpe")

    def export(self, folder: Path | str) -> list[Path]:
        """Write the checkpoints and subwords. Gives a config of `onmt_translate` for each domain."""
        folder = Path(folder).absolute()
        models = self._segmentation.files
        for name, content in (models | {SEGMENTATION: self._segmentation.model_dump_json().encode()}).items():
            write_file(folder / name, content)
        codes = [folder / name for name in models if self.exports_raw_text]
        files = {
            model.domain: folder / (f"model.{model.domain}.pt" if model.domain else "model.pt")
            for model in self.run.models
        }
        for part, path in files.items():
            write_checkpoint(self._network, self._vocabulary, self._weights(part), path)
        configs = {domain: folder / f"{domain}.yaml" for domain in self._study.domains}
        for domain, path in configs.items():
            checkpoint = files.get(domain) or files[None]
            config = onmt_config(
                checkpoint, codes, self._variant, tag(domain), self.run.cell.decode.beam_size, self._cap
            )
            path.write_text(yaml.safe_dump(config, allow_unicode=True), "utf-8")
        return list(configs.values())
