"""How a study stands. Looking loads little: `run` keeps a small file, and the record has a line for each run."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from tagbench.common.values import Frozen
from tagbench.store.layout import FORMAT, Layout
from tagbench.store.record import UnreadableRecord, read_record

WAITING, TRAINING, EVALUATING = "Waiting for workers", "Training", "Translating and scoring"


class WorkerStatus(Frozen):
    name: str
    machine: str
    device: str
    doing: str


class RunStatus(Frozen):
    name: str
    status: str
    epoch: int  # How many it has finished.
    jobs: tuple[str, ...]  # The ids of its running and its failed jobs.


class Status(Frozen):
    """What a study is doing."""

    study: str
    activity: str
    fraction: float | None = None  # Of the activity, where that is known.
    seconds_left: float | None = None
    active: bool = True  # Some process is working on it.
    runs: tuple[RunStatus, ...] = ()
    workers: tuple[WorkerStatus, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def counts(self) -> Counter[str]:
        """How many runs have each status."""
        return Counter(run.status for run in self.runs)


def read_status(directory: Path | str) -> Status:
    """The last that `run` said. If that process is gone, nothing is shown as running."""
    layout = Layout(directory)
    layout.check()
    status = _last_status(layout) or _status_of_results(layout)
    if not status.active or layout.is_busy:
        return status
    runs = tuple(run.model_copy(update={"status": run.status.replace("running", "waiting")}) for run in status.runs)
    return Status(study=status.study, activity="Stopped", fraction=status.fraction, active=False, runs=runs)


def _last_status(layout: Layout) -> Status | None:
    """`status.json` with the record's runs, or None if either cannot be read."""
    try:
        status = Status.model_validate_json(layout.status.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    if layout.format < FORMAT:  # There the file has the runs too.
        return status
    with suppress(UnreadableRecord), read_record(layout.record) as record:
        rows = record.statuses()
        runs = tuple(RunStatus(name=name, status=state, epoch=epoch, jobs=jobs) for name, state, epoch, jobs in rows)
        return status.model_copy(update={"runs": runs})
    is_being_prepared = status.active and not layout.manifest.exists()  # Until then a study has no record.
    return status if is_being_prepared else None


def _status_of_results(layout: Layout) -> Status:
    """The status as the study's results give it."""
    from tagbench.store.manifest import stored_manifest  # These take longer to load than `status` takes.
    from tagbench.store.opening import load_results

    manifest, is_busy = stored_manifest(layout), layout.is_busy
    has_run = manifest.has_run if manifest else layout.results.exists()
    if not has_run:
        return Status(study=layout.root.name, activity="Not started", active=is_busy)
    results = load_results(layout.root)
    runs = tuple(
        RunStatus(name=run.name, status=run.status, epoch=len(run.latest.curve), jobs=run.jobs)
        for run in (*results.runs, *results.helpers)
    )
    activity = "Starting" if results.has_work_left or is_busy else "Finished"  # `read_status` knows if it stopped.
    return Status(study=results.study.name, activity=activity, active=activity != "Finished", runs=runs)
