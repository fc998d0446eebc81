"""Keeping the mirrors up to date from a thread, so that they never hold up a sweep."""

import logging
import threading
from contextlib import closing
from typing import TYPE_CHECKING

from tagbench.store.layout import Layout
from tagbench.store.results import Results, read_results
from tagpool.store import Server

if TYPE_CHECKING:
    from tagbench.tracking.mirror import Mirror

log = logging.getLogger(__name__)

PAUSE_SECONDS = 10  # Between looks at the record.


class Tracker(closing["Tracker"]):
    """Follows a study's record into MLflow: the directory's own store, or a pool's `server`."""

    def __init__(self, layout: Layout, server: Server | None) -> None:
        super().__init__(self)
        self.problems: list[str] = []  # For `status`.
        self._layout, self._server = layout, server
        self._mirror: Mirror | None = None
        self._mirrored: Results | None = None  # What was read from the record last.
        self._has_started = False
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="tracker", daemon=True)

    def start(self) -> None:
        """Begin to follow the record, which must now be the running study's. Further calls do nothing."""
        if not self._has_started:
            self._has_started = True
            self._thread.start()

    def finish(self, results: Results) -> None:
        """Mirror the finished study, to Optuna too."""
        from tagbench.tracking.trials import write_trials

        self.close()
        write_trials(results)

    def close(self) -> None:
        """Mirror the last state, with no run left as running."""
        if self._has_started and not self._closed.is_set():
            self._closed.set()
            self._thread.join()
            self._sync(stopped=True)

    def _follow(self) -> None:
        while not self._closed.is_set():
            self._sync(stopped=False)
            self._closed.wait(PAUSE_SECONDS)

    def _sync(self, stopped: bool) -> None:
        try:
            if stopped or not self._sync_changed_runs():
                self._sync_whole_study(stopped)
            self.problems = []
        except Exception as error:  # Whatever it was, the record has everything for the next try.
            log.debug("MLflow is behind", exc_info=True)
            self._mirror = None
            self.problems = [f"MLflow is behind, and catches up when `run` can reach it: {error!s:.200}"]

    def _sync_changed_runs(self) -> bool:
        """False if that is not enough: at the first look, and when a new choice changes the tags of other runs."""
        if not (self._mirror and self._mirrored):
            return False
        changes = read_results(self._layout, since=self._mirrored.revision)
        if changes.choices != self._mirrored.choices:
            return False
        self._mirror.sync_runs(changes, stopped=False)
        self._mirrored = changes
        return True

    def _sync_whole_study(self, stopped: bool) -> None:
        from tagbench.tracking.mirror import Mirror  # MLflow takes seconds to load.

        results = read_results(self._layout)
        if self._mirror is None:
            self._mirror = Mirror(self._layout, results.study.name, self._server)
        self._mirror.sync(results, stopped)
        self._mirrored = results
