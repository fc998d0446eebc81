"""`run --detach`: running a study in a process that outlasts the terminal."""

import subprocess
import sys
import time
from argparse import Namespace

from tagbench.cli.display import live_progress, live_status
from tagbench.runner.steering import retraining_of
from tagbench.store.layout import Layout
from tagbench.store.status import EVALUATING, TRAINING, WAITING, read_status
from tagbench.store.updating import updating
from tagbench.study.schema import Study

POLL_SECONDS = 0.3


def run_in_background(study: Study, options: Namespace) -> int:
    """Start `tagbench run` as a new process, and wait for the end of its set-up, so that an early error is seen."""
    layout = Layout(options.directory)
    retraining = retraining_of(layout.root, options.retrain, options.restore)
    with live_progress() as progress, updating(layout, study, options.replace, progress) as update:
        update.check_weights(retraining)
        layout.status.unlink(missing_ok=True)  # An earlier run's status must not be taken for the new one's.
    layout.logs.mkdir(exist_ok=True)
    log = layout.logs / "run.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            _run_command(options), stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    _wait_for_set_up(process, layout)
    if process.returncode:
        print(log.read_text("utf-8"), end="", file=sys.stderr)
        return process.returncode
    print(f"Running in the background. Follow it with: tagbench status {layout.root} --watch")
    return 0


def _run_command(options: Namespace) -> list[str]:
    """The user's command without `--detach`. Python's `-P` keeps the current folder out of the import path."""
    command = [sys.executable, "-P", "-m", "tagbench", "run", f"--out={options.directory}"]
    if options.workers:
        command.append(f"--workers={options.workers}")
    if options.pool:
        command.append(f"--pool={options.pool}")
    command += [f"--set={setting}" for setting in options.set]
    if options.replace:
        command.append("--replace")
    if options.retrain:
        command.append("--retrain")
    command += [f"--restore={pattern}" for pattern in options.restore]
    return [*command, "--", str(options.study)]


def _wait_for_set_up(process: subprocess.Popen[bytes], layout: Layout) -> None:
    """Show the study's status until it needs only workers to go on, or until the process ends."""
    with live_status() as show:
        while process.poll() is None:
            if layout.status.exists():
                status = read_status(layout.root)
                show(status)
                if status.activity in (WAITING, TRAINING, EVALUATING):
                    return
            time.sleep(POLL_SECONDS)
