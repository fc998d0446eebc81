"""How soon `init`'s recipe reaches the best validation perplexity of `onmt_train` at its recommended settings."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from speed.cpus import Cpu, cpus
from speed.processes import run_job, table, together
from speed.setting import prepared, sample
from speed.stock import Stock, validations
from tagbench.cli.init.recipe import recipe_text
from tagbench.engine.checkpoint import Epoch
from tagbench.jobs.train import Train
from tagbench.study.schema import Study
from tagbench.sweep.recipes import training_of

PAIRS_A_DOMAIN = 1500
DATA = ("pairs=de-en", "variants=clean", f"slice={{train: {PAIRS_A_DOMAIN}, valid: 150, test: 100, max_words: 25}}")
# OpenNMT's default optimizer and the rate that it recommends for Adam, at its default batch size and dropout.
# The model has the size that `init` gives it, and trains until three epochs in a row bring no better perplexity.
RECOMMENDED = {"SGD at 1": "{optim: sgd, learning_rate: 1}", "Adam at 0.001": "{optim: adam, learning_rate: 0.001}"}
STOCK = ("train.batch_size=64", "train.epochs=40", "train.early_stopping=3")


class Point(NamedTuple):
    """One validation."""

    perplexity: float
    epoch: int
    seconds: float  # Since the process was started.


def _stock_curve(grid: str, folder: Path) -> list[Point]:
    study = sample(*DATA, *STOCK, f"grid={grid}")
    (cell,) = study.cells
    stock = Stock(folder / cell.train.optim, *prepared(study, folder / f"{cell.train.optim}-data"))
    began = time.time()
    log = stock.train(cell, seed=1, threads=1).output
    return [Point(each.perplexity, epoch, each.time - began) for epoch, each in enumerate(validations(log), 1)]


def _init_study() -> Study:
    sections = yaml.safe_load(recipe_text(PAIRS_A_DOMAIN * len(sample().domains)))
    return sample(*DATA, "grid={}", *(f"{name}={options}" for name, options in sections.items()))


def _our_curve(cpu: Cpu, enough: float, folder: Path) -> list[Point]:
    """The run goes by its whole schedule, and is stopped once it has reached the perplexity that is `enough`."""
    study = _init_study()
    data, blobs = prepared(study, folder / f"ours-{cpu.name}")
    training = training_of(study, data, "clean", study.cells[0], 1, cpu.precisions[0])
    job = Train(recipe=training.recipe, rates=training.rates)
    began = time.time()
    answer = run_job(job, blobs, 1, ENOUGH_PERPLEXITY=str(enough), **cpu.variables)
    curve = map(Epoch.model_validate, answer["curve"])
    return [Point(point.valid.perplexity, epoch, point.time - began) for epoch, point in enumerate(curve, 1)]


def _cells(point: Point) -> tuple[str, str]:
    return f"{point.perplexity:.1f}", f"{point.seconds:,.0f} s, epoch {point.epoch}"


def run(folder: Path) -> Iterator[str]:
    """Every run has one core. Stock always has all of this CPU's instructions."""
    bests = [min(curve) for curve in together(lambda grid: _stock_curve(grid, folder), RECOMMENDED.values())]
    curves = together(lambda cpu: _our_curve(cpu, min(bests).perplexity, folder), cpus())
    rows = []
    for name, best in zip(RECOMMENDED, bests, strict=True):
        for cpu, curve in zip(cpus(), curves, strict=True):
            reached = [point for point in curve if point.perplexity <= best.perplexity]
            ours = reached[0] if reached else min(curve)
            ratio = f"**{best.seconds / ours.seconds:.1f}×**" if reached else "never"
            rows.append((name, *_cells(best), cpu.name, cpu.precisions[0], *_cells(ours), ratio))
    heading = ("Stock with", "Its best perplexity", "After", "Our CPU", "Ours in", "Our perplexity", "After", "Ratio")
    yield table(heading, rows)
