"""`run`: from a study to its report."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.report.writing import write_results
from tagbench.runner.local_pool import local_pool
from tagbench.runner.pool import Pool
from tagbench.runner.shared_pool import shared_pool
from tagbench.runner.status_updates import StatusUpdates
from tagbench.runner.steering import retraining_of
from tagbench.runner.sweep import Sweep, serve_or_stop
from tagbench.store.layout import Layout
from tagbench.store.results import Results, read_results
from tagbench.store.retraining import refuse_retraining
from tagbench.store.status import Status
from tagbench.store.updating import updating
from tagbench.store.upkeep import clear_orphans
from tagbench.study.options import Precision
from tagbench.study.schema import Study
from tagbench.tracking.background import Tracker
from tagbench.tracking.reporting import remember_pool
from tagpool.joining import read_join
from tagpool.ledger import Ledger


def run(
    study: Study,
    out: Path | str,
    *,
    workers: int | None = None,
    pool: Path | str | None = None,
    watch: Callable[[Status], None] = lambda status: None,
    replace: bool = False,
    retrain: bool = False,
    restore: Sequence[str] | str = (),
) -> Results:
    """Do whatever the study still needs in `out`, and write its report. `watch` hears of progress.

    It runs on this machine's `workers`, or on the pool whose join file is `pool`. After an interruption,
    calling it again resumes. A study that would set finished runs in `out` aside is refused, unless `replace`
    is true. One that needs weights which `keep_weights: chosen` has removed is refused, unless `retrain` is true.
    The runs that match `restore` are trained again if their weights were removed, and keep them for now.
    """
    if workers and pool:
        raise UsageError("--workers is for this machine alone: a pool has the workers that have joined it")
    join = read_join(pool) if pool else None
    layout = Layout(out)
    retraining = retraining_of(out, retrain, [restore] if isinstance(restore, str) else restore)
    status = StatusUpdates(study, layout, watch)
    with (
        updating(layout, study, replace, status.say) as update,
        closing(Ledger(layout.ledger)) as ledger,
        Tracker(layout, join.mlflow if join else None) as tracker,
    ):
        update.check_weights(retraining)
        layout.stop.unlink(missing_ok=True)
        # The study may have changed, so nothing is handed out before it is planned.
        ledger.move(ledger.ids("queued"), "unwanted")
        sweep = None
        try:
            with shared_pool(layout, ledger, join) if join else local_pool(layout, ledger, workers) as opened:
                if not update.precision:
                    update.prepare()  # While the workers start.
                    update.automatic = _best_precision(layout, opened, status)
                    update.check()
                manifest = update.write(is_running=True)
                if pool:
                    remember_pool(layout, Path(pool))
                ledger.move(ledger.ids("failed"), "unwanted")  # They get fresh tries.
                sweep = Sweep(layout, manifest, opened, status, tracker, retraining)
                sweep.run()
        finally:
            if sweep:
                sweep.close()
        clear_orphans(layout, ledger)
        status.say("Writing the report", None)
        results = read_results(layout)
        write_results(results)
        status.say("Updating MLflow", None)
        tracker.finish(results)
        # Only now may it have turned out that a cell is chosen whose weights are gone.
        refuse_retraining(results, "so it has stopped after all the work that it could do without them")
        status.finish(tracker.problems)
    return results


def _best_precision(layout: Layout, pool: Pool, status: StatusUpdates) -> Precision:
    """What `auto` means with these workers. A directory decides that once, so that its runs never differ in it."""
    while not pool.has_gathered:
        status.wait_for_workers(pool)
        serve_or_stop(layout, pool)
    return "bf16" if all("bf16" in worker.features for worker in pool.workers) else "fp32"
