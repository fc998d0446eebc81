"""`run`: from a study to its report."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.report.writing import write_results
from tagbench.runner.pool import Pool, local_pool, shared_pool
from tagbench.runner.watching import Watcher
from tagbench.store.layout import Layout
from tagbench.store.manifest import Manifest
from tagbench.store.results import Journal, Results, results_of
from tagbench.store.status import Status
from tagbench.store.updating import updating
from tagbench.store.upkeep import clear_orphans
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.sweep.plan import Plan
from tagbench.tracking.background import Tracker
from tagbench.tracking.reporting import remember_pool
from tagpool.blobs import Digest, digests_in
from tagpool.joining import read_join
from tagpool.ledger import Ledger

LOOK_SECONDS = 0.5
REFRESH_SECONDS = 10  # Between plans when no job ends, to bring the curves up to date.


def run(
    study: Study,
    out: Path | str,
    *,
    workers: int | None = None,
    pool: Path | str | None = None,
    watch: Callable[[Status], None] = lambda status: None,
    replace: bool = False,
) -> Results:
    """Do whatever the study still needs in `out`, and write its report. `watch` hears of progress.

    It runs on this machine's `workers`, or on the pool whose join file is `pool`. After an interruption,
    calling it again resumes. A study that would set finished runs in `out` aside is refused, unless `replace`
    is true.
    """
    if workers and pool:
        raise UsageError("--workers is for this machine alone: a pool has the workers that have joined it")
    join = read_join(pool) if pool else None
    layout = Layout(out)
    watcher = Watcher(study, layout, watch)
    with (
        updating(layout, study, replace, watcher.say) as update,
        closing(Ledger(layout.ledger)) as ledger,
        Tracker(layout, join.mlflow if join else None) as tracker,
    ):
        layout.stop.unlink(missing_ok=True)
        # The study may have changed, so nothing is handed out before it is planned.
        ledger.move(ledger.ids("queued"), "unwanted")
        with shared_pool(layout, ledger, join) if join else local_pool(layout, ledger, workers) as opened:
            if not update.precision:
                update.prepare()  # While the workers start.
                update.automatic = _best_precision(layout, opened, watcher)
                update.check()
            manifest = update.write(is_running=True)
            if pool:
                remember_pool(layout, Path(pool))
            ledger.move(ledger.ids("failed"), "unwanted")  # They get fresh tries.
            results = _Sweep(layout, manifest, opened, watcher, tracker).finish()
        clear_orphans(layout, ledger)
        watcher.say("Writing the report", None)
        write_results(results)
        watcher.say("Updating MLflow", None)
        tracker.finish(results)
        watcher.finish(tracker)
    return results


def _best_precision(layout: Layout, pool: Pool, watcher: Watcher) -> Precision:
    """What `auto` means with these workers. A directory decides that once, so that its runs never differ in it."""
    while not pool.has_gathered:
        watcher.wait(pool)
        _serve(layout, pool)
    return "bf16" if all("bf16" in worker.features for worker in pool.workers) else "fp32"


def _serve(layout: Layout, pool: Pool) -> bool:
    """Keep the pool going for a moment, or stop if `cancel` has asked for that. True if some attempt has ended."""
    if layout.stop.exists():
        layout.stop.unlink()
        pool.recall()
        raise KeyboardInterrupt
    return pool.serve(LOOK_SECONDS)


class _Sweep:
    """Plans, and plans again whenever a job ends, until no job is left."""

    def __init__(self, layout: Layout, manifest: Manifest, pool: Pool, watcher: Watcher, tracker: Tracker) -> None:
        self.layout, self.manifest, self.pool, self.watcher, self.tracker = layout, manifest, pool, watcher, tracker
        self.journal = Journal(pool.ledger, pool.blobs.__contains__)
        self._saved: set[Digest] = set()  # The files of snapshots, which later ones replace.

    def finish(self) -> Results:
        while True:
            steered, stale = self._steered(), time.monotonic() + REFRESH_SECONDS
            self.pool.take_stock()
            results = results_of(self.layout, self.manifest, self.journal)
            is_over = self.pool.follow(results.plan, self._spent(results.plan))
            self.watcher.show(results, self.pool, self.journal.progress(), self.tracker)
            if is_over:
                return results
            self.tracker.update(results)
            while not _serve(self.layout, self.pool) and self._steered() == steered and time.monotonic() < stale:
                self.watcher.show(results, self.pool, self.journal.progress(), self.tracker)

    def _steered(self) -> object:
        """Changes when another terminal cancels or retries."""
        return self.pool.ledger.edition, self.layout.read_cancelled()

    def _spent(self, plan: Plan) -> set[Digest]:
        saved = digests_in(self.pool.ledger.snapshots())
        self._saved = {digest for digest in self._saved if digest in self.pool.blobs} | saved
        return (plan.spent | self._saved) - plan.needed - saved
