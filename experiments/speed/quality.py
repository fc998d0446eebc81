"""Does the speed cost quality? tagbench's default path beside `onmt_train`, after the same updates."""

import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, stdev

import tagbench
from speed.processes import run_job, table, together
from speed.setting import sample
from speed.stock import Stock
from tagbench.common.lines import as_lines
from tagbench.data.text.marks import join
from tagbench.evaluation.scorer import Scorer
from tagbench.jobs.train import Train
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.study.schema import SPLITS
from tagbench.sweep.recipes import length_cap

UPDATES = 300


def trained(folder: Path) -> Results:
    """Three seeds on the sample study's German slices. The decoding benchmark uses one of them too."""
    settings = "grid={learning_rate: 0.002, decay_start: 6}", "train.epochs=8", "variants=clean", "seeds=[1, 2, 3]"
    home = folder.with_name("quality")
    names = tagbench.prepare(sample(), home / "sample").pairs["de-en"].domains
    slices = {name: {split: f"{home}/sample/data/de-en/{split}.{name}" for split in SPLITS} for name in names}
    return tagbench.run(sample(*settings, "pairs=de-en", f"domains={slices}"), home / "ours")


def _stock(results: Results, run: Run, folder: Path) -> tuple[float, ...]:
    data = results.data.pairs[run.pair]
    stock = Stock(
        folder / f"stock-{run.seed}-{data.encoding(run.cell).corpora['clean']['train'].ids.source[:8]}",
        data,
        results.blobs,
    )
    log = stock.folder / "train.log"
    if not log.exists():  # Nothing here is timed, so a finished run is kept.
        log.write_text(stock.train(run.cell, run.seed, threads=1).output)
    stock.translate(next(stock.folder.glob("*.pt")), stock.text("valid")["path_src"], length_cap(run.cell, data), 1)
    scorer = Scorer(as_lines(results.blobs.read(data.pooled["valid"].target)), "en", ("chrf", "bleu"))
    outputs = [join(line.split(" ")) for line in as_lines((stock.folder / "output").read_bytes())]
    perplexity = float(re.findall(r"Validation perplexity: (\S+)", log.read_text())[-1])
    return perplexity, *scorer.scores(scorer.statistics(outputs)).values()


def _mean_losses(results: Results) -> list[float]:
    """The default path's and the stock pass's, from the same weights and batches, with dropout off."""
    recipe = results.runs[0].recipe
    steady = recipe.network.model_copy(update={"options": recipe.network.options.model_copy(update={"dropout": 0})})
    networks = steady, steady.model_copy(update={"tuned": False, "precision": "fp32"})
    recipes = [recipe.model_copy(update={"network": n, "epoch_size": UPDATES * recipe.batch_size}) for n in networks]
    curves = together(lambda recipe: run_job(Train(recipe=recipe, rates=(0.002,)), results.blobs, 1)[0], recipes)
    return [epoch["nats"] / epoch["tokens"] for (epoch,) in curves]


def run(folder: Path) -> Iterator[str]:
    results = trained(folder)
    runs = results.runs
    theirs = together(lambda run: _stock(results, run, folder), runs)
    ours = [
        (r.checkpoint.curve[-1].valid.perplexity, r.score("valid", metric="chrf") or 0, r.score("valid") or 0)
        for r in runs
    ]
    numbers = [
        [value for both in zip(*sides, strict=True) for value in both] for sides in zip(theirs, ours, strict=True)
    ]
    rows = [(run.seed, *(f"{value:.1f}" for value in row)) for run, row in zip(runs, numbers, strict=True)]
    mean = ("Mean", *(f"{fmean(column):.1f} ± {stdev(column):.1f}" for column in zip(*numbers, strict=True)))
    heading = ("Seed", *(f"{what}: {who}" for what in ("Perplexity", "chrF", "BLEU") for who in ("stock", "ours")))
    yield table(heading, [*rows, mean])
    yield f"Our best epochs: {[run.checkpoint.best_epoch for run in runs]}."
    tuned, stock = _mean_losses(results)
    yield f"Loss over {UPDATES} updates: {tuned:.4f}, against {stock:.4f} in stock fp32 ({tuned / stock - 1:+.2%})."
