"""Telling the terminal and `status.json` what a running study is doing, and how long it may still take."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from tagbench.common.files import write_file
from tagbench.data.prepared import Data
from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.registry import KINDS
from tagbench.jobs.train import Train
from tagbench.runner.pool import Pool
from tagbench.store.layout import Layout
from tagbench.store.status import EVALUATING, TRAINING, WAITING, RunStatus, Status, WorkerStatus
from tagbench.study.schema import Study
from tagbench.sweep.forecast import forecast_with_sizes
from tagbench.sweep.planner import Plan, Planner

WRITE_SECONDS = 0.4  # The file is written at most this often.
PACE_SECONDS = 3  # Training is watched for this long before the time left is told.


class StatusUpdates:
    """Keeps a study's status, and passes every change on to `watch` and to the file."""

    def __init__(self, study: Study, layout: Layout, watch: Callable[[Status], None]) -> None:
        self._study, self._layout, self._watch = study, layout, watch
        self._status = Status(study=study.name, activity="Starting")
        self._runs: dict[str, RunStatus] = {}
        self._first_seen: tuple[float, int] | None = None  # When this process first saw training, and at what step.
        self._written = 0.0
        self._forecast_steps = 0

    def expect_sweep(self, data: Data) -> None:
        """Forecast the steps of the whole study on its data, so that the share that is done can be told."""
        sizes = {pair: prepared.sizes("train") for pair, prepared in data.pairs.items()}
        study = self._study.model_copy(update={"keep_weights": "all"})  # The steps are the same, and sooner counted.
        self._forecast_steps = forecast_with_sizes(study, sizes, tokens=1).steps

    def say(self, activity: str, fraction: float | None) -> None:
        """Tell of work that the coordinator does itself."""
        self._tell(activity=activity, fraction=fraction, seconds_left=None, workers=())

    def wait_for_workers(self, pool: Pool) -> None:
        self._tell(activity=WAITING, workers=tuple(_workers(pool, {})), warnings=tuple(pool.warnings()))

    def finish(self, warnings: Sequence[str]) -> None:
        self._written = 0
        self._tell(activity="Finished", fraction=1, active=False, warnings=tuple(warnings))

    def forget_runs(self) -> None:
        self._runs.clear()

    def note_runs(self, plan: Plan) -> None:
        """Keep the plan's changes to the runs, for the next status."""
        for name in plan.removed_runs:
            self._runs.pop(name, None)
        for run in plan.runs:
            epoch = len(run.latest.curve)
            self._runs[run.name] = RunStatus(name=run.name, status=run.status, epoch=epoch, jobs=run.jobs)

    def show_sweep(
        self, planner: Planner, pool: Pool, progress: Mapping[str, Checkpoint], warnings: Sequence[str]
    ) -> None:
        """Tell how the runs and the workers stand. `progress` has that of the unfinished training jobs."""
        fraction = seconds_left = None
        if planner.training_jobs:
            done = planner.steps_done + _steps_of_unfinished_jobs(planner, progress)
            # `final_seeds: auto` may ask for more seeds than were forecast.
            total = max(self._forecast_steps - planner.steps_spared, planner.steps_done + planner.steps_wanted, done, 1)
            fraction, seconds_left = done / total, self._seconds_left(done, total, has_begun=bool(progress))
        self._tell(
            activity=TRAINING if planner.training_jobs else EVALUATING,
            fraction=fraction,
            seconds_left=seconds_left,
            workers=tuple(_workers(pool, progress)),
            warnings=(*pool.warnings(), *warnings),
        )

    def _seconds_left(self, done: int, total: int, has_begun: bool) -> float | None:
        """By the pace since this process first saw training, or None if it is too early to tell."""
        now = time.monotonic()
        if self._first_seen is None:
            self._first_seen = (now, done) if has_begun else None
            return None
        began, done_before = self._first_seen
        if done <= done_before or now - began <= PACE_SECONDS:
            return None
        return (total - done) * (now - began) / (done - done_before)

    def _tell(self, **changes: object) -> None:
        self._status = self._status.model_copy(update=changes | {"runs": tuple(self._runs.values())})
        self._watch(self._status)
        if time.monotonic() - self._written > WRITE_SECONDS:
            self._written = time.monotonic()
            without_runs = self._status.model_dump_json(exclude={"runs"})  # They are on record.
            write_file(self._layout.status, without_runs.encode())


def _steps_of_unfinished_jobs(planner: Planner, progress: Mapping[str, Checkpoint]) -> int:
    steps = 0
    for id, checkpoint in progress.items():
        job = planner.job(id)
        if job and isinstance(job.spec, Train):
            steps += checkpoint.step - job.spec.start.step
    return steps


def _workers(pool: Pool, progress: Mapping[str, Checkpoint]) -> Iterator[WorkerStatus]:
    jobs = {entry.worker: entry.job for entry in pool.ledger.entries("running")}
    for name, worker in sorted(pool.dispatcher.workers.items()):
        doing = worker.refusal or "idle"
        if job := jobs.get(name):
            doing = f"{KINDS[job.kind].verb} {job.label}"
            if job.id in progress:
                doing += f", epoch {len(progress[job.id].curve) + 1}"
            if worker.waiting:
                doing += f"; waiting: {worker.waiting}"
        yield WorkerStatus(name=name, machine=worker.profile.machine, device=worker.profile.device, doing=doing)
