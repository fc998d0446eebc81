"""How a running study stands. `run` keeps it in a small file, so that looking costs nothing."""

from collections import Counter
from pathlib import Path

from tagbench.directory.layout import Layout
from tagbench.study.options import Frozen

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


def read_status(directory: Path | str) -> Status:
    """The last that `run` said; if it is gone, with nothing shown as running."""
    layout = Layout(directory)
    layout.check()
    if not layout.status.exists():
        return Status(study=layout.root.name, activity="Not started", active=layout.is_busy)
    status = Status.model_validate_json(layout.status.read_bytes())
    if not status.active or layout.is_busy:
        return status
    runs = tuple(run.model_copy(update={"status": run.status.replace("running", "waiting")}) for run in status.runs)
    return Status(study=status.study, activity="Stopped", fraction=status.fraction, active=False, runs=runs)
