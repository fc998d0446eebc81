"""The pool that a study runs on."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tagbench.directory import clear_scratch
from tagbench.jobs import ENGINE
from tagbench.layout import Layout
from tagpool.blobs import Blobs
from tagpool.broker import embedded_broker
from tagpool.coordinator import Coordinator
from tagpool.crew import Crew
from tagpool.devices import slots
from tagpool.ledger import Ledger
from tagpool.worker import Pace

WORKER_MODULE = "tagbench.worker"


@dataclass(frozen=True)
class Pool:
    coordinator: Coordinator
    blobs: Blobs
    crew: Crew | None = None  # The workers, if they are ours to tend.

    def serve(self, seconds: float) -> bool:
        """Keep the pool going for a while. True if some job has finished or failed."""
        dispatcher = self.coordinator.dispatcher
        changes = dispatcher.changes
        for name, error in self.crew.tend() if self.crew else ():
            dispatcher.lose(name, error)
        return self.coordinator.serve(seconds) or dispatcher.changes != changes


@contextmanager
def local_pool(layout: Layout, ledger: Ledger, workers: int | None, pace: Pace) -> Iterator[Pool]:
    """A pool of one machine: a broker on loopback, and workers that end with it."""
    clear_scratch(layout)
    ledger.move(ledger.ids("running"), "queued")  # Their workers went with the last run.
    settings = {"blobs": str(layout.blobs.absolute())}
    with (
        embedded_broker() as access,
        Coordinator(access, ledger, secrets.token_hex(8), ENGINE, pace.lease) as coordinator,
        Crew(WORKER_MODULE, slots(workers), access, pace, settings, layout.logs) as crew,
    ):
        crew.tend()  # They load torch while the data is prepared.
        try:
            yield Pool(coordinator, Blobs(layout.blobs), crew)
        finally:
            ledger.move(ledger.ids("queued"), "unwanted")
            crew.dismiss(coordinator.serve)
            ledger.move(ledger.ids("running"), "queued")
