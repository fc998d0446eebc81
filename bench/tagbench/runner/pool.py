"""The pool that a study runs on: this machine alone, or machines that share a broker and a server."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import get_args

from tagbench.common.errors import UsageError
from tagbench.jobs.registry import ENGINE, KINDS
from tagbench.runner import worker_process
from tagbench.store.identity import Identity
from tagbench.store.layout import Layout
from tagbench.store.upkeep import clear_scratch
from tagbench.sweep.plan import Plan
from tagpool.blobs import BlobError, Blobs, Digest, digests_in
from tagpool.broker import embedded_broker
from tagpool.coordinator import Coordinator
from tagpool.devices import slots
from tagpool.dispatcher import TRIES
from tagpool.errors import PoolError
from tagpool.joining import Join
from tagpool.ledger import Ledger, State
from tagpool.processes import WorkerProcesses
from tagpool.protocol import Job, Json, Profile
from tagpool.store import RemoteBlobs, Unreachable
from tagpool.worker import Pace


class Pool(ABC):
    """What both kinds have in common."""

    def __init__(self, coordinator: Coordinator, blobs: Blobs) -> None:
        self.coordinator, self.blobs = coordinator, blobs
        self.dispatcher, self.ledger = coordinator.dispatcher, coordinator.dispatcher.ledger

    @property
    def workers(self) -> list[Profile]:
        return [peer.profile for peer in self.dispatcher.peers.values() if not peer.refusal]

    @property
    @abstractmethod
    def has_gathered(self) -> bool:
        """Whether the workers that are there to begin with have all been heard."""

    def serve(self, seconds: float) -> bool:
        """Keep the pool going for a while. True if some attempt has finished or failed."""
        return self.coordinator.serve(seconds)

    def take_stock(self) -> None:  # noqa: B027 - A directory is always up to date.
        """Bring `blobs` up to date, before planning."""

    def follow(self, plan: Plan, spent: Iterable[Digest]) -> bool:
        """Hand out the plan's jobs and delete what is spent. True once nothing is left to wait for."""
        self.coordinator.want(plan.jobs)
        for digest in spent:
            self.blobs.remove(digest)
        return not self.ledger.ids("queued", "running")

    def recall(self) -> None:  # noqa: B027 - Workers of our own save and stop when the pool closes.
        """End the running jobs, which could otherwise outlast this process."""

    def _lacking(self) -> int:
        """How many workers lack something that the next job needs."""
        first = next(self.ledger.entries("queued"), None)
        return sum(not set(first.job.needs) <= set(each.features) for each in self.workers) if first else 0

    def warnings(self) -> Iterator[str]:
        if not self.coordinator.connected:
            yield "The broker is out of reach; workers go on with their jobs."


class LocalPool(Pool):
    def __init__(self, coordinator: Coordinator, blobs: Blobs, processes: WorkerProcesses) -> None:
        super().__init__(coordinator, blobs)
        self._processes, self._stillborn = processes, 0

    @property
    def has_gathered(self) -> bool:
        return bool(self.workers) and set(self._processes.names) <= set(self.dispatcher.peers)

    def serve(self, seconds: float) -> bool:
        ended = self._processes.replace_ended()
        for name, error in ended:
            self._stillborn = 0 if name in self.dispatcher.peers else self._stillborn + 1
            if self._stillborn >= TRIES * len(self._processes.slots):
                raise PoolError(f"workers die as they start: {error}; see `tagbench logs`")
            self.dispatcher.lose(name, error)
        if self.has_gathered and self._lacking() == len(self.workers):
            raise UsageError("the study runs in bf16, which this machine lacks: use --set precision=fp32")
        return super().serve(seconds) or bool(ended)

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        for slot in self._processes.waiting:
            yield f"GPU {slot.gpu} is in use by someone else, and will be taken when it is free."


