"""A training job: epochs, validation, divergence and checkpoints."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Protocol

import torch

from tagbench.engine.averaging import RecentWeights
from tagbench.engine.checkpoint import Checkpoint, Epoch, State, Tally
from tagbench.engine.device import describe_machine
from tagbench.engine.model import save_weights
from tagbench.engine.recipe import Recipe
from tagbench.engine.schedule import rate_factor
from tagbench.engine.training_step import Trainer
from tagpool.blobs import Blobs

# The steps between looks at the loss, reports of progress and chances to take a snapshot. Each look waits for a GPU.
STEPS_PER_REPORT = 8
GRAPH_STEPS_PER_REPORT = 64  # When steps are replayed as CUDA graphs.


class TrainingJob(Protocol):
    """What is to be trained: from `start` until there has been an epoch at each of `rates`."""

    @property
    def recipe(self) -> Recipe: ...

    @property
    def rates(self) -> tuple[float, ...]:
        """The learning rate of every epoch from the run's first, those that `start` has behind it included."""

    @property
    def start(self) -> Checkpoint: ...

    @property
    def keep_state(self) -> bool:
        """Whether the result has the last weights and the optimizer's state, from which training can go on."""


class Monitor(Protocol):
    """Watches a job. `report` and `save` may raise to end it."""

    @property
    def wants_snapshot(self) -> bool:
        """Whether the job should store its state now, and pass it to `save`."""

    def report(self, progress: Checkpoint) -> None:
        """Hear how far the job has come. This happens every few steps."""

    def save(self, snapshot: Checkpoint) -> None:
        """Keep a checkpoint from which the job can be resumed."""


def train(job: TrainingJob, blobs: Blobs, device: torch.device, monitor: Monitor) -> Checkpoint:
    """Train to the job's last epoch, unless it diverges or stops early. The result's files are stored in `blobs`."""
    trainer = Trainer(job.recipe, job.start.state, blobs, device)
    with blobs.scratch() as scratch:
        return _TrainingLoop(job, trainer, monitor, blobs, scratch).run()


def has_diverged(curve: Sequence[Epoch], vocabulary_size: int) -> bool:
    """Whether the last two validations were both over twice a uniform guess's perplexity.

    Adam at a high rate sticks at a huge but finite loss. An untrained model is slightly worse than
    uniform, and one bad epoch can be recovered from, so neither of those counts.
    """
    return len(curve) >= 2 and all(point.valid.perplexity > 2 * vocabulary_size for point in curve[-2:])


class _Diverged(Exception):
    """The loss is not finite, or has stayed far worse than a uniform guess's."""


