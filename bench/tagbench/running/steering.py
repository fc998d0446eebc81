"""Cancelling, retrying and reading the logs of a study, from any terminal."""

from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

from tagbench.directory.layout import Layout
from tagbench.directory.status import RunStatus, read_status
from tagbench.errors import UsageError
from tagpool.ledger import Ledger


def _matching(directory: Path | str, pattern: str) -> list[RunStatus]:
    runs = [run for run in read_status(directory).runs if fnmatchcase(run.name, f"*{pattern}*")]
    if pattern and not runs:
        raise UsageError(f"no run's name has {pattern} in it: `tagbench status {directory} --runs` lists them")
    return runs


def stop(directory: Path | str) -> bool:
    """Ask the study's `run` to stop, as Ctrl-C would. False if there is none."""
    layout = Layout(directory)
    layout.check()
    if is_busy := layout.is_busy:
        layout.stop.touch()
    return is_busy


def cancel(directory: Path | str, pattern: str) -> list[str]:
    """Cancel the unfinished runs whose names match, and give their names. The rest of the study goes on."""
    runs = _matching(directory, pattern)
    layout = Layout(directory)
    names = [run.name for run in runs if run.status in {"waiting", "running"}]
    layout.write_cancelled(layout.read_cancelled() | set(names))
    return names


def retry(directory: Path | str, pattern: str = "") -> list[str]:
    """Give failed and cancelled runs fresh tries, and give their names."""
    layout, matching = Layout(directory), _matching(directory, pattern)
    cancelled = layout.read_cancelled()
    runs = [run for run in matching if run.status == "failed" or run.name in cancelled]
    layout.write_cancelled(cancelled - {run.name for run in runs})
    with closing(Ledger(layout.ledger)) as ledger:
        ledger.retry(ledger.ids("failed").keys() & {id for run in runs for id in run.jobs})
    return [run.name for run in runs]


def logs(directory: Path | str, pattern: str = "", lines: int = 20) -> Iterator[str]:
    """The end of each log, and then the traceback of every failed attempt."""
    layout = Layout(directory)
    layout.check()
    for path in sorted(layout.logs.glob("*.log")):
        text = path.read_text("utf-8", "replace").splitlines()
        if tail := [line for line in text if fnmatchcase(line, f"*{pattern}*")][-lines:]:
            yield "\n".join([f"== {path}", *tail, ""])
    shared = {id for run in _matching(directory, pattern) for id in run.jobs}  # A job is labelled with one run only.
    with closing(Ledger(layout.ledger)) as ledger:
        for failure in dict.fromkeys(ledger.failures()):
            entry = ledger.entry(failure.id)
            if entry and (failure.id in shared or fnmatchcase(entry.job.label, f"*{pattern}*")):
                job = f"{entry.job.kind} {entry.job.label}"
                yield f"== {job} crashed on {failure.machine}, and is now {entry.state}\n{failure.error}"
