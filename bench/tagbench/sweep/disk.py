"""Taking assumed sweeps to their end, in an order that shows how much disk their checkpoints take."""

import heapq
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tagbench.jobs.train import Train
from tagbench.sweep.assumed_sweep import AssumedSweep
from tagbench.sweep.requests import PlannedJob
from tagbench.sweep.sizes import kept_states

SNAPSHOTS_A_WORKER = 2  # A job stores its next snapshot, or its result, before its last snapshot goes.

Waiting = tuple[AssumedSweep, PlannedJob]


class Disk(NamedTuple):
    """Further bytes of weights and optimizer states."""

    end: int
    peak: int


def run_sweeps(sweeps: Sequence[AssumedSweep], workers: int) -> Disk:
    """Finish the sweeps of a study's pairs on so many workers. Pairs that take the same work may share one sweep."""
    if sweeps[0].study.keep_weights == "chosen":
        peak = _run_in_turns(sweeps, workers)
        unforeseen = sum(map(_bytes_of_own_best_cells, sweeps))
    else:
        peaks = {sweep: _run_in_waves(sweep) for sweep in dict.fromkeys(sweeps)}
        peak, unforeseen = sum(peaks[sweep] for sweep in sweeps), 0
    busy_workers = min(workers, sum(sweep.work()["training_jobs"] for sweep in sweeps))
    snapshots = busy_workers * SNAPSHOTS_A_WORKER * max(sweep.largest_checkpoint for sweep in sweeps)
    return Disk(end=sum(sweep.disk for sweep in sweeps) + unforeseen, peak=peak + unforeseen + snapshots)


def _run_in_waves(sweep: AssumedSweep) -> int:
    """Let all jobs that can run together end together, which is the worst order. Gives the most bytes on disk."""
    peak = 0
    while sweep.waiting:
        for job in list(sweep.waiting.values()):
            sweep.finish(job)
        peak = max(peak, sweep.disk)
        sweep.plan()
    return peak


def _run_in_turns(sweeps: Sequence[AssumedSweep], workers: int) -> int:
    """Let each worker train one job in a turn. Gives the most bytes on disk, but for those that the workers write."""
    peak = 0
    known: set[tuple[AssumedSweep, str]] = set()  # The jobs that were waiting a turn ago.
    while waiting := [(sweep, job) for sweep in sweeps for job in sweep.waiting.values()]:
        turn = _next_turn(waiting, known, workers)
        for sweep, job in turn:
            sweep.finish(job)
        for sweep in dict.fromkeys(sweep for sweep, _ in turn):
            sweep.plan()
        known = {(sweep, job.id) for sweep, job in waiting}
        peak = max(peak, sum(sweep.disk for sweep in sweeps))
    return peak


def _next_turn(waiting: Sequence[Waiting], known: Collection[tuple[AssumedSweep, str]], workers: int) -> list[Waiting]:
    """The training jobs that the workers take next, and the short jobs that they do before those.

    A worker may take its next job before its last result has been followed up. So a new job waits for a turn, unless
    a worker would then be idle.
    """

    def is_known(each: Waiting) -> bool:
        sweep, job = each
        return (sweep, job.id) in known

    training = [each for each in waiting if isinstance(each[1].spec, Train)]
    taken = heapq.nlargest(workers, training, key=lambda each: (is_known(each), each[1].priority))
    short = [each for each in waiting if not isinstance(each[1].spec, Train)]
    return taken + (short if len(taken) < workers else list(filter(is_known, short)))


def _bytes_of_own_best_cells(sweep: AssumedSweep) -> int:
    """What stays if each variant is best at a cell of its own. With assumed scores, all are best at the matched one."""
    study = sweep.study
    variants = len(study.searched)
    if variants < 2:
        return 0
    keeps_states = kept_states(study) != "none"
    total = 0
    for setup in sweep.undecided_setups:
        cells = study.setups[setup]
        other_cells = (study.trials if study.search == "tpe" else len(cells)) - 1
        sizes = [sweep.file_bytes(cell) for cell in cells]
        a_run = max(sum(each.values()) if keeps_states else each["best"] for each in sizes)
        total += min(variants, other_cells) * variants * len(study.seeds) * a_run
    return total
