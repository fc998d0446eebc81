"""Keeping the mirrors up to date from a thread, so that they never hold up a sweep."""

import logging
import threading
from contextlib import closing
from typing import TYPE_CHECKING

from tagbench.store.layout import Layout
from tagbench.store.results import Results, load_results
from tagpool.store import Server

if TYPE_CHECKING:
    from tagbench.tracking.mirror import Mirror

log = logging.getLogger(__name__)

PAUSE_SECONDS = 10


class Tracker(closing["Tracker"]):
    def __init__(self, layout: Layout, server: Server | None) -> None:
        super().__init__(self)
        self.problems: list[str] = []
        self._layout, self._server = layout, server
        self._mirror: Mirror | None = None
        self._latest: Results | None = None
        self._closed, self._wanted = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, name="tracker", daemon=True)
        self._thread.start()

    def update(self, results: Results) -> None:
        self._latest = results
        self._wanted.set()

    def finish(self, results: Results) -> None:
        from tagbench.tracking.trials import write_trials

        self._latest = results
        self.close()
        write_trials(results)

    def close(self) -> None:
        """Mirror the last state, with no run left as running."""
        if not self._closed.is_set():
            self._closed.set()
            self._wanted.set()
            self._thread.join()
            self._sync(stopped=True)

    def _follow(self) -> None:
        while self._wanted.wait() and not self._closed.is_set():
            self._wanted.clear()
            self._sync(stopped=False)
            if self._closed.wait(PAUSE_SECONDS):
                return

    def _sync(self, stopped: bool) -> None:
        if not (results := self._latest):
            return
        try:
            from tagbench.tracking.mirror import Mirror  # MLflow takes seconds to load.

            if stopped and results.plan.jobs:  # Workers have saved since the last plan.
                results = load_results(self._layout.root)
            self._mirror = self._mirror or Mirror(self._layout, results.study.name, self._server)
            self._mirror.sync(results, stopped)
            self.problems = []
        except Exception as error:  # Whatever it was, the ledger has everything for the next try.
            log.debug("MLflow is behind", exc_info=True)
            self._mirror = None
            self.problems = [f"MLflow is behind, and catches up when `run` can reach it: {error!s:.200}"]
