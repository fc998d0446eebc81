"""A pool of machines that share a broker, and a server for their files."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import get_args

from tagbench.jobs.registry import ENGINE
from tagbench.runner.pool import Orders, Pool, check_result
from tagbench.store.identity import Identity
from tagbench.store.layout import Layout
from tagbench.store.upkeep import clear_scratch, named_by_ledger
from tagpool.blobs import Digest, digests_in
from tagpool.coordinator import Coordinator
from tagpool.errors import BlobError
from tagpool.joining import JoinFile
from tagpool.ledger import Ledger, State
from tagpool.store import RemoteBlobs, Unreachable
from tagpool.worker import Pace


class SharedPool(Pool):
    """The study's directory gets every text and score from the server, and the weights of the tested models."""

    blobs: RemoteBlobs

    def __init__(self, coordinator: Coordinator, blobs: RemoteBlobs, identity: Identity, pace: Pace) -> None:
        super().__init__(coordinator, blobs)
        self._identity, self._pace = identity, pace
        self._outage = ""  # Why the server could not be used at the last try.
        self._opened = time.monotonic()
        self._first_heard: float | None = None  # When the first worker was.
        self._serial, self._failures = self.ledger.last_serial, len(self.ledger.failures())

    @property
    def has_gathered(self) -> bool:
        if not self.workers:
            return False
        if self._first_heard is None:
            self._first_heard = time.monotonic()
        return time.monotonic() - self._first_heard > 2 * self._pace.heartbeat

    def refresh_blobs(self) -> None:
        """A worker uploads before it reports, so new results are on the server. Only a failure casts doubt on that."""
        if failures := self.ledger.failures(after=self._failures):
            with suppress(Unreachable):
                self.blobs.refresh()
                self._failures += len(failures)
        for serial, _, _, result, _ in self.ledger.results(after=self._serial):
            self.blobs.on_server |= digests_in(result)
            self._serial = serial
        self.blobs.on_server |= digests_in(self.ledger.snapshots())

    def carry_out(self, orders: Orders, keeping: set[Digest]) -> bool:
        jobs = [job.model_copy(update={"store": self._identity.name}) for job in orders.wanted]
        spent = orders.spent - keeping
        try:
            self._identity.save()
            self.blobs.copy_inherited(leaving_out=spent)
            self.blobs.upload(digests_in([job.payload for job in jobs]))
            self.coordinator.change(jobs, orders.unwanted)
            orders.jobs.clear()  # If one of them ends before the next try, it must not be opened again.
            for digest in spent:
                self.blobs.remove(digest)
            self._fetch(orders.files)
        except (Unreachable, BlobError) as error:
            self._outage = f"{error}. Running jobs go on."
            return False
        self._outage = ""
        return True

    def _fetch(self, digests: set[Digest]) -> None:
        """Download the files that the directory lacks. One that the server has lost is left for the planner to miss."""
        for digest in digests:
            if digest in self.blobs and not self.blobs.is_cached(digest):
                self.blobs.path(digest)

    def finish(self) -> bool:
        if not self.ledger.is_idle:
            return False
        edition = self.ledger.edition
        self._wait_for_released_attempts()
        if self.ledger.edition != edition:  # `retry` has opened jobs meanwhile.
            return False
        self.ledger.drop_snapshots()
        try:
            self._clear_server()
        except Unreachable as error:
            self._outage = f"{error}. Running jobs go on."
            return False
        return True

    def recall(self) -> None:
        self.coordinator.want([])
        self.serve(3 * self._pace.heartbeat)
        self._wait_for_released_attempts()
        with suppress(Unreachable):
            self._clear_server()

    def _wait_for_released_attempts(self) -> None:
        """Wait until no worker runs a job of this study. One that has not heard of its release may still upload."""
        all_heard = self._opened + 2 * self._pace.heartbeat
        deadline = time.monotonic() + self._pace.lease
        while time.monotonic() < all_heard or (self.dispatcher.has_live_attempts and time.monotonic() < deadline):
            self.serve(self._pace.heartbeat / 4)

    def _clear_server(self) -> None:
        """Delete from the study's store what the ledger does not name, such as dead snapshots."""
        if not self.ledger.is_idle:  # The ledger does not know yet what their workers have uploaded.
            return
        inputs = [entry.job.payload for state in get_args(State) for entry in self.ledger.entries(state)]
        self.blobs.keep_only(digests_in(inputs) | named_by_ledger(self.ledger))

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        if self._outage:
            yield self._outage
        if not self.dispatcher.workers:
            yield "No worker is there: start one with `tagbench worker --pool FILE`."
        if lacking := self._unfit_workers():
            yield f"{lacking} of the workers lack bf16, in which this study runs; `precision: fp32` would use them."


@contextmanager
def shared_pool(layout: Layout, ledger: Ledger, join: JoinFile) -> Iterator[Pool]:
    """Jobs go on when this ends, and their results wait for the next coordinator of this directory."""
    join.check()
    clear_scratch(layout)
    identity = Identity(layout, ledger, join.mlflow)
    # Jobs on another store belong to the directory that this one is a copy of, or to a killed local run.
    open_entries = [*ledger.entries("queued"), *ledger.entries("running")]
    ledger.move([entry.job.id for entry in open_entries if entry.job.store != identity.name], "unwanted")
    blobs = RemoteBlobs(layout.blobs, join.mlflow, identity.name)
    with Coordinator(join.broker, ledger, identity.owner, ENGINE, join.pace.lease, check_result) as coordinator:
        blobs.refresh()
        for store in identity.earlier:
            blobs.inherit(store, named_by_ledger(ledger))
        yield SharedPool(coordinator, blobs, identity, join.pace)
