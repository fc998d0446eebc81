"""Target tokens a second in training, and peak memory, beside `onmt_train`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speed.processes import LAYOUTS, run_job, table, together
from speed.setting import CORPORA, prepared, sample
from speed.stock import Stock
from tagbench.common.lines import as_bytes, as_lines
from tagbench.data.examples import Examples
from tagbench.data.text.vocabulary import Sequences, Vocabulary
from tagbench.jobs.train import Train
from tagbench.study.options import Precision
from tagbench.sweep.recipes import training_of
from tagpool.blobs import Blobs

HEADING = ("Model", "Optimizer", "Ours in", "Stock tokens/s (processes)", "Ours", "Ratio", "Stock MB", "Ours MB")
MEDIUM = ("model={layers: 2, hidden_size: 500, word_vec_size: 500}", "train.batch_size=64")
REFERENCE = (
    *("model={layers: 2, hidden_size: 1000, word_vec_size: 500}", "subwords.size=32000", "pairs=ru-en"),
    *(
        f"domains={{News: '{CORPORA}/ru-en/WMT-News.ru-en'}}",
        "slice={train: 17000, valid: 200, test: 200, max_words: 50}",
    ),
)

Layouts = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Case:
    name: str
    overrides: tuple[str, ...]
    optim: str
    batches: int
    precisions: tuple[Precision, ...] = ("bf16",)
    layouts: Layouts = LAYOUTS
    passes: int = 2


CASES = (
    Case("1 × 256", (), "adam", 30),
    *(Case("2 × 500", MEDIUM, optim, 3, ("bf16", "fp32")) for optim in ("sgd", "adam", "adadelta")),
    Case("2 × 1,000", REFERENCE, "adam", 3),
)


def _some_batches(text: Examples, blobs: Blobs, size: int, count: int) -> Examples:
    """Whole batches spread evenly over the corpus sorted by length, so that both tools form just these."""
    sources, targets = (as_lines(blobs.read(side)) for side in (text.source, text.target))
    order = np.lexsort([[line.count(" ") for line in side] for side in (targets, sources)])
    starts = ((np.arange(count) + 0.5) / count * (len(order) - size)).astype(int)
    rows = order[(starts[:, None] + np.arange(size)).ravel()]
    source, target = (blobs.write(as_bytes(side[row] for row in rows)) for side in (sources, targets))
    return Examples(source=source, target=target)


class Pace(NamedTuple):
    rate: float  # Target tokens a second, of all processes together.
    megabytes: float  # Of one.
    processes: int


def at_best(measure: Callable[[int, int], tuple[float, float]], layouts: Layouts) -> Pace:
    """`measure` takes the threads and a process's number, and gives its rate and memory."""
    paces = []
    for processes, threads in layouts:
        rates, memories = zip(*together(partial(measure, threads), range(processes)), strict=True)
        paces.append(Pace(sum(rates), max(memories), processes))
    return max(paces)


class Race:
    """Both tools, on the same few batches of a case. The last pass over them is timed."""

    def __init__(self, case: Case, folder: Path) -> None:
        study = sample(*case.overrides, f"grid={{optim: {case.optim}}}", f"train.epochs={case.passes}")
        self.study, (self.cell,), self.folder = study, study.cells, folder
        self.data, self.blobs = prepared(study, folder / ("reference" if case.overrides == REFERENCE else "sample"))
        text = self.data.encoding(self.cell).corpora["clean"]["train"].text
        self.text = _some_batches(text, self.blobs, self.cell.train.batch_size, case.batches)

    def stock(self, threads: int, number: int, dtype: str = "fp32") -> tuple[float, float]:
        tool = Stock(self.folder / f"stock-{number}", self.data, self.blobs, dtype=dtype)
        run = tool.train(self.cell, 1, threads, only=self.text)
        return float(re.findall(r"\d+/\s*(\d+) tok/s", run.output)[-1]), run.megabytes

    def job(self, precision: Precision, seed: int) -> Train:
        blobs = self.blobs
        vocabulary = Vocabulary.model_validate_json(blobs.read(self.data.encoding(self.cell).vocabulary))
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

    def ours(self, precision: Precision, threads: int, number: int) -> tuple[float, float]:
        curve, run = run_job(self.job(precision, number), self.blobs, threads)
        return curve[-1]["tokens"] / curve[-1]["seconds"], run.megabytes


def compare(case: Case, folder: Path) -> Iterator[tuple[object, ...]]:
    race = Race(case, folder)
    theirs = at_best(race.stock, case.layouts)
    for precision in case.precisions:
        mine = at_best(partial(race.ours, precision), case.layouts)
        yield (
            case.name,
            case.optim,
            precision,
            *(f"{pace.rate:,.0f} ({pace.processes})" for pace in (theirs, mine)),
            f"**{mine.rate / theirs.rate:.1f}×**",
            *(f"{pace.megabytes:,.0f}" for pace in (theirs, mine)),
        )


def run(folder: Path) -> Iterator[str]:
    yield table(HEADING, [row for case in CASES for row in compare(case, folder)])
