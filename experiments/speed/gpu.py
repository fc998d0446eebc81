"""Training on one GPU beside `onmt_train` at its best: one process of it, and as many as fill the card."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import tagbench
from speed.cpus import cpus
from speed.eole_training import HAS_EOLE, eole_rate
from speed.processes import ON_GPU, measure, table
from speed.setting import EXPERIMENTS
from speed.training import NEWS, REFERENCE, Case, Pace, Race, at_best
from tagbench.sweep.forecast import forecast

BILSTM = Case("BiLSTM 2 × 1,000", REFERENCE, batches=100, is_one_bucket=True)
BASE = ("model={encoder_type: transformer, layers: 6, hidden_size: 512}", "train.batch_size=160")  # 4,000 tokens.
TRANSFORMER = Case("Transformer 6 × 512", (*BASE, *NEWS), batches=50, is_one_bucket=True)
STOCK_DTYPES = ("fp16", "fp32")
PACKINGS = ((3, 1), (6, 1))  # Stock's processes, and the threads of each.


class Timing(NamedTuple):
    """Of one run of ours."""

    rate: float  # Target tokens a second.
    step: float  # Seconds.
    start: float  # Seconds that a job spends on building its model, compiling, checking and capturing.
    gigabytes: float
    device: str


def _ours(race: Race) -> Timing:
    job = race.job(cpus()[0].precisions[0], seed=1)
    output = measure("python", "-m", "speed.ours_on_gpu", job.model_dump_json(), race.blobs.root).output
    return Timing(**json.loads(output.splitlines()[-1]))


def _stock(race: Race) -> tuple[Pace, Pace, str]:
    """One process in the faster type of number, and the best packing in that type."""
    stock = partial(race.stock, cpus()[0])
    alone, dtype = max((stock(threads=1, number=0, dtype=dtype), dtype) for dtype in STOCK_DTYPES)
    return alone, max(alone, at_best(partial(stock, dtype=dtype), PACKINGS)), dtype


def _projection(timings: list[Timing], final_seeds: int) -> tuple[str, ...]:
    """The reference study with halving, if its steps and jobs cost what these did."""
    study = tagbench.load_study(EXPERIMENTS / "opus.yaml", ["search=halving", *_seeds(final_seeds)])
    work = forecast(study)
    steps = work.steps * fmean(timing.step for timing in timings)
    starts = work.training_jobs * fmean(timing.start for timing in timings)
    return (
        str(final_seeds),
        f"{work.steps:,}",
        f"{work.training_jobs:,}",
        *(f"{s / 3600:.1f} h" for s in (steps, starts)),
    )


def _seeds(final_seeds: int) -> list[str]:
    return ["seeds=[1]", "final_seeds=1"] if final_seeds == 1 else [f"final_seeds={final_seeds}"]


def run(folder: Path) -> Iterator[str]:
    if not ON_GPU:
        yield "There is no GPU here, so nothing was measured."
        return
    by_optimizer = {}
    for case in (BILSTM, TRANSFORMER):
        race = Race(case, folder)
        ours = _ours(race)
        yield f"{case.name} on {ours.device}: we train {ours.rate:,.0f} tokens a second, in {ours.gigabytes:.1f} GB."
        alone, packed, dtype = _stock(race)
        rows = [(pace.processes, f"{pace.rate:,.0f}", f"**{ours.rate / pace.rate:.1f}×**") for pace in (alone, packed)]
        yield table(("Stock's processes", f"Their tokens/s in {dtype}", "Ours over that"), rows)
        if case == BILSTM:
            by_optimizer[case.optim] = ours
        elif HAS_EOLE:
            rate = eole_rate(race, folder / "stock-0" / "train.yaml")
            yield f"Eole in bf16: {rate:,.0f} tokens a second, and one of our runs **{ours.rate / rate:.1f}×**."

    by_optimizer |= {optim: _ours(Race(replace(BILSTM, optim=optim), folder)) for optim in ("sgd", "adadelta")}
    steps = [(optim, f"{1000 * each.step:.1f} ms", f"{each.start:.1f} s") for optim, each in by_optimizer.items()]
    yield table(("Optimizer", "A step", "A job's start"), steps)
    heading = ("Final seeds", "Steps", "Training jobs", "Projected for the steps", "For the jobs' starts")
    yield table(heading, [_projection(list(by_optimizer.values()), final_seeds) for final_seeds in (1, 10)])
