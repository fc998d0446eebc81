"""`tagbench doctor`: find out what this machine will do, and keep its speed for `tagbench plan`.

torch runs in a process of its own, as a worker's does. So a crash or a hang in it still ends in a diagnosis.
"""

import os
import platform
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from tagbench.cli.doctor.diagnosis import Diagnosis, Findings, Request
from tagbench.cli.doctor.privacy import anonymous
from tagbench.common.progress import Progress, silent
from tagbench.engine.workloads import ON_A_CPU, ON_A_GPU, Workload
from tagbench.sweep.speed import fitted_speed, installed_version, save_speed
from tagpool.devices import cores, processor
from tagpool.errors import PoolError
from tagpool.gpus import USE_THE_CPU, Gpu, driver_version, usable_gpus
from tagpool.processes import MIN_FREE

TIME_LIMIT = 110  # Seconds.
PROGRAM = "tagbench.cli.doctor.measuring"


def doctor(
    progress: Progress = silent, workloads: Sequence[Workload] | None = None, seconds: float = TIME_LIMIT
) -> Diagnosis:
    """Time some models on the first GPU that a worker could have, or else on one core, for at most so many seconds.

    A fault of the machine raises nothing, and is among the diagnosis's `problems`.
    """
    problems = []
    try:
        gpus = usable_gpus()
    except PoolError as error:
        problems.append(str(error))
        gpus = []
        workloads = ()  # No study would start, so only torch's build is looked up.
    gpu = gpus[0] if gpus else None
    if workloads is None:
        workloads = ON_A_GPU if gpu else ON_A_CPU
    findings = _measure(workloads, gpu, seconds, progress)
    problems += findings.problems
    return Diagnosis(
        versions={"Python": platform.python_version()}
        | {package: installed_version(package) for package in ("tagbench", "OpenNMT-py", "numba")},
        system=f"{platform.system()} {platform.machine()}",
        cpu=processor().name,
        cores=cores(),
        driver=driver_version(),
        gpus=tuple(gpus),
        workloads=tuple(workloads),
        findings=findings,
        problems=tuple(problems),
        saving="nothing, because of the problem below" if problems else _save(findings, gpu),
    )


def _measure(workloads: Sequence[Workload], gpu: Gpu | None, seconds: float, progress: Progress) -> Findings:
    """Run `measuring.py` in the environment of a worker, and give all that it finds within the time."""
    progress("Loading torch", None)
    findings = Findings()
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": gpu.uuid if gpu else "", "OMP_NUM_THREADS": "1"}
    with TemporaryDirectory(prefix="tagbench-") as folder:
        request = Request(workloads=tuple(workloads), gpu=gpu, folder=Path(folder))
        command = [sys.executable, "-P", "-m", PROGRAM, request.model_dump_json()]
        log = Path(folder) / "log"
        with (
            log.open("wb") as errors,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, env=environment) as process,
        ):
            assert process.stdout
            is_late = threading.Event()

            def stop() -> None:
                is_late.set()
                process.kill()

            timer = threading.Timer(seconds, stop)
            timer.start()
            try:
                for line in process.stdout:
                    with suppress(ValidationError):  # A library has printed something.
                        findings = Findings.model_validate_json(line)
                        progress(findings.activity, None)
                process.wait()
            finally:
                timer.cancel()
                process.kill()
        last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]

    if findings.is_complete or (is_late.is_set() and findings.outcomes):
        return findings
    if is_late.is_set():
        problem = f"nothing was measured in {seconds:.0f} s. Try again when the machine is idle"
    else:
        status = process.returncode
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        cause = f"{ending}: {anonymous(last_words)}" if last_words else ending
        problem = f"the process ended early ({cause}). Check the free memory and install tagbench again"
    way_out = f", or {USE_THE_CPU}" if gpu else ""
    return findings.with_problem(f"{findings.activity}: {problem}{way_out}")


def _save(findings: Findings, gpu: Gpu | None) -> str:
    """Keep the speed of the LSTMs for `plan`, and say what became of it."""
    timings = {
        outcome.workload: outcome.timing
        for outcome in findings.outcomes
        if outcome.timing and outcome.asks_for_tuned and outcome.workload.model.is_plain_lstm
    }
    if not timings or findings.precision is None:
        return "nothing, since no LSTM was timed"
    if gpu and gpu.free < MIN_FREE:
        return f"nothing, since GPU {gpu.number} is in use by someone else"
    try:
        save_speed(fitted_speed(timings, findings.precision), gpu)
    except OSError as error:
        return f"nothing: {error.strerror}. Set TAGBENCH_CACHE to a folder that you can write to"
    return "this speed, for `tagbench plan`"
