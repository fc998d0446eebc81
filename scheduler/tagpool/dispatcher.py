"""Who runs what: the coordinator's decisions, with no socket and no clock."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tagpool.ledger import Entry, Failure, Ledger
from tagpool.protocol import Heartbeat, Job, Json, Lease, Message, Offer, Outcome, Profile, Refusal, Release

TRIES = 3
STRIKES = 3  # Jobs in a row that crash on one machine and finish on another, before it is set aside.

Orders = list[tuple[str, Message]]  # Each for the worker of that name.
Check = Callable[[Job, Json], object]  # Raises ValueError unless this is a result, progress or snapshot of the job.

log = logging.getLogger(__name__)


@dataclass
class Peer:
    """A worker that has been heard from."""

    profile: Profile
    heard: float
    refusal: str | None
    waiting: str
    lease: Lease | None  # The attempt that it was running, of this coordinator or another.


@dataclass
class _Held:
    lease: Lease
    machine: str
    renewed: float


class Dispatcher:
    """All that must outlast a crash is in the ledger. The rest is learnt again from heartbeats."""

    def __init__(
        self,
        ledger: Ledger,
        owner: str,
        version: str,
        lease_seconds: float,
        now: float,
        check: Check = lambda job, value: None,
    ) -> None:
        self._check = check
        self.ledger, self.owner, self.version, self.lease_seconds = ledger, owner, version, lease_seconds
        self.peers: dict[str, Peer] = {}
        self.changes = 0  # Counts the attempts that have finished or failed.
        self._free: dict[str, None] = {}
        self._held = {
            entry.worker: _Held(self._lease(entry), entry.machine, now) for entry in ledger.entries("running")
        }
        self._proven: set[str] = set()  # Machines that have finished a job.
        self._suspect: dict[str, set[str]] = {}  # The jobs that each machine has failed since it finished one.
        self._strikes: Counter[str] = Counter()

    def hear(self, message: Message, now: float) -> Orders:
        with self.ledger.transaction():
            if isinstance(message, Heartbeat):
                return self._heartbeat(message, now)
            if isinstance(message, Outcome) and message.lease.owner == self.owner:
                self._outcome(message)
                return [(message.worker, Release(lease=message.lease))]
        return []

    def tick(self, now: float) -> Orders:
        """End the leases that have run out, and offer work to the free."""
        with self.ledger.transaction():
            for name in [name for name, peer in self.peers.items() if now - peer.heard > self.lease_seconds]:
                self._forget(name)
            for name in [name for name, held in self._held.items() if now - held.renewed > self.lease_seconds]:
                self._take_back(name, f"worker {name} was silent for {self.lease_seconds:g} seconds")
            orders = []
            for name in list(self._free):
                if not any(self.ledger.entries("queued")):
                    break
                orders += self._offer(name, now)
            return orders

    def renew(self, now: float) -> None:
        """Start every lease afresh: it was the coordinator that could not listen."""
        for held in self._held.values():
            held.renewed = now
        for peer in self.peers.values():
            peer.heard = now

    def lose(self, name: str, error: str | None) -> None:
        """A worker is known to be gone. With an error, its job's attempt counts as a failure."""
        with self.ledger.transaction():
            self._forget(name)
            self._take_back(name, error)

    @property
    def has_live_attempts(self) -> bool:
        """Whether some worker still runs an attempt of this coordinator, be it one that has been released."""
        return any(peer.lease and peer.lease.owner == self.owner for peer in self.peers.values())

    def _lease(self, entry: Entry) -> Lease:
        return Lease(owner=self.owner, job=entry.job.id, attempt=entry.attempt)

    def _current(self, lease: Lease, worker: str) -> Entry | None:
        entry = self.ledger.entry(lease.job)
        is_current = entry and (entry.state, entry.worker, self._lease(entry)) == ("running", worker, lease)
        return entry if is_current else None

    def _heartbeat(self, beat: Heartbeat, now: float) -> Orders:
        name = beat.worker.name
        self._free.pop(name, None)
        peer = self.peers[name] = Peer(beat.worker, now, self._refusal(beat.worker), beat.waiting, beat.lease)
        if beat.lease and beat.lease.owner == self.owner:
            entry = self._current(beat.lease, name)
            if not entry:
                return [(name, Release(lease=beat.lease))]
            self._held[name] = _Held(beat.lease, entry.machine, now)
            self._note(entry, beat)
            return []
        if beat.lease or beat.leaving:  # Another coordinator's offer came first, or it will take no more.
            self._take_back(name, None)
            if beat.leaving:
                self._forget(name)
            return []
        if peer.refusal:
            return [(name, Refusal(reason=peer.refusal))]
        # The offer was lost, or else the outcome was; the worker answers a repeated offer with that.
        if (held := self._held.get(name)) and (entry := self._current(held.lease, name)):
            return [(name, Offer(lease=held.lease, job=entry.job, snapshot=entry.snapshot))]
        self._held.pop(name, None)
        self._free[name] = None
        return self._offer(name, now)

    def _refusal(self, worker: Profile) -> str | None:
        if worker.version != self.version:
            return f"the worker runs {worker.version:.200} but the coordinator {self.version}: install the same on both"
        if self._strikes[worker.machine] >= STRIKES:
            return f"{worker.machine:.200} is set aside: {STRIKES} jobs in a row crashed there and finished elsewhere"
        return None

    def _is_malformed(self, job: Job, *values: Json | None) -> bool:
        try:
            for value in values:
                if value is not None:
                    self._check(job, value)
        except ValueError:
            log.warning("Dropped a malformed report on %s %s", job.kind, job.label)
            return True
        return False

    def _note(self, entry: Entry, message: Heartbeat | Outcome) -> None:
        progress = message.progress if isinstance(message, Heartbeat) else None
        if self._is_malformed(entry.job, progress, message.snapshot):
            return
        self.ledger.note(entry.job.id, progress, message.snapshot)
        if message.snapshot and message.snapshot != entry.snapshot:
            self.ledger.forgive(id=entry.job.id)  # A job that gets further can outlast any number of workers.

    def _outcome(self, outcome: Outcome) -> None:
        entry = self._current(outcome.lease, outcome.worker)
        if not entry:
            return
        self._held.pop(outcome.worker, None)
        if self._is_malformed(entry.job, outcome.result):
            outcome = Outcome(worker=outcome.worker, lease=outcome.lease, error="the worker sent a malformed result")
        if outcome.result is not None:
            self._finish(entry, outcome)
            return
        self._note(entry, outcome)
        if outcome.error and not outcome.out_of_memory:  # Neither silence nor a small device is a broken machine.
            self._suspect.setdefault(entry.machine, set()).add(entry.job.id)
        peer = self.peers.get(outcome.worker)
        self._requeue(entry, outcome.error, peer.profile.memory if peer and outcome.out_of_memory else 0)

    def _finish(self, entry: Entry, outcome: Outcome) -> None:
        self.ledger.finish(entry.job, outcome.result or {}, outcome.seconds)
        self.changes += 1
        self._proven.add(entry.machine)
        self._suspect.pop(entry.machine, None)
        del self._strikes[entry.machine]
        for machine, failed in self._suspect.items():
            self._strikes[machine] += entry.job.id in failed
            if self._strikes[machine] >= STRIKES:
                self.ledger.forgive(machine=machine)
        self.ledger.forgive(id=entry.job.id)

    def _take_back(self, name: str, error: str | None) -> None:
        if (held := self._held.pop(name, None)) and (entry := self._current(held.lease, name)):
            self._requeue(entry, error)

    def _requeue(self, entry: Entry, error: str | None, too_little_memory: int = 0) -> None:
        """A job fails only once it cannot be the machine: sound ones failed it, or no other is left."""
        id, failed = entry.job.id, False
        if error is not None:
            self.ledger.add_failure(Failure(id, entry.machine, error, too_little_memory))
            tries = self.ledger.tries(id)
            sound = {failure.machine for failure in tries if not failure.too_little_memory} & self._proven
            failed = len(tries) >= TRIES and (len(sound) >= TRIES or not self._untried(entry.job, tries))
        self.ledger.move([id], "failed" if failed else "queued")
        self.changes += error is not None

    def _untried(self, job: Job, tries: list[Failure]) -> set[str]:
        """The machines that could run a job, and are neither one that failed it nor as small."""
        too_little = max(failure.too_little_memory for failure in tries)
        return {
            peer.profile.machine
            for peer in self.peers.values()
            if self._can_run(peer, job) and (not too_little or peer.profile.memory > too_little)
        } - {failure.machine for failure in tries}

    def _can_run(self, peer: Peer, job: Job) -> bool:
        return not self._refusal(peer.profile) and set(job.needs) <= set(peer.profile.features)

    def _suits(self, peer: Peer, job: Job) -> bool:
        if not self._can_run(peer, job):
            return False
        tries = self.ledger.tries(job.id)
        untried = self._untried(job, tries) if tries else set()
        return not untried or peer.profile.machine in untried

    def _must_wait(self, peer: Peer, job: Job) -> bool:
        """A job that has run out of memory gets its machine to itself."""
        others = [held.lease.job for held in self._held.values() if held.machine == peer.profile.machine]
        failures = (failure for id in (job.id, *others) for failure in self.ledger.tries(id))
        return bool(others) and any(failure.too_little_memory for failure in failures)

    def _offer(self, name: str, now: float) -> Orders:
        peer = self.peers[name]
        entry = next((entry for entry in self.ledger.entries("queued") if self._suits(peer, entry.job)), None)
        if not entry or self._must_wait(peer, entry.job):
            return []
        self.ledger.lease(entry.job.id, name, peer.profile.machine)
        lease = self._lease(entry._replace(attempt=entry.attempt + 1))
        self._held[name] = _Held(lease, peer.profile.machine, now)
        del self._free[name]
        return [(name, Offer(lease=lease, job=entry.job, snapshot=entry.snapshot))]

    def _forget(self, name: str) -> None:
        self.peers.pop(name, None)
        self._free.pop(name, None)
