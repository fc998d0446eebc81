"""Cancelling, retrying and reading the logs of a study, from any terminal."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.store.layout import Layout
from tagbench.store.ledger import read_ledger
from tagbench.store.status import RunStatus, read_status
from tagpool.ledger import Ledger

_PATTERN_PART = re.compile(r"\[[^\]]+\]|.", re.DOTALL)


def _search(pattern: str, texts: Sequence[str]) -> set[str]:
    """The texts that have the pattern in them, where `*` is any text.

    A number matches only whole, so `seed1` is not in `seed10`, nor `0.01` in `0.015`. So does a word, if it is
    anywhere as a whole: `rnn` then leaves `brnn` alone.
    """
    parts = _PATTERN_PART.findall(pattern)
    translated = "".join(fnmatch.translate(part).removesuffix(r"\Z") for part in parts)
    if re.match(r"\d", pattern):
        translated = rf"(?<!\d)(?<!\d\.){translated}"
    if re.search(r"[\d\]?]$", pattern):
        translated += r"(?!\d|\.\d|e[-+]\d)"
    before = r"(?<![^\W\d])" if pattern[:1].isalpha() else ""
    after = r"(?![^\W\d])" if pattern[-1:].isalpha() else ""
    whole_words = {text for text in texts if re.search(before + translated + after, text)}
    return whole_words or {text for text in texts if re.search(translated, text)}


def _matching(directory: Path | str, pattern: str) -> list[RunStatus]:
    runs = read_status(directory).runs
    names = _search(pattern, [run.name for run in runs])
    if pattern and not names:
        raise UsageError(f"no run's name has {pattern} in it: `tagbench status {directory} --runs` lists them")
    return [run for run in runs if run.name in names]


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
    """Give fresh tries to cancelled runs and to those with a failed job, even a probe. Gives their names."""
    layout, matching = Layout(directory), _matching(directory, pattern)
    with read_ledger(layout) as ledger:
        failed = ledger.ids("failed").keys()
    cancelled = layout.read_cancelled()
    runs = [run for run in matching if run.status == "failed" or run.name in cancelled or failed & set(run.jobs)]
    layout.write_cancelled(cancelled - {run.name for run in runs})
    if failed:
        with closing(Ledger(layout.ledger)) as ledger:
            ledger.retry(failed & {id for run in runs for id in run.jobs})
    return [run.name for run in runs]


def logs(directory: Path | str, pattern: str = "", lines: int = 20) -> Iterator[str]:
    """The end of each log, and then the traceback of every failed attempt."""
    layout = Layout(directory)
    layout.check()
    for path in sorted(layout.logs.glob("*.log")):
        text = path.read_text("utf-8", "replace").splitlines()
        wanted = _search(pattern, text)
        if tail := [line for line in text if line in wanted][-lines:]:
            yield "\n".join([f"== {path}", *tail, ""])
    runs = _matching(directory, pattern)
    names = {run.name for run in runs}
    shared = {id for run in runs for id in run.jobs}  # A job is labelled with one run only.
    with read_ledger(layout) as ledger:
        for failure in dict.fromkeys(ledger.failures()):
            entry = ledger.entry(failure.id)
            if entry and (not pattern or failure.id in shared or _is_of(entry.job.label, names)):
                job = f"{entry.job.kind} {entry.job.label}"
                yield f"== {job} crashed on {failure.machine}, and is now {entry.state}\n{failure.error}"


def _is_of(label: str, names: set[str]) -> bool:
    """Whether a job's label is one of these runs, or its model for one domain."""
    return any(label == name or label.startswith(f"{name}.") for name in names)
