"""The whole 36-cell grid from raw text to report, beside stock OpenNMT-py timed on a few cells."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import tagbench
from speed.processes import CORES, measure, table, together
from speed.setting import SAMPLE, as_flags, prepared, sample
from speed.stock import Stock
from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.train import Train
from tagbench.store.ranking import rank
from tagbench.store.results import Results
from tagbench.study.cell import Cell
from tagbench.sweep.recipes import length_cap
from tagpool.ledger import Ledger

SETTINGS = [
    *("pairs=de-en", "variants=clean", "seeds=1", "train.epochs=18", "subwords.size=1000"),
    "slice={train: 250, valid: 50, test: 50, max_words: 12}",
    "grid={optim: [sgd, adam, adadelta], learning_rate: [1, 0.1, 0.01, 0.001], decay_start: [off, 5, 10]}",
]
TIMED = [("sgd", 1, 10), ("adam", 0.001, None), ("adadelta", 0.1, 5), ("adam", 1, 10)]  # Good, slow and diverging.
NOISE_SEEDS = 5


def _stock_seconds(folder: Path) -> tuple[float, float]:
    """For one cell, trained and decoded: with a process for each core, and with one on all cores."""
    study = sample(*SETTINGS)
    data, blobs = prepared(study, folder / "data")

    def one(cell: Cell, threads: int) -> None:
        stock = Stock(folder / "stock" / cell.name, data, blobs)
        stock.train(cell, 1, threads)
        stock.translate(
            next(stock.folder.glob("*.pt")), stock.text("valid")["path_src"], length_cap(cell, data), threads
        )

    def timed(cells: list[Cell], at_once: int) -> float:
        began = time.perf_counter()
        together(partial(one, threads=CORES // at_once), cells, at_once)
        return (time.perf_counter() - began) / len(cells)

    cells = [cell for cell in study.cells if tuple(cell.axes.values()) in TIMED]
    return timed(cells, CORES), timed(cells[:1], 1)


def _overheads(results: Results) -> Iterator[float]:
    """For each training job, the seconds not spent on steps or validation: starting, loading and saving."""
    with closing(Ledger(results.layout.ledger)) as ledger:
        for _, id, kind, result, seconds in ledger.results():
            if kind == Train.kind and (entry := ledger.entry(id)) and not result["diverged"]:
                epochs = Checkpoint.model_validate(result).curve[len(entry.job.payload["start"]["curve"]) :]
                yield seconds - sum(epoch.train.seconds + epoch.valid.seconds for epoch in epochs)


def run(folder: Path) -> Iterator[str]:
    shutil.rmtree(folder)
    layouts = _stock_seconds(folder)
    stock, rows, winners = 36 * min(layouts), [], {}
    for search in ("grid", "halving"):
        seconds = measure(
            "tagbench", "run", SAMPLE, "--out", folder / search, *as_flags([*SETTINGS, f"search={search}"])
        ).seconds
        results = tagbench.load_results(folder / search)
        best = winners[search] = rank(results.study, results.runs, "de-en", ["clean"])[0]
        rows.append(
            (
                search,
                f"{stock:,.0f} s",
                f"{seconds:,.0f} s",
                f"**{stock / seconds:.1f}×**",
                best.cell.name,
                f"{best.bleu:.2f}",
            )
        )
    yield table(("Search", "Stock, scaled", "Ours", "Ratio", "Winner", "Validation BLEU"), rows)
    yield "Stock took {:.1f} s a cell with a process for each core, and {:.1f} s with one on all cores.".format(
        *layouts
    )

    overhead = median(_overheads(tagbench.load_results(folder / "grid")))
    yield f"The median training job spent {overhead:.2f} s on starting, loading and saving."

    if winners["grid"].cell != winners["halving"].cell:
        grids = ", ".join(str({**winner.cell.axes}) for winner in winners.values())
        again = tagbench.run(
            sample(*SETTINGS, f"grid=[{grids}]", f"seeds={[*range(1, NOISE_SEEDS + 1)]}"), folder / "grid"
        )
        standings = rank(again.study, again.runs, "de-en", ["clean"])
        yield table(
            ("Winner", "Validation BLEU by seed"),
            [(s.cell.name, ", ".join(f"{r.score('valid'):.2f}" for r in s.runs)) for s in standings],
        )
