"""The program of a worker process: load the engine, connect to the broker, and run jobs until told to leave.

`WorkerProcesses` starts it as `python -m tagbench.runner.worker_process`, and writes its configs to standard input.
It has one worker, or on a GPU several, each in a thread of its own.
"""

import gc
import logging
import os
import sys
import threading
import time

import tagbench.engine  # noqa: F401 - It sets the environment, which NumPy and torch read as they load.
from tagpool.errors import PoolError
from tagpool.processes import CANNOT_START, WorkerConfig, read_configs
from tagpool.protocol import Profile
from tagpool.worker import Handler, Worker

RETRY_SECONDS = 5
# How long a thread that runs Python, as in scoring, can keep another from giving the GPU its next work.
THREAD_SWITCH_SECONDS = 0.0002


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    workers: list[Worker] = []
    leaving = threading.Event()  # What makes one worker leave, such as an error in CUDA, concerns its whole process.

    def leave() -> None:
        # SIGTERM can come while the engine still loads. There is then no job to hand back.
        if not workers:
            os._exit(0)
        leaving.set()

    def serve(worker: Worker) -> None:
        try:
            worker.serve()
        finally:
            leaving.set()

    configs = read_configs(leave)
    try:
        runners = _load_engine(configs)
    except Exception:
        logging.exception("The worker cannot start")
        sys.exit(CANNOT_START)
    workers += [_connect(config, *runner, leaving) for config, runner in zip(configs, runners, strict=True)]
    threads = [threading.Thread(target=serve, args=[worker]) for worker in workers[1:]]
    if threads:
        sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    for thread in threads:
        thread.start()
    serve(workers[0])
    for thread in threads:
        thread.join()
    logging.shutdown()
    os._exit(0)  # A normal exit would spend a second on unloading torch.


def _load_engine(configs: list[WorkerConfig]) -> list[tuple[Profile, Handler]]:
    """Import torch and claim the device. Gives each worker's profile, and its function that runs a job."""
    gc.disable()  # The libraries load a million lasting objects, which collections would only walk through.
    from tagbench.runner.job_runner import JobRunner

    runners = [JobRunner(config) for config in configs]
    gc.freeze()
    gc.enable()
    return [(runner.profile, runner.run) for runner in runners]


def _connect(config: WorkerConfig, profile: Profile, handler: Handler, leaving: threading.Event) -> Worker:
    """A worker that is connected to the broker, however long that takes."""
    while True:
        try:
            return Worker(config.access, profile, handler, config.pace, leaving)
        except PoolError as error:  # The parent process has reached this broker before, so it is only down for now.
            logging.warning("Waiting: %s", error)
            time.sleep(RETRY_SECONDS)


if __name__ == "__main__":
    main()
