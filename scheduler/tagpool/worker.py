"""A worker, which runs the jobs that coordinators offer it, one at a time.

Jobs run in the calling thread. A second thread sends the heartbeats and receives messages, so that a long job
does not make the worker look dead.
"""

import logging
import os
import queue
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import closing

from pydantic import PositiveFloat

from tagpool.link import BrokerAccess, BrokerConnection
from tagpool.protocol import (
    MAX_BYTES,
    REPORTS_TOPIC,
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
    worker_topic,
)

log = logging.getLogger(__name__)

LAST_RELEASE_SECONDS = 3  # How long a leaving worker waits to hear that its last outcome has arrived.
POLL_SECONDS = 0.2  # How long a thread waits for a job or a message before it looks whether to stop.
MAX_WAITING_LENGTH = 300  # Characters of the reason why a job waits.
MAX_TRACEBACK_LENGTH = 20_000  # Characters from the end of a failed job's traceback.


class Pace(Value):
    """The pool's intervals, in seconds."""

    heartbeat: PositiveFloat = 1  # Between a worker's heartbeats.
    lease: PositiveFloat = 60  # Of a worker's silence, after which its job goes to another worker.
    snapshot: PositiveFloat = 300  # Between a job's snapshots, and so the most work that is lost with a worker.
    hang: PositiveFloat = 3600  # Without a sign from its job, after which a worker ends itself.


class _StopJob(BaseException):
    """Raised inside a job to end it early. It is no `Exception`, so that the job's own handlers let it through."""


class Attempt:
    """One attempt at a job, through which the running job reports to its worker.

    The job must call `check`, `report` or `save` now and then, or it counts as hung. They raise when it is to stop.
    """

    def __init__(self, offer: Offer, pace: Pace, leaving: threading.Event) -> None:
        self.job = offer.job
        self.lease = offer.lease
        self.snapshot = offer.snapshot  # Where to go on from: an earlier attempt's, and then the last one saved.
        self.progress: Json | None = None
        self.waiting = ""  # What holds the job up, if anything does.
        self.released = False  # Whether the coordinator has ended the lease.
        self.last_active = time.monotonic()
        self._last_saved = time.monotonic()
        self._pace = pace
        self._leaving = leaving

    @property
    def wants_snapshot(self) -> bool:
        """Whether the job should call `save` now, because it is time or because the worker is leaving."""
        is_due = time.monotonic() - self._last_saved >= self._pace.snapshot
        return is_due or self._leaving.is_set()

    def make_last_job(self) -> None:
        """Make this the worker's last job."""
        self._leaving.set()

    def check(self, waiting: str = "") -> None:
        """Show that the job is alive, and what it is `waiting` for. Stops it if it is released or the worker leaves."""
        self.waiting = waiting[:MAX_WAITING_LENGTH]
        self.last_active = time.monotonic()
        if self.released or self._leaving.is_set():
            raise _StopJob

    def report(self, progress: Json) -> None:
        """Set the progress that heartbeats carry. Stops the job if it is released.

        A worker that is leaving does not stop the job here, so that the job can save a snapshot first.
        """
        self.progress = progress
        self.waiting = ""
        self.last_active = time.monotonic()
        if self.released:
            raise _StopJob

    def save(self, snapshot: Json | None) -> None:
        """Record where another attempt could go on from, and then `check`. With None, the last snapshot stands."""
        if snapshot:
            self.snapshot = snapshot
        self._last_saved = time.monotonic()
        self.check()


Handler = Callable[[Job, Attempt], Json]
"""Runs a job to its result. `MemoryError` says that a larger device might succeed."""


class WorkerState:
    """A worker's side of the protocol: which offers it takes, and what it reports. It has no socket or thread."""

    def __init__(self, profile: Profile, pace: Pace) -> None:
        self.profile = profile
        self.leaving = threading.Event()
        self.attempt: Attempt | None = None  # The one that is running, or is about to.
        self.unacknowledged: dict[Lease, Outcome] = {}  # The outcomes that no release has answered yet.
        self._pace = pace
        self._released: deque[Lease] = deque(maxlen=1000)
        self._last_refusal = ""

    def handle(self, message: Message | None) -> Attempt | None:
        """Act on a message from a coordinator. Gives the attempt that it starts, if it starts one."""
        if isinstance(message, Offer) and self._can_accept(message):
            self.attempt = Attempt(message, self._pace, self.leaving)
            return self.attempt
        if isinstance(message, Release):
            self._on_release(message.lease)
        elif isinstance(message, Refusal):
            self._on_refusal(message.reason)
        return None

    def conclude(self, outcome: Outcome) -> None:
        """End the running attempt. Its outcome is reported until the coordinator releases the lease."""
        self.unacknowledged[outcome.lease] = outcome
        self.attempt = None

    def reports(self) -> list[Message]:
        """The unacknowledged outcomes and a heartbeat. It is safe to send them any number of times."""
        heartbeat = Heartbeat(worker=self.profile, leaving=self.leaving.is_set())
        attempt = self.attempt
        if attempt is not None:
            running = {
                "lease": attempt.lease,
                "progress": attempt.progress,
                "snapshot": attempt.snapshot,
                "waiting": " ".join(attempt.waiting.split()),  # A line break would make the message invalid.
            }
            heartbeat = heartbeat.model_copy(update=running)
        return [*self.unacknowledged.values(), heartbeat]

    def _can_accept(self, offer: Offer) -> bool:
        if self.attempt is not None or self.leaving.is_set():
            return False
        # A repeated offer can arrive after its attempt has ended, and even after its release. It must not run twice.
        return offer.lease not in self.unacknowledged and offer.lease not in self._released

    def _on_release(self, lease: Lease) -> None:
        self._released.append(lease)
        self.unacknowledged.pop(lease, None)
        if self.attempt is not None and self.attempt.lease == lease:
            self.attempt.released = True

    def _on_refusal(self, reason: str) -> None:
        if reason != self._last_refusal:  # Every heartbeat is refused, and the log needs the reason only once.
            self._last_refusal = reason
            log.warning("Turned away: %s", reason)


