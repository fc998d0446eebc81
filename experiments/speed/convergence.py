"""How soon `init`'s recipe reaches the best validation perplexity of `onmt_train` at its recommended settings."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from speed.cpus import Cpu, cpus
from speed.processes import run_job, table, together
from speed.setting import SMALL_SLICE, prepared, sample
from speed.stock import Stock, validations
from speed.training import compile_kernels
from tagbench.cli.init.recipe import recipe_text
from tagbench.engine.checkpoint import Epoch
from tagbench.jobs.train import Train
from tagbench.study.schema import Study
from tagbench.sweep.recipes import training_of

DATA = ("pairs=de-en", "variants=clean", SMALL_SLICE)
# OpenNMT's default optimizer and the rate that it recommends for Adam, at its default batch size and dropout.
# The model has the size that `init` gives it, and trains until three epochs in a row bring no better perplexity.
RECOMMENDED = {"SGD at 1": "{optim: sgd, learning_rate: 1}", "Adam at 0.001": "{optim: adam, learning_rate: 0.001}"}
STOCK = ("train.batch_size=64", "train.epochs=40", "train.early_stopping=3")
NEARLY = 1.05  # The best epoch of a flat curve is a matter of luck, so the time to come this near is given too.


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
    sections = yaml.safe_load(recipe_text(pairs=sample(*DATA).epoch_size))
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


def _first_at(curve: list[Point], perplexity: float) -> Point | None:
    return next((point for point in curve if point.perplexity <= perplexity), None)


def _comparison(theirs: list[Point], ours: list[Point], perplexity: float) -> tuple[str, ...]:
    """When each side first had this perplexity, and the ratio."""
    stock, own = _first_at(theirs, perplexity), _first_at(ours, perplexity)
    times = [f"{point.seconds:,.0f} s, epoch {point.epoch}" if point else "never" for point in (stock, own)]
    return *times, f"**{stock.seconds / own.seconds:.1f}×**" if stock and own else ""


def run(folder: Path) -> Iterator[str]:
    """Every run has one core. Stock always has all of this CPU's instructions."""
    compile_kernels(folder)
    stock_curves = together(lambda grid: _stock_curve(grid, folder), RECOMMENDED.values())
    lowest = min(point.perplexity for curve in stock_curves for point in curve)
    our_curves = together(lambda cpu: _our_curve(cpu, lowest, folder), cpus())
    rows = []
    for name, theirs in zip(RECOMMENDED, stock_curves, strict=True):
        best = min(theirs).perplexity
        for cpu, ours in zip(cpus(), our_curves, strict=True):
            *_, nearly = _comparison(theirs, ours, NEARLY * best)
            rows.append((name, f"{best:.1f}", cpu.name, cpu.precisions[0], *_comparison(theirs, ours, best), nearly))
    heading = ("Stock with", "Its best", "Our CPU", "Ours in", "Its time", "Ours", "Ratio", f"To {NEARLY} times that")
    yield table(heading, rows)
