"""Beam-5 decoding of 1,000 sentences: a Transformer beside CTranslate2, and a BiLSTM beside `onmt_translate`.

Each side first translates the same few lines, and no side's loading is counted. The time that `onmt_translate`
reports includes reading its input and writing its output.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import tagbench
from speed.cpus import Cpu, cpus
from speed.processes import LAYOUTS, ON_GPU, measure, run_job, table, together
from speed.setting import sample
from speed.stock import Stock, bleu_and_chrf
from tagbench.common.lines import as_bytes, as_lines
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.jobs.decode import Decode
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.options import Precision

SENTENCES = 1000
SETTINGS = (
    *("pairs=de-en", "variants=clean", "seeds=1", "probes=false"),
    *("model.dropout=0.1", "model.share_embeddings=true", "model.share_decoder_embeddings=true"),
    *("train.epochs=5", "train.adam_beta2=0.98", "train.tgt_word_vec_init=0.15"),
    *("train.decay_method=linear", "train.warmup_share=0.1"),
    "grid=[{encoder_type: transformer, layers: 2, learning_rate: 0.002}, {layers: 1, learning_rate: 0.004}]",
)


class Decoded(NamedTuple):
    seconds: float
    lines: list[str]  # Of subwords.


Tool = Callable[[list[str], int], Decoded]  # It translates some lines with so many threads.


class Model:
    """One trained model, as each tool translates with it."""

    def __init__(self, results: Results, run: Run, folder: Path) -> None:
        self._run, self._blobs, self._folder = run, results.blobs, folder
        self._data = results.data.pairs[run.pair]
        encoding = self._data.encoding(run.cell)
        self._tokens = Vocabulary.model_validate_json(self._blobs.read(encoding.vocabulary)).source
        self.sources = as_lines(self._blobs.read(encoding.corpora["clean"]["test"].text.source))[:SENTENCES]
        self.references = as_lines(self._blobs.read(self._data.pooled["test"].target))[:SENTENCES]
        tagbench.Translator(results.layout.root, run=run.name).export(folder)
        if run.cell.model.is_transformer and not ON_GPU:
            flags = "--model_path", folder / "model.pt", "--output_dir", folder.with_suffix(".ct2"), "--force"
            measure("ct2-opennmt-py-converter", *flags, "--unsafe_deserialization")

    def ours(self, cpu: Cpu, precision: Precision, lines: list[str], threads: int) -> Decoded:
        job = Decode(
            network=self._run.recipe.network.model_copy(update={"precision": precision}),
            weights=self._run.checkpoint.best or "",
            source=self._blobs.write(Sequences.encode([line.split(" ") for line in lines], self._tokens).to_bytes()),
            beam_size=5,
            max_length=self._run.max_length,
        )
        return Decoded(**run_job(job, self._blobs, threads, **cpu.variables))

    def onmt_translate(self, cpu: Cpu, lines: list[str], threads: int) -> Decoded:
        source = self._blobs.write(as_bytes(lines))
        stock = Stock(self._folder.with_name(source[:8]), self._data, self._blobs, variables=cpu.variables)
        seconds = stock.translate(self._folder / "model.pt", self._blobs.path(source), self._run.max_length, threads)
        return Decoded(seconds, as_lines((stock.folder / "output").read_bytes()))

    def ctranslate2(self, cpu: Cpu, lines: list[str], threads: int) -> Decoded:
        source = self._blobs.path(self._blobs.write(as_bytes(lines)))
        arguments = self._folder.with_suffix(".ct2"), source, self._run.max_length, threads
        output = measure("python", "-m", "speed.ctranslate", *arguments, threads=threads, **cpu.variables).output
        return Decoded(**json.loads(output.splitlines()[-1]))


def _at_best(tool: Tool, lines: list[str]) -> Decoded:
    """The fastest way to share the lines among processes, with the translations in the lines' order."""
    outcomes = []
    for processes, threads in LAYOUTS:
        shares = [lines[number::processes] for number in range(processes)]
        parts = together(lambda share, threads=threads: tool(share, threads), shares)  # type: ignore[misc]
        outputs = [parts[row % processes].lines[row // processes] for row in range(len(lines))]
        outcomes.append(Decoded(max(part.seconds for part in parts), outputs))
    return min(outcomes)


def _rows(name: str, model: Model, peer_name: str, peer: Callable[..., Decoded]) -> Iterator[tuple[object, ...]]:
    for cpu in cpus():
        theirs = _at_best(partial(peer, cpu), model.sources)
        for precision in cpu.precisions:
            ours = _at_best(partial(model.ours, cpu, precision), model.sources)
            alike = fmean(one == other for one, other in zip(ours.lines, theirs.lines, strict=True))
            yield (
                *(name, peer_name, cpu.name, precision),
                *(f"{each.seconds:.1f} s" for each in (theirs, ours)),
                f"**{theirs.seconds / ours.seconds:.1f}×**",
                f"{alike:.1%}",
                *(f"{bleu_and_chrf(each.lines, model.references)[0]:.1f}" for each in (theirs, ours)),
            )


def run(folder: Path) -> Iterator[str]:
    results = tagbench.run(sample(*SETTINGS), folder / "study")
    rows: list[tuple[object, ...]] = []
    for number, trained in enumerate(results.runs):
        model = Model(results, trained, folder / f"model{number}")
        if not trained.cell.model.is_transformer:
            rows += _rows("BiLSTM 1 × 256", model, "`onmt_translate`", model.onmt_translate)
        elif ON_GPU:
            rows += _rows("Transformer 2 × 256", model, "`onmt_translate`", model.onmt_translate)
        else:
            rows += _rows("Transformer 2 × 256", model, "CTranslate2", model.ctranslate2)
    heading = ("Model", "Peer", "CPU", "Ours in", "Its time", "Ours", "Ratio", "Same output", "Its BLEU", "Our BLEU")
    yield table(heading, rows)
