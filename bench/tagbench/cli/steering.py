"""Commands for a study that may be running: status, logs, cancel and retry."""

import time
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from tagbench.cli.display import live_status, print_table, status_details, status_line
from tagbench.store.status import Status, read_status

WATCH_SECONDS = 1  # Between two readings of `status --watch`.


def status(options: Namespace) -> None:
    """`tagbench status`: print how far a study has come."""
    current = read_status(options.directory)
    if options.watch:
        current = _watch(options.directory, current, as_json=options.json)
    if options.json:
        print(current.model_dump_json())
        return
    print(f"{current.study}: {status_line(current)}")
    for line in status_details(current):
        print(line)
    if options.runs:
        rows = [(run.name, run.status, str(run.epoch)) for run in current.runs]
        print_table("", ("Run", "Status", "Epochs"), rows)


def _watch(directory: Path, current: Status, as_json: bool) -> Status:
    """Keep showing the status until the study stops, and give its last status."""
    with live_status() as show:
        while current.active:
            if as_json:
                print(current.model_dump_json(), flush=True)
            else:
                show(current)
            time.sleep(WATCH_SECONDS)
            current = read_status(directory)
    return current


def logs(options: Namespace) -> None:
    """`tagbench logs`: print the end of each log, and the tracebacks of failed jobs."""
    from tagbench.runner import steering  # Here and below, so that `status` does not wait for it to load.

    _print_lines(steering.logs(options.directory, options.pattern), if_none="Nothing has been logged.")


def cancel(options: Namespace) -> None:
    """`tagbench cancel`: give up the runs that match a pattern, or without a pattern stop the study."""
    from tagbench.runner import steering

    if options.pattern:
        names = steering.cancel(options.directory, options.pattern)
        _print_lines([f"Cancelled {name}" for name in names], if_none="Those runs have ended already.")
        return
    was_running = steering.stop(options.directory)
    if was_running:
        print("The study is stopping. Its `run` command resumes it.")
    else:
        print("The study is not running.")


def retry(options: Namespace) -> None:
    """`tagbench retry`: let failed and cancelled runs be tried again."""
    from tagbench.runner import steering

    names = steering.retry(options.directory, options.pattern)
    _print_lines([f"Retrying {name}" for name in names], if_none="No run has failed or been cancelled.")
    if names and not read_status(options.directory).active:
        print("The study is not running: its `run` command takes them up.")


def _print_lines(lines: Iterable[str], if_none: str) -> None:
    text = "\n".join(lines)
    print(text if text else if_none)
