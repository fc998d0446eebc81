"""Commands that watch and steer: status, logs, cancel and retry."""

import time
from argparse import Namespace

from tagbench.cli.display import live_status, print_table, status_details, status_line
from tagbench.store.status import read_status


def status(options: Namespace) -> None:
    current = read_status(options.directory)
    if options.watch:
        with live_status() as show:
            while current.active:
                print(current.model_dump_json(), flush=True) if options.json else show(current)
                time.sleep(1)
                current = read_status(options.directory)
    if options.json:
        print(current.model_dump_json())
        return
    print(f"{current.study}: {status_line(current)}", *status_details(current), sep="\n")
    if options.runs:
        print_table("", ("Run", "Status", "Epochs"), [(run.name, run.status, str(run.epoch)) for run in current.runs])


def logs(options: Namespace) -> None:
    from tagbench.runner import steering

    print("\n".join(steering.logs(options.directory, options.pattern)) or "Nothing has been logged.")


def cancel(options: Namespace) -> None:
    from tagbench.runner import steering

    if options.pattern:
        print(
            "\n".join(f"Cancelled {name}" for name in steering.cancel(options.directory, options.pattern))
            or "Those runs have ended already."
        )
    elif steering.stop(options.directory):
        print("The study is stopping. Its `run` command resumes it.")
    else:
        print("The study is not running.")


def retry(options: Namespace) -> None:
    from tagbench.runner import steering

    names = steering.retry(options.directory, options.pattern)
    print("\n".join(f"Retrying {name}" for name in names) or "No run has failed or been cancelled.")
    if names and not read_status(options.directory).active:
        print("The study is not running: its `run` command takes them up.")
