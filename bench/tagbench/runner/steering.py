"""Stopping a study, cancelling and retrying its runs, and reading its logs, from any terminal."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.runner.run_patterns import matching_texts
from tagbench.store.layout import Layout
from tagbench.store.ledger import read_ledger
from tagbench.store.status import RunStatus, read_status
from tagbench.sweep.ledger_state import Retraining
from tagpool.ledger import Ledger


def stop(directory: Path | str) -> bool:
    """Ask the study's `run` command to stop, as Ctrl-C would. Gives False if the study is not running."""
    layout = Layout(directory)
    layout.check()
    if not layout.is_busy:
        return False
    layout.stop.touch()
    return True


def cancel(directory: Path | str, pattern: str) -> list[str]:
    """Cancel the unfinished runs whose names match, and give their names. The rest of the study goes on."""
    layout = Layout(directory)
    runs = _matching_runs(directory, pattern)
    names = [run.name for run in runs if run.status in {"waiting", "running"}]
    layout.write_cancelled(layout.read_cancelled() | set(names))
    return names


def retry(directory: Path | str, pattern: str = "") -> list[str]:
    """Try again the matching runs that were cancelled or have a failed job, even a probe. Gives their names."""
    layout = Layout(directory)
    matching = _matching_runs(directory, pattern)
    with read_ledger(layout) as ledger:
        failed_jobs = set(ledger.ids("failed"))
    cancelled = layout.read_cancelled()

    runs = []
    for run in matching:
        has_failed = run.status == "failed" or not failed_jobs.isdisjoint(run.jobs)
        if has_failed or run.name in cancelled:
            runs.append(run)
    names = [run.name for run in runs]

    layout.write_cancelled(cancelled - set(names))
    if failed_jobs:
        with closing(Ledger(layout.ledger)) as ledger:
            ledger.retry(failed_jobs & _job_ids(runs))
    return names


def retraining_of(directory: Path | str, retrain: bool, restore: Iterable[str]) -> Retraining:
    """What `run --retrain` and `run --restore RUN` allow."""
    names = {run.name for pattern in restore for run in _matching_runs(directory, pattern)}
    return Retraining(where_needed=retrain, restored=names)


def logs(directory: Path | str, pattern: str = "", lines: int = 20) -> Iterator[str]:
    """The last matching lines of each log, and then the traceback of every failed attempt of the matching runs."""
    layout = Layout(directory)
    layout.check()
    yield from _ends_of_logs(layout, pattern, lines)
    yield from _tracebacks(layout, pattern, _matching_runs(directory, pattern))


def _ends_of_logs(layout: Layout, pattern: str, count: int) -> Iterator[str]:
    for path in sorted(layout.logs.glob("*.log")):
        lines = path.read_text("utf-8", "replace").splitlines()
        wanted = matching_texts(pattern, lines)
        matching = [line for line in lines if line in wanted]
        if matching:
            yield "\n".join([f"== {path}", *matching[-count:], ""])


def _tracebacks(layout: Layout, pattern: str, runs: list[RunStatus]) -> Iterator[str]:
    """The failed attempts at the jobs of these runs, or at any job if there is no pattern. Repeats are left out."""
    names = {run.name for run in runs}
    job_ids = _job_ids(runs)  # Runs can share a job, whose label names only one of them.
    with read_ledger(layout) as ledger:
        for failure in dict.fromkeys(ledger.failures()):
            entry = ledger.entry(failure.id)
            if entry is None:
                continue
            if not pattern or failure.id in job_ids or _is_label_of(entry.job.label, names):
                job = f"{entry.job.kind} {entry.job.label}"
                yield f"== {job} crashed on {failure.machine}, and is now {entry.state}\n{failure.error}"


def _matching_runs(directory: Path | str, pattern: str) -> list[RunStatus]:
    """The study's runs whose names match. A pattern that matches none is a mistake."""
    runs = read_status(directory).runs
    names = matching_texts(pattern, [run.name for run in runs])
    if pattern and not names:
        raise UsageError(f"no run's name has {pattern} in it: `tagbench status {directory} --runs` lists them")
    return [run for run in runs if run.name in names]


def _job_ids(runs: list[RunStatus]) -> set[str]:
    """The running and failed jobs of these runs."""
    return {id for run in runs for id in run.jobs}


def _is_label_of(label: str, names: set[str]) -> bool:
    """Whether a job's label names one of these runs, or such a run's model for one domain."""
    return any(label == name or label.startswith(f"{name}.") for name in names)
