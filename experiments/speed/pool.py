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

import optuna

from speed.processes import table, together
from tagpool import hosting
from tagpool.coordinator import Coordinator
from tagpool.joining import read_join
from tagpool.ledger import Ledger
from tagpool.link import Access
from tagpool.protocol import Job, Json, Profile
from tagpool.services import free_port
from tagpool.worker import Attempt, Pace, Worker

WORKERS, JOB_SECONDS = 200, 0.5

Log = list[tuple[str, float]]  # The jobs that one worker ran, each with when it began.


def _our_workers(access: Access, jobs: int) -> list[Log]:
    logs: list[Log] = [[] for _ in range(WORKERS)]

    def worker(number: int) -> Worker:
        def handle(job: Job, attempt: Attempt) -> Json:
            logs[number].append((job.id, time.perf_counter()))
            time.sleep(JOB_SECONDS)
            return {}

        return Worker(access, Profile(name=f"w{number}", machine=f"m{number}", version="v"), handle, Pace())

    workers = [worker(number) for number in range(WORKERS)]
    threads = [threading.Thread(target=each.serve) for each in workers]
    for thread in threads:
        thread.start()
        time.sleep(JOB_SECONDS / WORKERS)
    while sum(map(len, logs)) < jobs:
        time.sleep(0.2)
    for each in workers:
        each.leaving.set()
    for thread in threads:
        thread.join()
    return logs


def _ours(folder: Path, jobs: int) -> tuple[list[Log], int, float]:
    """The workers' logs, the number of results, and the coordinator's processor seconds."""
    join = hosting.init_pool(folder, "localhost", free_port(), free_port())
    access = read_join(join).broker
    with (
        hosting.serve_broker(folder),
        closing(Ledger(folder / "ledger")) as ledger,
        Coordinator(access, ledger, "me", "v", Pace().lease) as coordinator,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other,
    ):
        began = time.process_time()
        coordinator.want(Job(id=str(number), kind="sleep") for number in range(jobs))
        logs = other.submit(_our_workers, access, jobs)
        while not logs.done():
            coordinator.serve(0.2)
        return logs.result(), len(list(ledger.results())), time.process_time() - began


def _optuna(folder: Path, jobs: int) -> tuple[list[Log], int, float]:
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
    return together(work, range(WORKERS), WORKERS), len(study.trials), time.process_time() - began


def run(folder: Path) -> Iterator[str]:
    shutil.rmtree(folder)
    folder.mkdir()
    cases: list[tuple[str, Callable[[Path, int], tuple[list[Log], int, float]], int]] = [
        ("tagpool on Mosquitto, with TLS", _ours, 1000),
        ("tagpool on Mosquitto, with TLS", _ours, 10_000),
        ("Optuna on SQLite", _optuna, 1000),
    ]
    rows = []
    for number, (name, system, jobs) in enumerate(cases):
        logs, results, seconds = system(folder / str(number), jobs)
        runs = Counter(id for log in logs for id, _ in log)
        wait = median(after - before - JOB_SECONDS for log in logs for (_, before), (_, after) in pairwise(log))
        rows.append(
            (
                name,
                f"{jobs:,}",
                jobs - results,
                runs.total() - len(runs),
                f"{1000 * wait:,.1f} ms",
                f"{1000 * seconds / jobs:.2f} ms",
            )
        )
    yield table(("System", "Jobs", "Lost", "Repeated", "Median wait for the next job", "Scheduler CPU a job"), rows)
