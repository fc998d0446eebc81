"""`run`: from a study to its report."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tagbench.directory import Journal, Manifest, Results, prepare_in, results_of, write_manifest
from tagbench.errors import UsageError
from tagbench.layout import Layout
from tagbench.pool import Pool, local_pool
from tagbench.report.writing import write_report
from tagbench.status import Status
from tagbench.study.schema import Study
from tagbench.tracking.background import Tracker
from tagbench.watching import Watcher
from tagpool.blobs import Digest
from tagpool.ledger import Ledger
from tagpool.worker import Pace

LOOK_SECONDS = 0.5
REFRESH_SECONDS = 10  # Between plans when no job ends, to bring the curves up to date.


def run(
    study: Study, out: Path | str, *, workers: int | None = None, watch: Callable[[Status], None] = lambda status: None
) -> Results:
    """Do whatever the study still needs in `out`, and write its report. `watch` hears of progress.

    On KeyboardInterrupt the workers save where they are and stop; calling again resumes.
    """
    layout = Layout(out)
    layout.create()
    with layout.exclusive(), closing(Ledger(layout.ledger)) as ledger, Tracker(layout) as tracker:
        layout.stop.unlink(missing_ok=True)
        ledger.move(ledger.ids("queued"), "unwanted")  # Until the plan says otherwise: the study may have changed.
        watcher = Watcher(study, layout, watch, tracker)
        with local_pool(layout, ledger, workers, Pace()) as pool:
            manifest = prepare_in(layout, study, watcher.say)
            ledger.retry(ledger.ids("failed"))
            results = _Sweep(layout, manifest, pool, watcher, tracker).finish()
        watcher.say("Writing the report", None)
        write_report(results)
        watcher.say("Updating MLflow", None)
        tracker.finish(results)
        watcher.finish()
    return results


class _Sweep:
    """Plans, and plans again whenever a job ends, until no job is left."""

    def __init__(self, layout: Layout, manifest: Manifest, pool: Pool, watcher: Watcher, tracker: Tracker) -> None:
        self.layout, self.manifest, self.pool, self.watcher, self.tracker = (layout, manifest, pool, watcher, tracker)
        self.ledger = pool.coordinator.dispatcher.ledger
        self.journal = Journal(self.ledger, pool.blobs)
        self._saved: set[Digest] = set()  # The files of snapshots, which later ones replace.

    def finish(self) -> Results:
        self._settle_precision()
        while True:
            steered, planned = self._steered(), time.monotonic()
            results = results_of(self.layout, self.manifest, self.journal)
            self.pool.coordinator.want(results.plan.jobs)
            self._delete_spent(results)
            self.watcher.show(results, self.pool, self.journal.progress())
            if not self.ledger.ids("queued", "running"):
                return results
            self.tracker.update(results)
            while not self._serve() and self._steered() == steered and time.monotonic() - planned < REFRESH_SECONDS:
                self._check_features()
                self.watcher.show(results, self.pool, self.journal.progress())

    def _steered(self) -> object:
        """Changes when another terminal cancels or retries."""
        return self.ledger.edition, self.layout.read_cancelled()

    def _serve(self) -> bool:
        if self.layout.stop.exists():
            self.layout.stop.unlink()
            self.ledger.want([])
            self.pool.serve(2 * Pace().heartbeat if not self.pool.crew else 0)
            raise KeyboardInterrupt
        return self.pool.serve(LOOK_SECONDS)

    def _settle_precision(self) -> None:
        """`auto` is decided once for a directory, so that runs which are compared never differ in it."""
        wanted = self.manifest.study.precision
        precision = self.manifest.precision if wanted == "auto" else wanted
        if precision is None:
            peers, crew = self.pool.coordinator.dispatcher.peers, self.pool.crew
            while not peers or (crew and not set(crew.names) <= set(peers)):
                self.watcher.say("Waiting for a free GPU" if crew and not crew.names else "Waiting for workers", None)
                self._serve()
            precision = "bf16" if all("bf16" in peer.profile.features for peer in peers.values()) else "fp32"
        self.manifest = self.manifest.model_copy(update={"precision": precision})
        write_manifest(self.layout, self.manifest)

    def _check_features(self) -> None:
        peers, crew = self.pool.coordinator.dispatcher.peers, self.pool.crew
        all_here = crew and len(peers) >= len(crew.slots)
        has_bf16 = any("bf16" in peer.profile.features for peer in peers.values())
        if all_here and not has_bf16 and any(entry.job.needs for entry in self.ledger.entries("queued")):
            raise UsageError("the study runs in bf16, which this machine lacks: use --set precision=fp32")

    def _delete_spent(self, results: Results) -> None:
        saved = {blob for snapshot in self.journal.snapshots().values() for blob in snapshot.blobs}
        for digest in (results.plan.spent | self._saved) - results.plan.needed - saved:
            self.pool.blobs.remove(digest)
        self._saved = saved
