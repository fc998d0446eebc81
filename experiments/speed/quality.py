"""Does the speed cost quality? tagbench's default path beside `onmt_train`, after the same updates."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean, stdev

import tagbench
from speed.processes import run_job, table, together
from speed.setting import SMALL_SLICE, sample
from speed.stock import Stock, bleu_and_chrf, validations
from tagbench.common.lines import as_lines
from tagbench.engine.checkpoint import Epoch
from tagbench.jobs.train import Train
from tagbench.store.results import Results
from tagbench.store.runs import Run
from tagbench.sweep.recipes import length_cap

UPDATES = 100
ARCHITECTURES: dict[str, Mapping[str, object]] = {
    "LSTM": {},
    "GRU with mlp attention": {"rnn_type": "GRU", "global_attention": "mlp"},
    "Transformer": {"encoder_type": "transformer", "layers": 2},
}


def trained(folder: Path) -> Results:
    """Four seeds on short German sentences. The benchmark of commands uses one of them too."""
    settings = "grid={learning_rate: 0.002, decay_start: 8}", "train.epochs=10", "variants=clean", "seeds=[1, 2, 3, 4]"
    return tagbench.run(sample(*settings, "pairs=de-en", SMALL_SLICE), folder.with_name("quality") / "ours")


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
    references = as_lines(results.blobs.read(data.pooled["valid"].target))
    bleu, chrf = bleu_and_chrf(as_lines((stock.folder / "output").read_bytes()), references)
    perplexity = validations(log.read_text())[-1].perplexity
    return perplexity, chrf, bleu


def _mean_losses(results: Results, options: Mapping[str, object]) -> list[float]:
    """The default path's and the stock pass's, from the same weights and batches, with dropout off."""
    recipe = results.runs[0].recipe
    model = recipe.network.options.model_copy(update={**options, "dropout": 0}).effective
    tuned = recipe.network.model_copy(update={"options": model})
    networks = tuned, tuned.model_copy(update={"tuned": False, "precision": "fp32"})
    recipes = [recipe.model_copy(update={"network": n, "epoch_size": UPDATES * recipe.batch_size}) for n in networks]
    answers = together(lambda recipe: run_job(Train(recipe=recipe, rates=(0.001,)), results.blobs, 1), recipes)
    return [Epoch.model_validate(answer["curve"][0]).train.loss for answer in answers]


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
    losses = []
    for name, options in ARCHITECTURES.items():
        tuned, stock = _mean_losses(results, options)
        losses.append((name, f"{stock:.4f}", f"{tuned:.4f}", f"{tuned / stock - 1:+.2%}"))
    yield table(("Model", f"Mean loss of {UPDATES} updates: OpenNMT's pass", "Ours", "Difference"), losses)