class _TrainingLoop:
    """Takes a trainer through a job's epochs, and keeps the checkpoint that says how far it has come."""

    def __init__(self, job: TrainingJob, trainer: Trainer, monitor: Monitor, blobs: Blobs, scratch: Path) -> None:
        self._job = job
        self._trainer = trainer
        self._monitor = monitor
        self._blobs = blobs
        self._scratch = scratch  # A folder for files that are not yet in `blobs`.
        self._best_weights = scratch / "best"
        self._recent_weights = None
        if job.recipe.average_checkpoints:
            self._recent_weights = RecentWeights(trainer.model, job.recipe.average_checkpoints)
            if job.start.state and job.start.state.recent:
                self._recent_weights.load(blobs.path(job.start.state.recent))
        self._progress = job.start
        self._record(state=None)  # The files of `start` are out of date after the first step.
        self._record_machine()

    def run(self) -> Checkpoint:
        epochs_done = len(self._progress.curve)
        try:
            for rate in self._job.rates[epochs_done:]:
                self._train_epoch(rate)
                with self._recent_weights.end_of_epoch() if self._recent_weights else nullcontext():
                    self._end_epoch(rate)
                if self._has_stopped_improving():
                    self._record(stopped_early=True)
                    return self._store(with_state=False)
        except _Diverged:
            self._record(diverged=True, best=None)
            return self._progress
        return self._store(with_state=self._job.keep_state)

    def _train_epoch(self, rate: float) -> None:
        """Train to the end of the current epoch. A resumed job may begin in the middle of one."""
        curve = self._progress.curve
        first_step = curve[-1].step if curve else 0
        batches = self._trainer.begin_epoch(len(curve), first_step)
        accum_count = self._job.recipe.accum_count
        batches_done = accum_count * (self._progress.step - first_step)
        steps_per_report = GRAPH_STEPS_PER_REPORT if self._trainer.graphs else STEPS_PER_REPORT
        batches_per_report = accum_count * steps_per_report
        for first in range(batches_done, len(batches), batches_per_report):
            if self._monitor.wants_snapshot:
                self._monitor.save(self._store(with_state=True))
            next_batches = batches[first : first + batches_per_report]
            tally = self._trainer.update(next_batches, self._progress.step, rate)
            if not math.isfinite(tally.nats):
                raise _Diverged
            steps = math.ceil(len(next_batches) / accum_count)
            self._record(step=self._progress.step + steps, partial=self._progress.partial + tally)
            self._monitor.report(self._progress)

    def _end_epoch(self, rate: float) -> None:
        """Validate, add the epoch to the curve, and keep its weights if they are the best so far."""
        valid = self._trainer.validate()
        self._record_machine()
        if not math.isfinite(valid.nats):
            raise _Diverged
        epoch = self._trainer.epoch
        rate *= rate_factor(self._job.recipe, epoch, epoch.first + epoch.steps // 2)
        point = Epoch(step=self._progress.step, rate=rate, train=self._progress.partial, valid=valid, time=time.time())
        curve = (*self._progress.curve, point)
        self._record(curve=curve, partial=Tally())
        if self._progress.best_epoch == len(curve):
            save_weights(self._trainer.model, self._best_weights)
        if has_diverged(curve, len(self._trainer.architecture.vocabulary.target)):
            raise _Diverged

    def _has_stopped_improving(self) -> bool:
        """Whether `early_stopping` epochs have passed since the one with the lowest validation loss."""
        patience = self._job.recipe.early_stopping
        best_epoch = self._progress.best_epoch
        if patience is None or best_epoch is None:
            return False
        return len(self._progress.curve) - best_epoch >= patience

    def _store(self, with_state: bool) -> Checkpoint:
        """The progress so far, with its best weights in `blobs`, and with the files to go on from if wanted."""
        self._record_machine()
        if self._best_weights.exists():
            self._record(best=self._blobs.take(self._best_weights))  # This moves the file.
        if not with_state:
            return self._progress
        return self._progress.model_copy(update={"state": self._store_state()})

    def _store_state(self) -> State:
        """Put the present weights and the optimizer's state into `blobs`."""
        save_weights(self._trainer.model, self._scratch / "weights")
        optimizer = None
        if not self._trainer.optimizer.is_stateless:
            self._trainer.optimizer.save(self._scratch / "optimizer")
            optimizer = self._blobs.take(self._scratch / "optimizer")
        recent = None
        if self._recent_weights:
            self._recent_weights.save(self._scratch / "recent")
            recent = self._blobs.take(self._scratch / "recent")
        weights = self._blobs.take(self._scratch / "weights")
        return State(weights=weights, optimizer=optimizer, recent=recent)

    def _record_machine(self) -> None:
        """Record how the run is computed. On a GPU, the trainer may have fallen back to the stock step."""
        machine = describe_machine(self._trainer.device, self._trainer.architecture.network)
        fallback_steps = self._job.start.fallback_steps + self._trainer.fallback_steps
        self._record(machine=machine, fallback_steps=fallback_steps)

    def _record(self, **changes: Any) -> None:
        """Change these fields of the progress."""
        self._progress = self._progress.model_copy(update=changes)
