"""A pool of one machine: a broker on loopback, and workers that end with it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tagbench.common.errors import UsageError
from tagbench.jobs.registry import ENGINE
from tagbench.runner import worker_process
from tagbench.runner.pool import Pool, check_result
from tagbench.store.layout import Layout
from tagbench.store.upkeep import clear_scratch
from tagpool.blobs import Blobs
from tagpool.broker import embedded_broker
from tagpool.coordinator import Coordinator
from tagpool.devices import slots
from tagpool.dispatcher import MAX_TRIES
from tagpool.errors import PoolError
from tagpool.ledger import Ledger
from tagpool.processes import WorkerProcesses
from tagpool.worker import Pace


class LocalPool(Pool):
    """Its workers are our own processes, and use the study's blobs where they are."""

    def __init__(self, coordinator: Coordinator, blobs: Blobs, processes: WorkerProcesses) -> None:
        super().__init__(coordinator, blobs)
        self._processes = processes
        self._failed_starts = 0  # Workers in a row that have died before they were heard from.

    @property
    def has_gathered(self) -> bool:
        return bool(self.workers) and set(self._processes.names) <= set(self.dispatcher.workers)

    def serve(self, seconds: float) -> None:
        for name, error in self._processes.replace_ended():
            self._failed_starts = 0 if name in self.dispatcher.workers else self._failed_starts + 1
            if self._failed_starts >= MAX_TRIES * len(self._processes.slots):
                raise PoolError(f"workers die as they start: {error}; see `tagbench logs`")
            self.dispatcher.drop_worker(name, error)
        if self.has_gathered and self._unfit_workers() == len(self.workers):
            raise UsageError("the study runs in bf16, which this machine lacks: use --set precision=fp32")
        super().serve(seconds)

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        for slot in self._processes.waiting:
            yield f"GPU {slot.gpu} is in use by someone else, and will be taken when it is free."


@contextmanager
def local_pool(layout: Layout, ledger: Ledger, workers: int | None) -> Iterator[Pool]:
    """Start the broker and the workers. At the end each worker saves its job and stops."""
    clear_scratch(layout)
    ledger.move(ledger.ids("running"), "unwanted")  # Their workers went with the last run.
    settings, pace = {"blobs": str(layout.blobs.absolute())}, Pace()
    with (
        embedded_broker() as access,
        Coordinator(access, ledger, layout.identity, ENGINE, pace.lease, check_result) as coordinator,
        WorkerProcesses(worker_process.__name__, slots(workers), access, pace, settings, layout.logs) as processes,
    ):
        processes.replace_ended()  # They load torch while the data is prepared.
        try:
            yield LocalPool(coordinator, Blobs(layout.blobs), processes)
        finally:
            ledger.move(ledger.ids("queued"), "unwanted")
            processes.stop(coordinator.serve)
            ledger.move(ledger.ids("running"), "unwanted")
