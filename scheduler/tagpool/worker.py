"""A worker: one job at a time in the calling thread, and a second thread that talks to the broker."""

import logging
import os
import queue
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

from pydantic import PositiveFloat

from tagpool.link import Access, Link
from tagpool.protocol import (
    MAX_BYTES,
    REPORTS,
    Heartbeat,
    Job,
    Json,
    Lease,
    Message,
    Offer,
    Outcome,
    Profile,
    Refusal,
    Release,
    Value,
    orders,
)

log = logging.getLogger(__name__)

GOODBYE_SECONDS = 3  # How long a leaving worker waits to hear that its last outcome has arrived.


class Pace(Value):
    """The pool's intervals, in seconds."""

    heartbeat: PositiveFloat = 1
    lease: PositiveFloat = 60  # Of silence, after which a job goes to another worker.
    snapshot: PositiveFloat = 300  # The most work that is lost with a worker.
    hang: PositiveFloat = 3600  # Without a sign from its job, after which a worker ends itself.


class _Ended(BaseException):
    """Unwinds a job that is to go no further here."""


class Attempt:
    """What a job sees of its worker. Its calls raise when the job is to end."""

    def __init__(self, offer: Offer, pace: Pace, leaving: threading.Event) -> None:
        self.job, self.lease, self.snapshot = offer.job, offer.lease, offer.snapshot
        self.progress: Json | None = None
        self.released, self.waiting, self.seen = False, "", time.monotonic()
        self._pace, self._leaving, self._saved = pace, leaving, time.monotonic()

    @property
    def wants_snapshot(self) -> bool:
        return self._leaving.is_set() or time.monotonic() - self._saved >= self._pace.snapshot

    def retire(self) -> None:
        """Make this the worker's last job."""
        self._leaving.set()

    def check(self, waiting: str = "") -> None:
        """For a job with nothing new to save, or one that is `waiting` for something."""
        self.waiting, self.seen = waiting[:300], time.monotonic()
        if self.released or self._leaving.is_set():
            raise _Ended

    def report(self, progress: Json) -> None:
        self.progress, self.waiting, self.seen = progress, "", time.monotonic()
        if self.released:
            raise _Ended

    def save(self, snapshot: Json | None) -> None:
        """Record where another attempt could go on from. With None, the last snapshot stands."""
        self.snapshot, self._saved = snapshot or self.snapshot, time.monotonic()
        self.check()


Handler = Callable[[Job, Attempt], Json]
"""Runs a job to its result. `MemoryError` says that a larger device might succeed."""


class WorkerState:
    """A worker's side of the protocol, with no socket, thread or clock."""

    def __init__(self, profile: Profile, pace: Pace) -> None:
        self.profile, self._pace = profile, pace
        self.leaving = threading.Event()
        self.attempt: Attempt | None = None
        self.unacknowledged: dict[Lease, Outcome] = {}
        self._released: deque[Lease] = deque(maxlen=1000)
        self._refusal = ""

    def hear(self, message: Message | None) -> Attempt | None:
        """Gives the attempt that this message starts, if it starts one."""
        match message:
            case Offer(lease=lease) if not (self.attempt or self.leaving.is_set()):
                if lease not in self.unacknowledged and lease not in self._released:
                    self.attempt = Attempt(message, self._pace, self.leaving)
                    return self.attempt
            case Release(lease=lease):
                self._released.append(lease)
                self.unacknowledged.pop(lease, None)
                if self.attempt and self.attempt.lease == lease:
                    self.attempt.released = True
            case Refusal(reason=reason) if reason != self._refusal:
                self._refusal = reason
                log.warning("Turned away: %s", reason)
        return None

    def conclude(self, outcome: Outcome) -> None:
        self.unacknowledged[outcome.lease] = outcome
        self.attempt = None

    def reports(self) -> list[Message]:
        """All that coordinators need to know. It is safe to say again and again."""
        beat = Heartbeat(worker=self.profile, leaving=self.leaving.is_set())
        if attempt := self.attempt:
            state = {"lease": attempt.lease, "progress": attempt.progress, "snapshot": attempt.snapshot}
            beat = beat.model_copy(update=state | {"waiting": " ".join(attempt.waiting.split())})
        return [*self.unacknowledged.values(), beat]


class Worker:
    def __init__(self, access: Access, profile: Profile, handler: Handler, pace: Pace) -> None:
        self._desk, self._handler, self._pace = WorkerState(profile, pace), handler, pace
        self._link = Link(access, orders(profile.name))
        self.leaving = self._desk.leaving  # Set it to have the worker save, hand back and return.
        self._gone = threading.Event()
        self._inbox: queue.SimpleQueue[Attempt] = queue.SimpleQueue()
        self._lock = threading.RLock()  # Guards the desk, and keeps messages in the order of events.

    def serve(self) -> None:
        talker = threading.Thread(target=self._talk, name="talker", daemon=True)
        with closing(self._link):
            talker.start()
            while not self.leaving.is_set():
                with suppress(queue.Empty):
                    outcome = self._run(self._inbox.get(timeout=0.2))
                    with self._lock:
                        self._desk.conclude(outcome)
                        self._report()
            with self._lock:
                self._desk.attempt = None  # It may have accepted one that it will not start.
                self._report()
            deadline = time.monotonic() + GOODBYE_SECONDS
            while self._desk.unacknowledged and time.monotonic() < deadline:
                time.sleep(0.02)
            self._gone.set()
            talker.join()

    def _run(self, attempt: Attempt) -> Outcome:
        job, began = attempt.job, time.monotonic()
        log.info("Starting %s %s (attempt %d)", job.kind, job.label, attempt.lease.attempt)
        outcome = Outcome(worker=self._desk.profile.name, lease=attempt.lease)
        try:
            result = self._handler(job, attempt)
            done = outcome.model_copy(update={"result": result, "seconds": time.monotonic() - began})
            if len(done.model_dump_json().encode()) > MAX_BYTES:
                raise ValueError(f"the result is over {MAX_BYTES:,} bytes: put it in a blob")
        except _Ended:
            log.info("Handing back %s %s", job.kind, job.label)
            return outcome.model_copy(update={"snapshot": attempt.snapshot})
        except Exception as error:
            log.exception("Failed %s %s", job.kind, job.label)
            failure = {"error": traceback.format_exc()[-20_000:], "out_of_memory": isinstance(error, MemoryError)}
            return outcome.model_copy(update=failure | {"snapshot": attempt.snapshot})
        log.info("Finished %s %s in %.1f s", job.kind, job.label, done.seconds)
        return done

    def _report(self) -> None:
        with self._lock:
            for message in self._desk.reports():
                self._link.send(REPORTS, message)

    def _talk(self) -> None:
        due = 0.0
        while not self._gone.is_set():
            if (current := self._desk.attempt) and time.monotonic() - current.seen > self._pace.hang:
                log.error("The job hangs: %s %s", current.job.kind, current.job.label)
                os._exit(1)  # A thread that is stuck in a driver cannot be stopped in any other way.
            if time.monotonic() >= due:
                self._report()
                due = time.monotonic() + self._pace.heartbeat
            message = self._link.receive(min(0.2, due - time.monotonic()))
            with self._lock:
                if attempt := self._desk.hear(message):
                    self._inbox.put(attempt)
