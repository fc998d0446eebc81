"""The pool under load: 200 simulated workers on loopback, beside Optuna's workers on a shared database.

The workers are threads of one other process, and a job is a short sleep.
"""

import multiprocessing
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import optuna

from speed.processes import table, together
from tagpool import hosting
from tagpool.coordinator import Coordinator
from tagpool.joining import read_join
from tagpool.ledger import Ledger
from tagpool.link import BrokerAccess
from tagpool.protocol import Job, Json, Profile
from tagpool.services import free_port
from tagpool.worker import Attempt, Pace, Worker

WORKERS = 200
JOB_SECONDS = 0.5

Log = list[tuple[str, float]]  # The jobs that one worker ran, each with when it began.


class Measurement(NamedTuple):
    """What one scheduler did with a number of jobs."""

    logs: list[Log]  # One for each worker.
    results: int  # How many the scheduler recorded.
    cpu_seconds: float  # Of the scheduler's process.


def _run_workers(access: BrokerAccess, jobs: int) -> list[Log]:
    """Run tagpool's workers as threads until they have begun this many jobs, and give their logs."""
    logs: list[Log] = [[] for _ in range(WORKERS)]

    def new_worker(number: int) -> Worker:
        def handle(job: Job, attempt: Attempt) -> Json:
            logs[number].append((job.id, time.perf_counter()))
            time.sleep(JOB_SECONDS)
            return {}

        profile = Profile(name=f"w{number}", machine=f"m{number}", version="v")
        return Worker(access, profile, handle, Pace())

    workers = [new_worker(number) for number in range(WORKERS)]
    threads = [threading.Thread(target=worker.serve) for worker in workers]
    for thread in threads:
        thread.start()
        time.sleep(JOB_SECONDS / WORKERS)  # So that their jobs do not all end at the same moment.
    while sum(map(len, logs)) < jobs:
        time.sleep(0.2)
    for worker in workers:
        worker.leaving.set()
    for thread in threads:
        thread.join()
    return logs


def _measure_tagpool(folder: Path, jobs: int) -> Measurement:
    """Coordinate in this process, over Mosquitto, with the workers in another."""
    join_file = hosting.init_pool(folder, "localhost", free_port(), free_port())
    access = read_join(join_file).broker
    with (
        hosting.serve_broker(folder),
        closing(Ledger(folder / "ledger")) as ledger,
        Coordinator(access, ledger, "me", "v", Pace().lease) as coordinator,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other_process,
    ):
        began = time.process_time()
        coordinator.want(Job(id=str(number), kind="sleep") for number in range(jobs))
        logs = other_process.submit(_run_workers, access, jobs)
        while not logs.done():
            coordinator.serve(0.2)
        results = len(list(ledger.results()))
        return Measurement(logs.result(), results, time.process_time() - began)


def _measure_optuna(folder: Path, jobs: int) -> Measurement:
    """Run the jobs as trials of one Optuna study on SQLite, in which every worker schedules for itself."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    folder.mkdir()
    storage = optuna.storages.RDBStorage(
        f"sqlite:///{folder}/trials", {"pool_size": WORKERS, "connect_args": {"timeout": 600}}
    )
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler())

    def work(number: int) -> Log:
        log: Log = []

        def objective(trial: optuna.Trial) -> float:
            log.append((str(trial.number), time.perf_counter()))
            time.sleep(JOB_SECONDS)
            return 0

        time.sleep(number * JOB_SECONDS / WORKERS)
        study.optimize(objective, n_trials=jobs // WORKERS)
        return log

    began = time.process_time()
    logs = together(work, range(WORKERS), WORKERS)
    return Measurement(logs, len(study.trials), time.process_time() - began)


def _median_wait(logs: list[Log]) -> float:
    """The median seconds from the end of a worker's job to the start of its next."""
    waits = []
    for log in logs:
        starts = [began for _, began in log]
        waits += [later - earlier - JOB_SECONDS for earlier, later in pairwise(starts)]
    return median(waits)


def _row(name: str, jobs: int, measurement: Measurement) -> tuple[object, ...]:
    times_run = Counter(job_id for log in measurement.logs for job_id, _ in log)
    lost = jobs - measurement.results
    repeated = times_run.total() - len(times_run)
    wait_ms = 1000 * _median_wait(measurement.logs)
    cpu_ms = 1000 * measurement.cpu_seconds / jobs
    return name, f"{jobs:,}", lost, repeated, f"{wait_ms:,.1f} ms", f"{cpu_ms:.2f} ms"


def run(folder: Path) -> Iterator[str]:
    """Measure each case in `folder`, which is emptied first, and give the table."""
    shutil.rmtree(folder)
    folder.mkdir()
    cases: list[tuple[str, Callable[[Path, int], Measurement], int]] = [
        ("tagpool on Mosquitto, with TLS", _measure_tagpool, 1000),
        ("tagpool on Mosquitto, with TLS", _measure_tagpool, 10_000),
        ("Optuna on SQLite", _measure_optuna, 1000),
    ]
    rows = []
    for number, (name, measure, jobs) in enumerate(cases):
        measurement = measure(folder / str(number), jobs)
        rows.append(_row(name, jobs, measurement))
    yield table(("System", "Jobs", "Lost", "Repeated", "Median wait for the next job", "Scheduler CPU a job"), rows)