class SharedPool(Pool):
    """The study's directory gets every text and score, and the weights of the models that were tested."""

    blobs: RemoteBlobs

    def __init__(self, coordinator: Coordinator, blobs: RemoteBlobs, identity: Identity, pace: Pace) -> None:
        super().__init__(coordinator, blobs)
        self._identity, self._pace, self._outage = identity, pace, ""
        self._opened = time.monotonic()
        self._heard: float | None = None
        self._serial, self._failures = self.ledger.last_serial, len(self.ledger.failures())

    @property
    def has_gathered(self) -> bool:
        self._heard = self._heard or (time.monotonic() if self.workers else None)
        return bool(self._heard and self.workers and time.monotonic() - self._heard > 2 * self._pace.heartbeat)

    def take_stock(self) -> None:
        """A worker uploads before it reports. Only after a failure might a blob have gone."""
        failures = len(self.ledger.failures())
        if failures != self._failures:
            with suppress(Unreachable):
                self.blobs.refresh()
                self._failures = failures
        for _, _, _, result, _ in self.ledger.results(after=self._serial):
            self.blobs.remote |= digests_in(result)
        self.blobs.remote |= digests_in(self.ledger.snapshots())
        self._serial = self.ledger.last_serial

    def recall(self) -> None:
        self.coordinator.want([])
        self.serve(3 * self._pace.heartbeat)
        self._wait_for_released_attempts()
        with suppress(Unreachable):
            self._clear_server(spent=set())

    def follow(self, plan: Plan, spent: Iterable[Digest]) -> bool:
        jobs = [job.model_copy(update={"store": self._identity.name}) for job in plan.jobs]
        spent = set(spent)
        try:
            self._identity.save()  # First, since the MLflow mirror reads it as soon as this returns.
            self.blobs.copy_inherited(leaving_out=spent)
            self.blobs.send(digests_in([job.payload for job in jobs]))
            self.coordinator.want(jobs)
            for digest in spent:
                self.blobs.remove(digest)
            for digest in _keepsakes(plan):
                if not self.blobs.is_cached(digest):
                    self.blobs.path(digest)
            is_over = self._finish_if_idle(spent)
        except (Unreachable, BlobError) as error:
            self._outage = f"{error}. Running jobs go on."
            return False
        self._outage = ""
        return is_over

    def _finish_if_idle(self, spent: set[Digest]) -> bool:
        """If no job is open, clear the server of what the study no longer names, and give True."""
        if self.ledger.ids("queued", "running"):
            return False
        edition = self.ledger.edition
        self._wait_for_released_attempts()
        if self.ledger.edition != edition:  # `retry` has opened jobs meanwhile.
            return False
        self.ledger.drop_snapshots()
        self._clear_server(spent)
        return True

    def _wait_for_released_attempts(self) -> None:
        """Wait until no worker runs a job of this study. One that has not heard of its release may still upload."""
        all_heard = self._opened + 2 * self._pace.heartbeat
        deadline = time.monotonic() + self._pace.lease
        while time.monotonic() < all_heard or (self.dispatcher.has_live_attempts and time.monotonic() < deadline):
            self.serve(self._pace.heartbeat / 4)

    def _clear_server(self, spent: set[Digest]) -> None:
        """Delete from the study's store what is spent or is not named by the ledger, such as dead snapshots."""
        if self.ledger.ids("queued", "running"):  # The ledger does not know yet what their workers have uploaded.
            return
        inputs = [entry.job.payload for state in get_args(State) for entry in self.ledger.entries(state)]
        self.blobs.keep_only((digests_in(inputs) | _outputs(self.ledger)) - spent)

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        if self._outage:
            yield self._outage
        if not self.dispatcher.peers:
            yield "No worker is there: start one with `tagbench worker --pool FILE`."
        if lacking := self._lacking():
            yield f"{lacking} of the workers lack bf16, in which this study runs; `precision: fp32` would use them."


def _check(job: Job, value: Json) -> None:
    KINDS[job.kind].result.model_validate(value)


def _outputs(ledger: Ledger) -> set[Digest]:
    """The blobs of every result and snapshot."""
    return digests_in([[result for *_, result, _ in ledger.results()], ledger.snapshots()])


def _keepsakes(plan: Plan) -> Iterator[Digest]:
    for run in plan.runs:
        for evaluation in (*run.evaluations.values(), *run.probes.values()):
            yield from evaluation.scored.blobs.union(*(output.blobs for output in evaluation.outputs))
        yield from run.supplies
        yield from run.attention.blobs if run.attention else ()
        if "test" in run.evaluations:
            yield from (model.checkpoint.best for model in run.models if model.checkpoint.best)


@contextmanager
def local_pool(layout: Layout, ledger: Ledger, workers: int | None) -> Iterator[Pool]:
    """A pool of one machine: a broker on loopback, and workers that end with it."""
    clear_scratch(layout)
    ledger.move(ledger.ids("running"), "unwanted")  # Their workers went with the last run.
    settings, pace = {"blobs": str(layout.blobs.absolute())}, Pace()
    with (
        embedded_broker() as access,
        Coordinator(access, ledger, layout.identity, ENGINE, pace.lease, _check) as coordinator,
        WorkerProcesses(worker_process.__name__, slots(workers), access, pace, settings, layout.logs) as processes,
    ):
        processes.replace_ended()  # They load torch while the data is prepared.
        try:
            yield LocalPool(coordinator, Blobs(layout.blobs), processes)
        finally:
            ledger.move(ledger.ids("queued"), "unwanted")
            processes.stop(coordinator.serve)
            ledger.move(ledger.ids("running"), "unwanted")


@contextmanager
def shared_pool(layout: Layout, ledger: Ledger, join: Join) -> Iterator[Pool]:
    """Jobs go on when this ends, and their results wait for the next coordinator of this directory."""
    join.check()
    clear_scratch(layout)
    identity = Identity(layout, ledger, join.mlflow)
    # Jobs on another store belong to the directory that this one is a copy of, or to a killed local run.
    open_entries = [*ledger.entries("queued"), *ledger.entries("running")]
    ledger.move([entry.job.id for entry in open_entries if entry.job.store != identity.name], "unwanted")
    blobs = RemoteBlobs(layout.blobs, join.mlflow, identity.name)
    with Coordinator(join.broker, ledger, identity.owner, ENGINE, join.pace.lease, _check) as coordinator:
        blobs.refresh()
        for store in identity.earlier:
            blobs.inherit(store, _outputs(ledger))
        yield SharedPool(coordinator, blobs, identity, join.pace)
