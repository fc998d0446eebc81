"""What a sweep needs of the pool that it runs on, be that one machine or many."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

from tagbench.jobs.registry import KINDS
from tagbench.sweep.planner import Plan
from tagbench.sweep.requests import PlannedJob
from tagpool.blobs import Blobs, Digest
from tagpool.coordinator import Coordinator
from tagpool.protocol import Job, Json, Profile


@dataclass
class Orders:
    """What plans have asked of the pool. They add up for as long as it cannot carry them out."""

    jobs: dict[str, PlannedJob | None] = field(default_factory=dict)  # By id. None closes the job.
    spent: set[Digest] = field(default_factory=set)  # Files to delete.
    files: set[Digest] = field(default_factory=set)  # Files that the study's own directory is to have.
    has_begun: bool = False  # The study has been planned.

    def add(self, plan: Plan) -> None:
        self.jobs.update(dict.fromkeys(plan.removed_jobs))
        self.jobs.update((job.id, job) for job in plan.jobs)
        self.spent |= plan.spent
        self.files |= plan.files

    @property
    def is_empty(self) -> bool:
        """Whether no job is left to open or close, and no file to fetch."""
        return not self.jobs and not self.files

    @property
    def wanted(self) -> list[Job]:
        return [job.for_pool() for job in self.jobs.values() if job]

    @property
    def unwanted(self) -> list[str]:
        return [id for id, job in self.jobs.items() if job is None]


class Pool(ABC):
    """A coordinator, and the store of the study's blobs."""

    def __init__(self, coordinator: Coordinator, blobs: Blobs) -> None:
        self.coordinator, self.blobs = coordinator, blobs
        self.dispatcher, self.ledger = coordinator.dispatcher, coordinator.dispatcher.ledger

    @property
    def workers(self) -> list[Profile]:
        """Those that may be given jobs."""
        return [worker.profile for worker in self.dispatcher.workers.values() if not worker.refusal]

    @property
    @abstractmethod
    def has_gathered(self) -> bool:
        """Whether the workers that are there to begin with have all been heard."""

    def serve(self, seconds: float) -> None:
        """Answer the workers for this long, or until some attempt has ended."""
        self.coordinator.serve(seconds)

    def refresh_blobs(self) -> None:  # noqa: B027 - A directory is always up to date.
        """Bring what `blobs` knows up to date, before planning."""

    def carry_out(self, orders: Orders, keeping: set[Digest]) -> bool:
        """Open and close the jobs, and delete the spent files but for `keeping`. False if it must be tried again."""
        self.coordinator.change(orders.wanted, orders.unwanted)
        for digest in orders.spent - keeping:
            self.blobs.remove(digest)
        return True

    def finish(self) -> bool:
        """Tidy up, if no job is queued or running. False if the sweep must go on."""
        return self.ledger.is_idle

    def recall(self) -> None:  # noqa: B027 - Workers of our own save and stop when the pool closes.
        """End the running jobs, which could otherwise outlast this process."""

    def warnings(self) -> Iterator[str]:
        """What holds the study up, for `status`."""
        if not self.coordinator.connected:
            yield "The broker is out of reach; workers go on with their jobs."

    def _unfit_workers(self) -> int:
        """How many workers lack something that the next job needs."""
        first = next(self.ledger.entries("queued"), None)
        if first is None:
            return 0
        return sum(not set(first.job.needs) <= set(worker.features) for worker in self.workers)


def check_result(job: Job, value: Json) -> None:
    """Raise `ValueError` unless a worker's report has the form of the job's result."""
    KINDS[job.kind].result.model_validate(value)
