"""What the coordinator spends on each finished job, in a small study and in one at the limit of 20,000 runs."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tagbench
from speed.made_up import made_up_sweep
from speed.processes import table

HEADING = ("Runs", "Jobs", "Before the first job", "Mean a job", "99th percentile", "Longest")


def _row(folder: Path, seeds: int) -> tuple[str, ...]:
    cost = made_up_sweep(folder, seeds)
    seconds = np.array(cost.after_each_job)
    return (
        f"{len(tagbench.read_status(folder).runs):,}",
        f"{len(seconds):,}",
        f"{cost.before_first_job:.1f} s",
        f"{1000 * seconds.mean():.1f} ms",
        f"{1000 * np.percentile(seconds, 99):.1f} ms",
        f"{seconds.max():.1f} s",
    )


def run(folder: Path) -> Iterator[str]:
    shutil.rmtree(folder)
    yield table(HEADING, [_row(folder / str(seeds), seeds) for seeds in (3, 138)])
