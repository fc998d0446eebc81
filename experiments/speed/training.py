"""Target tokens a second in training, their share of the matrix rate, and peak memory, beside `onmt_train`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from speed.cpus import Cpu, cpus
from speed.flops import training_flops
from speed.processes import CORES, run_job, table, together
from speed.setting import CORPORA, prepared, sample
from speed.stock import Stock
from tagbench.common.lines import as_bytes, as_lines
from tagbench.data.examples import Examples
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.engine.checkpoint import Epoch
from tagbench.jobs.train import Train
from tagbench.study.options import Precision
from tagbench.sweep.recipes import training_of
from tagpool.blobs import Blobs

HEADING = ("Model", "CPU", "Ours in", "Stock tokens/s", "Ours", "Ratio", "Of the matrix rate", "Stock MB", "Ours MB")
LARGE = ("model={layers: 2, hidden_size: 500, word_vec_size: 500}", "train.batch_size=64")
GRU = "model.rnn_type=GRU"
MLP = "model.global_attention=mlp"
NEWS = (
    *("pairs=ru-en", "subwords.size=32000", f"domains={{News: '{CORPORA}/ru-en/WMT-News.ru-en'}}"),
    "slice={train: 17000, valid: 200, test: 200, max_words: 50}",
)
REFERENCE = ("model={layers: 2, hidden_size: 1000, word_vec_size: 500}", *NEWS)

Layouts = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Case:
    name: str
    overrides: tuple[str, ...]
    batches: int
    optim: str = "adam"
    passes: int = 2
    is_one_bucket: bool = False  # The batches are those of a bucket in an epoch, with all of their padding.


CASES = (
    Case("LSTM 1 × 256", (), 20),
    Case("LSTM 1 × 256, no attention", ("model.global_attention=none",), 20),
    Case("LSTM 1 × 256, mlp attention", (MLP,), 12),
    Case("GRU 1 × 256", (GRU,), 20),
    Case("Transformer 2 × 256", ("model={encoder_type: transformer, layers: 2, hidden_size: 256}",), 12),
    Case("LSTM 2 × 500", LARGE, 3),
    Case("LSTM 2 × 500, SGD", LARGE, 3, "sgd"),
    Case("LSTM 2 × 500, mlp attention", (*LARGE, MLP), 2),
    Case("GRU 2 × 500", (*LARGE, GRU), 3),
    Case("Transformer 6 × 512", ("model={encoder_type: transformer, layers: 6, hidden_size: 512}",), 2),
    Case("LSTM 2 × 1,000", REFERENCE, 2),
)


def _some_batches(text: Examples, blobs: Blobs, size: int, case: Case) -> Examples:
    """A random bucket, or whole batches spread evenly over the corpus sorted by length. Both tools form just these."""
    sources, targets = (as_lines(blobs.read(side)) for side in (text.source, text.target))
    if case.is_one_bucket:
        rows = np.random.default_rng(0).permutation(len(sources))[: size * case.batches]
    else:
        order = np.lexsort([[line.count(" ") for line in side] for side in (targets, sources)])
        starts = ((np.arange(case.batches) + 0.5) / case.batches * (len(order) - size)).astype(int)
        rows = order[(starts[:, None] + np.arange(size)).ravel()]
    source, target = (blobs.write(as_bytes(side[row] for row in rows)) for side in (sources, targets))
    return Examples(source=source, target=target)


class Pace(NamedTuple):
    """How one process or several trained."""

    rate: float  # Target tokens a second, of all processes together.
    megabytes: float  # Of one.
    share: float = 0  # Of the CPU's matrix rate. It is measured only for tagbench.
    processes: int = 1


def at_best(measure: Callable[[int, int], Pace], layouts: Layouts) -> Pace:
    """The fastest layout. `measure` takes the threads and a process's number."""
    paces = []
    for processes, threads in layouts:
        rates, memories, shares, _ = zip(*together(partial(measure, threads), range(processes)), strict=True)
        paces.append(Pace(sum(rates), max(memories), fmean(shares), processes))
    return max(paces)


