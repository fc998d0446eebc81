"""The dispatcher, joined to a broker and a clock."""

import time
from collections.abc import Iterable
from contextlib import closing

from tagpool.dispatcher import Check, Dispatcher, Outgoing
from tagpool.ledger import Ledger
from tagpool.link import BrokerAccess, BrokerConnection
from tagpool.protocol import REPORTS_TOPIC, Job, worker_topic

TICK = 0.25


class Coordinator(closing["Coordinator"]):
    """Hands a ledger's jobs to the workers of a pool. Nothing happens between calls, so keep serving it."""

    def __init__(
        self,
        access: BrokerAccess,
        ledger: Ledger,
        owner: str,
        version: str,
        lease_seconds: float,
        check: Check = lambda job, value: None,
    ) -> None:
        super().__init__(self)
        self._link = BrokerConnection(access, REPORTS_TOPIC)
        self._ticked = time.monotonic()
        self.dispatcher = Dispatcher(ledger, owner, version, lease_seconds, self._ticked, check)

    def close(self) -> None:
        self._link.close()

    @property
    def connected(self) -> bool:
        return self._link.connected

    def change(self, wanted: Iterable[Job], unwanted: Iterable[str]) -> None:
        """Open some jobs and close others, and offer work to the free workers."""
        self.dispatcher.ledger.change(wanted, unwanted)
        self._tick()

    def want(self, jobs: Iterable[Job]) -> None:
        """Make these the only open jobs, and offer work to the free workers."""
        self.dispatcher.ledger.want(jobs)
        self._tick()

    def serve(self, seconds: float) -> bool:
        """Answer workers for this long, or until some attempt has finished or failed. True if one has."""
        changes, end = self.dispatcher.ended_attempts, time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            changed = self.dispatcher.ended_attempts != changes
            # What has already arrived is answered first, so that no worker waits for the caller.
            if message := self._link.receive(0 if changed else min(left, TICK)):
                self._send(self.dispatcher.handle(message, time.monotonic()))
            elif changed:
                break
            if time.monotonic() - self._ticked >= TICK:
                self._tick()
        return self.dispatcher.ended_attempts != changes

    def _tick(self) -> None:
        """Let time pass. Leases start afresh if it was the coordinator that could not listen."""
        now = time.monotonic()
        if not self.connected or now - self._ticked > self.dispatcher.lease_seconds / 2:
            self.dispatcher.renew_leases(now)
        self._ticked = now
        self._send(self.dispatcher.tick(now))

    def _send(self, messages: Outgoing) -> None:
        for worker, message in messages:
            self._link.send(worker_topic(worker), message)
