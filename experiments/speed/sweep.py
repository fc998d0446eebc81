"""The whole 36-cell grid from raw text to report, beside stock OpenNMT-py timed on a few cells."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import tagbench
from speed.processes import CORES, measure, table, together
from speed.setting import CORPORA, SAMPLE, as_flags, prepared, sample
from speed.stock import Stock, validations
from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.train import Train
from tagbench.store.ranking import rank
from tagbench.store.results import Results
from tagbench.study.cell import Cell
from tagpool.ledger import Ledger

SETTINGS = [
    *("pairs=de-en", "variants=clean", "seeds=1", "train.epochs=18", "subwords.size=2000"),
    *("model.share_embeddings=true", "model.share_decoder_embeddings=true"),
    # Short sentences of law are the least text of the benchmark study's on which a model gets over 15 BLEU.
    f"domains={{JRC-Acquis: '{CORPORA}/de-en/JRC-Acquis.de-en'}}",
    "slice={train: all, valid: 300, test: 100, max_words: 25}",
    "grid={optim: [sgd, adam, adadelta], learning_rate: [1, 0.1, 0.01, 0.001], decay_start: [off, 5, 10]}",
]
TIMED = [("sgd", 1, 10), ("adam", 0.001, None), ("adadelta", 0.1, 5), ("adam", 0.01, 10)]
TIMED_EPOCHS = 3


def _stock_seconds(folder: Path) -> float:
    """For the whole grid with a process on each core, from the first epochs of a few cells. Nothing is decoded."""
    study = sample(*SETTINGS)
    data, blobs = prepared(study, folder / "data")

    def whole_run(cell: Cell) -> float:
        short = replace(cell, train=cell.train.model_copy(update={"epochs": TIMED_EPOCHS}))
        run = Stock(folder / "stock" / cell.name, data, blobs).train(short, 1, threads=1)
        first, *_, last = (validation.time for validation in validations(run.output))
        epoch = (last - first) / (TIMED_EPOCHS - 1)
        return run.seconds + (cell.train.epochs - TIMED_EPOCHS) * epoch

    cells = [cell for cell in study.cells if tuple(cell.axes.values()) in TIMED]
    return fmean(together(whole_run, cells)) * len(study.cells) / CORES


def _overheads(results: Results) -> Iterator[float]:
    """For each training job, the seconds not spent on steps or validation: starting, loading and saving."""
    with closing(Ledger(results.layout.ledger)) as ledger:
        for _, id, kind, result, seconds in ledger.results():
            if kind == Train.kind and (entry := ledger.entry(id)) and not result["diverged"]:
                epochs = Checkpoint.model_validate(result).curve[len(entry.job.payload["start"]["curve"]) :]
                yield seconds - sum(epoch.train.seconds + epoch.valid.seconds for epoch in epochs)


def run(folder: Path) -> Iterator[str]:
    shutil.rmtree(folder)
    stock = _stock_seconds(folder)
    rows = []
    for search in ("halving", "grid"):
        flags = as_flags([*SETTINGS, f"search={search}"])
        seconds = measure("tagbench", "run", SAMPLE, "--out", folder / search, *flags).seconds
        results = tagbench.load_results(folder / search)
        best = rank(results.study, results.runs, "de-en", ["clean"])[0]
        times = f"{stock:,.0f} s", f"{seconds:,.0f} s", f"**{stock / seconds:.1f}×**"
        rows.append((search, *times, best.cell.name, f"{best.bleu:.2f}"))
    yield table(("Search", "Stock, scaled", "Ours", "Ratio", "Winner", "Validation BLEU"), rows)

    overhead = median(_overheads(tagbench.load_results(folder / "grid")))
    yield f"The median training job spent {overhead:.2f} s on starting, loading and saving."
