"""A worker: one job at a time in the calling thread, and a second thread that talks to the broker."""

import logging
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


class _Ended(BaseException):
    """Unwinds a job that is to go no further here."""


class Attempt:
    """What a job sees of its worker. Its calls raise when the job is to end."""

    def __init__(self, offer: Offer, pace: Pace, leaving: threading.Event) -> None:
        self.job, self.lease, self.snapshot = offer.job, offer.lease, offer.snapshot
        self.progress: Json | None = None
        self.released = False
        self._pace, self._leaving, self._saved = pace, leaving, time.monotonic()

    @property
    def wants_snapshot(self) -> bool:
        return self._leaving.is_set() or time.monotonic() - self._saved >= self._pace.snapshot

    def check(self) -> None:
        """For a job with nothing new to save, or one that waits."""
        if self.released or self._leaving.is_set():
            raise _Ended

    def report(self, progress: Json) -> None:
        self.progress = progress
        if self.released:
            raise _Ended

    def save(self, snapshot: Json | None) -> None:
        """Record where another attempt could go on from. With None, the last snapshot stands."""
        self.snapshot, self._saved = snapshot or self.snapshot, time.monotonic()
        self.check()


Handler = Callable[[Job, Attempt], Json]
"""Runs a job to its result. `MemoryError` says that a larger device might succeed."""


class Worker:
    def __init__(self, access: Access, profile: Profile, handler: Handler, pace: Pace) -> None:
        self._profile, self._handler, self._pace = profile, handler, pace
        self._link = Link(access, orders(profile.name))
        self.leaving = threading.Event()  # Set it to have the worker save, hand back and return.
        self._gone = threading.Event()
        self._inbox: queue.SimpleQueue[Attempt] = queue.SimpleQueue()
        self._lock = threading.RLock()  # Guards what follows, and keeps messages in the order of events.
        self._attempt: Attempt | None = None
        self._unacknowledged: dict[Lease, Outcome] = {}
        self._released: deque[Lease] = deque(maxlen=1000)
        self._refusal = ""

    def serve(self) -> None:
        talker = threading.Thread(target=self._talk, name="talker", daemon=True)
        with closing(self._link):
            talker.start()
            while not self.leaving.is_set():
                with suppress(queue.Empty):
                    self._conclude(self._run(self._inbox.get(timeout=0.1)))
            with self._lock:
                self._attempt = None
                self._report()
            deadline = time.monotonic() + GOODBYE_SECONDS
            while self._unacknowledged and time.monotonic() < deadline:
                time.sleep(0.02)
            self._gone.set()
            talker.join()

    def _run(self, attempt: Attempt) -> Outcome:
        job, began = attempt.job, time.monotonic()
        log.info("Starting %s %s (attempt %d)", job.kind, job.label, attempt.lease.attempt)
        outcome = Outcome(worker=self._profile.name, lease=attempt.lease)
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

    def _conclude(self, outcome: Outcome) -> None:
        with self._lock:
            self._unacknowledged[outcome.lease] = outcome
            self._attempt = None
            self._report()

    def _report(self) -> None:
        with self._lock:
            for outcome in self._unacknowledged.values():
                self._link.send(REPORTS, outcome)
            beat = Heartbeat(worker=self._profile, leaving=self.leaving.is_set())
            if attempt := self._attempt:
                state = {"lease": attempt.lease, "progress": attempt.progress, "snapshot": attempt.snapshot}
                beat = beat.model_copy(update=state)
            self._link.send(REPORTS, beat)

    def _talk(self) -> None:
        due = 0.0
        while not self._gone.is_set():
            if time.monotonic() >= due:
                self._report()
                due = time.monotonic() + self._pace.heartbeat
            message = self._link.receive(min(0.2, due - time.monotonic()))
            with self._lock:
                match message:
                    case Offer(lease=lease) if not (self._attempt or self.leaving.is_set()):
                        if lease not in self._unacknowledged and lease not in self._released:
                            self._attempt = Attempt(message, self._pace, self.leaving)
                            self._inbox.put(self._attempt)
                    case Release(lease=lease):
                        self._released.append(lease)
                        self._unacknowledged.pop(lease, None)
                        if self._attempt and self._attempt.lease == lease:
                            self._attempt.released = True
                    case Refusal(reason=reason) if reason != self._refusal:
                        self._refusal = reason
                        log.warning("Turned away: %s", reason)