class Worker:
    """Connects to a broker, and runs the jobs that it is offered with `handler`.

    Setting the event `leaving` makes it save and hand back its job, and return from `serve`.
    """

    def __init__(self, access: BrokerAccess, profile: Profile, handler: Handler, pace: Pace) -> None:
        self._state = WorkerState(profile, pace)
        self.leaving = self._state.leaving
        self._handler = handler
        self._pace = pace
        self._link = BrokerConnection(access, worker_topic(profile.name))
        self._accepted: queue.SimpleQueue[Attempt] = queue.SimpleQueue()  # From the messaging thread to the job's.
        self._stop_messaging = threading.Event()
        # Both threads change the state and send it. They hold this lock for both, or else a heartbeat from before
        # a job's end could be sent after its outcome.
        self._lock = threading.RLock()

    def serve(self) -> None:
        """Run jobs until `leaving` is set."""
        messaging = threading.Thread(target=self._exchange_messages, name="messaging", daemon=True)
        with closing(self._link):
            messaging.start()
            while not self.leaving.is_set():
                self._run_next_job()
            self._announce_leaving()
            self._stop_messaging.set()
            messaging.join()

    def _run_next_job(self) -> None:
        """Run the next accepted job and report its outcome, or return if none comes in a moment."""
        try:
            attempt = self._accepted.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return
        outcome = self._run(attempt)
        with self._lock:
            self._state.conclude(outcome)
            self._send_reports()

    def _announce_leaving(self) -> None:
        """Tell the coordinators, and wait a little for them to acknowledge the last outcomes."""
        with self._lock:
            # An offer may have been accepted just before `leaving` was set. A heartbeat without it hands it back.
            self._state.attempt = None
            self._send_reports()
        deadline = time.monotonic() + LAST_RELEASE_SECONDS
        while self._state.unacknowledged and time.monotonic() < deadline:
            time.sleep(0.02)

    def _run(self, attempt: Attempt) -> Outcome:
        """Call the handler, and give the outcome: a result, an error, or neither if the job was stopped."""
        job = attempt.job
        began = time.monotonic()
        log.info("Starting %s %s (attempt %d)", job.kind, job.label, attempt.lease.attempt)
        empty = Outcome(worker=self._state.profile.name, lease=attempt.lease)
        try:
            result = self._handler(job, attempt)
            finished = empty.model_copy(update={"result": result, "seconds": time.monotonic() - began})
            _check_size(finished)
        except _StopJob:
            log.info("Handing back %s %s", job.kind, job.label)
            return empty.model_copy(update={"snapshot": attempt.snapshot})
        except Exception as error:
            log.exception("Failed %s %s", job.kind, job.label)
            failure = {
                "error": traceback.format_exc()[-MAX_TRACEBACK_LENGTH:],
                "out_of_memory": isinstance(error, MemoryError),
                "snapshot": attempt.snapshot,
            }
            return empty.model_copy(update=failure)
        log.info("Finished %s %s in %.1f s", job.kind, job.label, finished.seconds)
        return finished

    def _send_reports(self) -> None:
        with self._lock:
            for message in self._state.reports():
                self._link.send(REPORTS_TOPIC, message)

    def _exchange_messages(self) -> None:
        """The second thread's loop: send heartbeats, receive messages, and watch for a job that hangs."""
        next_heartbeat = 0.0
        while not self._stop_messaging.is_set():
            self._exit_if_job_hangs()
            if time.monotonic() >= next_heartbeat:
                self._send_reports()
                next_heartbeat = time.monotonic() + self._pace.heartbeat
            timeout = min(POLL_SECONDS, next_heartbeat - time.monotonic())
            message = self._link.receive(timeout)
            with self._lock:
                attempt = self._state.handle(message)
                if attempt is not None:
                    self._accepted.put(attempt)

    def _exit_if_job_hangs(self) -> None:
        attempt = self._state.attempt  # Read once, since the other thread may set it to None at any time.
        if attempt is not None and time.monotonic() - attempt.last_active > self._pace.hang:
            log.error("The job hangs: %s %s", attempt.job.kind, attempt.job.label)
            os._exit(1)  # A thread that is stuck in a driver cannot be stopped in any other way.


def _check_size(outcome: Outcome) -> None:
    """Raise for an outcome that is too large to send, so that the job fails with the cause."""
    size = len(outcome.model_dump_json().encode())
    if size > MAX_BYTES:
        raise ValueError(f"the result is over {MAX_BYTES:,} bytes: put it in a blob")
