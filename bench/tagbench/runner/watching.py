"""Turning a sweep's state into a status, with the time left."""

import time
from collections.abc import Callable, Iterator, Mapping

from tagbench.common.files import write_file
from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.registry import KINDS
from tagbench.runner.pool import Pool
from tagbench.store.layout import Layout
from tagbench.store.results import Results
from tagbench.store.status import WAITING, Status, WorkerStatus, run_statuses
from tagbench.study.schema import Study
from tagbench.sweep.forecast import forecast
from tagbench.tracking.background import Tracker


def steps_taken(results: Results, progress: Mapping[str, Checkpoint]) -> int:
    """Those that runs share count once."""
    steps: dict[str, int] = {}
    for run in (model for whole in results.plan.runs + results.plan.helpers for model in whole.models):
        latest = next((progress[id] for id in run.jobs if id in progress), run.checkpoint)
        ends = [0, *(point.step for point in latest.curve), latest.step]
        for id, start, end in zip(run.ids[1:], ends, ends[1:], strict=False):
            steps[id] = max(steps.get(id, 0), end - start)
    return sum(steps.values())


def steps_spared(results: Results) -> int:
    """Those that diverged, failed and cancelled runs will not take."""
    spared: dict[str, int] = {}
    wanted = set()
    for run in results.plan.runs:
        if run.status in {"diverged", "failed", "cancelled"}:
            steps = -(-results.study.epoch_size // run.cell.train.batch_size)
            spared |= dict.fromkeys(run.ids[len(run.checkpoint.curve) + 1 : run.goal + 1], steps)
        else:
            wanted.update(run.ids)
    return sum(steps for id, steps in spared.items() if id not in wanted)


class Watcher:
    def __init__(self, study: Study, layout: Layout, watch: Callable[[Status], None]) -> None:
        self._layout, self._watch = layout, watch
        self._status = Status(study=study.name, activity="Starting")
        self._total = forecast(study, tokens=1).steps
        self._first: tuple[float, int] | None = None  # When this process first saw training, and at what step.
        self._written = 0.0

    def say(self, activity: str, fraction: float | None) -> None:
        self._tell(activity=activity, fraction=fraction, seconds_left=None, workers=())

    def wait(self, pool: Pool) -> None:
        self._tell(activity=WAITING, workers=tuple(_workers(pool, {})), warnings=tuple(pool.warnings()))

    def finish(self, tracker: Tracker) -> None:
        self._written = 0
        self._tell(activity="Finished", fraction=1, active=False, warnings=tuple(tracker.problems))

    def show(self, results: Results, pool: Pool, progress: Mapping[str, Checkpoint], tracker: Tracker) -> None:
        now, taken = time.monotonic(), steps_taken(results, progress)
        total = max(self._total - steps_spared(results), taken, 1)
        is_training = any(job.kind == "train" for job in results.plan.jobs)
        if progress and not self._first:
            self._first = now, taken
        began, at_first = self._first or (now, taken)
        can_tell = is_training and taken > at_first and now - began > 3
        self._tell(
            activity="Training" if is_training else "Translating and scoring",
            fraction=taken / total if is_training else None,
            seconds_left=(total - taken) * (now - began) / (taken - at_first) if can_tell else None,
            runs=run_statuses(results.plan, pool.ledger.ids("running")),
            workers=tuple(_workers(pool, progress)),
            warnings=(*pool.warnings(), *tracker.problems),
        )

    def _tell(self, **changes: object) -> None:
        self._status = self._status.model_copy(update=changes)
        self._watch(self._status)
        if time.monotonic() - self._written > 0.5:
            self._written = time.monotonic()
            write_file(self._layout.status, self._status.model_dump_json().encode())


def _workers(pool: Pool, progress: Mapping[str, Checkpoint]) -> Iterator[WorkerStatus]:
    dispatcher = pool.dispatcher
    jobs = {entry.worker: entry.job for entry in dispatcher.ledger.entries("running")}
    for name, peer in sorted(dispatcher.peers.items()):
        doing = peer.refusal or "idle"
        if job := jobs.get(name):
            epoch = f", epoch {len(progress[job.id].curve) + 1}" if job.id in progress else ""
            doing = f"{KINDS[job.kind].verb} {job.label}{epoch}" + (
                f"; waiting: {peer.waiting}" if peer.waiting else ""
            )
        yield WorkerStatus(name=name, machine=peer.profile.machine, device=peer.profile.device, doing=doing)
