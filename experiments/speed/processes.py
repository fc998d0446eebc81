"""Running and measuring commands."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tagbench.jobs.decode import Decode
from tagbench.jobs.train import Train
from tagpool.blobs import Blobs
from tagpool.devices import slots

ENVIRONMENT = dict(os.environ)  # Before the engine, if it is loaded here, adds settings that a peer should not get.
CORES = len(os.sched_getaffinity(0))
ON_GPU = slots()[0].gpu is not None  # Then both tools use the first one.
WARM_UP_LINES = 64  # Every tool translates so many before its clock starts.
# Processes, and threads in each.
LAYOUTS = ((1, 1),) if ON_GPU else tuple(dict.fromkeys([(1, CORES), (CORES, 1)]))

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Measured:
    output: str
    seconds: float
    megabytes: float  # Peak resident memory of the largest process.


def measure(program: str, *arguments: object, threads: int | None = None, **variables: str) -> Measured:
    """Run a program of this Python environment."""
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    environment = ENVIRONMENT | variables | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{output[-3000:]}")
    return Measured(output, seconds, usage.ru_maxrss / 1024)


def together(work: Callable[[Item], Result], items: Iterable[Item], at_once: int = CORES) -> list[Result]:
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(work, items))


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (heading, ["---"] * len(heading), *rows))


def run_job(job: Train | Decode, blobs: Blobs, threads: int, **variables: str) -> Any:
    """What `speed.ours` answers."""
    arguments = job.kind, job.model_dump_json(), blobs.root
    output = measure("python", "-m", "speed.ours", *arguments, threads=threads, **variables).output
    return json.loads(output.splitlines()[-1])