def second_pass_rate(log: str) -> float:
    """The target tokens a second in the second report of a log of OpenNMT-py's or Eole's."""
    return float(re.findall(r"\d+/\s*(\d+) tok/s", log)[1])


class Race:
    """Both tools, on the same few batches of a case. The second pass over them is timed."""

    def __init__(self, case: Case, folder: Path) -> None:
        study = sample(*case.overrides, f"grid={{optim: {case.optim}}}", f"train.epochs={case.passes}")
        self.study, (self.cell,), self.folder = study, study.cells, folder
        self.data, self.blobs = prepared(study, folder / study.pairs[0])
        text = self.data.encoding(self.cell).corpora["clean"]["train"].text
        self.text = _some_batches(text, self.blobs, self.cell.train.batch_size, case)
        self.vocabulary = Vocabulary.model_validate_json(self.blobs.read(self.data.encoding(self.cell).vocabulary))

    def stock(self, cpu: Cpu, threads: int, number: int, dtype: str = "fp32") -> Pace:
        tool = Stock(self.folder / f"stock-{number}", self.data, self.blobs, dtype=dtype, variables=cpu.variables)
        run = tool.train(self.cell, 1, threads, only=self.text)
        return Pace(second_pass_rate(run.output), run.megabytes)

    def job(self, precision: Precision, seed: int) -> Train:
        blobs = self.blobs
        vocabulary = self.vocabulary
        source, target = (
            blobs.write(Sequences.encode([line.split(" ") for line in as_lines(blobs.read(side))], tokens).to_bytes())
            for side, tokens in ((self.text.source, vocabulary.source), (self.text.target, vocabulary.target))
        )
        ids = Examples(source=source, target=target)
        whole = training_of(self.study, self.data, "clean", self.cell, seed, precision).recipe
        return Train(
            recipe=whole.model_copy(update={"train": ids, "valid": ids, "epoch_size": None}),
            rates=self.cell.train.rates,
        )

    def ours(self, cpu: Cpu, precision: Precision, threads: int, number: int) -> Pace:
        job = self.job(precision, number)
        answer = run_job(job, self.blobs, threads, **cpu.variables)
        last_pass = Epoch.model_validate(answer["curve"][-1]).train
        ids = job.recipe.train
        source, target = (Sequences.from_bytes(self.blobs.read(side)) for side in (ids.source, ids.target))
        flops = training_flops(self.cell.model, len(self.vocabulary.target), source.lengths, target.lengths + 1)
        share = flops / last_pass.seconds / answer["matrix_rate"]
        return Pace(last_pass.tokens / last_pass.seconds, answer["megabytes"], share)


def compile_kernels(folder: Path) -> None:
    """Have every kernel compiled, as it is after a machine's first study. The compiler's memory is not measured."""
    small = "model.hidden_size=16", "model.word_vec_size=16"
    for model in ((), (GRU, MLP), ("model.encoder_type=transformer",)):
        race = Race(Case("", (*small, *model), batches=1, passes=1), folder)
        kinds = [(cpu, precision) for cpu in cpus() for precision in cpu.precisions]
        for cpu, precision in kinds:
            race.ours(cpu, precision, threads=1, number=0)


def _rows(case: Case, folder: Path) -> Iterator[tuple[object, ...]]:
    race = Race(case, folder)
    layouts = ((CORES, 1),)  # As `tagbench run` has it. For stock too, that beats one process on all cores.
    for cpu in cpus():
        theirs = at_best(partial(race.stock, cpu), layouts)
        for precision in cpu.precisions:
            ours = at_best(partial(race.ours, cpu, precision), layouts)
            yield (
                *(case.name, cpu.name, precision),
                *(f"{pace.rate:,.0f}" for pace in (theirs, ours)),
                f"**{ours.rate / theirs.rate:.1f}×**",
                f"{ours.share:.0%}",
                *(f"{pace.megabytes:,.0f}" for pace in (theirs, ours)),
            )


def run(folder: Path) -> Iterator[str]:
    compile_kernels(folder)
    yield table(HEADING, [row for case in CASES for row in _rows(case, folder)])
