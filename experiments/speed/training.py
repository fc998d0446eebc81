"""Target tokens a second in training, and peak memory, beside `onmt_train`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from speed.processes import LAYOUTS, run_job, table, together
from speed.setting import CORPORA, prepared, sample
from speed.stock import Stock
from tagbench.jobs import Examples, Train
from tagbench.lines import as_bytes, as_lines
from tagbench.study.options import Precision
from tagbench.sweep.recipes import recipe
from tagbench.text.vocabulary import Sequences, Vocabulary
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


@dataclass(frozen=True)
class Case:
    name: str
    overrides: tuple[str, ...]
    optim: str
    batches: int
    precisions: tuple[Precision, ...] = ("bf16",)
    layouts: tuple[tuple[int, int], ...] = LAYOUTS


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


def _at_best(case: Case, measure: Callable[[int, int], tuple[float, float]]) -> tuple[float, float, int]:
    """The total rate, one process's memory, and the processes, of the faster layout."""
    results = []
    for processes, threads in case.layouts:
        rates, memories = zip(*together(partial(measure, threads), range(processes)), strict=True)
        results.append((sum(rates), max(memories), processes))
    return max(results)


def compare(case: Case, folder: Path) -> Iterator[tuple[object, ...]]:
    study = sample(*case.overrides, f"grid={{optim: {case.optim}}}", "train.epochs=2")
    (cell,), (data, blobs) = (
        study.cells,
        prepared(study, folder / ("reference" if case.overrides == REFERENCE else "sample")),
    )
    text = _some_batches(data.encoding.corpora["clean"]["train"].text, blobs, cell.train.batch_size, case.batches)
    vocabulary = Vocabulary.model_validate_json(blobs.read(data.encoding.vocabulary))
    source, target = (
        blobs.write(Sequences.encode([line.split(" ") for line in as_lines(blobs.read(side))], tokens).to_bytes())
        for side, tokens in ((text.source, vocabulary.source), (text.target, vocabulary.target))
    )
    ids = Examples(source=source, target=target)

    def stock(threads: int, number: int) -> tuple[float, float]:
        run = Stock(folder / f"stock-{number}", data, blobs).train(cell, 1, threads, only=text)
        return float(re.findall(r"\d+/\s*(\d+) tok/s", run.output)[-1]), run.megabytes

    theirs = _at_best(case, stock)
    for precision in case.precisions:
        whole = recipe(data, "clean", cell, 1, precision, None, None)
        job = Train(recipe=whole.model_copy(update={"train": ids, "valid": ids}), rates=cell.train.rates)

        def ours(threads: int, number: int, job: Train = job) -> tuple[float, float]:
            curve, run = run_job(
                job.model_copy(update={"recipe": job.recipe.model_copy(update={"seed": number})}), blobs, threads
            )
            return curve[-1]["tokens"] / curve[-1]["seconds"], run.megabytes

        mine = _at_best(case, ours)
        rates = (f"{rate:,.0f} ({processes})" for rate, _, processes in (theirs, mine))
        yield (
            case.name,
            case.optim,
            whole.network.precision,
            *rates,
            f"**{mine[0] / theirs[0]:.1f}×**",
            f"{theirs[1]:,.0f}",
            f"{mine[1]:,.0f}",
        )


def run(folder: Path) -> Iterator[str]:
    yield table(HEADING, [row for case in CASES for row in compare(case, folder)])
