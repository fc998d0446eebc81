"""A sweep through the coordinator's real loop, in which every job gives a made-up result at once."""

import random
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy

from speed.setting import sample
from tagbench.common.lines import as_bytes, as_lines
from tagbench.common.progress import silent
from tagbench.common.values import JobResult
from tagbench.engine.checkpoint import Checkpoint, Epoch, State, Tally
from tagbench.evaluation.scorer import Scorer
from tagbench.jobs.decode import Decode, Decoded
from tagbench.jobs.registry import ENGINE, KINDS
from tagbench.jobs.score import Score, Scored
from tagbench.jobs.spec import Spec
from tagbench.jobs.train import Train
from tagbench.runner.pool import Pool
from tagbench.runner.status_updates import StatusUpdates
from tagbench.runner.sweep import Sweep
from tagbench.store.layout import Layout
from tagbench.store.updating import updating
from tagbench.tracking.background import Tracker
from tagpool.blobs import Blobs, Digest
from tagpool.broker import embedded_broker
from tagpool.coordinator import Coordinator
from tagpool.ledger import Ledger

GRID = "grid={optim: [sgd, adam, adadelta], learning_rate: [1, 0.1, 0.01, 0.001], decay_start: [off, 5, 10]}"


@dataclass(frozen=True)
class Cost:
    """The coordinator's CPU time for a sweep, without the making up of results."""

    before_first_job: float
    after_each_job: list[float]


def spoilt(lines: list[str], seed: int) -> list[str]:
    """The lines, with about 30% of their words replaced by others of the same line."""
    draw = random.Random(seed)
    return [
        " ".join(word if draw.random() > 0.3 else draw.choice(words) for word in words)
        for words in map(str.split, lines)
    ]


def made_up_sweep(folder: Path, seeds: int) -> Cost:
    """Sweep the reference grid on the sample's text, which is 144 runs for each seed."""
    sizes = "slice={train: 2000, valid: 1000, test: 1000}"
    study = sample(GRID, sizes, "train.epochs=18", f"seeds={[*range(1, seeds + 1)]}", "probes=false", "precision=fp32")
    layout = Layout(folder)
    with (
        updating(layout, study, replace=False, progress=silent) as update,
        closing(Ledger(layout.ledger)) as ledger,
        embedded_broker() as access,
        Coordinator(access, ledger, layout.identity, ENGINE, lease_seconds=60) as coordinator,
    ):
        references = update.prepare().pairs[study.pairs[0]].pooled["test"].target
        manifest = update.write(is_running=True)
        pool = _MadeUpPool(coordinator, Blobs(layout.blobs), references)
        status = StatusUpdates(study, layout, watch=lambda status: None)
        with closing(Sweep(layout, manifest, pool, status, _NoTracker(layout, None))) as sweep:
            sweep.run()
        pool.note_time()
    return Cost(before_first_job=pool.seconds[0], after_each_job=pool.seconds[1:])


class _NoTracker(Tracker):
    """Leaves MLflow out, whose mirror has a thread of its own."""

    def start(self) -> None:
        pass


class _MadeUpPool(Pool):
    """Finishes the first waiting job whenever it is served, and notes the CPU time that was spent in between."""

    has_gathered = True

    def __init__(self, coordinator: Coordinator, blobs: Blobs, references: Digest) -> None:
        super().__init__(coordinator, blobs)
        self._draw = random.Random(0)
        lines = as_lines(blobs.read(references))
        output = spoilt(lines, 0)
        tables = Scorer(lines, "en").statistics(output)
        self._output = blobs.write(as_bytes(output))
        self._statistics = blobs.write(safetensors.numpy.save(tables | {"ter": tables["rouge1"]}))
        self.seconds: list[float] = []
        self._since = time.thread_time()

    def note_time(self) -> None:
        self.seconds.append(time.thread_time() - self._since)

    def serve(self, seconds: float) -> None:
        self.note_time()
        job = next(self.ledger.entries("queued")).job
        result = self._result(KINDS[job.kind].model_validate(job.payload)).model_dump(mode="json")
        self._since = time.thread_time()
        self.ledger.finish(job, result, 0)

    def _result(self, spec: Spec[Any]) -> JobResult:
        if isinstance(spec, Train):
            weights = self.blobs.write(spec.id.encode())
            curve = (*spec.start.curve, *map(self._epoch, range(len(spec.start.curve), len(spec.rates))))
            state = State(weights=weights, optimizer=weights) if spec.keep_state else None
            return Checkpoint(curve=curve, best=weights, state=state, is_final=spec.is_final)
        if isinstance(spec, Decode):
            return Decoded(text=self._output, capped=0)
        assert isinstance(spec, Score)
        names = (*dict(spec.domains), "all")
        scores = {name: dict.fromkeys(spec.metrics, self._draw.uniform(0, 30)) for name in names}
        return Scored(scores=scores, novel=scores, signatures={}, statistics=self._statistics)

    def _epoch(self, number: int) -> Epoch:
        tally = Tally(nats=self._draw.uniform(2, 6), correct=self._draw.randrange(99), tokens=100, seconds=1)
        return Epoch(step=number, rate=1, train=tally, valid=tally, time=0)
