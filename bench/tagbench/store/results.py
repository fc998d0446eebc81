"""The ledger as the planner reads it, and the study as it then stands."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from tagbench.common.values import Frozen
from tagbench.data.prepared import Data
from tagbench.engine.checkpoint import Checkpoint
from tagbench.jobs.registry import KINDS
from tagbench.store.layout import Layout
from tagbench.store.ledger import lost_ledger, read_ledger
from tagbench.store.manifest import Manifest, read_manifest
from tagbench.study.schema import Study
from tagbench.sweep.plan import Plan, plan
from tagbench.sweep.runs import Record, Status
from tagpool.blobs import Blobs, Digest
from tagpool.ledger import Ledger


@dataclass(frozen=True)
class Results:
    """A study as it stands."""

    layout: Layout
    study: Study
    data: Data
    plan: Plan
    seconds: float  # That workers have spent on finished jobs.

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.layout.blobs)


class Journal:
    """Reads a ledger into typed values, each result only once."""

    def __init__(self, ledger: Ledger, has: Callable[[Digest], bool]) -> None:
        self.ledger, self._has = ledger, has
        self.seconds = 0.0
        self._results: dict[str, Frozen] = {}
        self._serial = 0

    def record(self, cancelled: Collection[str]) -> Record:
        for serial, id, kind, result, seconds in self.ledger.results(after=self._serial):
            self._results[id] = KINDS[kind].result.model_validate(result)
            self._serial, self.seconds = serial, self.seconds + seconds
        states: dict[str, Status] = {}
        for state in ("running", "failed"):
            states |= dict.fromkeys(self.ledger.ids(state), state)
        return Record(self._results, self._has, states, cancelled, self.ledger.snapshots())

    def snapshots(self) -> dict[str, Checkpoint]:
        return {id: Checkpoint.model_validate(snapshot) for id, snapshot in self.ledger.snapshots().items()}

    def progress(self) -> dict[str, Checkpoint]:
        """How far each unfinished training job has come."""
        running = [entry for entry in self.ledger.entries("running") if entry.progress]
        return self.snapshots() | {entry.job.id: Checkpoint.model_validate(entry.progress) for entry in running}


def read_record(layout: Layout, journal: Journal) -> Record:
    """What the planner needs to know. Text that was damaged inside a sound database shows only as it is parsed."""
    cancelled = layout.read_cancelled()
    try:
        return journal.record(cancelled)
    except (ValueError, KeyError):
        raise lost_ledger(layout, "damaged") from None


def results_of(layout: Layout, manifest: Manifest, journal: Journal) -> Results:
    record = read_record(layout, journal)
    current = plan(manifest.study, manifest.data, manifest.precision or "fp32", record)
    progress = journal.progress()
    for run in current.everything:
        run.live = next((progress[id] for id in run.jobs if id in progress and not (run.parts or run.is_orphan)), None)
    return Results(layout, manifest.study, manifest.data, current, journal.seconds)


def stored_results(layout: Layout, manifest: Manifest) -> Results:
    """What the directory's ledger holds of the study in `manifest`."""
    with read_ledger(layout) as ledger:
        return results_of(layout, manifest, Journal(ledger, has=lambda digest: True))  # Only `run` remakes blobs.


def load_results(directory: Path | str) -> Results:
    """The runs and scores of a study, finished or not. It changes nothing in the directory."""
    layout = Layout(directory)
    return stored_results(layout, read_manifest(layout))
