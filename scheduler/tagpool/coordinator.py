"""The dispatcher, joined to a broker and a clock."""

import time
from collections.abc import Iterable
from contextlib import closing

from tagpool.dispatcher import Check, Dispatcher, Orders
from tagpool.ledger import Ledger
from tagpool.link import Access, Link
from tagpool.protocol import REPORTS, Job, orders

TICK = 0.25


class Coordinator(closing["Coordinator"]):
    def __init__(
        self,
        access: Access,
        ledger: Ledger,
        owner: str,
        version: str,
        lease_seconds: float,
        check: Check = lambda job, value: None,
    ) -> None:
        super().__init__(self)
        self._link = Link(access, REPORTS)
        self._ticked = time.monotonic()
        self.dispatcher = Dispatcher(ledger, owner, version, lease_seconds, self._ticked, check)

    def close(self) -> None:
        self._link.close()

    @property
    def connected(self) -> bool:
        return self._link.connected

    def want(self, jobs: Iterable[Job]) -> None:
        self.dispatcher.ledger.want(jobs)
        self._tick()

    def serve(self, seconds: float) -> bool:
        """Answer workers for this long, or until some attempt has finished or failed. True if one has."""
        changes, end = self.dispatcher.changes, time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            changed = self.dispatcher.changes != changes
            # What has already arrived is answered first, so that no worker waits for the caller.
            if message := self._link.receive(0 if changed else min(left, TICK)):
                self._send(self.dispatcher.hear(message, time.monotonic()))
            elif changed:
                break
            if time.monotonic() - self._ticked >= TICK:
                self._tick()
        return self.dispatcher.changes != changes

    def _tick(self) -> None:
        now = time.monotonic()
        if not self.connected or now - self._ticked > self.dispatcher.lease_seconds / 2:
            self.dispatcher.renew(now)
        self._ticked = now
        self._send(self.dispatcher.tick(now))

    def _send(self, messages: Orders) -> None:
        for worker, message in messages:
            self._link.send(orders(worker), message)
