"""A study directory's contents: the study with its data, and the ledger as the planner reads it."""

import json
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tagbench.data import Data, data_files
from tagbench.errors import UsageError
from tagbench.files import write_file
from tagbench.jobs import Checkpoint
from tagbench.layout import Layout
from tagbench.preparing import prepare_data
from tagbench.progress import Progress, silent
from tagbench.study.options import Frozen, Precision
from tagbench.study.schema import Study
from tagbench.sweep.plan import Plan, plan
from tagbench.sweep.runs import Record, Status
from tagbench.wing import KINDS
from tagpool.blobs import Blobs, Digest, digests_in
from tagpool.ledger import Ledger


class Manifest(Frozen):
    study: Study
    data: Data
    precision: Precision | None = None  # What `auto` meant when the study first ran.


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


def read_manifest(layout: Layout) -> Manifest:
    layout.check()
    if not layout.manifest.exists():
        raise UsageError(f"{layout.root} has no data yet: `tagbench run` has not got that far")
    return Manifest.model_validate_json(layout.manifest.read_bytes())


def write_manifest(layout: Layout, manifest: Manifest) -> None:
    write_file(layout.manifest, manifest.model_dump_json().encode())


def prepare_in(layout: Layout, study: Study, progress: Progress) -> Manifest:
    """Make the data, and make this the directory's study. The caller holds the lock."""
    blobs = Blobs(layout.blobs)
    data = prepare_data(study, blobs, layout.cache, progress)
    if inside := [path for path in data.sources if Path(path).resolve().is_relative_to(layout.data.resolve())]:
        raise UsageError(f"{inside[0]} would be overwritten by the new slices: choose another --out")
    precision = read_manifest(layout).precision if layout.manifest.exists() else None
    manifest = Manifest(study=study, data=data, precision=precision)
    publish(layout, layout.data, data_files(data, blobs))
    write_manifest(layout, manifest)
    return manifest


def prepare(study: Study, out: Path | str, progress: Progress = silent) -> Data:
    """Cut the slices, learn the subwords, and write both to `out/data`."""
    layout = Layout(out)
    layout.create()
    with layout.exclusive():
        return prepare_in(layout, study, progress).data


def results_of(layout: Layout, manifest: Manifest, journal: Journal) -> Results:
    record = journal.record(layout.read_cancelled())
    current = plan(manifest.study, manifest.data, manifest.precision or "fp32", record)
    progress = journal.progress()
    for run in current.everything:
        run.live = next((progress[id] for id in run.jobs if id in progress and not run.parts), None)
    return Results(layout, manifest.study, manifest.data, current, journal.seconds)


def load_results(directory: Path | str) -> Results:
    """The runs and scores of a study, finished or not."""
    layout = Layout(directory)
    manifest = read_manifest(layout)
    with closing(Ledger(layout.ledger)) as ledger:
        return results_of(layout, manifest, Journal(ledger, has=lambda digest: True))  # Only `run` remakes blobs.


def publish(layout: Layout, folder: Path, files: Mapping[str, bytes]) -> None:
    """Make these the folder's generated files. Earlier ones go, and the user's own stay."""
    listing = layout.cache / f"{folder.name}-files.json"
    for name in set(json.loads(listing.read_bytes()) if listing.exists() else []) - set(files):
        stale = (folder / name).resolve()
        if stale.is_relative_to(folder.resolve()):
            stale.unlink(missing_ok=True)
            if stale.parent.is_dir() and not any(stale.parent.iterdir()):
                stale.parent.rmdir()
    write_file(listing, json.dumps(list(files)).encode())
    for name, content in files.items():
        write_file(folder / name, content)


def clear_orphans(layout: Layout, ledger: Ledger) -> None:
    """Remove the blobs that nothing names, such as those of a worker killed as it saved. None may be running."""
    ledger.drop_snapshots()
    cached = [json.loads(path.read_bytes()) for path in (*layout.cache.glob("*.json"), layout.manifest)]
    named = digests_in([cached, [result for *_, result, _ in ledger.results()], ledger.snapshots()])
    blobs = Blobs(layout.blobs)
    for digest in blobs.listing() - named:
        blobs.remove(digest)


def clear_scratch(layout: Layout) -> None:
    """Remove what killed workers left half written. None may be running."""
    for folder in layout.blobs.glob("scratch-*"):
        shutil.rmtree(folder, ignore_errors=True)
