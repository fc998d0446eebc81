"""The reference model on one GPU, beside `onmt_train` at its best; then decoding and quality on that GPU."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import tagbench
from speed import decoding, quality
from speed.cpus import cpus
from speed.processes import LAYOUTS, ON_GPU, run_job, table
from speed.setting import EXPERIMENTS
from speed.training import REFERENCE, Case, Pace, Race, at_best
from tagbench.engine.checkpoint import Epoch
from tagbench.sweep.forecast import forecast

# A graph is captured when its shape is met again, so the third pass is the first that only replays.
CASES = [Case("2 × 1,000", REFERENCE, 100, optim, passes=3) for optim in ("sgd", "adam", "adadelta")]
STOCK_DTYPES = ("fp32", "fp16")


class Timing(NamedTuple):
    path: str
    rate: float  # Target tokens a second.
    step: float  # Seconds.
    start: float  # Seconds that a job spends on building the model, checking it and capturing.


def _stock(race: Race) -> tuple[tuple[Pace, str], tuple[Pace, str]]:
    """The best single process, and the best packing, each with its type of number."""
    alone, shared = (
        max((at_best(partial(race.stock, cpus()[0], dtype=dtype), layouts), dtype) for dtype in STOCK_DTYPES)
        for layouts in (LAYOUTS[:1], LAYOUTS[1:])
    )
    return alone, max(alone, shared)


def _ours(race: Race, batches: int) -> Timing:
    """One process, as `tagbench run` has it on a GPU."""
    answer = run_job(race.job(cpus()[0].precisions[0], 1), race.blobs, 1)
    curve = [Epoch.model_validate(point) for point in answer["curve"]]
    before, last = curve[-2:]
    start = last.time - answer["began"] - len(curve) * (last.time - before.time)
    seconds = last.train.seconds
    return Timing(answer["path"], last.train.tokens / seconds, seconds / batches, max(0, start))


def _projection(timings: list[Timing]) -> str:
    study = tagbench.load_study(EXPERIMENTS / "opus.yaml", ["seeds=[1]", "final_seeds=1", "search=halving"])
    work, step, start = forecast(study), fmean(t.step for t in timings), fmean(t.start for t in timings)
    return (
        f"A projection, not a measurement: the reference study with one seed and halving is {work.steps:,} steps of "
        f"{1000 * step:.1f} ms in {work.training_jobs:,} jobs that each take {start:.1f} s to start, so "
        f"**{(work.steps * step + work.training_jobs * start) / 60:,.0f} minutes** (target: 60), "
        "without validation, checkpoints and decoding."
    )


def training(folder: Path) -> Iterator[str]:
    races = [Race(case, folder) for case in CASES]
    theirs = [_stock(race) for race in races]
    timings = [_ours(race, case.batches) for race, case in zip(races, CASES, strict=True)]
    rows = []
    for case, ((alone, alone_dtype), (packed, packed_dtype)), ours in zip(CASES, theirs, timings, strict=True):
        rows.append(
            (
                case.optim,
                f"{ours.rate:,.0f} ({ours.path})",
                f"{alone.rate:,.0f} ({alone_dtype})",
                f"**{ours.rate / alone.rate:.1f}×**",
                f"{packed.rate:,.0f} ({packed.processes} in {packed_dtype})",
                f"**{ours.rate / packed.rate:.1f}×**",
            )
        )
    heading = ("Optimizer", "Our tokens/s", "One stock process", "Target 5×", "Stock's best packing", "Target 3×")
    yield table(heading, rows)
    yield _projection(timings)


def run(folder: Path) -> Iterator[str]:
    if not ON_GPU:
        yield "There is no GPU here, so nothing was measured."
        return
    yield from training(folder)
    yield "Decoding (target 1.5×):"
    yield from decoding.run(folder)
    yield "Quality (the two means of BLEU should differ by less than the seeds do):"
    yield from quality.run(folder)
