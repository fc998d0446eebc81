"""Printing tables and a study's status. The status is redrawn in place on a terminal, and is plain lines elsewhere."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from tagbench.common.progress import Progress, duration
from tagbench.store.status import Status

REPEAT_SECONDS = 5  # Between two plain lines about the same activity.
MAX_WORKERS_SHOWN = 12  # On a terminal.
MAX_TABLE_WIDTH = 1000


def console(stderr: bool = False) -> Console:
    """A console that prints text as it is, so that brackets in a name or a path are not read as rich's markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_table(caption: str, heading: Sequence[str], rows: Iterable[Sequence[str]], numbers: range = range(0)) -> None:
    """Print a table at its full width, even on a narrower terminal. The columns in `numbers` are aligned right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, padding=(0, 1))
    for column, title in enumerate(heading):
        table.add_column(title, justify="right" if column in numbers else "left")
    for row in rows:
        table.add_row(*row)
    output = console()
    wide = output.options.update_width(MAX_TABLE_WIDTH)
    table_width = output.measure(table, options=wide).maximum
    output.width = max(output.width, table_width)
    output.print(f"{caption}\n", table, "", sep="\n")


def status_line(status: Status) -> str:
    """The status in one line, as in `Training 40% | about 3 min left | runs: 2 finished, 4 running`."""
    parts = [status.activity]
    if status.fraction is not None and status.fraction < 1:
        parts[0] += f" {status.fraction:.0%}"
    if status.seconds_left is not None:
        parts.append(f"about {duration(status.seconds_left)} left")
    if status.runs:
        counts = ", ".join(f"{count} {name}" for name, count in sorted(status.counts.items()))
        parts.append(f"runs: {counts}")
    return " | ".join(parts)


def status_details(status: Status, limit: int | None = None) -> list[str]:
    """A line for each worker, up to `limit` of them, and then the warnings."""
    workers = [f"  {worker.machine}, {worker.device}: {worker.doing}" for worker in status.workers]
    if limit and len(workers) > limit:
        workers = [*workers[:limit], f"  and {len(workers) - limit} more workers"]
    return [*workers, *status.warnings]


@contextmanager
def live_status() -> Iterator[Callable[[Status], None]]:
    """Gives a function that shows a status on standard error."""
    output = console(stderr=True)
    output.file = sys.stderr  # So that progress still shows while a library's own output is redirected.
    if output.is_terminal:
        output.soft_wrap = False
        with Live(console=output, transient=True, refresh_per_second=4) as live:
            yield lambda status: live.update(_bar_and_lines(status))
    else:
        with _PlainStatus(output) as plain:
            yield plain.show


@contextmanager
def live_progress() -> Iterator[Progress]:
    """Gives a function that shows an activity, and the fraction of it that is done, on standard error."""
    with live_status() as show:
        yield lambda activity, fraction: show(Status(study="", activity=activity, fraction=fraction))


def _bar_and_lines(status: Status) -> RenderableType:
    """The status as a terminal shows it: a progress bar, and under it lines that are cut at the terminal's edge."""
    if status.fraction is None:
        bar = ProgressBar(total=None, width=50)  # Without a total, it pulses.
    else:
        bar = ProgressBar(total=1, completed=status.fraction, width=50)
    lines = [status_line(status), *status_details(status, limit=MAX_WORKERS_SHOWN)]
    texts = [Text(line, no_wrap=True, overflow="ellipsis") for line in lines]
    return Group(bar, Text(), *texts)


class _PlainStatus:
    """The status for a file or a pipe: a line for each new activity and warning.

    A thread repeats the line while an activity lasts, so that a long step does not look like a hang.
    """

    def __init__(self, output: Console) -> None:
        self._output = output
        self._last = Status(study="", activity="")
        self._has_just_printed = threading.Event()
        self._is_closed = threading.Event()

    def __enter__(self) -> "_PlainStatus":
        threading.Thread(target=self._repeat, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed.set()

    def show(self, status: Status) -> None:
        if status.activity != self._last.activity:
            self._output.print(status_line(status))
            self._has_just_printed.set()
        for warning in set(status.warnings) - set(self._last.warnings):
            self._output.print(warning)
        self._last = status

    def _repeat(self) -> None:
        while not self._is_closed.wait(REPEAT_SECONDS):
            if self._last.activity and not self._has_just_printed.is_set():
                self._output.print(status_line(self._last))
            self._has_just_printed.clear()
