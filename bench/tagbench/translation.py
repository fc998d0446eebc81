"""Using a study's winning model: translating with it, and exporting it for `onmt_translate`."""

from collections.abc import Iterable
from pathlib import Path

import yaml

from tagbench.corpus.lines import tidy
from tagbench.directory import Results, load_results
from tagbench.engine.device import claim_device
from tagbench.engine.export import write_checkpoint
from tagbench.engine.search import Searcher
from tagbench.errors import UsageError, suggest
from tagbench.sweep.plan import length_cap
from tagbench.sweep.runs import Run
from tagbench.text.subwords import TOKENIZER_OPTIONS, Segmenter, join
from tagbench.text.variants import BASELINE, VARIANTS, tag
from tagbench.text.vocabulary import Sequences, Vocabulary

MAX_SOURCE = 2000  # Subwords in a line.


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
    variant = _one_of("variant", variant or next((v for v in study.variants if v != BASELINE), None), study.variants)
    if pair not in results.plan.choices:
        raise UsageError(f"{pair} has no winner yet: finish the study, or name a finished run with --run")
    cell = results.plan.choices[pair].best[variant].name
    seeds = [run for run in runs if (run.pair, run.variant, run.cell.name) == (pair, variant, cell)]
    if not seeds:
        raise UsageError(f"every {variant} model of {pair} diverged")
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
        self._study, encoding = results.study, results.data.pairs[self.run.pair].encoding
        self._cap = length_cap(results.study, results.data, self.run.pair)
        self._codes = results.blobs.read(encoding.codes)
        self._segmenter = Segmenter(self._codes.decode())
        self._vocabulary = Vocabulary.model_validate_json(results.blobs.read(encoding.vocabulary))
        self._weights = results.blobs.path(self.run.checkpoint.best or "")
        self._searcher: Searcher | None = None

    def check_domain(self, domain: str | None) -> str:
        return "" if self.run.variant == BASELINE and not domain else _one_of("domain", domain, self._study.domains)

    def translate(self, sentences: Iterable[str], domain: str | None = None) -> list[str]:
        """Raw text to raw text, one for one. A blank sentence stays blank."""
        if isinstance(sentences, str):
            raise TypeError("translate takes a list of sentences")
        domain = self.check_domain(domain)
        sources = [self._segmenter.split(tidy(sentence)) for sentence in sentences]
        for number, source in enumerate(sources, 1):
            if len(source) > MAX_SOURCE:
                raise UsageError(f"line {number:,} has over {MAX_SOURCE:,} subwords: put one sentence on each line")
        if not self._searcher:
            network = self.run.recipe.network.model_copy(update={"precision": "fp32"})
            self._searcher = Searcher(network, self._vocabulary, self._weights, claim_device())
        marked = [VARIANTS[self.run.variant](source, domain) for source in sources if source]
        ids = Sequences.encode(marked, self._vocabulary.source)
        outputs = iter(self._searcher.translate(ids, self._study.decode.beam_size, self._cap))
        return [join(next(outputs)) if source else "" for source in sources]

    def export(self, folder: Path | str) -> list[Path]:
        """Write the checkpoint and its subwords. Gives a config of `onmt_translate` for each domain."""
        folder = Path(folder).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        write_checkpoint(self.run.cell.model, self._vocabulary, self._weights, folder / "model.pt")
        (folder / "bpe.codes").write_bytes(self._codes)
        config: dict[str, object] = {
            "model": str(folder / "model.pt"),
            "beam_size": self._study.decode.beam_size,
            "max_length": self._cap,
            "max_length_ratio": 0,
            "ban_unk_token": True,
            "transforms": ["onmt_tokenize", "prefix"],
        }
        for side in ("src", "tgt"):
            config |= {
                f"{side}_subword_type": "bpe",
                f"{side}_subword_model": str(folder / "bpe.codes"),
                f"{side}_onmttok_kwargs": repr(TOKENIZER_OPTIONS),
            }
        paths = []
        for domain in self._study.domains:
            prefix = tag(domain) if self.run.variant != BASELINE else ""
            paths.append(folder / f"{domain}.yaml")
            paths[-1].write_text(yaml.safe_dump(config | {"src_prefix": prefix}, allow_unicode=True), "utf-8")
        return paths
