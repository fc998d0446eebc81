"""What the terminal shows: live on a terminal, and as plain lines elsewhere."""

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

PLAIN_SECONDS = 5


def console(stderr: bool = False) -> Console:
    """Names and paths are text, never rich's markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_table(caption: str, heading: Sequence[str], rows: Iterable[Sequence[str]], numbers: range = range(0)) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, padding=(0, 1))
    for column, title in enumerate(heading):
        table.add_column(title, justify="right" if column in numbers else "left")
    for row in rows:
        table.add_row(*row)
    output = console()
    output.width = max(output.width, output.measure(table, options=output.options.update_width(1000)).maximum)
    output.print(f"{caption}\n", table, "", sep="\n")


def status_line(status: Status) -> str:
    parts = [
        status.activity + (f" {status.fraction:.0%}" if status.fraction is not None and status.fraction < 1 else "")
    ]
    if status.seconds_left is not None:
        parts.append(f"about {duration(status.seconds_left)} left")
    if status.runs:
        parts.append("runs: " + ", ".join(f"{count} {name}" for name, count in sorted(status.counts.items())))
    return " | ".join(parts)


def status_details(status: Status, limit: int | None = None) -> list[str]:
    workers = [f"  {worker.machine}, {worker.device}: {worker.doing}" for worker in status.workers]
    if limit and len(workers) > limit:
        workers[limit:] = [f"  and {len(workers) - limit} more workers"]
    return [*workers, *status.warnings]


def _view(status: Status) -> RenderableType:
    bar = ProgressBar(total=None if status.fraction is None else 1, completed=status.fraction or 0, width=50)
    lines = [status_line(status), *status_details(status, limit=12)]
    return Group(bar, Text(), *(Text(line, no_wrap=True, overflow="ellipsis") for line in lines))


@contextmanager
def live_status() -> Iterator[Callable[[Status], None]]:
    output = console(stderr=True)
    output.file = sys.stderr  # So that progress still shows while a library's own output is redirected.
    if output.is_terminal:
        output.soft_wrap = False
        with Live(console=output, transient=True, refresh_per_second=4) as live:
            yield lambda status: live.update(_view(status))
        return

    last, changed, over = Status(study="", activity=""), threading.Event(), threading.Event()

    def repeat() -> None:
        """So that a long step is not taken for a hang."""
        while not over.wait(PLAIN_SECONDS):
            if last.activity and not changed.is_set():
                output.print(status_line(last))
            changed.clear()

    def show(status: Status) -> None:
        nonlocal last
        if status.activity != last.activity:
            output.print(status_line(status))
            changed.set()
        for warning in set(status.warnings) - set(last.warnings):
            output.print(warning)
        last = status

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield show
    finally:
        over.set()


@contextmanager
def live_progress() -> Iterator[Progress]:
    with live_status() as show:
        yield lambda activity, fraction: show(Status(study="", activity=activity, fraction=fraction))
