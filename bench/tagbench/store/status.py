"""How a running study stands. `run` keeps it in a small file, so that looking costs nothing."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from tagbench.common.values import Frozen
from tagbench.store.layout import Layout

if TYPE_CHECKING:
    from tagbench.sweep.plan import Plan

WAITING = "Waiting for workers"


class WorkerStatus(Frozen):
    name: str
    machine: str
    device: str
    doing: str


class RunStatus(Frozen):
    name: str
    status: str
    epoch: int
    jobs: tuple[str, ...]  # The ids of those that it waits for.


class Status(Frozen):
    study: str
    activity: str
    fraction: float | None = None
    seconds_left: float | None = None
    active: bool = True
    runs: tuple[RunStatus, ...] = ()
    workers: tuple[WorkerStatus, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def counts(self) -> Counter[str]:
        return Counter(run.status for run in self.runs)


def run_statuses(plan: "Plan", running: Collection[str]) -> tuple[RunStatus, ...]:
    """How each run stands. `running` has the ids of the jobs that workers have now."""
    statuses = []
    for run in plan.runs + plan.helpers:
        status = run.status
        if not run.is_settled:
            status = "running" if any(id in running for id in run.jobs) else "waiting"
        statuses.append(RunStatus(name=run.name, status=status, epoch=len(run.latest.curve), jobs=tuple(run.jobs)))
    return tuple(statuses)


def read_status(directory: Path | str) -> Status:
    """The last that `run` said; if it is gone, with nothing shown as running."""
    layout = Layout(directory)
    layout.check()
    try:
        status = Status.model_validate_json(layout.status.read_bytes())
    except (FileNotFoundError, ValidationError):
        return _status_on_record(layout)
    if not status.active or layout.is_busy:
        return status
    runs = tuple(run.model_copy(update={"status": run.status.replace("running", "waiting")}) for run in status.runs)
    return Status(study=status.study, activity="Stopped", fraction=status.fraction, active=False, runs=runs)


def _status_on_record(layout: Layout) -> Status:
    """The status as the ledger gives it, for when its own file is missing or damaged."""
    from tagbench.store.manifest import stored_manifest  # These take longer to load than `status` takes.
    from tagbench.store.results import stored_results

    manifest, is_busy = stored_manifest(layout), layout.is_busy
    if not (manifest and manifest.has_run):
        return Status(study=layout.root.name, activity="Not started", active=is_busy)
    plan = stored_results(layout, manifest).plan
    activity = "Starting" if is_busy else "Stopped" if plan.jobs else "Finished"
    return Status(study=manifest.study.name, activity=activity, active=is_busy, runs=run_statuses(plan, running=()))
