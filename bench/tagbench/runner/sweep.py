"""The coordinator's loop: read what has changed in the ledger, plan that, put it on record, and hand out jobs."""

import time
from dataclasses import replace

from tagbench.runner.pool import Orders, Pool
from tagbench.runner.status_updates import StatusUpdates
from tagbench.store.layout import Layout
from tagbench.store.ledger_reader import LedgerReader
from tagbench.store.manifest import Manifest
from tagbench.store.ranking import Choices
from tagbench.store.record import RecordWriter
from tagbench.store.removed import read_removed, write_removed
from tagbench.store.results import Totals, facts_of, row_of
from tagbench.sweep.ledger_state import NO_RETRAINING, LedgerState, Retraining
from tagbench.sweep.planner import Plan, Planner
from tagbench.tracking.background import Tracker
from tagpool.blobs import Digest, digests_in
from tagpool.ledger import OPEN

LOOK_SECONDS = 0.5  # Between looks at the running jobs' progress, and at what other terminals ask for.


def serve_or_stop(layout: Layout, pool: Pool) -> None:
    """Keep the pool going until an attempt ends, or for a moment. If `cancel` asks for it, stop as Ctrl-C would."""
    if layout.stop.exists():
        layout.stop.unlink()
        pool.recall()
        raise KeyboardInterrupt
    pool.serve(LOOK_SECONDS)


class Sweep:
    """One study on one pool. What a turn of its loop costs depends on what has changed, not on the study's size."""

    def __init__(
        self,
        layout: Layout,
        manifest: Manifest,
        pool: Pool,
        status: StatusUpdates,
        tracker: Tracker,
        retraining: Retraining = NO_RETRAINING,
    ) -> None:
        self._layout, self._manifest, self._pool, self._status, self._tracker = layout, manifest, pool, status, tracker
        self._retraining = retraining
        self._reader = LedgerReader(pool.ledger, pool.blobs.__contains__, read_removed(layout))
        self._record = RecordWriter(layout.record)
        self._planner = self._new_planner()
        self._cancelled: set[str] = set()
        self._choices = Choices()  # As they are on record.
        self._orders = Orders()  # What the pool has yet to carry out.
        self._snapshots: set[Digest] = set()  # The files of the running jobs' snapshots.
        self._next_look = 0.0
        self._is_between_turns = False

    def run(self) -> None:
        """Work until no job is left, but for those that have failed."""
        self._status.expect_sweep(self._manifest.data)
        self.plan_anew()
        while True:
            self.turn()
            if self._orders.is_empty and self._pool.ledger.is_idle:
                self.plan_anew()  # It finds a file that was lost without any job's noticing.
                self.turn()
                if self._orders.is_empty and self._pool.finish():
                    return
            serve_or_stop(self._layout, self._pool)

    def close(self) -> None:
        """Put on record what the workers have handed back as they stopped, and close the record."""
        with self._record:
            if self._is_between_turns:  # An interruption within a turn leaves the planner in the middle of a change.
                self._plan_changes(self._reader.read_outcomes() | self._reader.read_progress())
            elif self._orders.has_begun:
                self.plan_anew()

    def plan_anew(self) -> None:
        """Plan the whole study, and make that the whole record."""
        self._is_between_turns = False
        self._cancelled = self._layout.read_cancelled()
        self._pool.refresh_blobs()
        self._reader.read_outcomes()
        self._reader.read_progress()
        self._planner = self._new_planner()
        plan = self._planner.update(self._state())
        facts = facts_of(self._totals(plan), plan.choices, self._manifest)
        self._record.write(facts, map(row_of, plan.runs), removed=None)
        self._choices = plan.choices
        self._orders = Orders(jobs=dict.fromkeys(self._pool.ledger.ids(*OPEN)), has_begun=True)
        self._status.forget_runs()
        self._announce(plan)
        self._is_between_turns = True

    def turn(self) -> None:
        """Follow up what has happened since the last turn."""
        is_time_to_look = time.monotonic() >= self._next_look
        if is_time_to_look and self._layout.read_cancelled() != self._cancelled:
            self.plan_anew()
        self._is_between_turns = False
        self._pool.refresh_blobs()
        changed = self._reader.read_outcomes()
        if is_time_to_look:
            changed |= self._reader.read_progress()
            self._retire_old_snapshots()
        self._plan_changes(changed)
        self._orders.spent = {digest for digest in self._orders.spent if not self._planner.needs(digest)}
        if self._pool.carry_out(self._orders, keeping=self._snapshots):
            self._orders = Orders(spent=self._orders.spent & self._snapshots, has_begun=True)
            self._tracker.start()  # Only now is it settled under which name a pool's MLflow has the study.
        self._is_between_turns = True
        if is_time_to_look:
            self._status.show_sweep(self._planner, self._pool, self._reader.progress, self._tracker.problems)
            self._next_look = time.monotonic() + LOOK_SECONDS

    def _new_planner(self) -> Planner:
        assert self._manifest.precision
        return Planner(self._manifest.study, self._manifest.data, self._manifest.precision)

    def _state(self) -> LedgerState:
        return replace(self._reader.state(self._cancelled), retraining=self._retraining)

    def _plan_changes(self, changed: set[str]) -> None:
        if not changed:
            return
        plan = self._planner.update(self._state(), changed)
        new_choices = plan.choices if plan.choices is not self._choices else None
        self._record.write(facts_of(self._totals(plan), new_choices), map(row_of, plan.runs), plan.removed_runs)
        self._choices = plan.choices
        self._announce(plan)

    def _totals(self, plan: Plan) -> Totals:
        return Totals(seconds=self._reader.seconds, open_jobs=plan.open_jobs)

    def _announce(self, plan: Plan) -> None:
        # Files are listed before they go, so that after a crash none is taken for lost and made again unasked.
        if self._manifest.study.keep_weights == "chosen" and self._reader.note_removed(plan.spent):
            write_removed(self._layout, self._reader.removed)
        self._orders.add(plan)
        self._status.note_runs(plan)

    def _retire_old_snapshots(self) -> None:
        """A snapshot's files are spent once a later snapshot, or the job's result, has taken its place."""
        current = digests_in(self._pool.ledger.snapshots())
        self._orders.spent |= self._snapshots - current
        self._snapshots = current
