"""The coordinator's decisions: which worker runs which job, and what follows when an attempt ends.

The dispatcher has no socket and no clock. It is given each message and the time, and returns the messages to send.

1. A free worker sends a heartbeat, and gets an offer of a job. The job is now leased to that worker.
2. Each heartbeat during the job renews the lease. If the lease runs out, the job goes back to the queue.
3. The worker sends an outcome, which is a result or an error, and gets a release as the acknowledgement.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from tagpool.ledger import Entry, Failure, Ledger
from tagpool.machines import CRASH_LIMIT, MachineHealth
from tagpool.protocol import Heartbeat, Job, Json, Lease, Message, Offer, Outcome, Profile, Refusal, Release

MAX_TRIES = 3  # The failed attempts after which a job may be given up.

Outgoing = list[tuple[str, Message]]  # Messages to send, each with the name of the worker that it is for.
Check = Callable[[Job, Json], object]  # Raises ValueError unless this is a result, progress or snapshot of the job.

log = logging.getLogger(__name__)


@dataclass
class KnownWorker:
    """A worker, as its last heartbeat described it."""

    profile: Profile
    heard: float  # When that heartbeat came.
    refusal: str | None  # Why it gets no work, if it gets none.
    waiting: str  # What holds its job up, if anything does.
    lease: Lease | None  # The attempt that it was running, of this coordinator or another.


@dataclass
class _Assignment:
    """A lease that a worker holds, or has been offered."""

    lease: Lease
    machine: str
    renewed: float


class Dispatcher:
    """Leases the ledger's queued jobs to workers, and records how the attempts end.

    All that must outlast a crash is in the ledger. The rest is learnt again from heartbeats.
    `owner` is this coordinator's name in its leases, and `version` is what a worker must run to get work.
    """

    def __init__(
        self,
        ledger: Ledger,
        owner: str,
        version: str,
        lease_seconds: float,
        now: float,
        check: Check = lambda job, value: None,
    ) -> None:
        self.ledger = ledger
        self.owner = owner
        self.version = version
        self.lease_seconds = lease_seconds
        self.workers: dict[str, KnownWorker] = {}  # By the worker's name.
        self.ended_attempts = 0  # Counts the attempts that have finished or failed.
        self._check = check
        self._health = MachineHealth()
        self._free_workers: dict[str, None] = {}  # A set of names that keeps its order.
        self._assignments: dict[str, _Assignment] = {}  # By the worker's name.
        # Workers go on while a coordinator restarts, so their leases are still good.
        for entry in ledger.entries("running"):
            self._assignments[entry.worker] = _Assignment(self._lease_of(entry), entry.machine, now)

    def handle(self, message: Message, now: float) -> Outgoing:
        """Act on a message from a worker, and give the answers."""
        with self.ledger.transaction():
            if isinstance(message, Heartbeat):
                return self._on_heartbeat(message, now)
            if isinstance(message, Outcome) and message.lease.owner == self.owner:
                self._on_outcome(message)
                # A late or repeated outcome is released too, or its worker would send it for ever.
                return [(message.worker, Release(lease=message.lease))]
        return []

    def tick(self, now: float) -> Outgoing:
        """End the leases that have run out, and give offers for the free workers."""
        with self.ledger.transaction():
            self._drop_silent_workers(now)
            orders: Outgoing = []
            for name in list(self._free_workers):
                if not any(self.ledger.entries("queued")):
                    break
                orders += self._offer_next_job(name, now)
            return orders

    def renew_leases(self, now: float) -> None:
        """Start every lease afresh. This is for when the coordinator could not listen, so silence proves nothing."""
        for assignment in self._assignments.values():
            assignment.renewed = now
        for peer in self.workers.values():
            peer.heard = now

    def drop_worker(self, name: str, error: str | None) -> None:
        """Drop a worker that is known to be gone. With an error, the attempt that it ran counts as a failure."""
        with self.ledger.transaction():
            self._forget_worker(name)
            self._revoke_lease(name, error)

    @property
    def has_live_attempts(self) -> bool:
        """Whether some worker still runs an attempt of this coordinator, even one that has been released."""
        leases = (peer.lease for peer in self.workers.values() if peer.lease)
        return any(lease.owner == self.owner for lease in leases)

    # Leases

    def _lease_of(self, entry: Entry) -> Lease:
        return Lease(owner=self.owner, job=entry.job.id, attempt=entry.attempt)

    def _running_entry(self, lease: Lease, worker: str) -> Entry | None:
        """The job's entry in the ledger, if the worker holds this lease on it now.

        A message can come after its lease has ended: the job may have been cancelled, or have gone to another
        worker, or to the same one again. The attempt number in the lease tells such a message from a current one.
        """
        entry = self.ledger.entry(lease.job)
        if entry is None or entry.state != "running":
            return None
        if entry.worker != worker or self._lease_of(entry) != lease:
            return None
        return entry

    def _assigned_entry(self, worker: str) -> Entry | None:
        """The entry of the job that is leased to a worker, if one is."""
        assignment = self._assignments.get(worker)
        if assignment is None:
            return None
        return self._running_entry(assignment.lease, worker)

    def _revoke_lease(self, worker: str, error: str | None) -> None:
        """End the worker's lease, if it has one. With an error, the attempt counts as a failure."""
        entry = self._assigned_entry(worker)
        self._assignments.pop(worker, None)
        if entry is not None:
            self._requeue_or_fail(entry, error)

    def _forget_worker(self, name: str) -> None:
        self.workers.pop(name, None)
        self._free_workers.pop(name, None)

    def _drop_silent_workers(self, now: float) -> None:
        for name, peer in list(self.workers.items()):
            if now - peer.heard > self.lease_seconds:
                self._forget_worker(name)
        for name, assignment in list(self._assignments.items()):
            if now - assignment.renewed > self.lease_seconds:
                self._revoke_lease(name, f"worker {name} was silent for {self.lease_seconds:g} seconds")

    # Heartbeats

    def _on_heartbeat(self, heartbeat: Heartbeat, now: float) -> Outgoing:
        name = heartbeat.worker.name
        refusal = self._reason_to_refuse(heartbeat.worker)
        self.workers[name] = KnownWorker(heartbeat.worker, now, refusal, heartbeat.waiting, heartbeat.lease)
        self._free_workers.pop(name, None)

        if heartbeat.lease and heartbeat.lease.owner == self.owner:
            return self._on_running_job(heartbeat, heartbeat.lease, now)
        if heartbeat.leaving:
            self._revoke_lease(name, error=None)
            self._forget_worker(name)
            return []
        if heartbeat.lease:
            # Every coordinator answers a free worker, which takes the first offer. That was another's.
            self._revoke_lease(name, error=None)
            return []
        if refusal:
            return [(name, Refusal(reason=refusal))]
        return self._on_request_for_work(name, now)

    def _on_running_job(self, heartbeat: Heartbeat, lease: Lease, now: float) -> Outgoing:
        """Renew the lease and record the progress, or tell the worker to stop if the lease has ended."""
        name = heartbeat.worker.name
        entry = self._running_entry(lease, name)
        if entry is None:
            return [(name, Release(lease=lease))]
        self._assignments[name] = _Assignment(lease, entry.machine, now)
        self._record_progress(entry, heartbeat.progress, heartbeat.snapshot)
        return []

    def _on_request_for_work(self, name: str, now: float) -> Outgoing:
        entry = self._assigned_entry(name)
        if entry is not None:
            # The worker is free although it has a lease, so the offer or the outcome is lost or on its way.
            # Repeating the offer is safe: a worker that has run this attempt ignores it, and repeats its outcome.
            return [(name, Offer(lease=self._lease_of(entry), job=entry.job, snapshot=entry.snapshot))]
        self._assignments.pop(name, None)
        self._free_workers[name] = None
        return self._offer_next_job(name, now)

    def _reason_to_refuse(self, worker: Profile) -> str | None:
        """Why this worker can have no job at all, or None if it can have one."""
        if worker.version != self.version:
            return f"the worker runs {worker.version:.200} but the coordinator {self.version}: install the same on both"
        if self._health.is_set_aside(worker.machine):
            reason = f"{CRASH_LIMIT} jobs in a row crashed there and finished elsewhere"
            return f"{worker.machine:.200} is set aside: {reason}"
        return None

    def _record_progress(self, entry: Entry, progress: Json | None, snapshot: Json | None) -> None:
        if self._is_malformed(entry.job, progress, snapshot):
            return
        self.ledger.record_progress(entry.job.id, progress, snapshot)
        if snapshot and snapshot != entry.snapshot:
            # The job has got further, so its tries start again. A long job can thus outlast any number of workers.
            self.ledger.clear_failures(id=entry.job.id)

    def _is_malformed(self, job: Job, *values: Json | None) -> bool:
        """Whether one of the values that a worker sent about a job fails the check. That is logged."""
        try:
            for value in values:
                if value is not None:
                    self._check(job, value)
        except ValueError:
            log.warning("Dropped a malformed report on %s %s", job.kind, job.label)
            return True
        return False

    # Outcomes

    def _on_outcome(self, outcome: Outcome) -> None:
        entry = self._running_entry(outcome.lease, outcome.worker)
        if entry is None:
            return
        self._assignments.pop(outcome.worker, None)
        if self._is_malformed(entry.job, outcome.result):
            outcome = Outcome(worker=outcome.worker, lease=outcome.lease, error="the worker sent a malformed result")
        if outcome.result is None:
            self._on_unfinished(entry, outcome)
        else:
            self._on_result(entry, outcome.result, outcome.seconds)

    def _on_result(self, entry: Entry, result: Json, seconds: float) -> None:
        self.ledger.finish(entry.job, result, seconds)
        self.ended_attempts += 1
        self._health.record_success(entry.machine, entry.job.id)
        for machine in self._health.machines_set_aside():
            self.ledger.clear_failures(machine=machine)  # What failed there says nothing about the jobs.
        self.ledger.clear_failures(id=entry.job.id)

    def _on_unfinished(self, entry: Entry, outcome: Outcome) -> None:
        """Handle an attempt that failed, or that its worker handed back."""
        self._record_progress(entry, None, outcome.snapshot)
        too_little_memory = 0
        if outcome.out_of_memory:  # The device is small, which does not make its machine a broken one.
            peer = self.workers.get(outcome.worker)
            if peer is not None:
                too_little_memory = peer.profile.memory
        elif outcome.error:
            self._health.record_crash(entry.machine, entry.job.id)
        self._requeue_or_fail(entry, outcome.error, too_little_memory)

    def _requeue_or_fail(self, entry: Entry, error: str | None, too_little_memory: int = 0) -> None:
        """End an attempt that has no result. `too_little_memory` is the memory of a device that ran out of it."""
        job = entry.job
        if error is None:
            self.ledger.move([job.id], "queued")
            return
        self.ledger.add_failure(Failure(job.id, entry.machine, error, too_little_memory))
        self.ledger.move([job.id], "failed" if self._should_give_up(job) else "queued")
        self.ended_attempts += 1

    def _should_give_up(self, job: Job) -> bool:
        """Whether a job has used its tries, and another machine is no longer worth trying.

        That is so once it has failed on `MAX_TRIES` machines that finish other jobs, or no other machine is left.
        """
        failures = self.ledger.counted_failures(job.id)
        if len(failures) < MAX_TRIES:
            return False
        machines = {failure.machine for failure in failures if not failure.too_little_memory}
        working_machines = [machine for machine in machines if self._health.has_finished_a_job(machine)]
        if len(working_machines) >= MAX_TRIES:
            return True
        return not self._untried_machines(job, failures)

    def _untried_machines(self, job: Job, failures: list[Failure]) -> set[str]:
        """The machines that could run a job, have not failed it, and have more memory than any that had too little."""
        too_little_memory = max(failure.too_little_memory for failure in failures)
        machines = set()
        for peer in self.workers.values():
            worker = peer.profile
            is_too_small = too_little_memory > 0 and worker.memory <= too_little_memory
            if _has_features(worker, job) and not is_too_small and not self._reason_to_refuse(worker):
                machines.add(worker.machine)
        return machines - {failure.machine for failure in failures}

    # Offers

    def _offer_next_job(self, name: str, now: float) -> Outgoing:
        """Lease a job to a free worker, and give the offer. Gives nothing if the worker has to wait."""
        worker = self.workers[name].profile
        entry = self._next_job_for(worker)
        if entry is None or self._must_wait_for_memory(worker, entry.job):
            return []
        self.ledger.lease(entry.job.id, name, worker.machine)  # This raises the attempt number by one.
        lease = Lease(owner=self.owner, job=entry.job.id, attempt=entry.attempt + 1)
        self._assignments[name] = _Assignment(lease, worker.machine, now)
        del self._free_workers[name]
        return [(name, Offer(lease=lease, job=entry.job, snapshot=entry.snapshot))]

    def _next_job_for(self, worker: Profile) -> Entry | None:
        """The queued job of highest priority that suits a worker."""
        if self._reason_to_refuse(worker):  # Its machine may have been set aside since its last heartbeat.
            return None
        for entry in self.ledger.queued_for(worker.features):
            if not self._is_kept_for_another_machine(worker, entry.job):
                return entry
        return None

    def _is_kept_for_another_machine(self, worker: Profile, job: Job) -> bool:
        """Whether a job has failed before, and waits for an untried machine that is not this worker's."""
        failures = self.ledger.counted_failures(job.id)
        if not failures:
            return False
        untried = self._untried_machines(job, failures)
        return bool(untried) and worker.machine not in untried

    def _must_wait_for_memory(self, worker: Profile, job: Job) -> bool:
        """Whether starting a job would make one that has run out of memory share its machine with another."""
        running = [each.lease.job for each in self._assignments.values() if each.machine == worker.machine]
        if not running:
            return False
        return any(self._has_run_out_of_memory(job_id) for job_id in [job.id, *running])

    def _has_run_out_of_memory(self, job_id: str) -> bool:
        return any(failure.too_little_memory for failure in self.ledger.counted_failures(job_id))


def _has_features(worker: Profile, job: Job) -> bool:
    """Whether the worker has every feature that the job needs, such as bf16."""
    return set(job.needs) <= set(worker.features)
