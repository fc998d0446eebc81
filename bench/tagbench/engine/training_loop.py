"""A training job: epochs, validation, divergence and checkpoints."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import torch

from tagbench.engine.checkpoint import Checkpoint, Epoch, State, Tally
from tagbench.engine.device import describe
from tagbench.engine.model import save_weights
from tagbench.engine.recipe import Recipe
from tagbench.engine.training_step import Trainer
from tagpool.blobs import Blobs

STRIDE = 8  # Steps between looks at the loss, each of which makes a GPU wait.
GRAPHS_STRIDE = 64


class Training(Protocol):
    """What is to be trained: from `start` until there has been an epoch at each of `rates`."""

    @property
    def recipe(self) -> Recipe: ...

    @property
    def rates(self) -> tuple[float, ...]: ...

    @property
    def start(self) -> Checkpoint: ...

    @property
    def keep_state(self) -> bool:
        """Whether the result has the last weights and the optimizer's state, from which training can go on."""


class Monitor(Protocol):
    """Watches a job. Either call may raise to end it."""

    @property
    def wants_snapshot(self) -> bool: ...

    def report(self, progress: Checkpoint) -> None: ...

    def save(self, snapshot: Checkpoint) -> None: ...


def has_diverged(curve: Sequence[Epoch], vocabulary_size: int) -> bool:
    """Whether the last two validations were both over twice a uniform guess's perplexity.

    Adam at a high rate sticks at a huge but finite loss. An untrained model is slightly worse than
    uniform, and one bad epoch can be recovered from, so neither of those counts.
    """
    return len(curve) >= 2 and all(point.valid.perplexity > 2 * vocabulary_size for point in curve[-2:])


def train(job: Training, blobs: Blobs, device: torch.device, monitor: Monitor) -> Checkpoint:
    trainer = Trainer(job.recipe, job.start.state, blobs, device)
    with blobs.scratch() as scratch:
        return _Session(job, trainer, blobs, scratch).run(monitor)


class _Session:
    def __init__(self, job: Training, trainer: Trainer, blobs: Blobs, scratch: Path) -> None:
        self.job, self.trainer, self.blobs, self.scratch = job, trainer, blobs, scratch
        self.now = job.start
        self._set(state=None)
        self._note_machine()

    def run(self, monitor: Monitor) -> Checkpoint:
        for rate in self.job.rates[len(self.now.curve) :]:
            if not self._epoch(rate, monitor):
                return self._set(diverged=True, best=None)
        return self._store(with_state=self.job.keep_state)

    def _epoch(self, rate: float, monitor: Monitor) -> bool:
        """Train to the end of the current epoch and validate. False if the run has diverged."""
        batches = self.trainer.epoch(len(self.now.curve))
        steps = GRAPHS_STRIDE if self.trainer.graphs else STRIDE
        for first in range(self.now.step - len(self.now.curve) * len(batches), len(batches), steps):
            if monitor.wants_snapshot:
                monitor.save(self._store(with_state=True))
            stride = batches[first : first + steps]
            tally = self.trainer.update(stride, self.now.step, rate)
            if not math.isfinite(tally.nats):
                return False
            monitor.report(self._set(step=self.now.step + len(stride), partial=self.now.partial + tally))

        valid = self.trainer.validate()
        self._note_machine()
        if not math.isfinite(valid.nats):
            return False
        point = Epoch(step=self.now.step, rate=rate, train=self.now.partial, valid=valid, time=time.time())
        self._set(curve=(*self.now.curve, point), partial=Tally())
        if self.now.best_epoch == len(self.now.curve):
            save_weights(self.trainer.model, self.scratch / "best")
        return not has_diverged(self.now.curve, len(self.trainer.vocabulary.target))

    def _store(self, with_state: bool) -> Checkpoint:
        self._note_machine()
        if (self.scratch / "best").exists():
            self._set(best=self.blobs.take(self.scratch / "best"))
        if not with_state:
            return self.now
        save_weights(self.trainer.model, self.scratch / "weights")
        optimizer = None
        if not self.trainer.optimizer.is_stateless:
            self.trainer.optimizer.save(self.scratch / "optimizer")
            optimizer = self.blobs.take(self.scratch / "optimizer")
        state = State(weights=self.blobs.take(self.scratch / "weights"), optimizer=optimizer)
        return self.now.model_copy(update={"state": state})

    def _note_machine(self) -> None:
        """Record how the run is computed. That can change at any step, when a capture fails."""
        fallback_steps = self.job.start.fallback_steps + self.trainer.fallback_steps
        self._set(machine=describe(self.trainer.device, self.trainer.network), fallback_steps=fallback_steps)

    def _set(self, **changes: Any) -> Checkpoint:
        self.now = self.now.model_copy(update=changes)
        return self.now
